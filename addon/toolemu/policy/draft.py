"""One choice of one attempt: its text goes in, and prose that is safe to show comes out at once.

Calls always wait here for the verdict, because an agent runs a call even when an error follows it.
"""

import re
from dataclasses import dataclass
from typing import Literal

from toolemu.core.errors import ApiError
from toolemu.core.events import NATIVE, Call, End, Malformed, Parsed, Reasoning, Retract, Stop, Text
from toolemu.core.request import Ask, PastResult
from toolemu.parse import Parser, parse
from toolemu.policy.json_mode import Unfence, check_json
from toolemu.policy.loop_guard import identity
from toolemu.policy.validate import Budget, check

type Cause = Literal["malformed", "schema", "undeclared", "choice", "empty", "reasoning", "json", "loop"]

_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_LISTED_TOOLS = 40
MAX_BLOCKS = 10_000


@dataclass(frozen=True, slots=True)
class Fault:
    cause: Cause
    message: str  # for the model


@dataclass(frozen=True, slots=True)
class Block:
    raw: str
    call: Call | None  # None when it can only ever be delivered as text
    fault: Fault | None = None

    @property
    def is_malformed(self) -> bool:
        return self.fault is not None and self.fault.cause == "malformed"


class WholeCharacters:
    """Joins an emoji that a gateway split over two deltas. A half left over would break the next request."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, text: str) -> str:
        if not self._half and (text.isascii() or not _SURROGATE.search(text)):
            return text
        text, self._half = self._half + text, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def finish(self) -> str:
        half, self._half = self._half, ""
        return "\ufffd" if half else ""


class Draft:
    def __init__(self, ask: Ask, tag: str, *, live: bool, parsing: bool = True) -> None:
        self.held: list[str | Block] = []  # what the client has not seen, in order
        self.shown: list[str] = []
        self.written: list[str] = []  # the reply as the model wrote it
        self.end: End | None = None
        self.stopped = False  # the model began to invent a result
        self.answered = False  # by something that passes through, such as a refusal or an image
        self.reasoned = False
        self.budget = Budget()
        self.unchecked = 0
        self.malformed = 0
        self._ask = ask
        self._tag = tag
        self._may_show = self._live = live
        self._parser = Parser(ask.tools, ask.choice, tag=tag) if parsing else None
        self._unfence = Unfence() if ask.json and parsing else None
        self._text = WholeCharacters()
        self._thought = WholeCharacters()
        self._thoughts: list[str] = []
        self._native: set[tuple[str, str]] = set()
        self._block_count = 0
        self._full = False  # the one call that the client allows has been made

    @property
    def blocks(self) -> list[Block]:
        return [item for item in self.held if isinstance(item, Block)]

    @property
    def prose(self) -> str:
        return "".join([*self.shown, *(item for item in self.held if isinstance(item, str))])

    @property
    def was_cut(self) -> bool:
        return self.end is not None and self.end.cut

    @property
    def is_empty(self) -> bool:
        return not (self.answered or self.blocks or self.prose.strip())

    def feed(self, text: str) -> list[Text | Reasoning]:
        text = self._text.feed(text)
        self.written.append(text)
        return self._take(self._parser.feed(text) if self._parser else [Text(text)])

    def think(self, event: Reasoning) -> Reasoning:
        self.reasoned = True
        self._thoughts.append(self._thought.feed(event.text))
        return Reasoning(self._thoughts[-1], event.field)

    def add_native(self, event: Call | Malformed, *, trusted: bool) -> None:
        if isinstance(event, Malformed):
            self._take([event])
        elif not self._full:
            self._native.add(identity(event))
            self._add(Block(event.raw, event) if trusted else self._checked(event))

    def finish(self) -> list[Text | Reasoning]:
        ready = self.feed(half) if (half := self._text.finish()) else []
        if self._parser:
            ready += self._take(self._parser.finish())
        if self._unfence and (rest := self._unfence.finish()):
            self._unfence = None
            ready += self._take([Text(rest)])
        if self._native:  # a gateway that parses a call may leave its markup in the text as well
            self.held = [item for item in self.held if not self._is_leak(item)]
        return ready

    def faults(self) -> list[Fault]:
        if blocks := self.blocks:
            return [block.fault for block in blocks if block.fault]
        if self.answered:
            return []
        if self.is_empty:
            if self.reasoned:
                return [Fault("reasoning", "You gave reasoning but no reply. Write the reply itself.")]
            return [Fault("empty", "The reply was empty.")]
        if self._ask.choice.mode == "required":
            return [Fault("choice", f"Your reply has no call. {self._demand()}")]
        if not self._ask.json:
            return []
        checked = check_json(self.prose, self._ask.json, self.budget)
        if not checked.is_complete:
            self.unchecked += 1
        return [Fault("json", checked.problems)] if checked.problems else []

    def adopt_calls_in_reasoning(self) -> None:
        """Some servers file a whole reply under reasoning. Sound calls that end it are then the reply."""
        ending: list[Call] = []
        for event in parse("".join(self._thoughts), self._ask.tools, self._ask.choice, tag=self._tag):
            if isinstance(event, Call):
                ending.append(event)
            elif not isinstance(event, Text) or event.text.strip():
                ending = []
        if not any(self._checked(call).fault for call in ending):
            self._take(list(ending))

    def _take(self, events: list[Parsed]) -> list[Text | Reasoning]:
        ready: list[Text | Reasoning] = []
        for event in events:
            if isinstance(event, Call) and self._is_quotation(event):
                event = Text(event.raw)
            if isinstance(event, Text):
                if self._unfence:
                    event = Text(self._unfence.feed(event.text))
                if not self._live:
                    self.held.append(event.text)
                elif event.text:
                    self.shown.append(event.text)
                    ready.append(event)
            elif isinstance(event, Reasoning):
                self.reasoned = True
                ready.append(event)
            elif isinstance(event, Stop):
                self.stopped = True
            elif isinstance(event, Retract):
                ready += self._retract()
            elif not self._full:
                self._add(self._checked(event) if isinstance(event, Call) else self._unreadable(event))
        return ready

    def _retract(self) -> list[Text | Reasoning]:
        """The calls so far were drafts. What could not be read as a call was only text."""
        held, self.held = self.held, []
        self._live, self._full, self.malformed = self._may_show, False, 0
        texts = [item if isinstance(item, str) else item.raw if item.is_malformed else "" for item in held]
        return self._take([Text("".join(texts))])

    def _add(self, block: Block) -> None:
        self._block_count += 1
        if self._block_count > MAX_BLOCKS:
            raise ApiError(502, "too_large", f"The reply is past the limit of {MAX_BLOCKS:,} calls.")
        self.held.append(block)
        self._full = block.call is not None and not self._ask.parallel
        if block.fault:  # what follows may be replaced by another attempt
            self._live = False

    def _unreadable(self, block: Malformed) -> Block:
        self.malformed += 1
        form = f'<{self._tag}>{{"name": …, "arguments": {{…}}}}</{self._tag}>'
        message = f"A call could not be read: {block.reason}. The form is {form}, with valid JSON."
        return Block(block.raw, None, Fault("malformed", message))

    def _checked(self, call: Call) -> Block:
        tools, choice = self._ask.tools, self._ask.choice
        tool = next((tool for tool in tools if tool.name == call.name), None)
        if not choice.allows(call.name):
            return Block(
                call.raw, None, Fault("choice", f"You may not call {call.name!r} now. {self._demand()}")
            )
        if tool is None:
            names = (
                ", ".join(tool.name for tool in tools) if len(tools) <= _MAX_LISTED_TOOLS else "listed above"
            )
            message = f"There is no function named {call.name!r}. The functions are: {names}."
            return Block(call.raw, call, Fault("undeclared", message))
        checked = check(call.arguments, tool.schema, self.budget)
        if not checked.is_complete:
            self.unchecked += 1
        if not checked.problems:
            return Block(call.raw, call)
        message = f"The arguments for {call.name} do not match its schema: {checked.problems}."
        return Block(call.raw, None if tool.strict else call, Fault("schema", message))

    def _demand(self) -> str:
        choice = self._ask.choice
        if choice.mode == "none":
            return "Answer without calling any function."
        verb = "must call" if choice.mode == "required" else "may call only"
        return f"You {verb} {' or '.join(choice.names) or 'a function'}."

    def _is_quotation(self, call: Call) -> bool:
        """A page or a file that a tool fetched must not be able to put a call in the model's mouth."""
        raw = call.raw.strip()
        return any(
            isinstance(part, PastResult) and raw in part.text
            for turn in self._ask.turns
            for part in turn.parts
        )

    def _is_leak(self, item: str | Block) -> bool:
        call = item.call if isinstance(item, Block) else None
        return call is not None and call.dialect != NATIVE and identity(call) in self._native
