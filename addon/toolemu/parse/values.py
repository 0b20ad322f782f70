"""Values between reading and writing, and the closed list of repairs."""

import json
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

MAX_DEPTH = 64
TOO_DEEP = f"the arguments nest more than {MAX_DEPTH} levels deep"
CUT_OFF = "the call ends before its arguments are complete"


class Repair(StrEnum):
    CONTROL_CHARACTER = auto()
    INVALID_ESCAPE = auto()
    UNESCAPED_QUOTE = auto()
    TRAILING_COMMA = auto()
    COMMENT = auto()
    PYTHON_LITERAL = auto()
    UNQUOTED_KEY = auto()
    MISSING_BRACKET = auto()
    STRAY_BRACKET = auto()
    MISSING_TAG = auto()
    ENCODED_ARGUMENTS = auto()
    HOISTED_ARGUMENTS = auto()
    UNWRAPPED = auto()
    COERCED_TYPE = auto()
    DROPPED_NULL = auto()
    WRAPPED_IN_LIST = auto()
    RESOLVED_NAME = auto()


class Unreadable(Exception):
    """Text with no reading, or with two. The message is written for the model."""


@dataclass(slots=True)
class Number:
    digits: str


@dataclass(slots=True)
class Raw:
    """Text between tags, whose type only the schema knows."""

    text: str
    is_json: bool = False  # the tag said that it is not a string


class Members(dict[str, Any]):
    """An object, with the text it was read from where that is known."""

    source = ""
    is_json = False


type Value = str | bool | Number | Raw | list[Any] | dict[str, Any] | None


def members(pairs: list[tuple[str, Value]]) -> Members:
    result = Members(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] != value:
                raise Unreadable(f"{shown(key)} is given twice, with different values")
    return result


def dump(value: Value) -> str:
    match value:
        case Members(is_json=True):
            return value.source
        case dict():
            return "{" + ", ".join(f"{dump(key)}: {dump(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(dump, value)) + "]"
        case Number(digits):
            return digits
    return json.dumps(value, ensure_ascii=False)


def shown(text: str) -> str:
    """A short quotation for a reason."""
    return json.dumps(text if len(text) <= 32 else text[:32] + "...", ensure_ascii=False)
