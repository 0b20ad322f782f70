"""One tool as the model reads it: a line of JSON, and then a line for each parameter.

A keyword with no shorter spelling is written as JSON, so no constraint is lost. So is any text that could
leave its line, where it might pass for another tool or a rule.
"""

import re
from collections.abc import Iterator
from typing import Any

from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.core.request import Tool

_WORD = re.compile(r"[\w$.-]+")
_REFERENCE = re.compile(r"#/(?:\$defs|definitions)/([\w$.-]+)")
_TYPING = {"type", "$ref", "anyOf"}
# JSON escapes every other line break.
_LINE_BREAKS = {"\x85": r"\u0085", "\u2028": r"\u2028", "\u2029": r"\u2029"}


def signature(tool: Tool) -> str:
    rest = jsonio.without(tool.schema, "$schema")
    if rest.get("type") == "object":
        del rest["type"]
    parameters = _take_fields(rest, "")
    definitions = _take_definitions(rest)
    header = {"name": tool.name, "description": tool.description, "schema": rest}
    members = (f'"{key}": {jsonio.dumps(value)}' for key, value in header.items() if value)
    text = "\n".join([f"{{{', '.join(members)}}}", *parameters, *definitions])
    for line_break, escape in _LINE_BREAKS.items():
        text = text.replace(line_break, escape)
    return text


def _take_definitions(schema: Json) -> list[str]:
    """The lines for the types that `$ref` names. Each is written once, however often it is used."""
    lines: list[str] = []
    for keyword in ("$defs", "definitions"):
        defined = schema.get(keyword)
        if isinstance(defined, dict) and all(isinstance(each, dict) for each in defined.values()):
            del schema[keyword]
            lines += (line for name, each in defined.items() for line in _field(name, each, False, "  "))
    return ["  where these types are:", *lines] if lines else []


def _take_fields(schema: Json, indent: str) -> list[str]:
    """The lines for an object's properties. What they say is removed from `schema`."""
    properties, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(properties, dict) or not all(isinstance(field, dict) for field in properties.values()):
        return []
    if not isinstance(required, list) or not all(isinstance(name, str) for name in required):
        return []
    needed = set(required)
    del schema["properties"]
    if needed <= properties.keys():
        schema.pop("required", None)
    return [
        line for name, field in properties.items() for line in _field(name, field, name in needed, indent)
    ]


def _field(name: str, schema: Json, is_required: bool, indent: str) -> Iterator[str]:
    rest = dict(schema)
    description = rest.pop("description") if isinstance(rest.get("description"), str) else ""
    if rest.get("title") in (name, name.replace("_", " ").title()):  # Pydantic gives every field one
        del rest["title"]
    kind, members = _take_type(rest, f"{indent}  ")
    facts = [kind, "required"] if is_required else [kind]
    facts += _constraints(rest)
    line = f"{indent}- {as_word(name)} ({', '.join(facts)})"
    yield f"{line}: {as_sentence(description)}" if description else line
    yield from members


def _constraints(schema: Json) -> list[str]:
    return [f"{as_word(keyword)} {jsonio.dumps(value)}" for keyword, value in schema.items()]


def _take_type(schema: Json, indent: str) -> tuple[str, list[str]]:
    """A value's type in words, and the lines for its members. What they say is removed from `schema`."""
    if "type" not in schema and (composed := _take_reference(schema) or _take_union(schema, indent)):
        return composed
    names = schema.get("type")
    names = names if isinstance(names, list) else [names]
    if not names or not all(map(_is_word, names)):
        return "any", _take_fields(schema, indent)
    del schema["type"]
    if names != ["array"] or not isinstance(schema.get("items"), dict) or _TYPING.isdisjoint(schema["items"]):
        return " or ".join(names), _take_fields(schema, indent)
    items = dict(schema.pop("items"))
    kind, members = _take_type(items, indent)
    if items:
        schema["items"] = items
    return f"array of ({kind})" if " or " in kind else f"array of {kind}", members


def _take_reference(schema: Json) -> tuple[str, list[str]] | None:
    reference = _REFERENCE.fullmatch(str(schema.get("$ref")))
    if not reference:
        return None
    del schema["$ref"]
    return reference[1], []


def _take_union(schema: Json, indent: str) -> tuple[str, list[str]] | None:
    """As in `string (maxLength 9) or null`. Where several options have members, each gets a line."""
    options = schema.get("anyOf")
    if not isinstance(options, list) or not options or not all(isinstance(each, dict) for each in options):
        return None
    del schema["anyOf"]
    kinds: list[str] = []
    members: list[str] = []
    shapes = sum("properties" in option or "items" in option or "anyOf" in option for option in options)
    for number, option in enumerate(options, 1):
        if shapes > 1:
            kinds.append(f"option{number}")
            members += _field(kinds[-1], option, False, indent)
            continue
        rest = dict(option)
        kind, lines = _take_type(rest, indent)
        kinds.append(f"{kind} ({', '.join(_constraints(rest))})" if rest else kind)
        members += lines
    return " or ".join(kinds), members


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and bool(_WORD.fullmatch(value))


def as_word(text: str) -> str:
    return text if _is_word(text) else jsonio.dumps(text)


def as_sentence(text: str) -> str:
    return text if text.isprintable() else jsonio.dumps(text)
