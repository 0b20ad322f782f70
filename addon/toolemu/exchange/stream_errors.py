"""Prepare a stream for the error that ends it, for clients that need more than the error itself."""

from toolemu import wire
from toolemu.core.errors import CONTEXT_OVERFLOW, ApiError
from toolemu.core.request import Ask
from toolemu.exchange.link import Link, Step
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.route import Route
from toolemu.wire import Head


def with_errors_prepared(link: Link, route: Route, steps: Step[None]) -> Step[None]:
    try:
        yield from steps
    except (ApiError, RejectedError) as failure:
        link.flush()
        if _is_overflow(failure) and route.chosen.get("mode") != "native":
            _give_notice(link, route)
        if link.head_sent:
            yield from link.sleep(route.client.pause_before_error)
        raise


def _is_overflow(failure: ApiError | RejectedError) -> bool:
    if isinstance(failure, ApiError):
        return failure.code == CONTEXT_OVERFLOW
    return failure.is_overflow and not failure.is_about_access


def _give_notice(link: Link, route: Route) -> None:
    api = route.client
    if not (notice := api.overflow_notice(route.request.headers, route.body)):
        return
    if not link.head_sent:
        encoder = api.encoder(Ask([]), route.body, True, int(link.wall_time))
        head = Head(200, wire.for_new_body((), encoder.content_type))
        link.write_with(encoder, head)
        link.open_stream(head)
    link.write(notice)
