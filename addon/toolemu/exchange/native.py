"""Serve a request with its own tools, and move to emulation on evidence that they do not work.

Three things are evidence: the client's request fails with its tools and succeeds without; a reply lacks
a call that it had to have, or has one as text; or a probe fails after a reply gave cause for one.
"""

from toolemu.exchange.knowledge import Fact
from toolemu.exchange.learning import learn, lesson_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.modes import ask_for, note_mode, serve_as
from toolemu.exchange.probe import probe
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.relay import Relay, Trust
from toolemu.exchange.room import converse_within_window
from toolemu.exchange.route import Route, is_native_vendor
from toolemu.exchange.watch import Lapse, weigh


def try_natively(link: Link, route: Route) -> Step[None]:
    """The probe's tool was refused, or its reply cut. The client's own tools have the last word."""
    try:
        if (yield from _served_with_a_call(link, route.in_mode("native"))):
            return learn(link, route, "mode", "native", "the server parsed a call to the client's tools")
    except RejectedError as rejected:
        if not rejected.is_about_access and not rejected.mentions_overflow:
            return (yield from _emulate_after(link, Route.of(route.incoming, link), rejected))
    link.abandon_attempt()
    return (yield from serve_as(link, Route.of(route.incoming, link).in_mode("emulate")))


def _served_with_a_call(link: Link, route: Route) -> Step[bool]:
    """Otherwise the client has been sent nothing."""
    note_mode(link, route)
    if route.translated:
        conversation = yield from converse_within_window(link, route, ask_for(link, route), holds_all=True)
        if conversation.has_call:
            conversation.deliver()
    else:
        relay = Relay(link, route)
        yield from relay.read(Trust.NONE)
        if relay.is_final:
            relay.finish()
    return link.head_sent


def serve_on_trust(link: Link, route: Route) -> Step[None]:
    """Natively, as the host's name or a probe has promised."""
    try:
        if is_native_vendor(route.request.origin):
            return (yield from serve_as(link, route))
        better = yield from _serve_watched(link, route)
    except RejectedError as rejected:
        if not (yield from _has_begun_to_refuse(link, route, rejected)):
            raise
        return (yield from _emulate_after(link, Route.of(route.incoming, link), rejected))
    if better:
        link.abandon_attempt()
        yield from serve_as(link, better)


def _serve_watched(link: Link, route: Route) -> Step[Route | None]:
    """The route by which to serve the request again, if its reply lost the tools and was never sent."""
    note_mode(link, route)
    trusts_counts = lesson_of(link, route, Fact.COUNTS_TOOLS) is not None
    if route.translated:
        ask = ask_for(link, route)
        conversation = yield from converse_within_window(
            link, route, ask, holds_all=ask.choice.mode == "required"
        )
        lapse = (
            None if conversation.has_call else weigh(route, conversation.reply, trusts_counts=trusts_counts)
        )
        finish = conversation.deliver
    else:
        relay = Relay(link, route)
        yield from relay.read(Trust.WATCHED)
        lapse = relay.watch.lapse(trusts_counts=trusts_counts) if relay.watch else None
        finish = relay.finish
    if lapse and _note_lapse(link, route, lapse) and not link.head_sent:
        better, _ = yield from probe(link, route)
        if better.profile.mode == "emulate":
            return better
    finish()
    return None


def _note_lapse(link: Link, route: Route, lapse: Lapse) -> bool:
    """False if nothing changes, as the endpoint was probed a short while ago."""
    if lapse.is_certain:
        learn(link, route, "mode", "emulate", lapse.why)
    elif link.knowledge.may_check_again(route.key, link.wall_time):
        link.knowledge.forget(route.key, "mode")
        link.knowledge.suspects.add(route.key)
    else:
        return False
    return True


def _has_begun_to_refuse(link: Link, route: Route, rejected: RejectedError) -> Step[bool]:
    """An outage, or an error that is about this one request, overturns nothing."""
    if (
        link.head_sent
        or rejected.is_about_access
        or rejected.mentions_overflow
        or not route.incoming.needs_emulation
    ):
        return False
    if is_native_vendor(route.request.origin):
        return rejected.refuses_tools
    verdict = lesson_of(link, route, "mode")
    if not verdict or not (
        link.knowledge.may_check_again(route.key, link.wall_time) or rejected.refuses_tools
    ):
        return False
    link.knowledge.forget(route.key, "mode")
    _, was_refused = yield from probe(link, route)
    if not was_refused:
        link.knowledge.learn(route.key, "mode", verdict)
    return was_refused


def _emulate_after(link: Link, route: Route, rejected: RejectedError) -> Step[None]:
    link.abandon_attempt()
    yield from serve_as(link, route.in_mode("emulate"))
    why = f"refused: the client's own request got HTTP {rejected.status} with tools, and succeeded without"
    learn(link, route, "mode", "emulate", why)
