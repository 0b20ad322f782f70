"""Which requests are ours, by the ending of the path and the shape of the body."""

from toolemu import wire
from toolemu.apis import CHAT, RESPONSES, api_at
from toolemu.apis.base import Api
from toolemu.core.errors import ApiError
from toolemu.exchange import ollama_listing, response_by_id
from toolemu.exchange.adapt import needs_adapting
from toolemu.exchange.dispatch import serve
from toolemu.exchange.exchange import Exchange
from toolemu.exchange.knowledge import Key, Knowledge
from toolemu.exchange.limits import body_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.model_list import MODELS, list_models
from toolemu.exchange.outcome import Outcome
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.route import Incoming, Route, is_native_vendor
from toolemu.settings import Settings
from toolemu.wire import Request


def concerns(target: str) -> bool:
    """A first, cheap look."""
    path = wire.path_of(target)
    return bool(
        api_at(path) or path.endswith((MODELS, *ollama_listing.ROUTES)) or response_by_id.PATH.search(path)
    )


def open_exchange(
    request: Request, settings: Settings, knowledge: Knowledge, now: float, wall_time: float
) -> Exchange | None:
    """None for a request that passes untouched. Never raises: a failure is an exchange that says so."""
    if settings.is_off or request.is_sealed():
        return None
    api = api_at(request.path)
    link = Link(settings, knowledge, Outcome(api.name if api else "models"), now, wall_time)
    try:
        steps = _steps_for(request, api, link)
    except Exception as error:
        steps = _refuse(error)
    return Exchange(api or CHAT, request, link, steps) if steps else None


def _steps_for(request: Request, api: Api | None, link: Link) -> Step[None] | None:
    if request.method == "GET" and request.path.endswith(MODELS):
        return list_models(link, request)
    if request.path.endswith(ollama_listing.ROUTES):
        return ollama_listing.answer_listing(link, request)
    if api is None and (address := response_by_id.PATH.search(request.path)):
        return response_by_id.answer_by_id(link, request, address)
    if request.method == "GET" and api is RESPONSES:
        _check_upgrade(request, link)
    if request.method != "POST" or api is None:
        return None
    route = _known_native(request, api, link)
    if route is None:
        parsed = body_of(request, link.settings)
        incoming = Incoming(request, api, parsed)
        if parsed is None or not api.recognises(incoming.body):
            return None
        route = Route.of(incoming, link)
        if not _has_work(route):
            return None
    link.outcome.model = route.model
    return _serve_pausing(link, route) if api.pause_before_error else serve(link, route)


def _serve_pausing(link: Link, route: Route) -> Step[None]:
    """So that an error which ends a stream does not reach the client in one read with what came before."""
    try:
        yield from serve(link, route)
    except ApiError, RejectedError:
        link.flush()
        if link.head_sent:
            yield from link.sleep(route.client.pause_before_error)
        raise


def _known_native(request: Request, api: Api, link: Link) -> Route | None:
    """The fast path: a request for a model that is known to be native is relayed without being parsed."""
    is_vendor = is_native_vendor(request.origin)
    # Finding the model's name has its cost, which is wasted until some endpoint is native.
    if not (is_vendor or link.knowledge.has_met_native) or not (incoming := Incoming(request, api)).model:
        return None
    route = Route.of(incoming, link)
    is_native = route.profile.mode == "native" or (is_vendor and route.profile.mode == "auto")
    if not is_native or "mode" in route.chosen or route.translated or needs_adapting(route.profile):
        return None
    return route.in_mode("native")


def _has_work(route: Route) -> bool:
    """Even a request with no tools may need healing, unless the user has said `native`."""
    mode = route.chosen.get("mode")
    if mode != "native":
        return mode != "off"
    may_translate = route.client.translation is not None and route.profile.upstream_api != "same"
    return may_translate or needs_adapting(route.profile) or route.profile.base_path != "keep"


def _check_upgrade(request: Request, link: Link) -> None:
    """A WebSocket would carry tools past us. Clients fall back to HTTP at a 426."""
    if wire.header(request.headers, b"upgrade").lower() != "websocket":
        return
    settings, base_path = link.settings, request.path.removesuffix(RESPONSES.suffix)
    known = link.knowledge.in_scope(Key.of(request, base_path, "", "").scope, link.wall_time)
    learnt = {
        lessons["mode"].value
        for key, lessons in known.items()
        if key.api == RESPONSES.name and "mode" in lessons
    }
    is_native = learnt == {"native"} or (not learnt and is_native_vendor(request.origin))
    modes = settings.modes - {"off", "native"}
    if settings.upstream_api == "chat" or (modes and not (modes == {"auto"} and is_native)):
        raise ApiError(426, "websocket_unsupported", "Tools cannot be emulated over a WebSocket. Use HTTP.")


def _refuse(error: Exception) -> Step[None]:
    yield from ()
    raise error
