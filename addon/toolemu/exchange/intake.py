"""Which requests are ours, by the ending of the path and the shape of the body."""

from toolemu import wire
from toolemu.apis import CHAT, RESPONSES, api_at
from toolemu.apis.base import Api
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.exchange.dispatch import is_known_native, serve, serve_native
from toolemu.exchange.exchange import Exchange
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.limits import body_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.model_list import MODELS, list_models
from toolemu.exchange.outcome import Outcome
from toolemu.exchange.route import Route
from toolemu.settings import Settings
from toolemu.wire import Request


def concerns(target: str) -> bool:
    """A first, cheap look."""
    path = wire.path_of(target)
    return api_at(path) is not None or path.endswith(MODELS)


def open_exchange(
    request: Request, settings: Settings, knowledge: Knowledge, now: float, wall_time: float
) -> Exchange | None:
    """None for a request that passes untouched. Never raises: a failure is an exchange that says so."""
    if settings.is_off or request.is_sealed():
        return None
    api = api_at(request.path)
    link = Link(settings, knowledge, Outcome(api.name if api else "models"))
    link.now, link.wall_time = now, wall_time
    try:
        steps = _steps_for(request, api, link)
    except Exception as error:
        steps = _refuse(error)
    return Exchange(api or CHAT, request, link, steps) if steps else None


def _steps_for(request: Request, api: Api | None, link: Link) -> Step[None] | None:
    if request.method == "GET" and request.path.endswith(MODELS):
        return list_models(link, request)
    if request.method == "GET" and api is RESPONSES:
        _check_upgrade(request, link)
    if request.method != "POST" or api is None:
        return None
    if link.knowledge.has_met_native:  # else the unparsed would only parse the tools a second time
        unparsed = Route(request, {"model": jsonio.model_in(request.body)}, api)
        if is_known_native(link, unparsed):
            return serve_native(link, unparsed)
    body = body_of(request, link.settings)
    if body is None or not api.recognises(body):
        return None
    route = Route(request, body, api)
    link.outcome.model = route.model
    return serve(link, route) if _has_work(route, api, link.settings) else None


def _has_work(route: Route, api: Api, settings: Settings) -> bool:
    mode = settings.mode_for(route.model)
    if mode == "off":
        return False
    may_translate = api.translation is not None and settings.upstream_api != "same"
    return may_translate or (mode != "native" and api.needs_emulation(route.body))


def _check_upgrade(request: Request, link: Link) -> None:
    """A WebSocket would carry tools past us. Clients fall back to HTTP at a 426."""
    if wire.header(request.headers, b"upgrade").lower() != "websocket":
        return
    endpoint = request.origin + request.path.removesuffix(RESPONSES.suffix)
    settings, known = link.settings, link.knowledge.verdicts.at(endpoint, request.credential_hash(), link.now)
    verdicts = [verdict for key, verdict in known if key.api == RESPONSES.name]
    proved_native = verdicts and all(verdict.support == "native" for verdict in verdicts)
    modes = settings.modes - {"off", "native"}
    if settings.upstream_api == "chat" or (modes and not (modes == {"auto"} and proved_native)):
        raise ApiError(426, "websocket_unsupported", "Tools cannot be emulated over a WebSocket. Use HTTP.")


def _refuse(error: Exception) -> Step[None]:
    yield from ()
    raise error
