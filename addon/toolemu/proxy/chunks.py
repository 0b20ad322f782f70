"""Join the HTTP/1.1 chunks of one socket read, so that the layers above run once for them all."""

from collections.abc import Callable
from typing import Any

import h11


class JoinedChunks:
    """Wraps one of h11's body readers."""

    def __init__(self, reader: Any) -> None:
        self.read_eof = reader.read_eof
        self._read: Callable[[Any], h11.Event | None] = reader
        self._next: h11.Event | h11.ProtocolError | None = None  # what ended the last run of chunks

    def __call__(self, buffer: Any) -> h11.Event | None:
        if self._next is not None:
            event, self._next = self._next, None
            if isinstance(event, h11.ProtocolError):
                raise event
            return event
        first = self._read(buffer)
        if type(first) is not h11.Data or len(buffer) <= len(b"\r\n"):
            return first
        pieces = [first.data]
        try:
            while type(following := self._read(buffer)) is h11.Data:
                pieces.append(following.data)
            self._next = following
        except h11.ProtocolError as error:
            self._next = error
        return h11.Data(b"".join(pieces))
