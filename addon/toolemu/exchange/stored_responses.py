"""The state that a Responses client leaves with the server, for the replies that we write.

`keep_reply` stores the history and the items that the client was given. `with_history` puts them back in
place of `previous_response_id` and each `item_reference`, so that no later step knows of the store.
An id without our mark is the upstream's to resolve: it names a reply that was only relayed.
"""

from itertools import zip_longest
from typing import Any

from toolemu.apis import RESPONSES
from toolemu.apis.base import Encoder
from toolemu.apis.responses.encoder import ResponsesEncoder
from toolemu.apis.responses.ids import is_our_id, is_ours, is_reference
from toolemu.apis.responses.request import is_stored, items_of
from toolemu.core import errors, jsonio
from toolemu.core.errors import ApiError
from toolemu.core.jsonio import Json
from toolemu.exchange.link import Link
from toolemu.exchange.route import Route

_PREVIOUS = "previous_response_id"


def keep_reply(link: Link, route: Route, encoder: Encoder) -> None:
    if not isinstance(encoder, ResponsesEncoder) or not is_stored(route.body):
        return
    store, output = Scope(link, route.client_key.scope), encoder.response["output"]
    for item in output:
        if isinstance(item.get("id"), str):
            store.keep(item["id"], [item])
    store.keep(as_given(encoder.response["id"]), [encoder.response])
    # First comes the upstream's id for the start of the history, if the upstream holds that.
    store.keep(encoder.response["id"], [route.body.get(_PREVIOUS), *items_of(route.body), *output])


def as_given(response_id: str) -> str:
    """The store's id for the response itself. Under its own id is its history."""
    return f"resp_object:{response_id}"


def with_history(link: Link, route: Route) -> Route:
    if route.client is not RESPONSES or not route.incoming.may_hold_ours:
        return route
    store, body = Scope(link, route.client_key.scope), dict(route.body)
    earlier: list[Any] = []
    if is_our_id(body.get(_PREVIOUS)):
        response_id = body.pop(_PREVIOUS)
        kept = store.recall(response_id) if response_id.startswith("resp_") else None
        if kept is None:
            raise errors.response_not_found(response_id)
        upstream_id, *earlier = kept
        if upstream_id:
            body[_PREVIOUS] = upstream_id
    given = items_of(body)
    items = _without_orphans([*earlier, *(_resolved(item, store) for item in given)])
    if items == given and body == route.body:
        return route
    route = route.rewritten({**body, "input": items})
    if link.recording:  # a replay has no store
        link.recording.request = route.request
    return route


def _resolved(item: Any, store: Scope) -> Any:
    if not is_reference(item):
        return item
    item_id = str(item["id"])
    kept = None if item_id.startswith("resp_") else store.recall(item_id)
    if kept is None and is_our_id(item_id):
        raise errors.item_not_found(item_id)
    return kept[0] if kept else item


def _without_orphans(items: list[Any]) -> list[Any]:
    """An upstream refuses a pointer to its own reasoning unless its own next item follows."""
    return [
        item
        for item, following in zip_longest(items, items[1:])
        if not (is_ours(following) and _points_to_reasoning(item))
    ]


def _points_to_reasoning(item: Any) -> bool:
    if not isinstance(item, dict) or item.get("type") != "reasoning" or is_ours(item):
        return False
    return not (item.get("encrypted_content") or item.get("content"))


def refuse_upstream_state(route: Route) -> None:
    """The upstream would keep what the model wrote, which is not what the client is given."""
    if route.client is not RESPONSES:
        return
    if route.body.get("background"):
        advice = (
            "A reply that toolemu emulates or translates cannot run in the background. Stream it instead."
        )
        raise ApiError(400, "unsupported_parameter", f"'background': {advice}", param="background")
    if route.body.get("conversation") and route.profile.mode == "emulate":
        advice = "It cannot be used with emulated tools. Use 'previous_response_id', or send the history."
        raise ApiError(400, "unsupported_parameter", f"'conversation': {advice}", param="conversation")


class Scope:
    """The part of the store that belongs to one request's URL and credentials."""

    def __init__(self, link: Link, scope: str) -> None:
        self._store, self._settings, self._now = link.knowledge.items, link.settings, link.now
        self._scope = scope
        self._recalled_bytes = 0
        self._store.forget_unused_since(link.now - link.settings.store_ttl)

    def keep(self, list_id: str, items: list[Json | None]) -> None:
        self._store.keep(self._scope, list_id, items, self._now, self._settings.store_max_bytes)

    def forget(self, list_id: str) -> None:
        self._store.forget(self._scope, list_id)

    def recall(self, list_id: str) -> list[Any] | None:
        contents = self._store.recall(self._scope, list_id, self._now)
        if contents is None:
            return None
        self._recalled_bytes += sum(map(len, contents))
        if self._recalled_bytes > (limit := self._settings.max_request_bytes):
            raise errors.too_large(413, "The size of the stored history", limit, "max_request_bytes")
        return [jsonio.loads(content) for content in contents]
