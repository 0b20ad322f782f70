"""The life of a model request: settle its mode, serve it that way, and think again if that fails.

    auto       is settled first: by the host, by what has been learnt, or by a probe
    native     is relayed, or only translated. A learnt verdict is checked against the reply
    emulate    is a Conversation, as is repair

Before that, a request gets its stored history and its API's own shape.

An error gets one second thought before the client sees it: the route may be missing, or a native
endpoint may have begun to refuse tools.
"""

from toolemu.apis import CHAT, foreign_shapes
from toolemu.core.errors import ApiError
from toolemu.core.request import PastCall, PastResult
from toolemu.exchange.agents import habits_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.modes import serve_as
from toolemu.exchange.native import serve_on_trust, try_natively
from toolemu.exchange.overflow import raise_if_overflow
from toolemu.exchange.probe import find_route, needs_probe, probe
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.route import ROUTING_FIELDS, Route, is_native_vendor
from toolemu.exchange.route_search import other_routes
from toolemu.exchange.sending import is_untouchable
from toolemu.exchange.stored_responses import with_history
from toolemu.exchange.token_count import count_tokens


def serve(link: Link, route: Route) -> Step[None]:
    if route.incoming.only_counts:
        return (yield from count_tokens(link, route))
    route = with_history(link, route)
    if not is_untouchable(route):
        route = _in_own_shape(route)
        link.pace.waits_for_client = habits_of(route.request).gives_up_at_limit
    try:
        yield from _serve_on_any_route(link, route)
    except (ApiError, RejectedError) as failure:
        if not is_untouchable(Route.of(route.incoming, link)):  # it may be translated by now
            raise_if_overflow(link, route, failure)
        raise


def _in_own_shape(route: Route) -> Route:
    if route.client is not CHAT:
        return route
    if route.profile.mode == "native" and not foreign_shapes.may_be_foreign(route.request.body):
        return route
    body = foreign_shapes.as_chat(route.body) if CHAT.recognises(route.body) else route.body
    return route if body == route.body else route.rewritten(body)


def _serve_on_any_route(link: Link, route: Route) -> Step[None]:
    try:
        yield from _serve_on(link, route)
    except RejectedError as rejected:
        moved = yield from _another_route(link, Route.of(route.incoming, link), rejected)
        if moved is None:
            raise
        link.abandon_attempt()
        yield from _serve_on(link, moved)


def _another_route(link: Link, route: Route, rejected: RejectedError) -> Step[Route | None]:
    if link.head_sent or is_native_vendor(route.request.origin):
        return None
    if rejected.status == 404 and route.key != route.client_key:  # what was learnt no longer holds
        link.knowledge.forget(route.client_key, *ROUTING_FIELDS)
        return None
    is_about_request = rejected.status in (402, 407, 413, 429) or rejected.mentions_overflow
    has_other_api = route.client.translation is not None or rejected.status in (200, 404, 405)
    if is_about_request or not has_other_api or not other_routes(link, route):
        return None
    if not link.knowledge.may_check_again(route.client_key, link.wall_time):
        return None
    return (yield from find_route(link, route))


def _serve_on(link: Link, route: Route) -> Step[None]:
    if route.profile.mode != "native" and not _has_work_for_emulation(route):
        return (yield from serve_as(link, route.in_mode("native")))
    if needs_probe(link, route):
        route, needs_trial = yield from probe(link, route)
        if needs_trial:
            return (yield from try_natively(link, route))
    if route.profile.mode in ("auto", "native") and "mode" not in route.chosen:
        return (yield from serve_on_trust(link, route.in_mode("native")))
    yield from serve_as(link, route)


def _has_work_for_emulation(route: Route) -> bool:
    """In auto mode a request whose only tools are hosted has none: the vendor may well run them."""
    if not route.incoming.needs_emulation:
        return False
    if route.profile.mode != "auto":
        return True
    try:
        ask = route.client.read(route.body)
    except ApiError:
        return True
    has_history = any(isinstance(part, PastCall | PastResult) for turn in ask.turns for part in turn.parts)
    return bool(ask.tools or ask.json or has_history or not ask.hosted)
