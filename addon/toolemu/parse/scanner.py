"""The reply from end to end: prose, reasoning, examples, blocks and what is left over from them."""

import re

from toolemu.events import Call, Malformed, Reasoning, Retract, Stop, Text
from toolemu.parse import opaque
from toolemu.parse.blocks import Block, BlockReader, Context, in_sentence
from toolemu.parse.dialects import BARE
from toolemu.parse.markers import MARKER_START, Found, Markers
from toolemu.parse.syntax import Marker, Meaning, Role, markers_of, role_of
from toolemu.parse.tape import BLANKS, QUOTES, SPACE, Reading

_PROSE = re.compile(rf"[`~{{]|{MARKER_START}|f(?=unct|u?n?c?\Z)")
_STRIKE = Markers.of("<s>")
_FENCE = Markers.of("```", "~~~")
_FENCE_RUN = re.compile(r"[`~]*")
_FENCE_INFO = re.compile(r"[\w \t]*")
_INDENTED = re.compile(r"\S[ \t\r]*\n(?:[ \t\r]*\n)+(?: {4}|\t)[ \t]*\Z")
_BLOCK_QUOTE = re.compile(r"\n *> [^\n]*\Z")


class Scanner:
    def __init__(self, context: Context, *, calling: bool) -> None:
        self._context = context
        self._tape, self._syntax = context.tape, context.syntax
        self._calling = calling
        self._fresh = True  # the answer has not begun, so what comes may be all of it
        self._at_edge = True  # only white space has come since the last markup
        self._gap = ""  # that white space, which shows only if text follows
        self._has_text = self._has_markup = self._has_call = self._has_failure = False
        self._after_call = self._left_open = self._fiction = self._stopped = False
        self._shown_open: set[str] = set()  # closers whose openers went out as text

    def read(self) -> Reading[None]:
        tape = self._tape
        while not self._stopped:
            if self._at_edge:
                self._gap = (yield from tape.run(SPACE)) or self._gap
                if self._after_call and (yield from self._leftover()):
                    continue
                char = yield from tape.peek()
            else:
                char = yield from tape.skip_to(_PROSE, Text)
            if not char:
                break
            if marker := (yield from tape.look(self._syntax.markers)):
                yield from self._marker(marker)
            else:
                yield from self._unmarked(char)
        if not self._has_markup:
            self._begin_text()

    @property
    def _may_call(self) -> bool:
        return self._calling and not self._fiction and not self._tape.worn

    def _begin_text(self) -> None:
        gap = self._gap
        if self._has_markup and not self._has_text:
            gap = gap.rpartition("\n")[2]
        if gap:
            self._tape.events.append(Text(gap))
        self._gap = ""
        self._has_text = True
        self._fresh = self._at_edge = self._after_call = False

    def _say(self, start: int, end: int) -> None:
        self._begin_text()
        self._tape.seek(end)
        self._tape.emit(Text, start)

    def _drop(self, marker: Marker) -> None:
        self._tape.seek(marker.end)
        self._at_edge = self._has_markup = True

    def _leftover(self) -> Reading[bool]:
        """Consume a stray bracket, or a closer cut short, after a call."""
        tape = self._tape
        if (yield from tape.take_cut(self._syntax.endings)):
            return True
        if (yield from tape.peek()) in ("}", "]") and not (yield from tape.look(self._syntax.markers)):
            tape.step()
            return True
        return False

    def _marker(self, marker: Marker) -> Reading[None]:
        match marker.meaning.role:
            case Role.OPEN if self._may_call:
                yield from self._opener(marker)
            case Role.OPEN if marker.meaning.dialect.borrows == ("```",):
                self._begin_text()
                yield from opaque.code(self._tape, self._syntax, "`")
            case Role.CLOSE if self._after_call or (
                self._left_open and not (yield from self._mentioned(marker))
            ):
                self._drop(marker)
                self._left_open = False
            case Role.RESULT if not (yield from self._mentioned(marker)):
                yield from self._result(marker)
            case Role.THINK:
                yield from self._think(marker)
            case Role.THINK_END if not (yield from self._mentioned(marker)):
                self._think_end(marker)
            case Role.ANALYSIS if not (yield from self._mentioned(marker)):
                self._drop(marker)
                yield from opaque.analysis(self._tape, self._syntax)
            case Role.CHANNEL if not (yield from self._mentioned(marker)):
                self._drop(marker)
                self._gap = self._gap or "\n" * self._has_text
            case Role.END_OF_TURN if (yield from self._ends_turn(marker)):
                self._drop(marker)
            case _:
                self._say(marker.start, marker.end)

    def _mentioned(self, marker: Marker) -> Reading[bool]:
        """Whether a marker stands between quotes, or as a word in a sentence."""
        tape = self._tape
        before = tape.before(marker.start)[-1]
        if before in QUOTES:
            return (yield from tape.peek_at(marker.end)) == before
        if self._at_edge or not in_sentence(tape, marker.start):
            return False
        spaced = (yield from tape.peek_at(marker.end)) == " "
        following = yield from tape.peek_at(marker.end, BLANKS)
        return following in tuple(",.;:)?!") or (spaced and following.islower())

    def _ends_turn(self, marker: Marker) -> Reading[bool]:
        tape = self._tape
        if self._after_call:
            return True
        if tape.slice(marker.start, marker.end) in self._shown_open:
            return False
        tape.seek(marker.end)
        yield from tape.run(SPACE)
        ends = not (yield from tape.peek()) or bool((yield from tape.look(self._syntax.markers)))
        tape.seek(marker.start)
        return ends

    def _think(self, marker: Marker) -> Reading[None]:
        tape, closer = self._tape, marker.meaning.closer
        if self._fresh or self._after_call:
            self._drop(marker)
            yield from tape.run(SPACE)
            yield from opaque.thoughts(tape, closer, Reasoning)
            return
        is_block = not (yield from self._mentioned(marker)) and (yield from tape.peek_at(marker.end)) != " "
        self._say(marker.start, marker.end)
        if is_block:
            yield from opaque.thoughts(tape, closer, Text)
        else:
            self._shown_open.add(closer)

    def _think_end(self, marker: Marker) -> None:
        if self._has_call or self._has_failure:
            self._tape.events.append(Retract())
        self._has_call = self._has_failure = self._after_call = self._left_open = self._fiction = False
        if marker.meaning.closer in self._shown_open:
            self._shown_open.remove(marker.meaning.closer)
            self._say(marker.start, marker.end)
        else:
            self._drop(marker)
            self._fresh = True

    def _result(self, marker: Marker) -> Reading[None]:
        if self._has_call:
            self._tape.events.append(Stop())
            self._stopped = True
        elif self._may_call and not self._has_failure and marker.meaning.dialect is not BARE:
            yield from self._opener(marker)
        else:
            # Calls that build on the invented result of a failed call must not run.
            self._fiction |= self._has_failure
            self._say(marker.start, marker.end)

    def _opener(self, marker: Marker) -> Reading[None]:
        tape = self._tape
        before = tape.before(marker.start)
        if (yield from self._example(before)):
            return
        block = yield from BlockReader(self._context, marker).read()
        if not block.items and before[-1] != "`" and tape.slice(marker.start, marker.start + 1) == "`":
            tape.seek(marker.start)
            self._begin_text()
            yield from opaque.code(tape, self._syntax, "`")
        elif not block.items:
            self._say(marker.start, marker.end)
        elif before[-1] in QUOTES and (yield from tape.peek()) == before[-1]:
            self._say(marker.start, tape.offset)
        else:
            self._deliver(block)

    def _example(self, before: str) -> Reading[bool]:
        """Pass the block quote or the indented code that this place is in."""
        if self._at_edge:
            return False
        if _BLOCK_QUOTE.search(before):
            yield from opaque.rest_of_line(self._tape)
        elif _INDENTED.search(before):
            yield from opaque.indented_code(self._tape)
        else:
            return False
        return True

    def _deliver(self, block: Block) -> None:
        for item in block.items:
            if isinstance(item, Call):
                self._has_call = self._has_markup = self._at_edge = self._after_call = True
                self._fresh = False
            else:
                self._begin_text()
                self._has_failure |= isinstance(item, Malformed)
            self._tape.events.append(item)
        self._left_open = bool(block.calls) and not block.closed

    def _unmarked(self, char: str) -> Reading[None]:
        tape = self._tape
        start, fresh = tape.offset, self._fresh
        tried_to = start
        if self._may_call and (fresh or char == "{"):
            if (yield from self._example(tape.before(start))):
                return
            block = yield from (self._fenced_reply() if char in "`~" else self._unopened(start))
            if block.items:
                self._deliver(block)
                return
            tried_to = start if char in "`~" else tape.offset
            tape.seek(start)
        self._begin_text()
        if char in "`~":
            yield from opaque.code(tape, self._syntax, char)
        elif char == "{" or (fresh and char in '["'):
            yield from opaque.json_value(tape)
        else:
            if char == "<" and (yield from tape.look(_STRIKE)):
                self._shown_open.add("</s>")
            opaque.say_char(tape)
        if tried_to > tape.offset:
            self._say(tape.offset, tried_to)

    def _unopened(self, start: int) -> Reading[Block]:
        """Calls with no opener: the whole reply, or those before a closer whose opener was swallowed."""
        tape = self._tape
        block = yield from BlockReader(self._context, Found(Meaning(Role.OPEN), start, start)).read()
        if not block.items:
            tape.seek(start)
        elif not isinstance(block.items[0], Text) and (
            block.closed or (self._fresh and (yield from self._at_end()))
        ):
            return block
        return Block()

    def _fenced_reply(self) -> Reading[Block]:
        """The calls in a fence that is the whole reply."""
        tape, whole = self._tape, Block(closed=True)
        while (yield from tape.take(_FENCE)):
            yield from tape.run(_FENCE_RUN)
            yield from tape.run(_FENCE_INFO)
            yield from tape.run(SPACE)
            while (yield from tape.peek()) and not (yield from tape.look(markers_of("```", "~~~"))):
                marker = yield from tape.look(self._syntax.markers)
                if role_of(marker) is not Role.OPEN:
                    marker = None
                opener = marker or Found(Meaning(Role.OPEN), tape.offset, tape.offset)
                block = yield from BlockReader(self._context, opener).read()
                declared = [call for call in block.calls if self._context.toolbox.resolve(call.name)]
                if not block.items or len(block.calls if self._context.toolbox.must_call else declared) < len(
                    block.items
                ):
                    return Block()
                whole.items += block.items
                yield from tape.run(SPACE)
            yield from tape.run(_FENCE_RUN)
            if (yield from self._at_end()):
                return whole
            yield from tape.run(SPACE)
        return Block()

    def _at_end(self) -> Reading[bool]:
        """Whether the answer ends here, but for a token that ends the turn or an invented result."""
        tape, here = self._tape, self._tape.offset
        yield from tape.run(SPACE)
        role = role_of((yield from tape.look(self._syntax.markers)))
        yield from tape.take_cut(self._syntax.endings)
        ends = role in (Role.END_OF_TURN, Role.RESULT, Role.CHANNEL) or not (yield from tape.peek())
        tape.seek(here)
        return ends
