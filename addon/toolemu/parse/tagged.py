"""Arguments written as tags around raw text.

Raw text has no escapes, so a value may hold the very tags that end it. A closing tag ends a value
only if no tag within claims it, and what follows it can follow a value.
"""

import re
from collections import Counter
from collections.abc import Collection

from toolemu.parse.dialects import MINIMAX, Dialect
from toolemu.parse.markers import MARKER_START, Found, Markers
from toolemu.parse.syntax import ANY_CLOSING_TAG, PARAMETERS, Marker, Role, Syntax, markers_of, role_of
from toolemu.parse.tape import QUOTES, SPACE, Reading, Tape
from toolemu.parse.values import CUT_OFF, MAX_DEPTH, TOO_DEEP, Raw, Repair, Unreadable, Value, members, shown

ELEMENT = Markers.of(MINIMAX + "<{name}>")

_ELEMENT_END = Markers.of(MINIMAX + "</{name}>")
_BRACKET = re.compile(r"\]")
_MARKER = re.compile(MARKER_START)
_CDATA, _CDATA_END = Markers.of("<![CDATA["), Markers.of("]]>")
_ONE_CDATA = re.compile(r"\s*<!\[CDATA\[(.*)\]\]>\s*", re.S)
_TYPE_FLAG = re.compile(r"""\b(string|type)=["']?(\w+)""")


class TaggedArguments:
    """Reads the parameters of one call. It goes on to their end after a fault, and raises there."""

    def __init__(
        self, tape: Tape, syntax: Syntax, style: Dialect, declared: Collection[str], wrapped: bool
    ) -> None:
        self.repairs: set[Repair] = set()
        self._tape = tape
        self._syntax = syntax
        self._style = style
        self._unseen = set(declared)
        self._wrapped = wrapped
        self._opens = markers_of(*style.parameter)
        self._ends = markers_of(*style.parameter_end)
        self._fault = ""
        self._has_strays = self._lacks_closer = False

    def read(self) -> Reading[Value]:
        tape = self._tape
        written: list[tuple[Found[Dialect], str]] = []
        while tag := (yield from tape.take(PARAMETERS)):
            self._unseen.discard(tag.name)
            yield from self._value_start()
            written.append((tag, (yield from self._value(tag.name))))
            yield from tape.run(SPACE)
        closer = yield from tape.look(self._syntax.markers)
        if role_of(closer) is not Role.CLOSE and len((yield from tape.take_cut(self._syntax.endings))) < 3:
            raise Unreadable(CUT_OFF)
        if self._has_strays and self._lacks_closer:
            self._fault = "the parameter tags do not pair up"
        if self._fault:
            raise Unreadable(self._fault)
        padded = self._style.padded and any(_is_padded(text) for _, text in written)
        return members([(tag.name, self._typed(text, tag.attrs, padded)) for tag, text in written])

    def _value_start(self) -> Reading[None]:
        tape, tags = self._tape, self._style.value_start
        while tags:
            start = tape.offset
            yield from tape.run(SPACE)
            tag = yield from tape.take(markers_of(*tags))
            if not tag:
                self.repairs.add(Repair.MISSING_TAG)
                tape.seek(start)
            if not tag or tag.meaning == tags[0]:
                return

    def _value(self, key: str) -> Reading[str]:
        tape = self._tape
        start, nested = tape.offset, _Nesting()
        if (yield from tape.take(_CDATA)):
            while (yield from tape.skip_to(_BRACKET)) and not (yield from tape.take(_CDATA_END)):
                tape.step()
        stray_end = -1
        while (yield from tape.skip_to(_MARKER)):
            here = tape.offset
            if tag := (yield from tape.take(self._ends)):
                if nested.close("parameter"):
                    continue
                if (yield from self._ends_value()):
                    if stray_end >= 0 and not tape.slice(stray_end, here).strip():
                        self._fault = f"{shown(key)} is closed twice"
                    return tape.slice(start, here)
                self._has_strays, stray_end = True, tag.end
            elif parameter := (yield from tape.take(PARAMETERS)):
                if (yield from self._is_quoted(parameter)):
                    continue
                if parameter.name in self._unseen and not nested.holds("call"):
                    if not nested.holds("parameter"):
                        return self._unclosed(start, here)
                    self._fault = f"it is unclear where {shown(key)} ends"
                if parameter.meaning is self._style:
                    nested.open("parameter")
            elif marker := (yield from tape.take(self._syntax.markers)):
                if role_of(marker) is Role.OPEN and not (yield from self._is_quoted(marker)):
                    nested.open("call")
                elif (
                    role_of(marker) is Role.CLOSE
                    and not nested.close("call")
                    and (yield from self._ends_call(marker))
                ):
                    if nested.holds("parameter") or nested.was_used:
                        self._fault = f"it is unclear where {shown(key)} ends"
                    return self._unclosed(start, here)
            else:
                tape.step()
        raise Unreadable(CUT_OFF)

    def _unclosed(self, start: int, end: int) -> str:
        self.repairs.add(Repair.MISSING_TAG)
        self._lacks_closer = True
        self._tape.seek(end)
        text = self._tape.slice(start, end)
        if self._style.padded and _is_padded(text):
            return text
        if ANY_CLOSING_TAG.pattern.fullmatch(text.rstrip()[text.rfind("<") :]) and text.count("<") == 1:
            self._fault = "a parameter is closed by the wrong tag"
        return _without_last_newline(text)

    def _is_quoted[T](self, tag: Found[T]) -> Reading[bool]:
        before = self._tape.before(tag.start)[-1]
        return before in QUOTES and (yield from self._tape.peek()) in (before, "\\")

    def _ends_value(self) -> Reading[bool]:
        """After a parameter's closer: another parameter is next, or the end of the call."""
        tape = self._tape
        here = tape.offset
        yield from tape.run(SPACE)
        if (yield from tape.look(self._opens)) or (yield from tape.look(PARAMETERS)):
            ends = True
        elif role_of((yield from tape.look(self._syntax.markers))) is Role.CLOSE:
            ends = (yield from self._after_closers()) not in (*QUOTES, "\\") or tape.starts_line(tape.offset)
        else:
            yield from tape.take_cut(self._syntax.endings)
            ends = not (yield from tape.peek())
        tape.seek(here)
        return ends

    def _after_closers(self) -> Reading[str]:
        """Pass a call's closer and its wrappers', and return the character after them."""
        tape = self._tape
        for _ in range(3):
            end = tape.offset
            yield from tape.run(SPACE)
            if not (yield from tape.take(self._syntax.endings)):
                tape.seek(end)
                break
        return (yield from tape.peek())

    def _ends_call(self, closer: Marker) -> Reading[bool]:
        """Whether a call's closer, met in an open value, is the real one."""
        tape = self._tape
        yield from tape.run(SPACE)
        following = role_of((yield from tape.look(self._syntax.markers)))
        if following is Role.CLOSE:
            ends = (yield from self._after_closers()) not in (*QUOTES, "\\")
        else:
            is_last = following in (Role.OPEN, Role.RESULT, Role.END_OF_TURN) or not (yield from tape.peek())
            ends = is_last and not self._wrapped and tape.before(closer.start)[-1] not in (*QUOTES, " ")
        tape.seek(closer.end)
        return ends

    def _typed(self, text: str, attrs: str, padded: bool) -> Value:
        if padded:
            newline = "\r\n" if text.startswith("\r\n") else "\n"
            if text.startswith(newline):
                text = _without_last_newline(text, newline).removeprefix(newline)
        if self._style.name == "function-xml" and (cdata := _ONE_CDATA.fullmatch(text)):
            return cdata[1].replace("]]]]><![CDATA[>", "]]>")
        flag = _TYPE_FLAG.search(attrs)
        return text if flag and flag[2] in ("true", "string") else Raw(text, is_json=bool(flag))


class _Nesting:
    """The tags opened inside a value. A closer also closes those opened after its own."""

    def __init__(self) -> None:
        self.was_used = False
        self._stack: list[str] = []
        self._count: Counter[str] = Counter()

    def holds(self, kind: str) -> bool:
        return self._count[kind] > 0

    def open(self, kind: str) -> None:
        self.was_used = True
        self._stack.append(kind)
        self._count[kind] += 1

    def close(self, kind: str) -> bool:
        if not self.holds(kind):
            return False
        while (closed := self._stack.pop()) != kind:
            self._count[closed] -= 1
        self._count[kind] -= 1
        return True


def _is_padded(text: str) -> bool:
    return text.startswith(("\n", "\r\n")) and text.rstrip(" \t").endswith("\n")


def _without_last_newline(text: str, newline: str = "\r\n") -> str:
    """Drop the line break, and the indentation, that only set off the next tag."""
    trimmed = text.rstrip(" \t")
    return (
        trimmed.removesuffix(newline if trimmed.endswith(newline) else "\n")
        if trimmed.endswith("\n")
        else text
    )


def read_elements(tape: Tape, depth: int = 0) -> Reading[Value]:
    """MiniMax M3: elements named after the arguments. Each tag has a prefix, so values need no care."""
    pairs: list[tuple[str, Value]] = []
    while element := (yield from tape.take(ELEMENT)):
        if depth >= MAX_DEPTH:
            raise Unreadable(TOO_DEEP)
        yield from tape.run(SPACE)
        if (yield from tape.look(ELEMENT)):
            value = yield from read_elements(tape, depth + 1)
        else:
            while (yield from tape.skip_to(_BRACKET)) and not (yield from tape.look(markers_of(MINIMAX))):
                tape.step()
            value = Raw(tape.since(element.end))
        end = yield from tape.take(_ELEMENT_END)
        if not end or end.name != element.name:
            raise Unreadable(f"the element {shown(element.name)} is not closed")
        pairs.append((element.name, value))
        yield from tape.run(SPACE)
    if not (yield from tape.look(_ELEMENT_END)):
        raise Unreadable(CUT_OFF)
    return (
        [value for _, value in pairs] if depth and {key for key, _ in pairs} == {"item"} else members(pairs)
    )
