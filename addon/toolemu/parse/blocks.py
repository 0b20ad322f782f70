"""A block: an opener, then bodies or further blocks, then perhaps a closer.

The bodies are the same in every dialect: a call object, or a name followed by a literal or by tags.
"""

import re
from dataclasses import dataclass, field, replace

from toolemu.events import Call, Malformed, Text
from toolemu.parse.calls import ARGUMENT_KEYS, CALL_TYPES, LABEL_KEYS, NAME_KEYS, NotACall, Toolbox
from toolemu.parse.frames import Frame, Framer
from toolemu.parse.literals import WRAPPER_KEYS, read_literal
from toolemu.parse.markers import Markers
from toolemu.parse.syntax import (
    ANY_CLOSING_TAG,
    JOINTS,
    PARAMETERS,
    Marker,
    Role,
    Syntax,
    markers_of,
    role_of,
)
from toolemu.parse.tagged import ELEMENT, TaggedArguments, read_elements
from toolemu.parse.tape import BLANKS, SPACE, Reading, Tape
from toolemu.parse.values import CUT_OFF, Repair, Unreadable, Value

type Item = Call | Malformed | Text

_MAX_NESTING = 4
_NAME = re.compile(r"[\w.:/-]*")
_DECORATED_NAME = re.compile(r"(?:call:)?(?:functions\.)?(.+?)(?::\d+)?")
_NAME_ATTRIBUTE = re.compile(r"""\bname=["']([^"']+)""")
_FENCE = Markers.of("```")
_FENCE_INFO = re.compile(r"[`\w]*")
_BACKTICKS = re.compile("`*")
_QUOTED = Markers.of('"{name}"', "'{name}'")
_LABEL_VALUE = re.compile(r"""[\w"'-]*""")
_PUNCTUATION = re.compile(r"[\s:,]*")
_MID_SENTENCE = re.compile(r"[\w,] +\(?\Z")
_NATIVE_IN_CALL_SYNTAX = {Repair.PYTHON_LITERAL, Repair.UNQUOTED_KEY}


@dataclass(slots=True)
class Context:
    tape: Tape
    syntax: Syntax
    toolbox: Toolbox


@dataclass(slots=True)
class Block:
    """What an opener turned out to hold. With no items it was only mentioned."""

    items: list[Item] = field(default_factory=list)
    closed: bool = False

    @property
    def calls(self) -> list[Call]:
        return [item for item in self.items if isinstance(item, Call)]


def in_sentence(tape: Tape, offset: int) -> bool:
    return bool(_MID_SENTENCE.search(tape.before(offset)[-8:]))


class BlockReader:
    def __init__(self, context: Context, opener: Marker, outer: tuple[Marker, ...] = ()) -> None:
        self._context = context
        self._tape, self._markers, self._toolbox = context.tape, context.syntax.markers, context.toolbox
        self._opener, self._outer = opener, outer
        self._dialect = opener.meaning.dialect
        self._framer = Framer(context.tape, context.syntax, self._dialect)
        self._block = Block()
        self._in_sentence = not outer and in_sentence(self._tape, opener.start)
        self._fenced = self._in_list = False
        attribute = None if self._dialect.tentative else _NAME_ATTRIBUTE.search(opener.attrs)
        self._name = opener.name or (attribute[1] if attribute else "")

    def read(self) -> Reading[Block]:
        """Consume the block. If it has no items, the caller decides where to go on."""
        tape, block = self._tape, self._block
        tape.seek(self._opener.end)
        if self._opener.attrs.endswith("/") and self._toolbox.resolve(self._name):
            if "=" not in _NAME_ATTRIBUTE.sub("", self._opener.attrs):
                return Block([self._call(self._name, {}, set(), self._opener.start)], closed=True)
            return block
        yield from tape.run(SPACE)
        nested = not self._name and (yield from self._nested_blocks())
        if not nested:
            yield from self._bodies()
        if not block.items:
            yield from self._unknown_body()
        if block.items:
            yield from self._close()
            if (
                not nested
                and self._in_sentence
                and not block.closed
                and not (yield from self._nothing_follows())
            ):
                block.items = [Text("")]
            self._settle(nested)
        return block

    def _nested_blocks(self) -> Reading[bool]:
        tape, items = self._tape, self._block.items
        path = (*self._outer, self._opener)
        yield from self._open_fence()
        while len(path) < _MAX_NESTING:
            end = tape.offset
            yield from tape.run(SPACE)
            marker = yield from tape.look(self._markers)
            inner = Block()
            if marker and role_of(marker) is Role.OPEN and not (items and self._reopens(marker)):
                inner = yield from BlockReader(self._context, marker, path).read()
            if not inner.items:
                tape.seek(end)
                break
            items += inner.items
        return bool(items)

    def _reopens(self, marker: Marker) -> bool:
        spelling = self._tape.slice(marker.start, marker.end)
        return any(spelling == self._tape.slice(m.start, m.end) for m in (*self._outer, self._opener))

    def _bodies(self) -> Reading[None]:
        tape = self._tape
        yield from tape.run(SPACE)
        if self._name:
            yield from self._arguments(_undecorated(self._name), self._opener.start, explicit=True)
            return
        self._in_list = tape.before(tape.offset).endswith("[")
        if (yield from tape.peek()) == "[" and not (yield from tape.look(self._markers)):
            self._in_list = True
            tape.step()
            yield from tape.run(SPACE)
        read_one = self._call_object if (yield from tape.peek()) == "{" else self._named_body
        end = tape.offset
        while (yield from read_one()):
            end = tape.offset
            yield from self._framer.gap()
        tape.seek(end)

    def _call_object(self) -> Reading[bool]:
        tape, tentative = self._tape, self._dialect.tentative
        start = tape.offset
        if (yield from tape.peek()) != "{" or (tentative and not (yield from self._may_be_call())):
            return False
        frame = yield from self._framer.body(tentative=tentative or self._in_sentence, listed=True)
        repairs = self._frame_repairs(frame)
        try:
            value = read_literal(frame.text, repairs, closed=frame.closed)
            calls = self._toolbox.open(value, repairs, tentative=tentative)
            self._block.items += [
                self._call(name, arguments, set(repairs), start) for name, arguments in calls
            ]
        except Unreadable as error:
            self._fail(error, start)
        return True

    def _may_be_call(self) -> Reading[bool]:
        """Look at an object's first members, so that an ordinary answer need not wait for its end."""
        tape, toolbox = self._tape, self._toolbox
        start, verdict = tape.offset, bool(toolbox.forced)
        tape.step()
        for _ in range(0 if verdict else len(LABEL_KEYS) + 1):
            yield from tape.run(_PUNCTUATION)
            key = yield from tape.take(_QUOTED)
            if not key or key.name not in (*NAME_KEYS, *LABEL_KEYS):
                verdict = bool(key and key.name in (*ARGUMENT_KEYS, *WRAPPER_KEYS))
                break
            yield from tape.run(_PUNCTUATION)
            if key.name in NAME_KEYS:
                name = yield from tape.take(_QUOTED)
                verdict = (
                    bool(toolbox.must_call or toolbox.resolve(name.name)) if name else key.name == "function"
                )
                break
            label = yield from tape.run(_LABEL_VALUE)
            if key.name == "type" and label.strip("\"'") not in CALL_TYPES:
                break
        tape.seek(start)
        return verdict

    def _named_body(self) -> Reading[bool]:
        """Read `NAME` and its arguments. Only Python calls come several to a block."""
        tape = self._tape
        start = tape.offset
        if self._dialect.tentative and not (yield from self._at_declared_name()):
            return False
        name = yield from tape.run(_NAME)
        is_python = (yield from tape.peek()) == "("
        if not name or (not is_python and (self._block.items or self._dialect.tentative)):
            return False
        count = len(self._block.items)
        yield from self._arguments(_undecorated(name), start, explicit=False)
        return len(self._block.items) > count

    def _at_declared_name(self) -> Reading[bool]:
        """Wait for the rest of a word only while it can still become a tool's name."""
        tape = self._tape
        start, word = tape.offset, ""
        names = [tool.name for tool in self._toolbox.tools]
        while names and (char := (yield from tape.peek())) not in ("", "("):
            word += char
            names = [name for name in names if name.startswith(word)]
            tape.step()
        tape.seek(start)
        return word in names

    def _arguments(self, name: str, start: int, *, explicit: bool) -> Reading[None]:
        """Read what follows a name. `explicit`: markup, and not just its place, says that it is one."""
        tape, name_end = self._tape, self._tape.offset
        yield from tape.run(SPACE)
        if (yield from tape.take(JOINTS)):
            explicit = True
            yield from tape.run(SPACE)
        yield from self._open_fence()
        plausible = explicit or bool(self._toolbox.resolve(name))
        char = yield from tape.peek()
        try:
            if char in ("{", "(") and (plausible or tape.offset == name_end):
                yield from self._literal_arguments(name, start, keywords=char == "(")
            elif parameter := (yield from tape.look(PARAMETERS)):
                style, declared = parameter.meaning, self._toolbox.shape(name).keys
                reader = TaggedArguments(tape, self._context.syntax, style, declared, bool(self._outer))
                arguments = yield from reader.read()
                self._dialect = self._dialect if self._name else replace(self._dialect, name=style.name)
                self._block.items.append(self._call(name, arguments, reader.repairs, start))
            elif (yield from tape.look(ELEMENT)):
                self._block.items.append(self._call(name, (yield from read_elements(tape)), set(), start))
            elif plausible and (yield from self._only_closers()):
                self._block.items.append(self._call(name, {}, set(), start))
        except Unreadable as error:
            self._fail(error, start)

    def _literal_arguments(self, name: str, start: int, *, keywords: bool) -> Reading[None]:
        tentative = self._dialect.tentative or self._in_sentence
        frame = yield from self._framer.body(tentative=tentative, listed=keywords)
        repairs = self._frame_repairs(frame)
        arguments = read_literal(frame.text, repairs, closed=frame.closed, keywords=keywords)
        if keywords or self._dialect.name == "gemma":
            repairs -= _NATIVE_IN_CALL_SYNTAX
        self._block.items.append(self._call(name, arguments, repairs, start))

    def _only_closers(self) -> Reading[bool]:
        tape = self._tape
        if not (yield from self._framer.at_closer()) and (yield from tape.take(ANY_CLOSING_TAG)):
            yield from tape.run(SPACE)
        return (yield from self._framer.at_closer())

    def _open_fence(self) -> Reading[None]:
        tape = self._tape
        if self._dialect.tentative or (yield from self._framer.at_closer()):
            return
        if not (yield from tape.look(self._markers)) and (yield from tape.take(_FENCE)):
            self._fenced = True
            yield from tape.run(_FENCE_INFO)
            yield from tape.run(SPACE)

    def _unknown_body(self) -> Reading[None]:
        """An opener set apart from the prose, and later closed or cut off, was an attempt at a call."""
        tape, opener = self._tape, self._opener
        if self._dialect.tentative or self._in_sentence or tape.worn:
            return
        if not (yield from tape.peek_at(opener.end, SPACE)):
            if self._outer or self._name or tape.starts_line(opener.start):
                self._fail(Unreadable(CUT_OFF), opener.start)
        elif (yield from tape.peek_at(opener.end, BLANKS)) in "\r\n<" or tape.before(opener.end)[-1] == "\n":
            tape.seek(opener.end)
            yield from self._framer.skip_block()
            if (yield from self._framer.at_closer()):
                self._fail(Unreadable("the block holds no tool name with arguments"), opener.start)

    def _close(self) -> Reading[None]:
        """Consume the block's closer, and what little may stand before it."""
        tape, end = self._tape, self._tape.offset
        own = markers_of(*self._dialect.closes, *self._dialect.borrows)
        for _ in range(_MAX_NESTING):
            gap = yield from self._framer.gap()
            end += len(gap.rstrip())
            marker = yield from tape.look(self._markers)
            if self._fenced and (yield from tape.take(_FENCE)):
                self._fenced = False
            elif closer := (yield from tape.take(own)):
                self._block.closed = closer.meaning != "</arguments>"
                if closer.meaning == "```":
                    yield from tape.run(_BACKTICKS)
            elif marker and role_of(marker) is Role.CLOSE:
                self._block.closed = True
                if not self._outer:
                    tape.seek(marker.end)
                    return
                break
            elif marker or self._dialect.tentative or not (yield from tape.take(ANY_CLOSING_TAG)):
                break
            end = tape.offset
            if self._block.closed:
                return
        tape.seek(end)

    def _nothing_follows(self) -> Reading[bool]:
        tape, here = self._tape, self._tape.offset
        yield from tape.run(SPACE)
        yield from tape.take_cut(self._context.syntax.endings)
        ends = not (yield from tape.peek()) or bool((yield from tape.look(self._markers)))
        tape.seek(here)
        return ends

    def _settle(self, nested: bool) -> None:
        """A block without a call is content in full. A lone call owns the block's tags."""
        block, raw = self._block, self._tape.since(self._opener.start)
        failures = [item for item in block.items if isinstance(item, Malformed)]
        if self._dialect.tentative and not nested and len(block.calls) < len(block.items):
            block.items = [*failures[:1]] or [Text(raw)]
        if not block.calls:
            block.items = [
                replace(failures[0], raw=raw) if failures and block.items[0] != Text("") else Text(raw)
            ]
        elif len(block.items) == 1:
            block.items = [replace(block.calls[0], raw=raw)]
        if self._dialect.wraps:
            name = self._dialect.name
            block.items = [
                item if isinstance(item, Text) else replace(item, dialect=name) for item in block.items
            ]

    def _frame_repairs(self, frame: Frame) -> set[Repair]:
        stray = "}" in frame.strays or frame.strays.count("]") > self._in_list
        return {Repair.STRAY_BRACKET} if stray else set()

    def _call(self, name: str, arguments: Value, repairs: set[Repair], start: int) -> Call:
        return self._toolbox.call(name, arguments, repairs, self._dialect.name, self._tape.since(start))

    def _fail(self, error: Unreadable, start: int) -> None:
        raw = self._tape.since(start)
        failure = Text(raw) if isinstance(error, NotACall) else Malformed(raw, str(error), self._dialect.name)
        self._block.items.append(failure)


def _undecorated(name: str) -> str:
    """`call:NAME` (Gemma) and `functions.NAME:0` (Kimi, Harmony) are syntax around the name."""
    match = _DECORATED_NAME.fullmatch(name)
    return match[1] if match else name
