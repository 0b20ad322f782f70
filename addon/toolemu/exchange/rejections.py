"""An upstream's error, and what its wording says."""

import re
from functools import cached_property

from toolemu import wire
from toolemu.core import errors, jsonio
from toolemu.core.errors import ApiError
from toolemu.exchange.commands import Reply
from toolemu.exchange.pace import seconds_in
from toolemu.wire import Request

_MAX_MESSAGE_CHARS = 2000
_MAX_TEXT_BYTES = 1 << 16
OUTAGES = (408, 502, 503, 504, 524, 529)

_TOOLS = r"(?:\btools?\b(?![_ ]choice)|tool.(?:use|call)|function.call)"
_UNSUPPORTED = r"(?:not|n't) (?:been )?(?:support|enabled|available)|unsupported"
_REFUSES_TOOLS = re.compile(
    rf"(?:{_UNSUPPORTED}).{{0,50}}{_TOOLS}|{_TOOLS}.{{0,12}}(?:{_UNSUPPORTED})|unrecognized .{{0,30}}{_TOOLS}"
    r"|support tool use|tool-call-parser|不支持.{0,4}(?:函数|工具)",
    re.IGNORECASE,
)
# "Tool use with function calling is unsupported" refuses a combination, which a client can do without.
_REFUSES_A_MIX = re.compile(rf"{_TOOLS} with .{{1,40}} (?:is|are) (?:{_UNSUPPORTED})", re.IGNORECASE)
_OVERFLOW = re.compile(
    r"context.(?:length|window|size|limit)|(?:prompt|input) is too long|too many (?:input )?tokens"
    r"|(?:input|prompt).{0,30}exceed|reduce the length|上下文",
    re.IGNORECASE,
)


class RejectedError(Exception):
    """The upstream answered `request` with an error. `plain` is the error's body, decompressed."""

    def __init__(self, request: Request, reply: Reply, plain: bytes, *, translated: bool) -> None:
        self.request = request
        self.reply = reply
        self.status = reply.head.status
        self.client_can_read = not translated
        self._plain = plain

    @cached_property
    def text(self) -> str:
        return self._plain[:_MAX_TEXT_BYTES].decode(errors="replace")

    @cached_property
    def error(self) -> ApiError:
        payload = jsonio.object_in(self._plain) or errors.message_in(self._plain)[:_MAX_MESSAGE_CHARS]
        error = errors.reported(payload, max(self.status, 400))
        if not self.client_can_read:
            error.original = None
        return error

    @property
    def is_about_access(self) -> bool:
        """Whether it is about the key, the quota or the way there, and so says nothing of the request."""
        return is_about_access(self.status)

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 and "insufficient_quota" not in self.text

    @property
    def retry_after(self) -> float | None:
        return seconds_in(wire.header(self.reply.head.headers, b"retry-after"))

    @property
    def is_unexplained(self) -> bool:
        """A plain-text 500, which any server may give in one bad moment."""
        return self.status == 500 and jsonio.object_in(self._plain) is None

    @property
    def mentions_overflow(self) -> bool:
        """Anywhere in its body, and whatever its status. For the client, overflow.py asks more."""
        return says_overflow(self.text)

    @property
    def refuses_tools(self) -> bool:
        message = self.error.message
        return bool(_REFUSES_TOOLS.search(message)) and not _REFUSES_A_MIX.search(message)


def says_overflow(text: str) -> bool:
    return bool(_OVERFLOW.search(text))


def is_about_access(status: int) -> bool:
    return status in (401, 402, 407, 429, *OUTAGES)
