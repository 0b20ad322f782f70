"""Notice that the model has gone on writing for a while, and the client has been shown none of it."""

_SECONDS = 1.0
_CHARS = 64  # more than the start of a marker, which may be held in the middle of a sentence


class Lull:
    def __init__(self, now: float) -> None:
        self._since = now
        self._held_chars = 0

    def end(self, now: float) -> None:
        self._since, self._held_chars = now, 0

    def hold(self, chars: int) -> None:
        self._held_chars += chars

    def hold_call(self) -> None:
        self.hold(_CHARS)

    def is_long(self, now: float) -> bool:
        return self._held_chars >= _CHARS and now - self._since >= _SECONDS
