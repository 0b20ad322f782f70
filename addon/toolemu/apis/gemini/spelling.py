"""One spelling for what Gemini takes in several.

Any key may be in snake_case, an array of one may be that one item, and a schema may be in OpenAPI's dialect.
The names that a user chose, as of properties and arguments, are never changed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from toolemu.apis.fields import objects, optional
from toolemu.core import jsonio
from toolemu.core.errors import bad_request
from toolemu.core.jsonio import Json

_SNAKE = re.compile(r"_([a-z])")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_QUOTED_IN_ENUM = ("integer", "number", "boolean")


def camel(fields: Json) -> Json:
    return {_in_camel_case(key) if "_" in key else key: value for key, value in fields.items()}


def _in_camel_case(key: str) -> str:
    return _SNAKE.sub(lambda letter: letter[1].upper(), key)


def record(value: Any, param: str) -> Json:
    """An optional object of the API's own."""
    return camel(optional(value, dict, param))


def records(value: Any, param: str) -> Iterator[tuple[Json, str]]:
    """Each object of an optional array, with its own param."""
    for item, item_param in objects([value] if isinstance(value, dict) else value, param):
        yield camel(item), item_param


def respelt(body: Json) -> Json:
    """The request, as far as the core looks into it. One for countTokens may come wrapped."""
    body = camel(body)
    if isinstance(body.get("generateContentRequest"), dict):
        body = camel(body["generateContentRequest"])
    if isinstance(body.get("generationConfig"), dict):
        body["generationConfig"] = camel(body["generationConfig"])
    if isinstance(body.get("contents"), dict):
        body["contents"] = [body["contents"]]
    return body


def schema_in(holder: Json, plain_key: str, dialect_key: str, param: str) -> Json:
    """As JSON Schema, whichever of its two fields holds it."""
    if holder.get(plain_key) is not None:
        return optional(holder[plain_key], dict, f"{param}.{plain_key}")
    try:
        return optional(_json_schema(holder.get(dialect_key)), dict, f"{param}.{dialect_key}")
    except RecursionError:
        raise bad_request(f"{param}.{dialect_key}", "it is nested too deeply", "too_deep") from None


def _json_schema(node: Any) -> Any:
    if isinstance(node, list):
        return [_json_schema(each) for each in node]
    if not isinstance(node, dict):
        return node
    given = camel(node)
    schema = dict(_keyword(*pair) for pair in jsonio.without(given, "nullable", "propertyOrdering").items())
    if schema.get("type") == "type_unspecified":
        del schema["type"]
    if schema.get("format") == "enum":
        del schema["format"]
    if schema.get("type") in _QUOTED_IN_ENUM and isinstance(schema.get("enum"), list):
        schema["enum"] = [_unquoted(value) for value in schema["enum"]]
    return _or_null(schema) if given.get("nullable") is True else schema


def _keyword(key: str, value: Any) -> tuple[str, Any]:
    match key, value:
        case "type", str():
            return key, value.lower()
        case "ref" | "$ref", str():
            return "$ref", value.replace("#/defs/", "#/$defs/", 1)
        case "properties" | "defs" | "$defs", dict():
            named = {name: _json_schema(inner) for name, inner in value.items()}
            return "$defs" if key == "defs" else key, named
        case "items" | "anyOf" | "additionalProperties", _:
            return key, _json_schema(value)
        case "example", _:
            return "examples", [value]
    return key, _unquoted(value) if key in _COUNTS else value


def _unquoted(value: Any) -> Any:
    """The dialect has `"minItems": "1"`, and `"enum": ["101"]` for an integer."""
    if isinstance(value, str):
        with suppress(ValueError):
            return jsonio.loads_strictly(value)
    return value


def _or_null(schema: Json) -> Json:
    if "$ref" in schema or "anyOf" in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if isinstance(schema.get("enum"), list):
        schema["enum"] = [*schema["enum"], None]
    return schema
