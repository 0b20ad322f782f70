"""What an upstream's error says about the request's form, and not about its tools."""

import re

from toolemu.core import jsonio
from toolemu.core.errors import ApiError, message_in
from toolemu.exchange.commands import Reply

SYSTEM_ROLE = "the system role"
JSON_FORMAT = "a JSON format"
# Options that translation adds, and that the request can do without.
EXTRAS = ("reasoning_effort", "reasoning_content", "stream_options", "parallel_tool_calls")

_NO_SYSTEM_ROLE = re.compile(
    r"system (?:role|message|prompt|instruction)s? (?:is |are )?"
    r"(?:not (?:supported|allowed|enabled)|unsupported)"
    r"|(?:not support|unsupported role).{0,30}system|only user and assistant roles are supported"
    r"|developer instruction is not enabled",
    re.IGNORECASE,
)
_ABOUT_FORMAT = re.compile(r"format|json|schema|grammar|output_config", re.IGNORECASE)
_NO_SUCH_ROUTE = re.compile(
    r"(?:unknown|invalid|unexpected|unsupported|no such|no) (?:request )?(?:url|route|path|endpoint)\b"
    r"|(?:url|route|path|endpoint)\b.{0,80} not (?:found|supported)",
    re.IGNORECASE,
)
_ROUTED = re.compile(r"model|tool|function|deployment|previous.response|endpoints found", re.IGNORECASE)


def says_nothing_of_request(status: int) -> bool:
    """Whether the error is about the key, the quota or the way there."""
    return status in (401, 402, 407, 408, 429, 504, 524, 529)


def is_missing_route(status: int, body: bytes, model: str, suffix: str) -> bool:
    """A route that is there complains of the model or the tools. One that is missing has seen neither."""
    text = body.decode(errors="replace")
    if len(model) > 3 and model in text:
        return False
    if suffix in text and _NO_SUCH_ROUTE.search(text):  # some servers say so under a 200 or a 400
        return True
    is_page = text.lstrip().startswith("<")
    return status in (404, 405, 501) and (is_page or not _ROUTED.search(text))


def is_unexplained(status: int, error: bytes) -> bool:
    """A plain-text 500. Some servers refuse the system role so, but any server may have one bad moment."""
    return status == 500 and jsonio.object_in(error) is None and not _NO_SYSTEM_ROLE.search(message_in(error))


def concession(status: int, error: bytes, options: set[str]) -> str:
    """Which of `options` to do without, for the request to be accepted. Empty when none would help."""
    if says_nothing_of_request(status) or status == 403:
        return ""
    text = error.decode(errors="replace")
    if SYSTEM_ROLE in options and (
        _NO_SYSTEM_ROLE.search(message_in(error)) or is_unexplained(status, error)
    ):
        return SYSTEM_ROLE
    for name in EXTRAS:
        if name in options and name in text and "must be passed back" not in text:
            return name
    if JSON_FORMAT in options and (status in (400, 422) or _ABOUT_FORMAT.search(text)):
        return JSON_FORMAT
    return ""


class RejectedError(Exception):
    """The upstream answered with an error."""

    def __init__(self, reply: Reply, error: ApiError, *, as_it_is: bool) -> None:
        self.reply = reply
        self.error = error
        self.as_it_is = as_it_is  # whether the client can read the reply itself


class NoRouteError(RejectedError):
    """The upstream does not have this API."""
