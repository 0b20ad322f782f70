"""One choice of one attempt, as it arrives.

Text goes in, and what is safe to show comes out at once: reasoning, and the prose before the first call.
From that call on everything is held, because an agent runs a call even when an error follows it, and
because a later attempt may replace it. A draft judges nothing: `faults.examine` does, after `finish`.
"""

from itertools import pairwise

from toolemu.core import tags
from toolemu.core.errors import ApiError
from toolemu.core.events import (
    NATIVE,
    Call,
    Doubt,
    End,
    Malformed,
    Parsed,
    Reasoning,
    Retract,
    Sign,
    Stop,
    Text,
)
from toolemu.core.request import Ask
from toolemu.core.work import Work
from toolemu.parse import Parser
from toolemu.policy.characters import Unescaper, WholeCharacters
from toolemu.policy.cut import with_half_call
from toolemu.policy.json_mode import Unfence
from toolemu.policy.loop_guard import identity
from toolemu.policy.stop_strings import StopStrings
from toolemu.profile import Profile

MAX_CALLS = 10_000


class Draft:
    def __init__(self, ask: Ask, profile: Profile, *, live: bool, parsing: bool = True) -> None:
        """Unless it is `live`, the prose before the first call is held too."""
        self.shown: list[str] = []
        self.held: list[str | Call | Malformed] = []  # what the client has not seen, in order
        self.sign: Sign | None = None  # of the parser's doubt
        self.end: End | None = None
        self.invented_result = False  # so nothing more need be read
        self.has_other_answer = False  # one that passes through, such as a refusal or an image
        self.has_reasoning = False
        self.copies_result = False  # it begins as a result does, in place of an answer
        self._ask = ask
        self._tag = profile.tag
        self._result_start = tags.result_start(profile.tag)
        self._is_live = live
        self._parser = Parser(ask.tools, ask.choice, tag=profile.tag) if parsing else None
        self._stops = StopStrings(ask.stop)
        self._unfence = Unfence() if ask.json and parsing else None
        self._unescaper = Unescaper() if profile.unescape and parsing else None
        self._text_characters = WholeCharacters()
        self._thought_characters = WholeCharacters()
        self._written: list[str] = []
        self._thoughts: list[str] = []  # from the vendor's own field for them
        self._call_count = 0

    @property
    def calls(self) -> list[Call]:
        return [item for item in self.held if isinstance(item, Call)]

    @property
    def malformed(self) -> list[Malformed]:
        return [item for item in self.held if isinstance(item, Malformed)]

    @property
    def held_prose(self) -> str:
        return "".join(item for item in self.held if isinstance(item, str))

    @property
    def prose(self) -> str:
        return "".join(self.shown) + self.held_prose

    @property
    def held_as_text(self) -> str:
        """What is held, with each block as the model wrote it. A reply that was cut gives only prose."""
        if self.was_cut:
            return self.held_prose
        pieces = []
        for previous, item in pairwise(["", *self.held]):
            if isinstance(item, str):
                pieces.append(item)
            elif isinstance(previous, str):
                pieces.append(item.block or item.raw)
            elif not item.block or item.block is not previous.block:  # the calls of a list share theirs
                pieces += ["\n", item.block or item.raw]
        return "".join(pieces)

    @property
    def as_written(self) -> str:
        native = [item.raw for item in self.held if not isinstance(item, str) and item.dialect == NATIVE]
        return "\n".join(["".join(self._written), *native]).strip() or self.held_as_text

    @property
    def was_cut(self) -> bool:
        return self.end is not None and self.end.cut

    @property
    def lost_calls(self) -> list[Call | Malformed]:
        """The calls, whole or half, of a reply that was cut."""
        return [item for item in self.held if not isinstance(item, str)] if self.was_cut else []

    @property
    def is_empty(self) -> bool:
        return not (self.has_other_answer or self.calls or self.malformed or self.prose.strip())

    def feed(self, text: str) -> list[Text | Reasoning]:
        text = self._text_characters.feed(text)
        return self._read(self._unescaper.feed(text) if self._unescaper else text)

    def _read(self, text: str) -> list[Text | Reasoning]:
        self._written.append(text)
        return self._take(self._stops.feed(self._parser.feed(text)) if self._parser else [Text(text)])

    def think(self, event: Reasoning) -> Reasoning:
        self.has_reasoning = True
        self._thoughts.append(self._thought_characters.feed(event.text))
        return Reasoning(self._thoughts[-1], event.field)

    def add_native(self, event: Call | Malformed) -> None:
        self._take([event])

    def finish(self) -> Work[list[Text | Reasoning]]:
        """What is left to show."""
        rest = (self._unescaper.finish() if self._unescaper else "") + self._text_characters.finish()
        ready = self._read(rest) if rest else []
        if self._parser:
            last: list[Parsed] = []
            for position, part in enumerate(self._parser.finish_in_parts()):
                last += part
                if position:
                    yield
            if self.was_cut and self._ask.can_call:
                last = with_half_call(last, self._tag)
            ready += self._take(self._stops.feed(last) + self._stops.finish())
            if self._stops.found:
                self.end = End(stop_string=self._stops.found)
            self._weigh_thoughts()
        if self._unfence and (rest := self._unfence.finish()):
            self._unfence = None
            ready += self._take([Text(rest)])
        self._drop_leaks()
        return ready

    def _take(self, events: list[Parsed]) -> list[Text | Reasoning]:
        ready: list[Text | Reasoning] = []
        for event in events:
            if isinstance(event, Text):
                if self._unfence:
                    event = Text(self._unfence.feed(event.text))
                if event.text.lstrip().startswith(self._result_start) and self.is_empty:
                    self.copies_result, self._is_live = True, False
                if self.held or not self._is_live:
                    self.held.append(event.text)
                elif event.text:
                    self.shown.append(event.text)
                    ready.append(event)
            elif isinstance(event, Reasoning):
                self.has_reasoning = True
                if not self._thoughts:  # else the vendor sends it twice, in its field and in tags
                    ready.append(event)
            elif isinstance(event, Retract):
                ready += self._retract()
            elif isinstance(event, Stop):
                self.invented_result = True
            elif isinstance(event, Doubt):
                self.sign = event.sign
            else:
                self._hold(event)
        return ready

    def _hold(self, item: Call | Malformed) -> None:
        self._call_count += 1
        if self._call_count > MAX_CALLS:
            raise ApiError(502, "too_large", f"The reply is past the limit of {MAX_CALLS:,} calls.")
        self.held.append(item)

    def _retract(self) -> list[Text | Reasoning]:
        """The calls so far were drafts. What could not be read as a call was only text."""
        held, self.held = self.held, []
        self.has_reasoning = True
        texts = [item if isinstance(item, str) else item.raw for item in held if not isinstance(item, Call)]
        return self._take([Text("".join(texts))])

    def _weigh_thoughts(self) -> None:
        """Some servers file a whole reply under reasoning, and some copy the reasoning into the reply."""
        thoughts, written = "".join(self._thoughts).strip(), "".join(self._written).lstrip()
        is_mirrored = bool(self.held) and written.startswith(thoughts)
        if not thoughts or not (self.is_empty or is_mirrored):
            return
        in_thoughts = self._parse(thoughts)
        is_only_calls = all(isinstance(event, Call) for event in in_thoughts)
        if is_only_calls and self.is_empty:
            self._take(in_thoughts)
        elif is_mirrored and not is_only_calls and not all(isinstance(event, Text) for event in in_thoughts):
            self.held, self.sign, self._is_live = [], None, False
            self._take(self._parse(written[len(thoughts) :]))
        elif is_mirrored and is_only_calls and written[len(thoughts) :].strip():
            self.sign = Sign.ENCLOSED  # either a draft, or the reply's own first calls

    def _parse(self, text: str) -> list[Parsed]:
        parser = Parser(self._ask.tools, self._ask.choice, tag=self._tag)
        return parser.feed(text) + parser.finish()

    def _drop_leaks(self) -> None:
        """A gateway that parses a call may leave its markup, or scraps of it, in the text as well."""
        native = {identity(call) for call in self.calls if call.dialect == NATIVE}
        if not native:
            return
        self.held = [
            item
            for item in self.held
            if not (isinstance(item, Call) and item.dialect != NATIVE and identity(item) in native)
        ]
        if self.sign is Sign.UNREAD:
            self.sign = None
