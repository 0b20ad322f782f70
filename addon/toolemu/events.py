"""The core types: what a request offers, and what the text of a reply turns out to hold."""

from dataclasses import dataclass, field
from typing import Any, Literal

type Json = dict[str, Any]

DEFAULT_TAG = "function_call"


def result_tag(call_tag: str) -> str:
    return call_tag.removesuffix("_call") + "_result"


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str = ""
    schema: Json = field(default_factory=dict)
    strict: bool = False


@dataclass(frozen=True, slots=True)
class Choice:
    """A request's `tool_choice`. A named choice is `required` with one name."""

    mode: Literal["auto", "none", "required"] = "auto"
    names: tuple[str, ...] = ()  # empty: any tool

    def allows(self, name: str) -> bool:
        return self.mode != "none" and (not self.names or name in self.names)


@dataclass(slots=True)
class Text:
    text: str


@dataclass(slots=True)
class Reasoning:
    text: str


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: str  # a JSON object, as text, so that numbers keep their digits
    dialect: str
    repairs: tuple[str, ...] = ()
    raw: str = ""  # the call as the model wrote it
    id: str = ""  # empty until a vendor or the exchange gives it one


@dataclass(frozen=True, slots=True)
class Malformed:
    """A block that set out to be a call and is not one."""

    raw: str
    reason: str
    dialect: str


@dataclass(frozen=True, slots=True)
class Retract:
    """A lone reasoning closer arrived: the calls and malformed blocks before it were drafts."""


@dataclass(frozen=True, slots=True)
class Stop:
    """The model began to invent a result. Nothing after this counts."""


type Parsed = Text | Reasoning | Call | Malformed | Retract | Stop
