"""Which requests are ours, by the ending of the path and the shape of the body."""

from toolemu import compression, errors, jsonio, wire
from toolemu.apis import CHAT, RESPONSES, api_at
from toolemu.apis.base import Api
from toolemu.errors import ApiError
from toolemu.events import Json
from toolemu.exchange.exchange import Exchange
from toolemu.exchange.link import Link, Step
from toolemu.exchange.models import MODELS, list_models
from toolemu.exchange.route import Route
from toolemu.exchange.serve import serve, too_deep
from toolemu.exchange.vocabulary import Outcome
from toolemu.policy.knowledge import Knowledge
from toolemu.settings import Settings
from toolemu.wire import Request


def concerns(target: str) -> bool:
    """A first, cheap look."""
    path = wire.path_of(target)
    return api_at(path) is not None or path.endswith(MODELS)


def request_too_large(settings: Settings) -> ApiError:
    return errors.too_large(
        413, "The request's size", settings.max_request_bytes, "toolemu_max_request_bytes"
    )


def open_exchange(request: Request, settings: Settings, knowledge: Knowledge, now: float) -> Exchange | None:
    """None for a request that passes untouched."""
    api = api_at(request.path)
    if settings.is_off or request.is_sealed():
        return None
    link = Link(settings, knowledge, Outcome(api.name if api else "models"))
    if request.method == "GET" and request.path.endswith(MODELS):
        return Exchange(CHAT, request, link, list_models(link, request))
    if api is None:
        return None
    try:
        if request.method == "GET" and api is RESPONSES:
            _check_upgrade(request, settings, knowledge, now)
        body = _body_of(request, settings) if request.method == "POST" else None
    except ApiError as error:
        return Exchange(api, request, link, _refuse(error))
    if body is None or not api.recognises(body):
        return None
    route = Route(request, body, api)
    if not _has_work(route, api, settings):
        return None
    link.outcome.model = route.model
    return Exchange(api, request, link, serve(link, route))


def _has_work(route: Route, api: Api, settings: Settings) -> bool:
    mode = settings.mode_for(route.model)
    if mode == "off":
        return False
    may_translate = api.translation is not None and settings.upstream_api != "same"
    return may_translate or (mode != "native" and api.needs_emulation(route.body))


def _body_of(request: Request, settings: Settings) -> Json | None:
    try:
        content = compression.decompress(
            request.body, wire.content_encoding(request.headers), settings.max_request_bytes
        )
    except compression.CorruptError as error:
        raise ApiError(400, "invalid_request", f"The request's body cannot be read: {error}.") from error
    if len(content) > settings.max_request_bytes:
        raise request_too_large(settings)
    try:
        body = jsonio.loads(content)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        if b'"tools"' not in content:
            return None
        raise ApiError(400, "invalid_request", f"The request's body is not valid JSON: {error}.") from error
    return body if isinstance(body, dict) else None


def _check_upgrade(request: Request, settings: Settings, knowledge: Knowledge, now: float) -> None:
    """A WebSocket would carry tools past us. Clients fall back to HTTP at a 426."""
    if wire.header(request.headers, b"upgrade").lower() != "websocket":
        return
    endpoint = request.origin + request.path.removesuffix(RESPONSES.suffix)
    known = knowledge.verdicts.at(endpoint, request.credential_hash(), now)
    verdicts = [verdict for key, verdict in known if key.api == RESPONSES.name]
    proved_native = verdicts and all(verdict.support == "native" for verdict in verdicts)
    modes = {settings.mode, *(rule.rpartition("=")[2] for rule in settings.models)} - {"off", "native"}
    if settings.upstream_api == "chat" or (modes and not (modes == {"auto"} and proved_native)):
        raise ApiError(426, "websocket_unsupported", "Tools cannot be emulated over a WebSocket. Use HTTP.")


def _refuse(error: ApiError) -> Step[None]:
    yield from ()
    raise error
