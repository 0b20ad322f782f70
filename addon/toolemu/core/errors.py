"""Errors that reach the client. Each API writes them in its own shape."""

from typing import Any

from toolemu.core import jsonio
from toolemu.core.jsonio import Json

CONTEXT_OVERFLOW = "context_length_exceeded"
_MAY_PASS = ("upstream_error", "upstream_failed", "upstream_timeout")


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, message: str, *, param: str | None = None, original: Json | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code  # always one of ours, so it is safe in a log or a label
        self.message = message
        self.param = param
        self.original = original  # the upstream's own error, for a client of the same API
        self.reported_as: Json = {}  # the upstream's own code, type and param, for a client of any API

    @property
    def is_final(self) -> bool:
        """Whether a client's retry would only pay for the same error. Only the upstream's faults may pass."""
        return self.code not in _MAY_PASS


def bad_request(param: str, problem: str, code: str = "invalid_request") -> ApiError:
    return ApiError(400, code, f"Invalid '{param}': {problem}.", param=param)


def untranslatable(param: str, what: str = "it") -> ApiError:
    message = f"'{param}': the upstream speaks only Chat Completions, which cannot carry {what}."
    return ApiError(400, "untranslatable", message, param=param)


def response_not_found(response_id: object) -> ApiError:
    message = f"Previous response with id {str(response_id)[:200]!r} not found."
    return ApiError(400, "previous_response_not_found", message, param="previous_response_id")


def item_not_found(item_id: object) -> ApiError:
    return ApiError(404, "item_not_found", f"Item with id {str(item_id)[:200]!r} not found.", param="input")


def bad_upstream(problem: str) -> ApiError:
    return ApiError(502, "upstream_failed", f"The upstream failed: {problem}.")


def too_large(status: int, what: str, limit: int, option: str, param: str | None = None) -> ApiError:
    message = f"{what} is past the limit of {limit:,} (toolemu_{option})."
    return ApiError(status, "too_large", message, param=param)


def reply_too_large(limit: int) -> ApiError:
    return too_large(502, "The size of the upstream's reply", limit, "max_reply_bytes")


def context_overflow(tokens: int, window: int) -> ApiError:
    """In the words and with the code at which agents compact their history."""
    message = (
        f"prompt is too long: {tokens} tokens > {window} maximum. The upstream cut it, as this model's "
        f"maximum context length is {window} tokens. Please reduce the length of the messages."
    )
    return ApiError(400, CONTEXT_OVERFLOW, message)


def reported_overflow(said: str) -> ApiError:
    """The same, for an upstream that says so in words of its own."""
    message = (
        "prompt is too long: it exceeds the model's maximum context length. "
        f"Please reduce the length of the messages. The upstream said: {said}"
    )
    return ApiError(400, CONTEXT_OVERFLOW, message)


def reported(payload: Any, status: int | None = None) -> ApiError:
    """An error that the upstream wrote, in any of the envelopes that vendors use."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    inner = payload
    if isinstance(payload, dict):
        inner = payload.get("error") or payload.get("base_resp") or payload
    details = inner if isinstance(inner, dict) else {}
    message = details.get("message") or details.get("status_msg") or details.get("detail") or inner
    code = details.get("code")
    error = ApiError(
        status or (code if isinstance(code, int) and 400 <= code < 600 else 502),
        "upstream_error",
        message if isinstance(message, str) else jsonio.dumps(message),
        original=payload if isinstance(payload, dict) and payload.get("error") else None,
    )
    error.reported_as = {
        name: details[name] for name in ("code", "type", "param") if isinstance(details.get(name), str)
    }
    return error


def message_in(body: bytes) -> str:
    try:
        return reported(jsonio.loads(body)).message
    except ValueError, RecursionError:
        return body.decode(errors="replace")
