"""`GET /models`, with `params_schema.tools` added where the answer is known."""

from toolemu import wire
from toolemu.core import jsonio
from toolemu.exchange.commands import Reply
from toolemu.exchange.link import Link, Step
from toolemu.wire import Head, Request

MODELS = "/models"


def list_models(link: Link, request: Request) -> Step[None] | None:
    """None when nothing is known of any model there."""
    endpoint = request.origin + request.path.removesuffix(MODELS)
    verdicts = link.knowledge.verdicts.at(endpoint, request.credential_hash(), link.now)
    probed = {key.model for key, verdict in verdicts if verdict.support != "unclear"}
    is_known = probed or link.settings.models or link.settings.mode in ("emulate", "repair")
    return _annotate(link, request, probed) if is_known else None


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
        mode = link.settings.mode_for(name)
        if mode in ("emulate", "repair", "refuse") or (mode == "auto" and name in probed):
            model.setdefault("params_schema", {})["tools"] = mode != "refuse"
            changed = True
    link.reply(
        Reply(Head(200, wire.for_new_body(head.headers)), jsonio.encode(listing)) if changed else reply
    )
