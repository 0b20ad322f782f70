"""Cut a reply body into its JSON payloads: server-sent events, JSON lines, or one document.

The first bytes decide which, because gateways mislabel all three. Any split of a body gives the
same payloads, and each byte is looked at a fixed number of times.
"""

from codecs import BOM_UTF8

from toolemu.core import jsonio
from toolemu.core.jsonio import Json

DONE = b"[DONE]"
_BLANK = b" \t\r\n" + BOM_UTF8


class ErrorPayload(bytes):
    """The data of an `event: error`."""


class ErrorLine(bytes):
    """What follows `error:`, a field that the standard lacks and that some servers end a stream with."""


class PayloadSplitter:
    def __init__(self, *, json_lines: bool = False) -> None:
        self.held = 0  # bytes of the payload that is not whole yet
        self.is_one_document = False
        self._json_lines = json_lines
        self._opening: bytes | None = b""  # None once the kind of body is known
        self._partial: list[bytes] = []
        self._after_cr = False
        self._data: list[bytes] = []
        self._is_error = False

    def feed(self, data: bytes) -> list[bytes]:
        if self._opening is not None:
            data = self._sniff(self._opening + data)
        if not data:
            return []
        self.held += len(data)
        if self.is_one_document:
            self._partial.append(data)
            return []
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        lines = data.splitlines()
        rest = b"" if data.endswith((b"\n", b"\r")) or not lines else lines.pop()
        if lines and self._partial:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial = []
        if rest:
            self._partial.append(rest)
        payloads = self._read(lines)
        if lines and not self._data:
            self.held = len(rest)
        return payloads

    def finish(self) -> list[bytes]:
        rest = b"".join([self._opening or b"", *self._partial])
        return [rest] if self.is_one_document else self._read([rest, b""])

    def _sniff(self, data: bytes) -> bytes:
        start = data.lstrip(_BLANK)
        if start in (b"", b"{"):
            self._opening = start
            return b""
        self._opening = None
        self.is_one_document = start.startswith((b"{", b"[")) and not (
            self._json_lines and start.startswith(b'{"')
        )
        return start

    def _read(self, lines: list[bytes]) -> list[bytes]:
        payloads: list[bytes] = []
        data = self._data
        for line in lines:
            if not line:
                if payload := b"\n".join(data).strip():
                    payloads.append(ErrorPayload(payload) if self._is_error else payload)
                data.clear()
                self._is_error = False
            elif line.startswith(b"data:"):
                data.append(line[5:])
            elif line.startswith(b"event:"):
                self._is_error = line[6:].strip() == b"error"
            elif line.startswith(b"error:") and line[6:].strip() not in (b"", b"null"):
                payloads.append(ErrorLine(line[6:].strip()))
            elif line.startswith(b"{"):
                payloads.append(line)
        return payloads


def data_event(frame: Json) -> bytes:
    return b"data: %s\n\n" % jsonio.encode(frame)


def named_event(frame: Json) -> bytes:
    # The name comes from the upstream when a frame is passed on, so it must stay on its line.
    return b"event: %s\n%s" % (jsonio.encode(frame["type"])[1:-1], data_event(frame))


def json_line(frame: Json) -> bytes:
    return jsonio.encode(frame) + b"\n"
