"""The ids that we give out. Their mark tells them from an upstream's, and keeps them from going there."""

import re

from toolemu.apis.base import OUR_MARK, new_id
from toolemu.core import jsonio
from toolemu.core.jsonio import Json

_OURS = re.compile(rf"[a-z]+_{OUR_MARK}_")


def our_id(prefix: str) -> str:
    return f"{prefix}_{OUR_MARK}_{new_id()}{new_id()}"


def is_our_id(value: object) -> bool:
    return isinstance(value, str) and bool(_OURS.match(value))


def is_ours(item: object) -> bool:
    return isinstance(item, dict) and is_our_id(item.get("id"))


def is_reference(item: object) -> bool:
    """Its type may be left out."""
    if not isinstance(item, dict) or "role" in item:
        return False
    return item.get("type") in ("item_reference", None) and "id" in item


def is_our_reasoning(item: Json) -> bool:
    return is_ours(item) and item.get("type") == "reasoning"


def as_input(item: Json) -> Json:
    """An item of ours, as if the client had written it."""
    return jsonio.without(item, "id", "status") if is_ours(item) else item


def without_ours(body: Json) -> Json:
    if not isinstance(body.get("input"), list):
        return body
    kept = (item for item in body["input"] if not is_our_reasoning(item))
    return {**body, "input": [as_input(item) for item in kept]}
