"""A full context, in the form at which the client's agent compacts its history.

Each gateway has its own words for it, and each agent knows only some of them. Codex knows none: it needs
an event in a stream.
"""

from toolemu import wire
from toolemu.core import errors
from toolemu.core.errors import CONTEXT_OVERFLOW, ApiError
from toolemu.core.request import Ask
from toolemu.exchange.link import Link
from toolemu.exchange.rejections import RejectedError, says_overflow
from toolemu.exchange.route import Route
from toolemu.wire import Head

# Not 429, whose "input tokens per minute exceeded" is a rate limit. An error inside a stream is a 502.
_STATUSES = (400, 413, 422, 500, 502)


def raise_if_overflow(link: Link, route: Route, failure: ApiError | RejectedError) -> None:
    """It returns if the failure is something else, or the client can use it as it is."""
    if not is_overflow(failure):
        return
    error = _error_of(failure)
    needs_event = route.client.overflows_in_stream and route.client.streams(route.body)
    if error.code != CONTEXT_OVERFLOW:
        has_the_code = error.original is not None and error.reported_as.get("code") == CONTEXT_OVERFLOW
        if has_the_code and not needs_event:
            return
        error = errors.reported_overflow(error.message)
    if needs_event and not link.head_sent:
        encoder = route.client.encoder(Ask([]), route.body, True, int(link.wall_time))
        link.write_with(encoder, Head(200, wire.for_new_body((), encoder.content_type)))
        encoder.start()
        link.flush()
    raise error


def is_overflow(failure: ApiError | RejectedError) -> bool:
    error = _error_of(failure)
    said = f"{error.reported_as.get('code')} {error.message}"
    is_reported = error.code == "upstream_error" and error.status in _STATUSES and says_overflow(said)
    return is_reported or error.code == CONTEXT_OVERFLOW


def _error_of(failure: ApiError | RejectedError) -> ApiError:
    return failure.error if isinstance(failure, RejectedError) else failure
