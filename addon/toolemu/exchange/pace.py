"""Waiting out a rate limit that our own requests ran into.

The 429 for a client's own first request is the client's to handle, if it can. But a probe or a
re-ask may take the one request that a gateway allows, and that must not cost the client its answer.
"""

import re

_FIRST_WAIT_SECONDS = 1.0
_MAX_GUESSED_SECONDS = 15.0  # in all, for one request, when the gateway does not say how long
_MAX_TOLD_SECONDS = 65.0  # and when it does: a limit for each minute
_MAX_UNPROVEN_SECONDS = 3.0  # for a probe at a gateway that has accepted nothing of ours yet


def seconds_in(retry_after: str) -> float | None:
    return float(retry_after) if re.fullmatch(r"\s*\d{1,9}(?:\.\d+)?\s*", retry_after) else None


class Pace:
    def __init__(self, *, has_spent_quota: bool = False) -> None:
        self.has_spent_quota = has_spent_quota  # on something besides the request that is now being sent
        self.waits_for_client = False  # as it would not send the request again itself
        self._accepted_at: float | None = None
        self._gap = 0.0  # that the gateway has been seen to need between requests
        self._waited = 0.0  # for the request that is now being sent

    def wait_before(self, now: float) -> float:
        return 0.0 if self._accepted_at is None else max(self._accepted_at + self._gap - now, 0.0)

    def wait_after_limit(self, told: float | None, *, is_probe: bool) -> float | None:
        """How long to wait before sending the same request again. None when the 429 stands."""
        if not (is_probe or self.has_spent_quota or self.waits_for_client):
            return None
        wait = self._waited + _FIRST_WAIT_SECONDS if told is None else max(told, _FIRST_WAIT_SECONDS)
        limit = _MAX_GUESSED_SECONDS if told is None else _MAX_TOLD_SECONDS
        if is_probe and self._accepted_at is None:
            limit = _MAX_UNPROVEN_SECONDS
        elif told is not None:  # so that "Retry-After: 1" is not believed sixty times
            wait = max(wait, self._waited)
            limit = min(limit, max(4 * told, _MAX_GUESSED_SECONDS))
        if self._waited + wait > limit:
            self._waited = 0.0
            return None
        self._waited += wait
        return wait

    def note_passed(self, sent_at: float) -> None:
        """A request got past the limit, whatever became of it then."""
        if self._waited and self._accepted_at is not None:
            self._gap = sent_at - self._accepted_at
        self._accepted_at, self._waited, self.has_spent_quota = sent_at, 0.0, True
