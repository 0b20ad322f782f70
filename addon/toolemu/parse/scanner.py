"""The reply from end to end: prose, reasoning, examples, blocks and what is left over from them.

The scanner emits every character as `Text` or `Reasoning`, or inside a `Call` or `Malformed`, unless it
is known markup. It reads a call wherever one stands outside code, and notes each stretch in an
`Outline`. Whether the calls are meant is decided from that outline, when the reply is over.

Its state is where the head stands:

    START        nothing of the answer yet. Reasoning may open, and a call needs no opener
    PROSE        in running text, which streams until something could be a marker
    EDGE         after markup. White space is held, and shows only if text follows
    AFTER_CALL   the same, after a call. Spare closers and brackets are dropped too

Text leads to PROSE, a call to AFTER_CALL, and other markup from PROSE to EDGE. A lone reasoning closer
leads back to START. An invented result ends the reading.
"""

import re
from enum import Enum, auto

from toolemu.core.events import Call, Malformed, Reasoning, Retract, Stop, Text
from toolemu.parse import examples
from toolemu.parse.blocks import Block, answer_ends, read_block, read_fenced_reply
from toolemu.parse.bodies import Context
from toolemu.parse.dialects import BARE, FENCE
from toolemu.parse.doubt import doubt_about
from toolemu.parse.markers import Markers
from toolemu.parse.outline import Kind, Outline
from toolemu.parse.syntax import MARKER_START, Marker, Role
from toolemu.parse.tape import BLANKS, QUOTES, SPACE, Reading

_END_OF_PROSE = re.compile(rf"`|~|\{{|\[(?=\{{)|{MARKER_START.pattern}")
_BRACES = re.compile(r"\}*")
_LIST_OF_OBJECTS = Markers.of("[{")
_STRIKE = Markers.of("<s>")  # in HTML, its closer is no end-of-turn token
_ANY_ROLE = tuple(Role)


class _State(Enum):
    START = auto()
    PROSE = auto()
    EDGE = auto()
    AFTER_CALL = auto()


class Scanner:
    def __init__(self, context: Context, *, calling: bool) -> None:
        self._context = context
        self._tape = context.tape
        self._syntax = context.syntax
        self._calling = calling
        self._state = _State.START
        self._outline = Outline()
        self._held_space = ""
        self._has_text = False
        self._has_markup = False
        self._has_reasoned = False
        self._has_call = False
        self._has_malformed = False
        self._after_invented_result = False  # of a malformed call, so that later calls rest on nothing
        self._shown_open: set[str] = set()  # closers whose openers went out as text

    def read(self) -> Reading[None]:
        while char := (yield from self._next_decision()):
            marker = yield from self._tape.look(self._syntax.markers)
            if not marker:
                yield from self._unmarked(char)
            elif (yield from self._invents_result(marker)):
                self._tape.seek(marker.start)
                self._tape.events.append(Stop())
                break
            else:
                yield from self._marker(marker)
        if not self._has_markup:
            self._begin_text()
        # Malformed blocks alone need no doubt: there is no call to hold back, and their fault is known.
        if self._calling and (self._has_call or not self._has_malformed):
            reply = self._tape.since(0)
            if doubt := doubt_about(self._outline, reply, self._context.tool_index):
                self._tape.events.append(doubt)

    def _next_decision(self) -> Reading[str]:
        """Move to the next character that may not be prose, and return it. "" at the end of the reply."""
        tape = self._tape
        if self._state is _State.PROSE:
            return (yield from tape.skip_to(_END_OF_PROSE, Text))
        while True:
            self._held_space = (yield from tape.run(SPACE)) or self._held_space
            start = tape.offset
            if self._state is not _State.AFTER_CALL or not (yield from self._leftover()):
                return (yield from tape.peek())
            self._outline.add(Kind.MARKUP, start, tape.offset)

    def _leftover(self) -> Reading[bool]:
        """Consume a stray bracket, or a closer cut short, after a call."""
        tape = self._tape
        if (yield from tape.run(_BRACES)) or (yield from tape.take_cut(self._syntax.endings)):
            return True
        if (yield from tape.peek()) == "]" and not (yield from tape.look(self._syntax.markers)):
            tape.step()
            return True
        return False

    @property
    def _may_call(self) -> bool:
        return self._calling and not self._after_invented_result and not self._tape.over_reread_budget

    # The three things that a stretch of the reply can become: text, dropped markup, or a block.

    def _begin_text(self) -> None:
        space = self._held_space
        if self._has_markup and not (
            self._has_text or self._has_call
        ):  # "</think>\n\n  Hi" keeps only its indentation
            space = space.rpartition("\n")[2]
        if space:
            self._tape.events.append(Text(space))
        self._held_space, self._has_text, self._state = "", True, _State.PROSE

    def _say(self, start: int, end: int) -> None:
        self._begin_text()
        self._tape.seek(end)
        self._tape.emit(Text, start)

    def _drop(self, start: int, end: int) -> None:
        self._tape.seek(end)
        self._outline.add(Kind.MARKUP, start, end)
        self._has_markup = True
        if self._state is _State.PROSE:
            self._state = _State.EDGE

    def _deliver(self, block: Block, start: int) -> None:
        if not all(isinstance(item, Text) for item in block.items):
            self._outline.add(Kind.BLOCK, start, self._tape.offset)
        for item in block.items:
            if isinstance(item, Call):
                self._has_call = self._has_markup = True
                self._state = _State.AFTER_CALL
            else:
                self._begin_text()
                self._has_malformed |= isinstance(item, Malformed)
            self._tape.events.append(item)

    # Markers, by role.

    def _marker(self, marker: Marker) -> Reading[None]:
        match marker.meaning.role:
            case Role.OPEN:
                yield from self._opener(marker)
            case Role.CLOSE if self._state is _State.AFTER_CALL:
                self._drop(marker.start, marker.end)
            case Role.RESULT if not (yield from self._is_mentioned(marker)):
                yield from self._result_before_any_call(marker)
            case Role.THINK:
                yield from self._reasoning_opener(marker)
            case Role.THINK_END if not (yield from self._is_mentioned(marker)):
                yield from self._lone_closer(marker)
            case Role.REASONING_MESSAGE if not (yield from self._is_mentioned(marker)):
                self._tape.seek(marker.end)
                yield from examples.reasoning_message(self._tape, self._syntax)
                self._drop(marker.start, self._tape.offset)
            case Role.CHANNEL if not (yield from self._is_mentioned(marker)):
                self._drop(marker.start, marker.end)
                if self._has_text and not self._held_space:  # two messages must not run together
                    self._held_space = "\n"
            case Role.END_OF_TURN if (yield from self._ends_turn(marker)):
                self._drop(marker.start, marker.end)
            case _:
                self._say(marker.start, marker.end)

    def _is_mentioned(self, marker: Marker) -> Reading[bool]:
        """Whether a marker is quoted, or is a word in a sentence: "remove the </think> tag"."""
        tape = self._tape
        before = tape.before(marker.start)[-1]
        if before in QUOTES:
            return (yield from tape.peek_at(marker.end)) == before
        if self._state is not _State.PROSE or not tape.in_sentence(marker.start):
            return False
        is_spaced = (yield from tape.peek_at(marker.end)) == " "
        following = yield from tape.peek_at(marker.end, BLANKS)
        return following in tuple(",.;:)?!") or (is_spaced and following.islower())

    def _invents_result(self, marker: Marker) -> Reading[bool]:
        if marker.meaning.role is not Role.RESULT or not self._has_call:
            return False
        return not (yield from self._is_mentioned(marker))

    def _result_before_any_call(self, marker: Marker) -> Reading[None]:
        if self._has_malformed or marker.meaning.dialect is BARE:
            self._after_invented_result |= self._has_malformed
            self._say(marker.start, marker.end)
        else:  # <function_result>{"name": "ls"}</function_result>
            yield from self._opener(marker)

    def _ends_turn(self, marker: Marker) -> Reading[bool]:
        if self._state is _State.AFTER_CALL:
            return True
        self._tape.seek(marker.end)
        if self._tape.since(marker.start) in self._shown_open:  # <s>struck</s>
            return False
        return (yield from answer_ends(self._context, at=_ANY_ROLE))

    def _reasoning_opener(self, marker: Marker) -> Reading[None]:
        tape, closer = self._tape, marker.meaning.closer
        if self._state in (_State.START, _State.AFTER_CALL):
            tape.seek(marker.end)
            yield from tape.run(SPACE)
            yield from examples.thoughts(tape, closer, Reasoning)
            self._drop(marker.start, tape.offset)
            self._has_reasoned = True
            return
        # Amid prose it stays text, since the prose has been shown. But a call inside it is still a draft.
        is_word = (yield from self._is_mentioned(marker)) or (yield from tape.peek_at(marker.end)) == " "
        self._say(marker.start, marker.end)
        if is_word:
            self._shown_open.add(closer)
        else:
            yield from examples.thoughts(tape, closer, Text)
            self._outline.add(Kind.MARKUP, marker.start, tape.offset)

    def _lone_closer(self, marker: Marker) -> Reading[None]:
        """The chat template supplied the opener, so all that came before was reasoning."""
        self._tape.seek(marker.end)
        if self._has_call and (yield from answer_ends(self._context)):
            # No answer follows, so this may be a slip and not the end of a draft. It surely is one in
            # "<think>…</think> CALL </think>". Otherwise it stays text, which puts the call in doubt.
            if self._has_reasoned and self._state is _State.AFTER_CALL:
                self._drop(marker.start, marker.end)
            else:
                self._say(marker.start, marker.end)
            return
        if self._has_call or self._has_malformed:
            self._tape.events.append(Retract())
        self._has_call = self._has_malformed = self._after_invented_result = False
        self._has_reasoned = True
        if marker.meaning.closer in self._shown_open:
            self._shown_open.remove(marker.meaning.closer)
            self._say(marker.start, marker.end)
        else:
            self._drop(marker.start, marker.end)
            self._state = _State.START
        self._outline = Outline(marker.end)

    def _opener(self, marker: Marker) -> Reading[None]:
        tape = self._tape
        if marker.meaning.dialect is FENCE:
            yield from self._fence_opener(marker)
        elif (yield from self._set_off_example()):
            return
        elif (yield from self._is_spare_opener(marker)):
            self._drop(marker.start, marker.end)
        else:
            block = (yield from read_block(self._context, marker)) if self._may_call else Block()
            if block.items:
                self._deliver(block, marker.start)
            elif block.closed:  # <function_call>[]</function_call>
                self._drop(marker.start, tape.offset)
            else:
                self._say(marker.start, marker.end)

    def _fence_opener(self, marker: Marker) -> Reading[None]:
        is_example = self._state is _State.PROSE and examples.is_set_off(self._tape)
        block = (
            (yield from read_block(self._context, marker)) if self._may_call and not is_example else Block()
        )
        if block.items:
            self._deliver(block, marker.start)
        else:
            self._tape.seek(marker.start)
            yield from self._text("`")

    def _is_spare_opener(self, marker: Marker) -> Reading[bool]:
        """After whole calls, a model may open one more block and find that it has nothing to put there."""
        if self._state is not _State.AFTER_CALL or marker.name or marker.attrs.strip():
            return False
        self._tape.seek(marker.end)
        is_last = yield from answer_ends(self._context)
        self._tape.seek(marker.start)
        return is_last

    # Text that begins with no marker.

    def _unmarked(self, char: str) -> Reading[None]:
        tape = self._tape
        start = tape.offset
        is_object = char == "{" or (char == "[" and bool((yield from tape.look(_LIST_OF_OBJECTS))))
        if is_object and (yield from self._set_off_example()):
            return
        is_first = self._state is _State.START
        block = Block()
        if self._may_call and (is_first or is_object):
            block = yield from self._block_without_opener(char)
        if (yield from self._is_meant_without_opener(block)):
            self._deliver(block, start)
            return
        read_to = tape.offset if block.items else start
        tape.seek(start)
        yield from self._text(char, is_json=is_object or (is_first and char in '["'))
        if read_to > tape.offset:  # what was read as the strings of a call is not searched for other calls
            self._say(tape.offset, read_to)

    def _block_without_opener(self, char: str) -> Reading[Block]:
        if char not in "`~":
            return (yield from read_block(self._context, None))
        # Only a demand for a call rules out that a fence holds an example.
        return (
            (yield from read_fenced_reply(self._context)) if self._context.tool_index.must_call else Block()
        )

    def _is_meant_without_opener(self, block: Block) -> Reading[bool]:
        """Calls need no opener if they are the whole reply, or if their closer shows that it was lost."""
        if not block.items or isinstance(block.items[0], Text):
            return False
        return block.closed or (self._state is _State.START and (yield from answer_ends(self._context)))

    def _set_off_example(self) -> Reading[bool]:
        start = self._tape.offset
        if self._state is not _State.PROSE or not (yield from examples.set_off_example(self._tape)):
            return False
        self._outline.add(Kind.EXAMPLE, start, self._tape.offset)
        return True

    def _text(self, char: str, *, is_json: bool = False) -> Reading[None]:
        tape = self._tape
        start = tape.offset
        self._begin_text()
        if char in "`~":
            if (yield from examples.code(tape, self._syntax, char)):
                self._outline.add(Kind.EXAMPLE, start, tape.offset)
        elif is_json:
            yield from examples.json_value(tape, self._syntax)
        else:
            if char == "<" and (yield from tape.look(_STRIKE)):
                self._shown_open.add("</s>")
            tape.step(Text)
