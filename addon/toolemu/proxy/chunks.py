"""Join the HTTP/1.1 chunks of one socket read, so that the layers above run once for them all."""

import re
from typing import Any

import h11

_NEXT_CHUNK = re.compile(rb"\r\n([0-9A-Fa-f]{1,8})\r\n")


class JoinedChunks:
    """Wraps h11's reader of a chunked body, which still gets every chunk that is not whole and plain."""

    def __init__(self, reader: Any) -> None:
        self.read_eof = reader.read_eof
        self._read = reader

    def __call__(self, buffer: Any) -> Any:
        event = self._read(buffer)
        if type(event) is not h11.Data or not event.chunk_end or len(buffer) <= len(b"\r\n"):
            return event
        # Each step ends where h11 now is: after a chunk's data, and before its line end.
        rest, pieces, position = bytes(buffer), [event.data], 0
        while (header := _NEXT_CHUNK.match(rest, position)) and (size := int(header[1], 16)):
            start = header.end()
            if start + size > len(rest):
                break
            position = start + size
            pieces.append(rest[start:position])
        buffer.maybe_extract_at_most(position)
        return h11.Data(b"".join(pieces))
