"""The calls that an Ollama app makes before it chats: /api/tags, /api/show, /api/version and /api/ps.

Each goes upstream as it is. If Ollama answers, its models are marked as having tools. If the route is
missing and the host has a Chat gateway's list of models, the answer is made from that list. In any other
case the client gets the upstream's own reply, as many a site has an /api/tags.
"""

from contextlib import suppress
from typing import Any

from toolemu import wire
from toolemu.apis import OLLAMA
from toolemu.apis.ollama import listing
from toolemu.apis.ollama.listing import RUNNING, SHOW, TAGS, VERSION
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.jsonio import Json
from toolemu.exchange.capabilities import marked, mode_of
from toolemu.exchange.commands import Reply
from toolemu.exchange.link import Link, Step
from toolemu.exchange.model_list import MODELS, fetch, with_body
from toolemu.wire import Request

ROUTES = (TAGS, SHOW, VERSION, RUNNING)
_MISSING = (404, 405, 501)
_MAX_SHOW_BYTES = 4096


def answer_listing(link: Link, request: Request) -> Step[None] | None:
    """None for a request that no Ollama client would make."""
    route = next(route for route in ROUTES if request.path.endswith(route))
    if request.method != ("POST" if route == SHOW else "GET") or wire.header(request.headers, b"cookie"):
        return None
    asked = (jsonio.object_in(request.body) if len(request.body) <= _MAX_SHOW_BYTES else None) or {}
    name = asked.get("model") or asked.get("name")
    if route == SHOW and not isinstance(name, str):
        return None
    return _Listing(link, request, route, str(name or "")).answer()


class _Listing:
    def __init__(self, link: Link, request: Request, route: str, model: str) -> None:
        self._link = link
        self._request = request
        self._route = route
        self._model = model  # the one that /api/show asks about
        self._chosen = link.settings.chosen_for(request.origin, model)

    def answer(self) -> Step[None]:
        reply, own = yield from fetch(self._link, self._request)
        body = own
        if _is_missing(reply) and self._chosen.get("upstream_api") != "same":
            with suppress(ApiError, TimeoutError):  # then the first reply stands
                body = self._made_from((yield from self._gateway_models()))
        body = self._with_tools(body)
        self._link.reply(reply if body == own else with_body(reply, body))

    def _gateway_models(self) -> Step[list[Json]]:
        request = self._request
        base = OLLAMA.chat_base(request.path.removesuffix(self._route))
        headers = wire.headers_without(request.headers, wire.BODY_HEADERS)
        for path in dict.fromkeys((base, base.removesuffix("/v1"))):
            target = f"{path}{MODELS}?{request.query}".removesuffix("?")
            _, found = yield from fetch(self._link, Request("GET", request.origin, target, headers, b""))
            if isinstance(found.get("data"), list):
                return [model for model in found["data"] if _is_model(model)]
        return []

    def _made_from(self, models: list[Json]) -> Json:
        """Empty if they give no answer."""
        if not models:
            return {}
        if self._route == VERSION:
            return {"version": listing.LIKE_VERSION}
        if self._route != SHOW:
            return {"models": [listing.tag(model) for model in models] if self._route == TAGS else []}
        wanted = (self._chosen.get("send_as") or self._model).removesuffix(":latest")
        found = (listing.shown(model) for model in models if model["id"].removesuffix(":latest") == wanted)
        return next(found, {})

    def _with_tools(self, body: Json) -> Json:
        settings, origin = self._link.settings, self._request.origin
        if self._route == SHOW:
            return marked(body, mode_of(settings, origin, self._model))
        if not isinstance(body.get("models"), list):
            return body
        models = [
            marked(model, mode_of(settings, origin, str(model.get("name"))))
            if isinstance(model, dict)
            else model
            for model in body["models"]
        ]
        return {**body, "models": models}


def _is_missing(reply: Reply) -> bool:
    """A gateway with a web console may give its front page for any path."""
    is_page = wire.header(reply.head.headers, b"content-type").startswith("text/html")
    return reply.head.status in _MISSING or (reply.head.status == 200 and is_page)


def _is_model(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("id"), str)
