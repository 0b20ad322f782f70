"""The JSON codec for wire bodies.

It is the standard library's, which alone keeps long integers and half an emoji as they are.
"""

import json
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any, NoReturn

type Json = dict[str, Any]

_MODEL_FIRST = re.compile(rb'\s*\{\s*"model"\s*:\s*"([ !#-\[\]-~]*)"')
_CONTAINERS = (dict, list)
_TAIL = 1 << 18


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


loads = json.loads
loads_strictly = json.JSONDecoder(parse_constant=_refuse).decode
dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
canonical = json.JSONEncoder(sort_keys=True).encode  # equal for equal values


def encode(value: Any) -> bytes:
    # A lone surrogate becomes its JSON escape.
    return dumps(value).encode("utf-8", "backslashreplace")


def object_in(text: str | bytes) -> Json | None:
    """The JSON object that `text` is, if it is one."""
    try:
        value = loads_strictly(text) if isinstance(text, str) else loads(text)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


def model_in(body: bytes) -> str | None:
    """A request's `model`, read without its history. None when that cannot be done."""
    if first := _MODEL_FIRST.match(body):
        return first[1].decode()
    # What follows a key closes exactly one object only when that key is at the top level.
    start = body.rfind(b'"model"', -_TAIL)
    model = (object_in(b"{" + body[start:]) or {}).get("model") if start > 0 else None
    return model if isinstance(model, str) else None


def without(fields: Json, *keys: str) -> Json:
    rest = dict(fields)
    for key in keys:
        rest.pop(key, None)
    return rest


def only(fields: Json, *keys: str) -> Json:
    return {key: fields[key] for key in keys if fields.get(key) is not None}


def string_from(escaped: bytes) -> str:
    """The string that these bytes spell between a pair of quotes."""
    quoted = escaped.decode("utf-8", "surrogatepass") + '"'
    text, end = scanstring(quoted, 0)
    if end != len(quoted):
        raise ValueError("more than one string")
    return str(text)


def added_up(deltas: list[Any]) -> Any:
    """What a stream's deltas amount to: strings and arrays are joined, and objects added key by key."""
    present = [delta for delta in deltas if delta is not None]
    if len(present) < 2 or any(type(delta) is not type(present[0]) for delta in present):
        return present[-1] if present else None
    if isinstance(present[0], str):
        return "".join(present)
    if isinstance(present[0], list):
        return [item for delta in present for item in delta]
    if isinstance(present[0], dict):
        by_key: dict[str, list[Any]] = {}
        for delta in present:
            for key, value in delta.items():
                by_key.setdefault(key, []).append(value)
        return {key: added_up(values) for key, values in by_key.items()}
    return present[-1]


def is_deeper_than(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, _CONTAINERS)
        ]
        if not level:
            return False
    return True
