"""`GET /models`, with `params_schema.tools` added where the answer is known."""

import re

from toolemu import wire
from toolemu.core import jsonio
from toolemu.exchange.commands import Reply
from toolemu.exchange.knowledge import Key
from toolemu.exchange.link import Link, Step
from toolemu.wire import Head, Request

MODELS = "/models"
_API_PATH = re.compile(r"/v\d\w*/|^/models$")


def list_models(link: Link, request: Request) -> Step[None] | None:
    """None when nothing is known of any model there."""
    scope = Key.of(request, request.path.removesuffix(MODELS), "", "").scope
    probed = {
        key.model
        for key, lessons in link.knowledge.in_scope(scope, link.wall_time).items()
        if "mode" in lessons
    }
    # Any site may have a page of models, so without a sign that this is an API the request is not ours.
    is_api = bool(request.credentials) or bool(_API_PATH.search(request.path))
    is_ruled = is_api and not link.settings.modes <= {"auto", "native", "off"}
    return _annotate(link, request, probed) if probed or is_ruled else None


def _annotate(link: Link, request: Request, probed: set[str]) -> Step[None]:
    head = yield from link.send(request)
    reply = yield from link.read_body(head)
    listing = jsonio.object_in(link.plain(reply)) if head.status == 200 else None
    models = listing.get("data") if listing else None
    changed = False
    for model in models if isinstance(models, list) else ():
        if not isinstance(model, dict) or not isinstance(model.get("params_schema", {}), dict):
            continue
        name = str(model.get("id"))
        mode = link.settings.chosen_for(request.origin, name).get("mode", "auto")
        if mode in ("emulate", "repair", "refuse") or (mode == "auto" and name in probed):
            model.setdefault("params_schema", {})["tools"] = mode != "refuse"
            changed = True
    link.reply(
        Reply(Head(200, wire.for_new_body(head.headers)), jsonio.encode(listing)) if changed else reply
    )
