"""Serve a request in the mode that its route has, with no second thoughts."""

from dataclasses import replace

from toolemu.core.errors import ApiError
from toolemu.core.request import Ask, Choice
from toolemu.exchange.limits import ask_of, give_way_if_large
from toolemu.exchange.link import Link, Step
from toolemu.exchange.modelfile import with_own_system
from toolemu.exchange.relay import Relay, Trust
from toolemu.exchange.room import converse_within_window
from toolemu.exchange.route import Route
from toolemu.exchange.stop_strings import take_over_stop_strings
from toolemu.exchange.stored_responses import refuse_upstream_state
from toolemu.policy.loop_guard import rounds_since_user


def serve_as(link: Link, route: Route) -> Step[None]:
    note_mode(link, route)
    mode = route.profile.mode
    if mode == "native" and not route.translated:
        relay = Relay(link, route)
        yield from relay.read(Trust.FULL)
        return relay.finish()
    yield from give_way_if_large(link, route)
    ask = ask_for(link, route)
    if mode == "refuse":
        return (yield from serve_as(link, route.in_mode("native")))
    if mode == "emulate" and ask.can_call:
        route, ask = take_over_stop_strings(route, ask)
    route, ask = yield from with_own_system(link, route, ask)
    conversation = yield from converse_within_window(link, route, ask)
    return conversation.deliver()


def note_mode(link: Link, route: Route) -> None:
    link.outcome.mode, link.outcome.translated = route.profile.mode, route.translated


def ask_for(link: Link, route: Route) -> Ask:
    mode, ask = route.profile.mode, ask_of(route, link.settings)
    if mode == "refuse" and (ask.tools or ask.hosted):
        message = f"The model {route.model!r} does not support tools (toolemu_models)."
        raise ApiError(400, "tools_unsupported", message, param="tools")
    if mode != "refuse" or route.translated:
        refuse_upstream_state(route)
    if ask.hosted and (mode == "emulate" or route.translated):
        _leave_out_hosted(link, ask)
    if mode == "emulate" and 0 < link.settings.max_rounds <= len(list(rounds_since_user(ask.turns))):
        return replace(ask, choice=Choice("none"))
    return ask


def _leave_out_hosted(link: Link, ask: Ask) -> None:
    """With no other tool, the client would take the model's memory for what the hosted one found."""
    kinds = ", ".join(sorted({repr(kind[:40]) for kind in ask.hosted}))
    if not ask.tools and ask.choice.mode != "none":
        message = f"The request's only tools are hosted ones ({kinds}), which this upstream cannot run."
        raise ApiError(400, "tools_unsupported", message, param="tools")
    link.log(f"left out hosted tools: {kinds}")
