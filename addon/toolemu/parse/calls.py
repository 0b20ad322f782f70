"""From values to calls: names, envelopes and wrappers, settled once for every dialect."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from toolemu.core.events import Call
from toolemu.core.jsonio import Json
from toolemu.core.request import Choice, Tool
from toolemu.parse.coerce import Shape, coerce, undeclared_key
from toolemu.parse.literals import WRAPPER_KEYS, read_literal
from toolemu.parse.values import Members, Raw, Repair, Unreadable, Value, dump, members, shown

NAME_KEYS = ("name", "tool_name", "tool", "function")
ARGUMENT_KEYS = ("arguments", "parameters", "input", "args", "params")
LABEL_KEYS = ("type", "id", "tool_call_id", "call_id", "index")
CALL_TYPES = ("function", "function_call", "tool_call", "tool_use")

# Only what says nothing of the tool. In `github.delete`, an unknown namespace may mean another tool.
_DECORATION = re.compile(r"\A(?:functions?|tools?|default_api|call)[.:/](?=.)|(?<=.)(?:/|\(\)|\.call|:\d+)\Z")
_NAMESPACE_END = re.compile(r"[.:/]|__")

# These repairs choose where a value ends, so the schema has to agree with the result.
_STRUCTURAL = {Repair.UNESCAPED_QUOTE, Repair.MISSING_BRACKET}
# `, "key": value` as it looks once it is part of a JSON string.
_KEY_IN_STRING = r""",(?:\s|\\[nrt])*+(?:\\"|')?%s(?:\\"|')? ?[:=] ?(?:\\"|['\d\[{tfnTFN-])"""


class NotACall(Unreadable):
    """JSON that only resembles a call: a record, an answer or a tool's definition."""


class ToolIndex:
    """The tools of one request."""

    def __init__(self, tools: Sequence[Tool], choice: Choice) -> None:
        self.tools = tools
        self.must_call = choice.mode == "required"
        self.forced = choice.names[0] if self.must_call and len(choice.names) == 1 else None
        self._shapes: dict[str, Shape] = {}

    @cached_property
    def _by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    @cached_property
    def _by_spelling(self) -> dict[tuple[str, ...], set[str]]:
        index: dict[tuple[str, ...], set[str]] = {}
        for name in self._by_name:
            parts = _parts(name)
            for first in range(len(parts)):  # a model may leave out a namespace
                index.setdefault(parts[first:], set()).add(name)
        return index

    def resolve(self, name: object) -> str | None:
        """The one declared tool that `name` can mean."""
        if not isinstance(name, str):
            return None
        undecorated = _DECORATION.sub("", name.strip())
        for spelling in (name, undecorated):
            if spelling in self._by_name:
                return spelling
        matches = self._by_spelling.get(_parts(name)) or self._by_spelling.get(_parts(undecorated), set())
        return next(iter(matches)) if len(matches) == 1 else None

    def shape(self, name: str | None) -> Shape:
        name = self.resolve(name) or ""
        if name not in self._shapes:
            schema = self._by_name[name].schema if name in self._by_name else {}
            self._shapes[name] = Shape([schema], schema)
        return self._shapes[name]

    def call(self, name: str, arguments: Value, repairs: set[Repair], dialect: str, raw: str) -> Call:
        name, given = self._unwrap(name, _as_object(arguments, repairs), repairs)
        declared = self.resolve(name)
        if declared not in (None, name):
            repairs.add(Repair.RESOLVED_NAME)
        shape = self.shape(declared)
        typed = coerce(given, shape, repairs)
        text = dump(typed)
        if repairs & _STRUCTURAL:
            _check_structure(typed, text, shape, absent=shape.keys - given.keys())
        return Call(declared or name, text, dialect, tuple(sorted(r.value for r in repairs)), raw)

    def open(self, envelope: Json, repairs: set[Repair], *, tentative: bool) -> tuple[str, Value]:
        """The name and arguments in a call object. A tentative one must leave no doubt that it is a call."""
        named = [key for key in NAME_KEYS if isinstance(envelope.get(key), str) and envelope[key].strip()]
        if self.forced and self._is_bare_arguments(envelope, named):  # {"path": "a"}
            return self.forced, envelope
        if not named:
            return self._open_unnamed(envelope, tentative=tentative)
        rest = dict(envelope)
        name = rest.pop(self._name_key(envelope, named))
        shape = self.shape(name)
        key = _arguments_key(rest, shape)
        may_be_record = tentative and not self.resolve(name) and not (key and self.must_call)
        if may_be_record or _is_definition(rest, shape):  # {"name": "Cork", "input": 5}
            raise NotACall
        return name, _arguments_in(rest, key, shape, repairs, tentative=tentative)

    def _open_unnamed(self, envelope: Json, *, tentative: bool) -> tuple[str, Value]:
        if tentative:
            raise NotACall
        if len(envelope) == 1:  # {"ls": {"path": "a"}}
            [(name, arguments)] = envelope.items()
            if self.resolve(name) and isinstance(arguments, dict):
                return name, arguments
        raise Unreadable('the call has no "name"')

    def _name_key(self, envelope: Json, named: list[str]) -> str:
        """In {"tool": "label", "name": "red"}, the declared name is the tool's and the other an argument."""
        known = [key for key in named if self.resolve(envelope[key])]
        if len({self.resolve(envelope[key]) for key in known}) > 1:
            raise Unreadable("the call names two tools")
        return (known or named)[0]

    def _is_bare_arguments(self, value: Json, named: list[str]) -> bool:
        shape = self.shape(self.forced)
        if any(self.resolve(value[key]) == self.forced for key in named):
            return False
        if shape.fits(value):
            return True
        if named and (self.resolve(value[named[0]]) or value.keys() & ARGUMENT_KEYS):
            return False
        return bool(value.keys() & shape.keys) or value.keys() == {"arguments"}

    def _unwrap(self, name: str, arguments: Json, repairs: set[Repair]) -> tuple[str, Json]:
        """Remove an envelope that was repeated inside the arguments, unless the schema wants it."""
        declared, shape = self.resolve(name), self.shape(name)
        keys = [key for key in arguments if key != "name"]
        if len(keys) != 1 or keys[0] not in ARGUMENT_KEYS or keys[0] in shape.keys:
            return name, arguments
        inner_name = _plain(arguments.get("name", name))
        meant = self.resolve(inner_name)
        same_tool = meant == declared and (shape.keys or keys == ["arguments"])
        if not meant or not (same_tool or (not declared and name in WRAPPER_KEYS)):
            return name, arguments
        try:
            inner = _as_object(arguments[keys[0]], repairs)
        except Unreadable:
            return name, arguments
        repairs.add(Repair.UNWRAPPED)
        return str(inner_name), inner


def envelopes(value: Value, repairs: set[Repair]) -> list[Members]:
    """The call objects in a value, without wrappers such as `{"type": "function", "function": ...}`."""
    if not isinstance(value, Members):
        raise NotACall
    for key in WRAPPER_KEYS:
        inner = value.get(key)
        if isinstance(inner, dict | list) and inner and value.keys() <= {key, *LABEL_KEYS}:
            repairs.add(Repair.UNWRAPPED)
            listed = inner if isinstance(inner, list) else [inner]
            return [envelope for item in listed for envelope in envelopes(item, repairs)]
    return [value]


def _parts(name: str) -> tuple[str, ...]:
    """A name's namespaces and its last part, whatever their case and their dashes."""
    parts = (part.replace("-", "").replace("_", "") for part in _NAMESPACE_END.split(name.strip().lower()))
    return tuple(part for part, _ in groupby(parts))  # ls.ls is ls


def _arguments_in(
    rest: Json, key: str | None, shape: Shape, repairs: set[Repair], *, tentative: bool
) -> Value:
    """The arguments of a call object, which are under `key`, or beside the name, or both."""
    refusal = NotACall if tentative else Unreadable
    inner = rest.pop(key) if key else None
    beside = {k: value for k, value in rest.items() if not _is_label(k, value, shape, bool(key))}
    if not key and not shape.fits(beside) and (tentative or _is_misspelt_envelope(beside, shape)):
        raise refusal('the call has no "arguments"')  # {"name": "ls", "argumnets": {"path": "a"}}
    if not beside:
        return inner
    if key and (stray := beside.keys() - shape.keys):  # {"name": "ls", "arguments": {}, "why": "x"}
        raise refusal(f"{shown(min(stray))} is outside {shown(key)}")
    repairs.add(Repair.HOISTED_ARGUMENTS)  # {"name": "ls", "path": "a"}
    return members([*_as_object(inner, repairs).items(), *beside.items()])


def _check_structure(arguments: Value, text: str, shape: Shape, absent: set[str]) -> None:
    """Refuse a reading that made up an argument, or that swallowed one into a string."""
    swallowed = (key for key in sorted(absent) if re.search(_KEY_IN_STRING % re.escape(key), text))
    if (key := undeclared_key(arguments, shape) or next(swallowed, None)) is not None:
        raise Unreadable(f"a quote or bracket is out of place: it is unclear where {shown(key)} belongs")


def _is_misspelt_envelope(beside: Json, shape: Shape) -> bool:
    is_foreign = bool(shape.keys) and shape.keys.isdisjoint(beside)
    return is_foreign and any(isinstance(value, dict) for value in beside.values())


def _plain(value: Value) -> Value:
    return value.text if isinstance(value, Raw) else value


def _as_object(arguments: Value, repairs: set[Repair]) -> Json:
    arguments = _plain(arguments)
    if arguments in (None, "", []):
        return {}
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        arguments = read_literal(arguments, repairs)
        repairs.add(Repair.ENCODED_ARGUMENTS)
    if not isinstance(arguments, dict):
        raise Unreadable("the arguments must be a JSON object")
    return arguments


def _arguments_key(rest: Json, shape: Shape) -> str | None:
    """The key that holds the arguments, or None if they stand beside the name."""
    for key in ARGUMENT_KEYS:
        if key not in rest:
            continue
        if key not in shape.keys:
            return key
        inner = rest[key]
        others = rest.keys() - {key, *LABEL_KEYS}
        if key == "arguments" and isinstance(inner, str) and not others:
            try:
                inner = _as_object(inner, set())
            except Unreadable:
                continue
        if isinstance(inner, dict) and not others:
            is_argument = shape.member(key).allows(inner) and not (
                inner.keys() & shape.keys or shape.fits(inner)
            )
            if not is_argument:
                return key
    return None


def _is_label(key: str, value: Value, shape: Shape, has_arguments: bool) -> bool:
    if key == "type":
        return value in CALL_TYPES and (has_arguments or key not in shape.keys)
    if key not in LABEL_KEYS:
        return False
    return has_arguments or (key not in shape.keys and bool(shape.keys or key != "index"))


def _is_definition(rest: Json, shape: Shape) -> bool:
    schema = rest.get("parameters", rest.get("input_schema"))
    if not isinstance(schema, dict):
        return False
    described = "description" in rest and "description" not in shape.keys
    if schema.get("type") == "object" and isinstance(schema.get("properties", {}), dict):
        return described or not schema.keys() <= shape.keys
    return described and not schema
