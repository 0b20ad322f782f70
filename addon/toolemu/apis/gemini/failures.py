"""Errors, in Google's shape."""

from toolemu.core.errors import ApiError
from toolemu.core.jsonio import Json

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    501: "UNIMPLEMENTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_ERROR_INFO = "type.googleapis.com/google.rpc.ErrorInfo"


def error_status(error: ApiError) -> int:
    """Gemini CLI reads no header that forbids a retry, and would pay for a final 5xx ten times."""
    return 400 if error.is_final and error.status >= 500 else error.status


def error_body(error: ApiError) -> Json:
    status = error_status(error)
    name = _STATUSES.get(status, "INVALID_ARGUMENT" if status < 500 else "INTERNAL")
    fields = {
        "message": error.message,
        "status": name if status == error.status else "FAILED_PRECONDITION",
        "details": [{"@type": _ERROR_INFO, "reason": error.reported_as.get("code", error.code)}],
    }
    theirs = (error.original or {}).get("error")
    return {"error": {**fields, **(theirs if isinstance(theirs, dict) else {}), "code": status}}
