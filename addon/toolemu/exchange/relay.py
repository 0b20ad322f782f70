"""Pass a request on, and its reply back, byte for byte."""

import re

from toolemu.exchange.commands import Action, Signal
from toolemu.exchange.link import Link, Step
from toolemu.exchange.route import Route
from toolemu.wire import Request

_STARTS_WITH_ERROR = re.compile(rb'\s*(?:event: ?error|(?:data: ?)?\{\s*"error"\s*:\s*(?!null|\s))')


def relay(link: Link, route: Route, request: Request) -> Step[None]:
    """An error is raised before the client sees any of it, so that it can still be acted on."""
    head = yield from link.send(request)
    if head.status >= 400:
        raise route.rejection((yield from link.read_body(head)), link)
    link.deadline = link.now + link.settings.heartbeat  # the longest that the client waits for its head
    try:
        received = yield
    except TimeoutError:
        received = b""
    if isinstance(received, bytes) and _STARTS_WITH_ERROR.match(received):
        link.deadline = link.now + link.settings.timeout
        rejection = route.rejection((yield from link.read_body(head, received)), link)
        rejection.as_it_is = True
        raise rejection
    link.open_stream(head)
    timeout = link.settings.timeout
    while received is not Signal.UPSTREAM_END:
        if not isinstance(received, bytes):
            raise link.broken(received)
        if received:
            link.commands.append(received)
        link.deadline = link.now + timeout
        received = yield
    link.commands.append(Action.END_STREAM)
