"""The JSON codec for wire bodies.

It is the standard library's, which alone keeps long integers and half an emoji as they are.
"""

import json
from typing import Any, NoReturn

from toolemu.events import Json


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


loads = json.loads
loads_strictly = json.JSONDecoder(parse_constant=_refuse).decode
dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def encode(value: Any) -> bytes:
    # A lone surrogate becomes its JSON escape.
    return dumps(value).encode("utf-8", "backslashreplace")


def object_in(text: str | bytes) -> Json | None:
    """The JSON object that `text` is, if it is one."""
    try:
        value = loads_strictly(text) if isinstance(text, str) else loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def only(fields: Json, *keys: str) -> Json:
    return {key: fields[key] for key in keys if fields.get(key) is not None}
