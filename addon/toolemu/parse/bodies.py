"""What stands between a block's tags: call objects, or a name followed by its arguments.

The bodies are the same in every dialect, so each fault is mended once.
"""

import re
from dataclasses import dataclass

from toolemu.core.events import Call, Malformed, Text
from toolemu.parse.brackets import BodyFinder, Frame
from toolemu.parse.calls import (
    ARGUMENT_KEYS,
    CALL_TYPES,
    LABEL_KEYS,
    NAME_KEYS,
    NotACall,
    ToolIndex,
    envelopes,
)
from toolemu.parse.dialects import BARE
from toolemu.parse.freeform import INPUT, NAME_ALONE, read_raw_input
from toolemu.parse.literals import WRAPPER_KEYS, read_literal
from toolemu.parse.markers import Markers
from toolemu.parse.syntax import ANY_CLOSING_TAG, BACKTICKS, NAME_SEPARATORS, PARAMETERS, Marker, Syntax
from toolemu.parse.tagged import ELEMENT, TaggedArguments, read_elements
from toolemu.parse.tape import SPACE, Reading, Tape
from toolemu.parse.values import CUT_OFF, Repair, Unreadable, Value, shown

type Item = Call | Malformed | Text

_NAME = re.compile(r"[\w.:/-]*")
# `call:NAME` (Gemma) and `functions.NAME:0` (Kimi, Harmony) are their formats' own syntax, and no repair.
_NAME_SYNTAX = re.compile(r"\A(?:call:|functions\.)(?=.)|(?<=.):\d+\Z")
_ATTRIBUTE_KEY = re.compile(r"""([\w-]+)\s*=\s*(?:"[^"]*"|'[^']*'|\S*)""")
_OWN_ATTRIBUTES = {"name", *LABEL_KEYS}
_NAME_ATTRIBUTE = re.compile(r"""\s*\bname=["']([^"']+)["']\s*""")
_FENCE_INFO = re.compile(r"[`\w]*")
_QUOTED = Markers.of('"{name}"', "'{name}'")
_ENCODED = Markers.of('"{')
_LABEL_VALUE = re.compile(r"""[\w"'-]*""")
_PUNCTUATION = re.compile(r"[\s:,]*")


@dataclass(slots=True)
class Context:
    tape: Tape
    syntax: Syntax
    tool_index: ToolIndex
    freeform: frozenset[str]  # the names of the tools whose input may be raw


class Bodies:
    """Reads the bodies of the innermost block on `path`."""

    def __init__(self, context: Context, path: tuple[Marker, ...]) -> None:
        self._context, self._path, self._opener = context, path, path[-1]
        self._tape, self._tool_index = context.tape, context.tool_index
        self._dialect = self._opener.meaning.dialect
        self._label = self._dialect.name
        self._in_list = False
        self.finder = BodyFinder(context.tape, context.syntax, self._dialect)
        self.items: list[Item] = []
        self.in_sentence = len(path) == 1 and self._tape.in_sentence(self._opener.start)
        self.fenced = False
        self.began = False  # a declared name was read, whatever came after it
        self.lacks_arguments = False  # an object held only a name
        attribute = None if self._dialect.tentative else _NAME_ATTRIBUTE.search(self._opener.attrs)
        self.name = self._opener.name or (attribute[1] if attribute else "")

    def read(self) -> Reading[None]:
        tape = self._tape
        if self.name:
            yield from self._arguments(self.name, self._opener.start, explicit=True)
            return
        if (yield from self._name_object_and_raw_input()):
            return
        self._in_list = tape.before(tape.offset).endswith("[")
        if (yield from tape.peek()) == "[" and not (yield from tape.look(self._context.syntax.markers)):
            self._in_list = True
            tape.step()
            yield from tape.run(SPACE)
        read_one = self._call_object if (yield from tape.peek()) == "{" else self._named_body
        end = tape.offset
        while (yield from read_one()):
            end = tape.offset
            yield from self.finder.gap()
        tape.seek(end)

    def read_empty_tag(self) -> None:
        """`<invoke name="x"/>`. Other attributes might be arguments, and have no types."""
        if self._tool_index.resolve(self.name) and _NAME_ATTRIBUTE.sub("", self._opener.attrs).strip() == "/":
            self._add(self.name, {}, set(), self._opener.start)

    def open_fence(self) -> Reading[None]:
        tape = self._tape
        if self._dialect.tentative or (yield from self.finder.at_closer()):
            return
        if not (yield from tape.look(self._context.syntax.markers)) and (yield from tape.take(BACKTICKS)):
            self.fenced = True
            yield from tape.run(_FENCE_INFO)
            yield from tape.run(SPACE)

    def fail(self, error: Unreadable, start: int) -> None:
        raw = self._tape.since(start)
        self.items.append(
            Text(raw) if isinstance(error, NotACall) else Malformed(raw, str(error), self._label)
        )

    def _add(self, name: str, arguments: Value, repairs: set[Repair], start: int) -> None:
        self._refuse_attributes(name)
        raw = self._tape.since(start)
        self.items.append(self._tool_index.call(name, arguments, repairs, self._label, raw))

    def _refuse_attributes(self, name: str) -> None:
        """In `<invoke name="purge" dry_run="true">`, the call must not leave without its argument."""
        declared = self._tool_index.shape(name).keys
        for marker in self._path:
            for key in _ATTRIBUTE_KEY.findall(marker.attrs):
                is_tools_name = key == "name" and not marker.name
                if not is_tools_name and (key in declared or key not in _OWN_ATTRIBUTES):
                    raise Unreadable(f"{shown(key)} is an attribute, and not one of the arguments")

    def _frame(self, *, listed: bool) -> Reading[tuple[Frame, set[Repair]]]:
        frame = yield from self.finder.body(
            tentative=self._dialect is BARE or self.in_sentence, listed=listed
        )
        list_brackets = 1 if self._in_list else 0
        stray = "}" in frame.gap or frame.gap.count("]") > list_brackets
        return frame, {Repair.STRAY_BRACKET} if stray else set()

    def _call_object(self) -> Reading[bool]:
        start, tentative = self._tape.offset, self._dialect.tentative
        if (yield from self._tape.peek()) != "{" or (tentative and not (yield from self._may_be_call())):
            return False
        frame, repairs = yield from self._frame(listed=True)
        count = len(self.items)
        try:
            value = read_literal(frame.text, repairs, closed=frame.closed)
            found = envelopes(value, repairs)
            for envelope in found:
                own, raw = set(repairs), envelope.source if len(found) > 1 else frame.text
                name, arguments = self._tool_index.open(envelope, own, tentative=tentative)
                self._refuse_attributes(name)
                self.items.append(self._tool_index.call(name, arguments, own, self._label, raw))
                self.lacks_arguments |= envelope.keys() <= {*NAME_KEYS, *LABEL_KEYS}
        except Unreadable as error:
            del self.items[count:]
            self.fail(error, start)
        return True

    def _may_be_call(self) -> Reading[bool]:
        """Look at an object's first members, so that an ordinary answer need not wait for its end."""
        start = self._tape.offset
        verdict = bool(self._tool_index.forced) or (yield from self._opens_like_a_call())
        self._tape.seek(start)
        return verdict

    def _opens_like_a_call(self) -> Reading[bool]:
        tape, tool_index = self._tape, self._tool_index
        tape.step()
        for _ in range(len(LABEL_KEYS) + 1):
            yield from tape.run(_PUNCTUATION)
            key = yield from tape.take(_QUOTED)
            if not key or key.name not in (*NAME_KEYS, *LABEL_KEYS):
                return bool(key and key.name in (*ARGUMENT_KEYS, *WRAPPER_KEYS))
            yield from tape.run(_PUNCTUATION)
            if key.name in NAME_KEYS:
                name = yield from tape.take(_QUOTED)
                return (
                    bool(tool_index.must_call or tool_index.resolve(name.name))
                    if name
                    else key.name in WRAPPER_KEYS
                )
            label = yield from tape.run(_LABEL_VALUE)
            if key.name == "type" and label.strip("\"'") not in CALL_TYPES:
                break
        return False

    def _named_body(self) -> Reading[bool]:
        """Read `NAME` and its arguments. Only Python calls come several to a block."""
        tape, count = self._tape, len(self.items)
        start = tape.offset
        if self._dialect.tentative and not (yield from self._at_declared_name()):
            return False
        name = yield from tape.run(_NAME)
        is_python = (yield from tape.peek()) == "("
        if name and (is_python or not (count or self._dialect.tentative)):
            yield from self._arguments(name, start, explicit=False)
        return len(self.items) > count

    def _at_declared_name(self) -> Reading[bool]:
        """Wait for the rest of a word only while it can still become a tool's name."""
        tape = self._tape
        start, word = tape.offset, ""
        names = [tool.name for tool in self._tool_index.tools]
        while names and (char := (yield from tape.peek())) not in ("", "("):
            word += char
            names = [name for name in names if name.startswith(word)]
            tape.step()
        tape.seek(start)
        return word in names

    def _arguments(self, name: str, start: int, *, explicit: bool) -> Reading[None]:
        """Read what follows a name. `explicit`: markup says that it is one, and not just its place."""
        tape, name_end = self._tape, self._tape.offset
        name = _NAME_SYNTAX.sub("", name)
        tape.seek(self._opener.end if explicit else name_end)
        if (yield from self._raw_input(name, start, needs_new_line=not explicit)):
            return
        tape.seek(name_end)
        yield from tape.run(SPACE)
        if (yield from tape.take(NAME_SEPARATORS)):
            explicit = True
            yield from tape.run(SPACE)
        yield from self.open_fence()
        declared = bool(self._tool_index.resolve(name))
        char = yield from tape.peek()
        self.began = declared and (explicit or char == "<")
        is_name = explicit or declared
        try:
            if char in ("{", "(") and (
                is_name or tape.offset == name_end
            ):  # ls {"path": "a"}, or ls(path="a")
                yield from self._literal(name, start, keywords=char == "(")
            elif explicit and (yield from tape.look(_ENCODED)):  # [TOOL_CALLS]ls[ARGS]"{\"path\": \"a\"}"
                yield from self._literal(name, start, keywords=False)
            elif not (yield from self._arguments_in_tags(name, start)) and is_name:
                yield from self._no_arguments(name, start, declared=declared)
        except Unreadable as error:
            self.fail(error, start)

    def _name_object_and_raw_input(self) -> Reading[bool]:
        """`{"name": "apply_patch"}`, and then the patch."""
        tape, start = self._tape, self._tape.offset
        if self._dialect.tentative or not (named := (yield from tape.take(NAME_ALONE))):
            return False
        if (yield from self._raw_input(named.name, start, needs_new_line=False)):
            return True
        tape.seek(start)
        return False

    def _raw_input(self, name: str, start: int, *, needs_new_line: bool) -> Reading[bool]:
        declared = self._tool_index.resolve(name)
        if not declared or declared not in self._context.freeform:
            return False
        try:
            needs_new_line = needs_new_line or self.in_sentence
            text = yield from read_raw_input(self._tape, self._dialect, needs_new_line=needs_new_line)
            if text is None:
                return False
            self._add(name, {INPUT: text}, set(), start)
        except Unreadable as error:
            self.fail(error, start)
        return True

    def _arguments_in_tags(self, name: str, start: int) -> Reading[bool]:
        if (yield from self._tape.look(PARAMETERS)):
            yield from self._tagged(name, start)
        elif (yield from self._tape.look(ELEMENT)):
            self._add(name, (yield from read_elements(self._tape)), set(), start)
        else:
            return False
        return True

    def _no_arguments(self, name: str, start: int, *, declared: bool) -> Reading[None]:
        if (yield from self._only_closers()):  # <tool_call>ls</tool_call>
            self._add(name, {}, set(), start)
        elif declared and not self.in_sentence and not (yield from self._tape.peek()):  # <tool_call>ls
            raise Unreadable(CUT_OFF)

    def _literal(self, name: str, start: int, *, keywords: bool) -> Reading[None]:
        frame, repairs = yield from self._frame(listed=keywords)
        arguments = read_literal(frame.text, repairs, closed=frame.closed, keywords=keywords)
        if keywords or self._dialect.bare_keys:
            repairs -= {Repair.PYTHON_LITERAL, Repair.UNQUOTED_KEY}
        self._add(name, arguments, repairs, start)

    def _tagged(self, name: str, start: int) -> Reading[None]:
        rows = [marker.meaning.dialect for marker in self._path]
        reader = TaggedArguments(self._tape, self._context.syntax, rows, self._tool_index.shape(name))
        try:
            arguments = yield from reader.read()
        finally:
            self._label = self._label if self.name else reader.style.name
        self._add(name, arguments, reader.repairs, start)

    def _only_closers(self) -> Reading[bool]:
        if not (yield from self.finder.at_closer()) and (yield from self._tape.take(ANY_CLOSING_TAG)):
            yield from self._tape.run(SPACE)
        return (yield from self.finder.at_closer())
