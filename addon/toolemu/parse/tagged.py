"""Arguments written as tags around raw text.

Raw text has no escapes, so a value may hold the very tags that end it. A closing tag ends a value
only if no tag within claims it, and what follows it can follow a value.
"""

import re
from collections import Counter
from collections.abc import Sequence

from toolemu.parse.coerce import Shape
from toolemu.parse.dialects import BARE, MINIMAX, Dialect
from toolemu.parse.markers import Found, Markers
from toolemu.parse.numbered import numbered_name, read_numbered
from toolemu.parse.raw_text import raw_value, without_last_newline
from toolemu.parse.syntax import (
    ANY_CLOSING_TAG,
    ARGUMENTS_END,
    MARKER_START,
    PARAMETERS,
    Marker,
    Role,
    Syntax,
    markers_of,
    role_of,
)
from toolemu.parse.tape import QUOTES, SPACE, Reading, Tape
from toolemu.parse.values import CUT_OFF, MAX_DEPTH, TOO_DEEP, Raw, Repair, Unreadable, Value, members, shown

ELEMENT = Markers.of(MINIMAX + "<{name}>")

_ELEMENT_END = Markers.of(MINIMAX + "</{name}>")
_CDATA, _CDATA_END = Markers.of("<![CDATA["), Markers.of("]]>")
_CLOSER_NAME = re.compile(r"</([^\s<>]{1,128})>")
_ANY_TAG = Markers.of(
    *(f"<{slash}{bars}{{name}}{end}" for slash in ("", "/") for bars in ("", "{dsml}") for end in "> =")
)
_MANGLED_OPENER = Markers.of("<", "{word}>")
_PARAMETER_LIKE = re.compile(r"\bpara?m|\barg(?:_|ument|\b)")
# What is left of a closer, or of the end of a JSON object that the model thought that it was writing.
_TAG_REMAINS = re.compile(r"""(?:param\w*>|arg_\w*>|<\|?\w*\|?|\|>|"\}+)\s*\Z""")
_LAST_CLOSER = re.compile(r"</([^\s<>/]*+)[^\n<>]*+>?\s*+")
_NEWLINES = ("\n", "\r\n")
_IN_QUOTES = (*QUOTES, "\\")
_IN_TEXT = (*_IN_QUOTES, *" ,.;:)")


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


class TaggedArguments:
    """Reads the parameters of one call. After a fault it goes on to their end, and raises there."""

    def __init__(self, tape: Tape, syntax: Syntax, blocks: Sequence[Dialect], shape: Shape) -> None:
        self.style = BARE
        self.repairs: set[Repair] = set()
        self._tape, self._syntax, self._blocks = tape, syntax, blocks
        self._shape = shape
        self._unseen = set(shape.keys)  # the declared keys that have not come yet
        self._key = self._fault = ""
        self._has_strays = False  # a value holds a parameter's closer
        self._may_swallow = False  # and what follows that closer may be an argument that lost its opener
        self._lacks_closer = False

    def read(self) -> Reading[Value]:
        tape = self._tape
        written: list[tuple[Found[Dialect], str]] = []
        while tag := (yield from tape.take(PARAMETERS)):
            self.style, self._key = tag.meaning, tag.name
            self._unseen.discard(tag.name)
            name = self._numbered_name(tag)
            written.append((tag, (yield from read_numbered(tape, name) if name else self._value())))
            yield from tape.run(SPACE)
        if (
            not (yield from self._at_call_closer())
            and len((yield from tape.take_cut(self._syntax.endings))) < 3
        ):
            raise Unreadable(CUT_OFF)
        if self._fault or (self._has_strays and self._lacks_closer) or (self._may_swallow and self._unseen):
            raise Unreadable(self._fault or "the parameters' tags do not pair up")
        # Where the wrapper's own layout is inline, one value that starts with a newline proves nothing.
        inline = any(block.inline for block in self._blocks)
        padded = not inline or all(text.startswith(_NEWLINES) and text.endswith("\n") for _, text in written)
        return members([(tag.name, self._read_text(tag, text, padded=padded)) for tag, text in written])

    def _numbered_name(self, tag: Found[Dialect]) -> str:
        return numbered_name(self._tape.slice(tag.start, tag.end))

    def _read_text(self, tag: Found[Dialect], text: str, *, padded: bool) -> Value:
        is_numbered = bool(self._numbered_name(tag))
        if not is_numbered:
            self._refuse_swallowed_key(tag.name, text)
        return raw_value(tag, text, self._shape, padded=padded, is_numbered=is_numbered)

    def _refuse_swallowed_key(self, key: str, text: str) -> None:
        """In `<parameter=text>Hi</text><topic>a</topic>`, the topic is no part of the text."""
        element = next((other for other in sorted(self._unseen) if f"<{other}>" in text), None)
        if element is None:
            return
        before = text.partition(f"<{element}>")[0]
        closes_unopened = any(f"<{name}" not in before for name in set(_CLOSER_NAME.findall(before)[-8:]))
        if self._lacks_closer or closes_unopened:
            raise Unreadable(
                f"it is unclear whether {shown(element)} is an argument or a part of {shown(key)}"
            )

    def _note_unclear_end(self) -> None:
        self._fault = self._fault or f"it is unclear where {shown(self._key)} ends: check its tags"

    def _value(self) -> Reading[str]:
        tape = self._tape
        is_opened = yield from self._value_start()
        start, nested = tape.offset, _Nesting()
        if (yield from tape.take(_CDATA)):
            yield from tape.find(_CDATA_END)
        while (yield from tape.skip_to(MARKER_START)):
            here = tape.offset
            if (yield from tape.take(markers_of(*self.style.parameter_end))):
                if not nested.close("parameter") and (yield from self._ends_value()):
                    return tape.slice(start, here)
            elif (yield from self._other_tag(nested)):
                if nested.was_used or not is_opened:
                    self._note_unclear_end()
                tape.seek(here)
                return self._unclosed(tape.since(start))
        raise Unreadable(CUT_OFF)

    def _value_start(self) -> Reading[bool]:
        tape, tags = self._tape, self.style.value_start
        while tags:
            start = tape.offset
            yield from tape.run(SPACE)
            tag = yield from tape.take(markers_of(*tags))
            if not tag:
                self.repairs.add(Repair.MISSING_TAG)
                tape.seek(start)
                if (yield from tape.look(_MANGLED_OPENER)) or (yield from tape.peek()).isspace():
                    self._note_unclear_end()
                return False
            if tag.meaning == tags[0]:
                if (yield from tape.look(markers_of(*tags))):
                    self._note_unclear_end()
                break
        return True

    def _other_tag(self, nested: _Nesting) -> Reading[bool]:
        """Pass a tag, or one character. True if it shows that the value's closer was left out."""
        tape = self._tape
        if parameter := (yield from tape.take(PARAMETERS)):
            if (yield from self._is_quoted(parameter)) or parameter.attrs.endswith("/"):
                return False
            if parameter.name in self._unseen and not nested.holds("call"):
                return True
            if parameter.meaning.parameter_end[0] in self.style.parameter_end:
                nested.open("parameter")
        elif not (yield from tape.take(ARGUMENTS_END)):
            is_own = yield from tape.look(markers_of(*self._blocks[-1].closes))
            marker = yield from tape.take(self._syntax.markers)
            if not marker:
                tape.step()
            elif role_of(marker) in (Role.OPEN, Role.RESULT) and not (yield from self._is_quoted(marker)):
                nested.open("call")
            elif role_of(marker) is Role.CLOSE and not nested.close("call") and is_own:
                return (yield from self._ends_call(marker))
        return False

    def _is_quoted[T](self, tag: Found[T]) -> Reading[bool]:
        before = self._tape.before(tag.start)[-1]
        return before in QUOTES and (yield from self._tape.peek()) in (before, "\\")

    def _ends_value(self) -> Reading[bool]:
        """After a parameter's closer: whether another parameter is next, or the end of the call."""
        tape, here = self._tape, self._tape.offset
        yield from tape.run(SPACE)
        if (yield from tape.look(PARAMETERS)):
            ends = True
        elif (yield from self._at_call_closer()):
            ends = (yield from self._after_closers()) not in _IN_QUOTES
        else:
            ends = bool((yield from tape.take_cut(self._syntax.endings))) or not (yield from tape.peek())
            tag = yield from tape.look(_ANY_TAG)
            if tag and _PARAMETER_LIKE.search(tag.name):
                self._note_unclear_end()
            # Outside a sentence or a quotation, it may stand before a parameter that lost its opener.
            self._may_swallow |= not ends and (yield from tape.peek_at(here)) not in _IN_TEXT
        tape.seek(here)
        self._has_strays |= not ends
        return ends

    def _at_call_closer(self) -> Reading[bool]:
        """Whether a block's closer is next. A misspelt one just before it is passed."""
        tape, here = self._tape, self._tape.offset
        if not (yield from tape.look(self._syntax.markers)):
            misspelt = yield from tape.take(ANY_CLOSING_TAG)
            if misspelt and not _PARAMETER_LIKE.search(tape.since(here)):
                yield from tape.run(SPACE)
            else:
                tape.seek(here)
        if role_of((yield from tape.look(self._syntax.markers))) is Role.CLOSE:
            return True
        tape.seek(here)
        return False

    def _after_closers(self) -> Reading[str]:
        """Pass a call's closer and its wrappers', and return the character after them."""
        tape = self._tape
        for _ in range(len(self._blocks) + 1):
            end = tape.offset
            yield from tape.run(SPACE)
            if not (yield from tape.take(self._syntax.endings)):
                tape.seek(end)
                break
        return (yield from tape.peek())

    def _ends_call(self, closer: Marker) -> Reading[bool]:
        """Whether the call's closer, met in an open value, is the real one."""
        tape = self._tape
        yield from tape.run(SPACE)
        following = role_of((yield from tape.look(self._syntax.markers)))
        if following is Role.CLOSE:
            ends = (yield from self._after_closers()) not in _IN_QUOTES
        else:
            is_last = following in (Role.OPEN, Role.RESULT, Role.END_OF_TURN) or not (yield from tape.peek())
            ends = is_last and len(self._blocks) == 1 and tape.before(closer.start)[-1] not in (*QUOTES, " ")
        tape.seek(closer.end)
        return ends

    def _unclosed(self, text: str) -> str:
        """The value of a parameter whose closer is misspelt or absent."""
        self.repairs.add(Repair.MISSING_TAG)
        self._lacks_closer = True
        closer = _LAST_CLOSER.fullmatch(text, max(text.rfind("<"), 0))
        if closer and f"<{closer[1]}" not in text[: closer.start()]:
            if closer[1] != self._key and not _PARAMETER_LIKE.search(closer[1]):
                self._note_unclear_end()
            return text[: closer.start()]
        if _TAG_REMAINS.search(text[-40:]):
            self._note_unclear_end()
        return (
            text if self.style.padded and text.startswith(_NEWLINES) else without_last_newline(text, "\r\n")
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
            yield from tape.find(markers_of(MINIMAX))
            value = Raw(tape.since(element.end))
        end = yield from tape.take(_ELEMENT_END)
        if not end or end.name != element.name:
            raise Unreadable(f"the element {shown(element.name)} is not closed")
        pairs.append((element.name, value))
        yield from tape.run(SPACE)
    if not (yield from tape.look(_ELEMENT_END)):
        raise Unreadable(CUT_OFF)
    is_list = depth and all(key == "item" for key, _ in pairs)
    return [value for _, value in pairs] if is_list else members(pairs)
