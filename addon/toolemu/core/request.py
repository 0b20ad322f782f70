"""What the core knows of a request, whichever API carried it.

This is no universal message model. Whatever it does not name rides along untouched, as a part
in the API's own shape or in `fields`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from toolemu.core.jsonio import Json


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str = ""
    schema: Json = field(default_factory=dict)
    strict: bool = False
    is_freeform: bool = False  # its one parameter, `input`, may be written raw


@dataclass(frozen=True, slots=True)
class Choice:
    """A request's `tool_choice`. A named choice is `required` with one name."""

    mode: Literal["auto", "none", "required"] = "auto"
    names: tuple[str, ...] = ()  # empty: any tool

    def allows(self, name: str) -> bool:
        return self.mode != "none" and (not self.names or name in self.names)


@dataclass(slots=True)
class Prose:
    text: str
    fields: Json | None = None


@dataclass(slots=True)
class PastCall:
    id: str
    name: str
    arguments: str
    fields: Json | None = None
    number: int = 0  # its place among the history's calls, as ids need not differ
    signature: str = ""  # Gemini's for its thoughts, when the call is to go by Chat


@dataclass(slots=True)
class PastResult:
    call_id: str
    name: str  # empty when the call is in state that the upstream keeps
    text: str
    media: list[Json] = field(default_factory=list)
    is_error: bool = False
    fields: Json | None = None
    call: PastCall | None = None  # the one that it answers, when the history holds it


type Part = Prose | PastCall | PastResult | Json


def is_blank(part: Part) -> bool:
    return isinstance(part, Prose) and (not part.text or part.text.isspace())


def merged_fields(parts: Iterable[Prose | PastCall]) -> Json:
    """For the one part that stands in for these."""
    return {key: value for part in parts for key, value in (part.fields or {}).items()}


@dataclass(slots=True)
class Turn:
    role: str  # system, user or assistant; any other turn is passed on as its `fields`
    parts: list[Part]
    fields: Json = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return all(map(is_blank, self.parts))

    @property
    def prose(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Prose))


@dataclass(frozen=True, slots=True)
class JsonFormat:
    schema: Json | None = None  # None: any object
    strict: bool = False
    description: str = ""


type ToolKind = Literal["function", "custom", "tool_search"]  # a custom tool takes raw text


@dataclass(frozen=True, slots=True)
class Declared:
    """A tool as the client knows it, where that differs from how the model is told of it."""

    name: str
    namespace: str = ""
    kind: ToolKind = "function"


@dataclass(slots=True)
class Ask:
    turns: list[Turn]
    tools: list[Tool] = field(default_factory=list)
    choice: Choice = field(default_factory=Choice)
    parallel: bool = True
    json: JsonFormat | None = None
    declared: dict[str, Declared] = field(default_factory=dict)
    deferred: frozenset[str] = frozenset()  # tools that the history introduces, and not the system message
    hosted: list[str] = field(default_factory=list)  # types of the tools that only a vendor can run
    prefilled: bool = False  # the last turn is the assistant's, for the model to continue
    stop: tuple[str, ...] = ()  # the client's stop strings, when it is for us to look for them

    @property
    def can_call(self) -> bool:
        return bool(self.tools) and self.choice.mode != "none"

    def declaration(self, name: str) -> Declared:
        return self.declared.get(name) or Declared(name)
