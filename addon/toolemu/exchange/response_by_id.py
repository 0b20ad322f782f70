"""Retrieve or delete a stored response. Its id is ours, so no upstream could answer for it."""

import re

from toolemu import wire
from toolemu.apis.base import OUR_MARK
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.exchange.commands import Reply
from toolemu.exchange.knowledge import Key
from toolemu.exchange.link import Link, Step
from toolemu.exchange.stored_responses import Scope, as_given
from toolemu.wire import Head, Request

PATH = re.compile(rf"/responses/(resp_{OUR_MARK}_\w+)(/\w+)?$")


def answer_by_id(link: Link, request: Request, address: re.Match[str]) -> Step[None]:
    yield from ()
    response_id, action = address.groups()
    store = Scope(link, Key.of(request, request.path[: address.start()], "", "").scope)
    kept = store.recall(as_given(response_id))
    if kept is None:
        raise ApiError(404, "response_not_found", f"Response with id {response_id[:200]!r} not found.")
    if action or request.method not in ("GET", "DELETE") or "stream=true" in request.query:
        message = "A response that toolemu wrote can only be retrieved whole, or deleted."
        raise ApiError(400, "unsupported_parameter", message)
    (answer,) = kept
    if request.method == "DELETE":
        for list_id in (response_id, as_given(response_id), *(item.get("id") for item in answer["output"])):
            store.forget(str(list_id))
        answer = {"id": response_id, "object": "response", "deleted": True}
    link.reply(Reply(Head(200, wire.for_new_body(())), jsonio.encode(answer)))
