"""`GET /models`, with each model marked as having tools wherever toolemu would see to that."""

import re
from typing import Any

from toolemu import wire
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.exchange.capabilities import marked, mode_of
from toolemu.exchange.commands import Reply
from toolemu.exchange.knowledge import Key
from toolemu.exchange.link import Link, Step
from toolemu.exchange.route import is_native_vendor
from toolemu.wire import Head, Request

MODELS = "/models"
_API_PATH = re.compile(r"/v\d\w*/|^/models$")


def list_models(link: Link, request: Request) -> Step[None] | None:
    """None when there can be nothing to add."""
    scope = Key.of(request, request.path.removesuffix(MODELS), "", "").scope
    probed = {
        key.model
        for key, lessons in link.knowledge.in_scope(scope, link.wall_time).items()
        if "mode" in lessons
    }
    # Any site may have a page of models, so without a sign that this is an API the request is not ours.
    is_api = bool(request.credentials) or bool(_API_PATH.search(request.path))
    idle_modes = {"native", "off", "auto"} if is_native_vendor(request.origin) else {"native", "off"}
    may_emulate = is_api and not link.settings.modes <= idle_modes
    return _annotate(link, request, probed) if probed or may_emulate else None


def _annotate(link: Link, request: Request, probed: set[str]) -> Step[None]:
    def annotated(model: Any) -> Any:
        if not isinstance(model, dict):
            return model
        name = str(model.get("id"))
        mode = mode_of(link.settings, request.origin, name)
        is_known = mode in ("emulate", "repair", "refuse") or (mode == "auto" and name in probed)
        return marked({**model, "params_schema": model.get("params_schema", {})} if is_known else model, mode)

    reply, listing = yield from fetch(link, request)
    models = listing.get("data")
    edited = (
        {**listing, "data": [annotated(model) for model in models]} if isinstance(models, list) else listing
    )
    link.reply(reply if edited == listing else with_body(reply, edited))


def fetch(link: Link, request: Request, *, until: float | None = None) -> Step[tuple[Reply, Json]]:
    """The whole reply, and its JSON object. That is empty if the reply is an error, or something else."""
    head = yield from link.send(request, probe_until=until)
    reply = yield from link.read_body(head)
    return reply, (jsonio.object_in(link.plain(reply)) if head.status == 200 else None) or {}


def with_body(reply: Reply, body: Json) -> Reply:
    return Reply(Head(200, wire.for_new_body(reply.head.headers)), jsonio.encode(body))
