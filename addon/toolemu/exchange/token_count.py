"""The routes that only count tokens, for the prompt that the model would really get."""

from toolemu import wire
from toolemu.core import jsonio
from toolemu.core.request import Ask
from toolemu.core.work import at_once
from toolemu.exchange.commands import Reply
from toolemu.exchange.limits import ask_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.modes import ask_for, note_mode
from toolemu.exchange.outgoing import Outgoing
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.relay import Relay, Trust
from toolemu.exchange.route import Route, is_native_vendor
from toolemu.prompt.on_demand import BYTES_PER_TOKEN
from toolemu.wire import Head

_NO_SUCH_ROUTE = (404, 405, 500, 501)


def count_tokens(link: Link, route: Route) -> Step[None]:
    """It is free, so it is never worth a probe."""
    is_emulated = route.profile.mode in ("emulate", "refuse") and route.incoming.needs_emulation
    route = route if is_emulated else route.in_mode("native")
    note_mode(link, route)
    ask = ask_for(link, route) if is_emulated else None
    if not route.translated:
        try:
            return (yield from _relay_count(link, route, ask))
        except RejectedError as rejected:
            # A server may have the API and lack only this route, so this teaches nothing.
            may_estimate = "upstream_api" not in route.chosen and not is_native_vendor(route.request.origin)
            if rejected.status not in _NO_SUCH_ROUTE or not may_estimate:
                raise
        route = route.trying(upstream_api="chat")
    # Chat Completions cannot count without generating, so this is an estimate.
    outgoing = Outgoing(route, ask or ask_of(route, link.settings))
    body = yield from link.taking_turns(outgoing.body(route, []))
    count = {route.client.count_field: len(jsonio.encode(body)) // BYTES_PER_TOKEN}
    return link.reply(Reply(Head(200, wire.for_new_body(())), jsonio.encode(count)))


def _relay_count(link: Link, route: Route, ask: Ask | None) -> Step[None]:
    relay = Relay(link, route)
    if ask and route.profile.mode == "emulate":
        outgoing = Outgoing(route, ask)
        yield from relay.read(
            Trust.FULL,
            lambda route: route.build_request(at_once(outgoing.body(route, [])), first=True, counting=True),
        )
    else:
        yield from relay.read(Trust.FULL)
    relay.finish()
