"""The public face: text goes in by chunks, and events come out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from toolemu.core.events import Call, Doubt, Malformed, Parsed, Reasoning, Retract, Text
from toolemu.core.request import Choice, Tool
from toolemu.core.tags import DEFAULT_TAG
from toolemu.parse.bodies import Context
from toolemu.parse.calls import ToolIndex
from toolemu.parse.scanner import Scanner
from toolemu.parse.syntax import syntax_for
from toolemu.parse.tape import Tape, Waiting

_AUTO = Choice()


class Parser:
    """Reads one reply. However it is split, the events are the same but for where text is divided."""

    def __init__(self, tools: Sequence[Tool], choice: Choice = _AUTO, *, tag: str = DEFAULT_TAG) -> None:
        self._tape = Tape()
        freeform = frozenset(tool.name for tool in tools if tool.is_freeform)
        context = Context(self._tape, syntax_for(tag), ToolIndex(tools, choice), freeform)
        self._reading = Scanner(context, calling=bool(tools) and choice.mode != "none").read()
        self._waiting: Waiting = None
        self._passed: list[str] = []
        self._done = False

    def feed(self, text: str) -> list[Parsed]:
        # Most chunks hold nothing that the reader is waiting for, and need not wake it.
        if (waiting := self._waiting) and not waiting[0].search(text):
            self._passed.append(text)
            return [live(text)] if (live := waiting[1]) and text else []
        return self._resume(text)

    def finish(self) -> list[Parsed]:
        return _joined([event for part in self.finish_in_parts() for event in part])

    def finish_in_parts(self) -> Iterator[list[Parsed]]:
        """`finish`, for a caller that has other work to do in between. No part takes long."""
        self._tape.ended = True
        while not self._done:
            yield self._resume("")

    def _resume(self, text: str) -> list[Parsed]:
        if self._done:
            return []
        tape = self._tape
        if text or self._passed:
            tape.extend("".join(self._passed), text)
            self._passed.clear()
        try:
            self._waiting = next(self._reading)
        except StopIteration:
            self._waiting, self._done = None, True
        events, tape.events = tape.events, []
        return _joined(events) if len(events) > 1 else events


def parse(
    text: str, tools: Sequence[Tool], choice: Choice = _AUTO, *, tag: str = DEFAULT_TAG
) -> list[Parsed]:
    """Read a whole reply. Drafts are already retracted, so the result holds no `Retract`."""
    parser = Parser(tools, choice, tag=tag)
    return settled(parser.feed(text) + parser.finish())


def settled(events: Iterable[Parsed]) -> list[Parsed]:
    """Leave only the calls that may run.

    Before a `Retract`, the calls go and the malformed blocks become text.
    With a `Doubt`, the calls become text.
    """
    final: list[Parsed] = []
    drafts: list[Parsed] = []
    for event in events:
        if isinstance(event, Retract):
            final += (
                Text(d.raw) if isinstance(d, Malformed) else d for d in drafts if not isinstance(d, Call)
            )
            drafts.clear()
        else:
            drafts.append(event)
    if drafts and isinstance(drafts[-1], Doubt):
        drafts = [Text(event.raw) if isinstance(event, Call) else event for event in drafts]
    return _joined(final + drafts)


def _joined(events: list[Parsed]) -> list[Parsed]:
    joined: list[Parsed] = []
    for kind, run in groupby(events, type):
        if kind is Text or kind is Reasoning:
            joined.append(kind("".join(event.text for event in run if isinstance(event, Text | Reasoning))))
        else:
            joined += run
    return joined
