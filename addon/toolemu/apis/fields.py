"""The checks that reading a request takes in every API. Each error names its field."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from toolemu.core import jsonio
from toolemu.core.errors import bad_request
from toolemu.core.jsonio import Json
from toolemu.core.request import (
    Ask,
    Choice,
    Declared,
    JsonFormat,
    Part,
    PastCall,
    PastResult,
    Prose,
    Tool,
    ToolKind,
    Turn,
    merged_fields,
)
from toolemu.prompt.declarations import about_raw_input

_NAME = re.compile(r"""[^\s"'<>\\\x00-\x1f]{1,256}""")
_KINDS = {dict: "an object", list: "an array", str: "a string", bool: "a boolean"}
_TEXT_TYPES = ("text", "input_text", "output_text")


def expect[T](value: Any, kind: type[T], param: str) -> T:
    if not isinstance(value, kind):
        raise bad_request(param, f"expected {_KINDS[kind]}")
    return value


def optional[T](value: Any, kind: type[T], param: str) -> T:
    return kind() if value is None else expect(value, kind, param)


def objects(value: Any, param: str) -> Iterator[tuple[Json, str]]:
    """Each object of an optional array, with its own param."""
    for index, item in enumerate(optional(value, list, param)):
        item_param = f"{param}[{index}]"
        yield expect(item, dict, item_param), item_param


def read_part(part: Json, param: str) -> Part:
    if part.get("type") not in _TEXT_TYPES:
        return part
    text = expect(part.get("text"), str, f"{param}.text")
    return Prose(text, {key: value for key, value in jsonio.without(part, "type", "text").items() if value})


def read_content(content: Any, param: str) -> list[Part]:
    if isinstance(content, str):
        return [Prose(content)]
    return [read_part(part, part_param) for part, part_param in objects(content, param)]


def read_result(call_id: str, name: str, parts: list[Part]) -> PastResult:
    if len(parts) == 1 and isinstance(text := parts[0], Prose):
        return PastResult(call_id, name, text.text, fields=text.fields)
    texts = [part for part in parts if isinstance(part, Prose)]
    media = [part for part in parts if isinstance(part, dict)]
    return PastResult(
        call_id, name, "\n".join(part.text for part in texts), media, fields=merged_fields(texts)
    )


def write_content(parts: Sequence[Part], text_type: str) -> str | list[Json]:
    """A string wherever one can hold it all, as some gateways take nothing else."""
    texts = [part.text for part in parts if isinstance(part, Prose) and not part.fields]
    return "\n\n".join(texts) if len(texts) == len(parts) else write_parts(parts, text_type)


def write_parts(parts: Sequence[Part], text_type: str) -> list[Json]:
    return [
        {"type": text_type, "text": part.text, **(part.fields or {})} if isinstance(part, Prose) else part
        for part in parts
        if isinstance(part, Prose | dict)
    ]


def is_prefilled(turns: list[Turn]) -> bool:
    """Whether the last turn is the assistant's and makes no call, so that the model is to continue it."""
    if not turns or turns[-1].role != "assistant":
        return False
    return not any(isinstance(part, PastCall) for part in turns[-1].parts)


def read_json_format(kind: Any, details: Json, param: str) -> JsonFormat | None:
    if kind == "json_object":
        return JsonFormat()
    if kind != "json_schema":
        return None
    schema = optional(details.get("schema"), dict, f"{param}.schema")
    description = optional(details.get("description"), str, f"{param}.description")
    return JsonFormat(schema or None, bool(details.get("strict")), description)


def qualified(namespace: str, name: str) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


class Calls:
    """The calls of a history so far, which its results must answer."""

    def __init__(self, *, complete: bool = True) -> None:
        self.ids: set[str] = set()
        self._complete = complete  # False when the upstream keeps part of the history

    def add(self, call_id: Any, name: Any, arguments: Any, param: str) -> PastCall:
        if not isinstance(arguments, str):
            arguments = "{}" if arguments is None else jsonio.dumps(arguments)
        call = PastCall(str(call_id or ""), expect(name, str, f"{param}.name"), arguments)
        self.ids.add(call.id)
        return call

    def answered_id(self, call_id: Any, param: str) -> str:
        """A result's id for its call. It may be left out where a call had none."""
        if call_id is None and "" in self.ids:
            return ""
        answered = expect(call_id, str, param)
        if answered not in self.ids and self._complete:
            raise bad_request(param, f"no earlier call has the id {answered[:200]!r}")
        return answered


class ToolCollector:
    """Gathers a request's tools and its choice among them."""

    def __init__(self) -> None:
        self.hosted: list[str] = []
        self.tools: dict[str, Tool] = {}
        self.deferred: set[str] = set()
        self._declared: dict[str, Declared] = {}
        self._withdrawn: dict[str, Tool] = {}

    def add_function(
        self,
        spec: Json,
        param: str,
        schema_key: str = "parameters",
        namespace: str = "",
        kind: ToolKind = "function",
    ) -> None:
        schema = optional(spec.get(schema_key), dict, f"{param}.{schema_key}")
        if schema.get("type") not in (None, "object", "OBJECT", ["object"], ""):
            raise bad_request(f"{param}.{schema_key}", "expected a schema of type 'object'")
        optional(schema.get("properties"), dict, f"{param}.{schema_key}.properties")
        self._add(spec, param, schema, namespace, kind)

    def add_custom(self, spec: Json, param: str, namespace: str = "") -> None:
        form = optional(spec.get("format"), dict, f"{param}.format")
        grammar = optional(form.get("grammar", form), dict, f"{param}.format.grammar")
        about = about_raw_input(grammar.get("syntax", ""), grammar.get("definition", ""))
        text = {"type": "string", "description": about}
        schema = {"type": "object", "properties": {"input": text}, "required": ["input"]}
        self._add({**spec, "strict": True}, param, schema, namespace, "custom")

    def _add(self, spec: Json, param: str, schema: Json, namespace: str, kind: ToolKind) -> None:
        own_name = expect(spec.get("name"), str, f"{param}.name")
        name = qualified(namespace, own_name)
        if not own_name or not _NAME.fullmatch(name):
            raise bad_request(
                f"{param}.name", "expected 1 to 256 characters, with no space, quote or bracket"
            )
        description = optional(spec.get("description"), str, f"{param}.description")
        tool = Tool(name, description, schema, bool(spec.get("strict")), is_freeform=kind == "custom")
        if self.tools.setdefault(name, tool) != tool:
            raise bad_request(f"{param}.name", f"two different tools are named {name!r}")
        if namespace or kind != "function":
            self._declared[name] = Declared(own_name, namespace, kind)

    def update(self, later: ToolCollector) -> None:
        """Add tools that the history defines. Each replaces an earlier one of its name."""
        for name in later.tools:
            self._declared.pop(name, None)
            self._withdrawn.pop(name, None)
        self.tools |= later.tools
        self._declared |= later._declared
        self.hosted += later.hosted

    def withdraw(self, name: str) -> None:
        if name in self.tools:
            self._withdrawn[name] = self.tools.pop(name)

    def restore(self, name: str) -> None:
        if name in self._withdrawn:
            self.tools[name] = self._withdrawn.pop(name)

    def names_in(self, namespace: str) -> list[str]:
        """Withdrawn ones too."""
        return [name for name, declared in self._declared.items() if declared.namespace == namespace]

    def choice(self, mode: Any, names: Sequence[Any] = (), param: str = "tool_choice") -> Choice:
        if mode not in ("auto", "none", "required"):
            raise bad_request(param, "expected auto, none, required or a tool to call")
        for name in names:
            if expect(name, str, f"{param}.name") not in self.tools:
                raise bad_request(param, f"no declared tool is named {name[:200]!r}")
        if mode == "required" and not self.tools:
            if not self.hosted:
                raise bad_request(param, "a call is required, but no tools are declared")
            return Choice()
        return Choice(mode, tuple(names))

    def fill(self, ask: Ask) -> Ask:
        ask.tools, ask.declared, ask.hosted = list(self.tools.values()), self._declared, self.hosted
        ask.deferred = frozenset(self.deferred.difference(ask.choice.names))
        return ask
