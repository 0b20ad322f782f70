"""Give values the types that a tool's schema asks for, when nothing is lost by it."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

from toolemu.core.jsonio import Json
from toolemu.parse.literals import read_literal
from toolemu.parse.values import MAX_DEPTH, TOO_DEEP, Number, Raw, Repair, Unreadable, Value, dump

_COMBINERS = ("anyOf", "oneOf", "allOf")
_CONSTRAINTS = {"type", "enum", "const", "$ref", "properties", "items", "required", *_COMBINERS}
_BRANCHES = frozenset({"$ref", *_COMBINERS})
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", type(None): "null"}
_TYPE_SPELLINGS = {"float": "number", "int": "integer", "bool": "boolean", "str": "string", "dict": "object"}
_ONE_ITEM = re.compile(r"[^\s,;\[\]]+")


class Shape:
    """What some schemas allow at one place, with references and alternatives laid side by side."""

    def __init__(self, schemas: Iterable[object], root: Json) -> None:
        self._root = root
        self._children: dict[str | int | None, Shape] = {}
        self._nodes: list[Json] = []
        pending, seen = list(schemas), set()
        while pending:
            node = pending.pop()
            if isinstance(node, dict) and id(node) not in seen:
                seen.add(id(node))
                self._nodes.append(node)
                if _BRANCHES.isdisjoint(node):
                    continue
                pending.append(self._resolve(node.get("$ref")))
                pending += (option for key in _COMBINERS for option in _get(node, key, list))

    @cached_property
    def types(self) -> set[str]:
        """Empty when the schema does not say."""
        types: set[str] = set()
        for node in self._nodes:
            if not _BRANCHES.isdisjoint(node) and _has_open_option(node):
                return set()
            listed = node.get("type")
            for name in listed if isinstance(listed, list) else (listed,):
                if isinstance(name, str):
                    types.add(_TYPE_SPELLINGS.get(name.lower(), name.lower()))
            if "type" not in node:
                constants = [node["const"]] if "const" in node else _get(node, "enum", list)
                types.update(_TYPES.get(type(constant), "object") for constant in constants)
                types.update(
                    kind for key, kind in (("properties", "object"), ("items", "array")) if key in node
                )
            if types and node.get("nullable") is True:
                types.add("null")
        return types

    @cached_property
    def keys(self) -> set[str]:
        return {key for node in self._nodes for key in _get(node, "properties", dict)}

    @cached_property
    def required(self) -> set[str]:
        """The keys that any of the alternatives requires."""
        return {key for node in self._nodes for key in _get(node, "required", list) if isinstance(key, str)}

    def fits(self, value: Json) -> bool:
        """Whether an object has the required keys and only declared ones."""
        required = _get(self._nodes[0], "required", list) if self._nodes else []
        return value.keys() <= self.keys and all(key in value for key in required if isinstance(key, str))

    def allows(self, value: Value) -> bool:
        if isinstance(value, Number):
            return "number" in self.types or ("integer" in self.types and value.digits.lstrip("-").isdigit())
        return _TYPES.get(type(value), "object") in self.types

    def member(self, key: str) -> Shape:
        slot = key if key in self.keys else None
        if slot not in self._children:
            if slot is None:
                schemas = [n.get("additionalProperties") for n in self._nodes if "patternProperties" not in n]
            else:
                schemas = [_get(node, "properties", dict).get(key) for node in self._nodes]
            self._children[slot] = Shape(schemas, self._root)
        return self._children[slot]

    def item(self, index: int) -> Shape:
        slot = min(index, self._prefix_length)
        if slot not in self._children:
            schemas = ((_prefix(node)[slot:] or [node.get("items")])[0] for node in self._nodes)
            self._children[slot] = Shape(schemas, self._root)
        return self._children[slot]

    @cached_property
    def _prefix_length(self) -> int:
        return max((len(_prefix(node)) for node in self._nodes), default=0)

    def _resolve(self, reference: object) -> object:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        node: object = self._root
        for part in reference.split("/")[1:]:
            node = node.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node


def _get(node: Json, key: str, kind: type[list[Any]] | type[Json]) -> Any:
    """Schemas in the wild are sloppy: a keyword of the wrong kind counts as absent."""
    value = node.get(key)
    return value if isinstance(value, kind) else kind()


def _has_open_option(node: Json) -> bool:
    options = _get(node, "anyOf", list) + _get(node, "oneOf", list)
    return any(o is True or (isinstance(o, dict) and not _CONSTRAINTS & o.keys()) for o in options)


def _prefix(node: Json) -> list[Any]:
    return list(_get(node, "prefixItems", list) or _get(node, "items", list))


def coerce(value: Value, shape: Shape, repairs: set[Repair], depth: int = 0) -> Value:
    """Return `value` itself when nothing in it changes."""
    if isinstance(value, Raw):
        value = _from_raw(value, shape, repairs)
    elif shape.types and not shape.allows(value):
        converted = _convert(value, shape, repairs)
        if converted is not value:
            repairs.add(Repair.COERCED_TYPE)
        value = converted
    if depth and _is_lone_item(value, shape):
        repairs.add(Repair.WRAPPED_IN_LIST)
        value = [value]
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        raise Unreadable(TOO_DEEP)
    if isinstance(value, list):
        items = [coerce(item, shape.item(i), repairs, depth + 1) for i, item in enumerate(value)]
        return value if items == value else items
    pairs = {key: coerce(item, shape.member(key), repairs, depth + 1) for key, item in value.items()}
    for key in [
        key for key, item in pairs.items() if item is None and _is_optional_and_never_null(key, shape)
    ]:
        repairs.add(Repair.DROPPED_NULL)
        del pairs[key]
    return value if pairs == value else pairs


def _is_lone_item(value: Value, shape: Shape) -> bool:
    """One value where a list is wanted. Text such as "a, b" or "ls -la" may stand for several."""
    if "array" not in shape.types or value is None or shape.allows(value):
        return False
    if isinstance(value, str) and not _ONE_ITEM.fullmatch(value):
        return False
    item = shape.item(0)
    if not item.types:
        return not isinstance(value, dict)
    if isinstance(value, dict) and not item.fits(value):  # {"item": [1, 2]} is a wrapper, and no item
        return False
    return item.allows(value) or (isinstance(value, str) and item.allows(_convert(value, item, set())))


def _is_optional_and_never_null(key: str, shape: Shape) -> bool:
    types = shape.member(key).types
    return key not in shape.required and bool(types) and "null" not in types


def undeclared_key(value: Value, shape: Shape) -> str | None:
    """The first key, at any depth, that is missing from a schema that lists its keys."""
    if isinstance(value, list):
        found = (undeclared_key(item, shape.item(i)) for i, item in enumerate(value))
    elif isinstance(value, dict) and shape.keys:
        found = (undeclared_key(v, shape.member(k)) if k in shape.keys else k for k, v in value.items())
    else:
        return None
    return next((key for key in found if key is not None), None)


def _from_raw(raw: Raw, shape: Shape, repairs: set[Repair]) -> Value:
    if not raw.is_json and shape.types <= {"string"}:
        return raw.text
    if shape.types and "string" not in shape.types:
        if raw.text.strip() in ("null", "None"):
            return None
        return _convert(raw.text, shape, repairs)
    # Text would do as well, so only an exact spelling of another allowed type is taken for one.
    faults: set[Repair] = set()
    try:
        value = read_literal(raw.text, faults)
    except Unreadable:
        return raw.text
    if faults - {Repair.PYTHON_LITERAL} or (shape.types and not shape.allows(value)):
        return raw.text
    inexact = isinstance(value, Number) and raw.text != json.dumps(json.loads(value.digits))
    return raw.text if not raw.is_json and (isinstance(value, str) or inexact) else value


def _convert(value: Value, shape: Shape, repairs: set[Repair]) -> Value:
    converted = value
    faults: set[Repair] = set()
    if isinstance(value, str):
        try:
            converted = read_literal(value, faults)
        except Unreadable:
            return value
    if isinstance(converted, Number) and "integer" in shape.types and not shape.allows(converted):
        converted = _whole(converted)
    if shape.allows(converted):
        repairs |= faults
        return converted
    return dump(value) if "string" in shape.types and isinstance(value, Number | bool) else value


def _whole(number: Number) -> Number:
    """`120.0` as `120`. Any other number comes back as it is."""
    if len(number.digits.lower().partition("e")[2]) > 4:  # beyond what Decimal takes, or quickly
        return number
    exact = Decimal(number.digits)
    return Number(str(int(exact))) if exact == int(exact) else number
