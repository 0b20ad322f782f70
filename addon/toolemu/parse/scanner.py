"""The reply from end to end: prose, reasoning, examples, blocks and what is left over from them."""

import re

from toolemu.core.events import Call, Malformed, Reasoning, Retract, Stop, Text
from toolemu.parse import examples
from toolemu.parse.blocks import Block, answer_ends, read_block, read_fenced_reply
from toolemu.parse.bodies import Context
from toolemu.parse.dialects import BARE, FENCE
from toolemu.parse.markers import MARKER_START, Markers
from toolemu.parse.syntax import BACKTICKS, Marker, Role
from toolemu.parse.tape import BLANKS, QUOTES, SPACE, Reading

# `func` begins the markers that are words.
_PROSE = re.compile(rf"[`~{{]|\[\{{|{MARKER_START.pattern}|f(?=unct|(?:u|un|unc)?\Z)")
_BRACES = re.compile(r"\}*")
_LIST_OF_OBJECTS = Markers.of("[{")
_STRIKE = Markers.of("<s>")
_HTML_CODE = ("<code>", "<pre>", "<!--")


class Scanner:
    def __init__(self, context: Context, *, calling: bool) -> None:
        self._context, self._tape, self._syntax = context, context.tape, context.syntax
        self._calling = calling
        self._fresh = True  # the answer has not begun, so what comes may be all of it
        self._at_edge = True  # only white space has come since the last markup
        self._after_call = False  # no text has come since the last call
        self._gap = ""  # white space at an edge, which shows only if text follows
        self._has_text = self._has_markup = self._has_call = self._has_failure = self._stopped = False
        self._closer_may_follow = False  # the last call's closer may yet come, after some text
        self._after_invented_result = False  # the model has invented the result of a call that failed
        self._stray_backtick = False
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
        return self._calling and not self._after_invented_result and not self._tape.over_reread_budget

    def _begin_text(self) -> None:
        gap = self._gap.rpartition("\n")[2] if self._has_markup and not self._has_text else self._gap
        if gap:
            self._tape.events.append(Text(gap))
        self._gap, self._has_text = "", True
        self._fresh = self._at_edge = self._after_call = False

    def _say(self, start: int, end: int) -> None:
        self._begin_text()
        self._tape.seek(end)
        self._tape.emit(Text, start)

    def _drop(self, marker: Marker) -> None:
        self._tape.seek(marker.end)
        self._at_edge = self._has_markup = True

    def _deliver(self, block: Block) -> None:
        for item in block.items:
            if isinstance(item, Call):
                self._has_call = self._has_markup = self._at_edge = self._after_call = True
                self._fresh = False
            else:
                self._begin_text()
                self._has_failure |= isinstance(item, Malformed)
            self._tape.events.append(item)
        self._closer_may_follow = bool(block.calls) and not block.closed

    def _leftover(self) -> Reading[bool]:
        """Consume a stray bracket, or a closer cut short, after a call."""
        tape = self._tape
        if (yield from tape.run(_BRACES)) or (yield from tape.take_cut(self._syntax.endings)):
            return True
        if (yield from tape.peek()) == "]" and not (yield from tape.look(self._syntax.markers)):
            tape.step()
            return True
        return False

    def _marker(self, marker: Marker) -> Reading[None]:
        match marker.meaning.role:
            case Role.OPEN:
                yield from self._opener(marker)
            case Role.CLOSE if self._after_call or (
                self._closer_may_follow and not (yield from self._mentioned(marker))
            ):
                self._drop(marker)
                self._closer_may_follow = False
            case Role.RESULT if not (yield from self._mentioned(marker)):
                yield from self._result(marker)
            case Role.THINK:
                yield from self._think(marker)
            case Role.THINK_END if not (yield from self._mentioned(marker)):
                self._lone_closer(marker)
            case Role.ANALYSIS if not (yield from self._mentioned(marker)):
                self._drop(marker)
                yield from examples.analysis(self._tape, self._syntax)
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
        if self._at_edge or not tape.in_sentence(marker.start):
            return False
        spaced = (yield from tape.peek_at(marker.end)) == " "
        following = yield from tape.peek_at(marker.end, BLANKS)
        return following in tuple(",.;:)?!") or (spaced and following.islower())

    def _ends_turn(self, marker: Marker) -> Reading[bool]:
        if self._after_call:
            return True
        self._tape.seek(marker.end)
        if self._tape.since(marker.start) in self._shown_open:
            return False
        return (yield from answer_ends(self._context, at=tuple(Role)))

    def _think(self, marker: Marker) -> Reading[None]:
        tape, closer = self._tape, marker.meaning.closer
        if self._fresh or self._after_call:
            self._drop(marker)
            yield from tape.run(SPACE)
            yield from examples.thoughts(tape, closer, Reasoning)
            return
        is_block = not (yield from self._mentioned(marker)) and (yield from tape.peek_at(marker.end)) != " "
        self._say(marker.start, marker.end)
        if is_block:
            yield from examples.thoughts(tape, closer, Text)
        else:
            self._shown_open.add(closer)

    def _lone_closer(self, marker: Marker) -> None:
        if self._has_call or self._has_failure:
            self._tape.events.append(Retract())
        self._has_call = self._has_failure = self._after_call = self._closer_may_follow = (
            self._after_invented_result
        ) = False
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
        elif self._has_failure or marker.meaning.dialect is BARE:
            self._after_invented_result |= self._has_failure
            self._say(marker.start, marker.end)
        else:
            yield from self._opener(marker)

    def _opener(self, marker: Marker) -> Reading[None]:
        tape, is_fence = self._tape, marker.meaning.dialect is FENCE
        if not (is_fence or self._at_edge) and (yield from examples.set_off_example(tape)):
            return
        block = Block()
        if self._may_call and not (is_fence and not self._at_edge and examples.is_set_off(tape)):
            block = yield from read_block(self._context, marker)
        if block.items and (yield from self._quoted(marker)):
            self._say(marker.start, tape.offset)
        elif block.items:
            self._deliver(block)
        elif is_fence:
            tape.seek(marker.start)
            yield from self._text("`")
        else:
            self._say(marker.start, marker.end)

    def _quoted(self, opener: Marker) -> Reading[bool]:
        """Whether the block just read is wrapped as a quotation or as code."""
        tape = self._tape
        before = tape.before(opener.start)
        if before[-1] in "\"'" and (yield from tape.peek()) == before[-1]:
            return True
        if self._stray_backtick and (yield from tape.peek()) == "`":
            return not (yield from tape.look(BACKTICKS))
        return before.rstrip().endswith(_HTML_CODE)

    def _unmarked(self, char: str) -> Reading[None]:
        """Calls need no opener if they are the whole reply, or if their closer shows that it was lost."""
        tape = self._tape
        start = read_to = tape.offset
        is_object = char == "{" or bool((yield from tape.look(_LIST_OF_OBJECTS)))
        if is_object and not self._at_edge and (yield from examples.set_off_example(tape)):
            return
        if self._may_call and (self._fresh or is_object):
            if char in "`~":
                block = yield from read_fenced_reply(self._context)
            else:
                block = yield from read_block(self._context, None)
                read_to = tape.offset if block.items else start
            is_meant = block.items and not isinstance(block.items[0], Text)
            if is_meant and (block.closed or (self._fresh and (yield from answer_ends(self._context)))):
                self._deliver(block)
                return
            tape.seek(start)
        yield from self._text(char, is_json=is_object or (self._fresh and char in '["'))
        # What was read as the strings of a call is not searched for other calls.
        if read_to > tape.offset:
            self._say(tape.offset, read_to)

    def _text(self, char: str, *, is_json: bool = False) -> Reading[None]:
        tape = self._tape
        self._begin_text()
        if char in "`~":
            self._stray_backtick = not (yield from examples.code(tape, self._syntax, char))
        elif is_json:
            yield from examples.json_value(tape)
        else:
            if char == "<" and (yield from tape.look(_STRIKE)):
                self._shown_open.add("</s>")
            tape.step(Text)
