"""When to give up on a client that does not read its reply.

mitmproxy holds whatever an HTTP/2 client's window does not admit, with no limit, and reads on upstream.
"""

from collections.abc import Callable

# Measuring walks the whole backlog, so it is done only this many times on the way to either limit.
_MEASUREMENTS = 4


class Backlog:
    def __init__(
        self, unsent_bytes: Callable[[], int], max_bytes: int, max_seconds: float, now: float
    ) -> None:
        self._unsent_bytes = unsent_bytes
        self._max_bytes = max_bytes
        self._max_seconds = max_seconds
        self._written = 0
        self._written_when_measured = 0
        self._read_when_measured = 0
        self._measured_at = now
        self._last_read_at = now

    def add(self, size: int) -> None:
        self._written += size

    def is_hopeless(self, now: float) -> bool:
        """Whether the client is `max_bytes` behind, or has read nothing that waits for `max_seconds`."""
        if (
            self._written - self._written_when_measured < self._max_bytes / _MEASUREMENTS
            and now - self._measured_at < self._max_seconds / _MEASUREMENTS
        ):
            return False
        unsent = self._unsent_bytes()
        read = self._written - unsent
        if unsent == 0 or read > self._read_when_measured:
            self._last_read_at = now
        self._written_when_measured, self._read_when_measured, self._measured_at = self._written, read, now
        return unsent > self._max_bytes or now - self._last_read_at >= self._max_seconds
