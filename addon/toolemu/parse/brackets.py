"""Find where a bracketed body ends, without yet reading it.

Brackets are counted outside strings. The body ends where the count returns to zero, if what follows
can follow a body, or else at a marker. Whether the text between is sound is for `literals` to say.
"""

import re
from dataclasses import dataclass

from toolemu.parse.dialects import BODY_SEPARATORS, MINIMAX, RAW_QUOTES, Dialect
from toolemu.parse.markers import Markers
from toolemu.parse.quotes import BODY
from toolemu.parse.syntax import (
    ANY_CLOSING_TAG,
    ARGUMENTS_END,
    MARKER_START,
    Role,
    Syntax,
    markers_of,
    role_of,
)
from toolemu.parse.tape import DEPTH_CHANGE, Reading, Tape

_TOKEN = re.compile(r"""["'`<{}\[\]()]""")
_PLAIN = rf"""[^"'`<{{}}\[\]()]++|"{BODY['"'].pattern}"(?=[^"])"""
# Complete strings and innermost objects leave the depth as it is, so they pass in one step.
_FLAT = re.compile(rf"(?:{_PLAIN}|\{{(?:{_PLAIN})*+\}})*+", re.S)
_IN_STRING = {quote: re.compile(rf"[{quote}\\]") for quote in "\"'"}
_EXPECTS_VALUE = re.compile(r"[{\[(,:=]\s*r?\Z")
_RAW_QUOTES = Markers.of(*RAW_QUOTES)
_TRIPLE = {quote: Markers.of(quote * 3) for quote in "\"'"}
_NOT_A_BRACKET = Markers.of(MINIMAX[:3])
_GAP = re.compile(r"[\s,;})]*")
_SEPARATORS = Markers.of(*BODY_SEPARATORS)


@dataclass(slots=True)
class Frame:
    text: str
    closed: bool = False  # a closing tag follows
    gap: str = ""  # the white space and brackets between the two


class BodyFinder:
    """Frames the bodies of one block."""

    def __init__(self, tape: Tape, syntax: Syntax, dialect: Dialect) -> None:
        self._tape = tape
        self._syntax = syntax
        self._borrowed = markers_of(*dialect.borrowed_closers)
        self._has_no_closer = not dialect.closes

    def body(self, *, tentative: bool, listed: bool) -> Reading[Frame]:
        """Consume a body, which may have others after it if `listed`.

        Text that trails it on its line is taken too, so that it fails to read, unless it is `tentative`.
        """
        tape = self._tape
        start, depth = tape.offset, 0
        while char := (yield from tape.skip_to(_TOKEN)):
            if char in "<[]`" and tape.offset > start and (yield from self._interrupted()):
                return Frame(tape.since(start).rstrip(), (yield from self.at_closer()))
            if char in "\"'<":
                if not (yield from self._string(char)):
                    return (yield from self._unbalanced(start))
            else:
                tape.step()
                depth += DEPTH_CHANGE.get(char, 0)
                if depth <= 0 and char in "}])":
                    end = tape.offset
                    gap = yield from self.gap()
                    if tentative or (yield from self._may_follow(gap, listed)):
                        frame = Frame(tape.slice(start, end), (yield from self.at_closer()), gap)
                        tape.seek(end)
                        return frame
            if depth > 0:
                tape.skip_buffered(_FLAT)
        return Frame(tape.since(start))

    def gap(self) -> Reading[str]:
        """Consume the white space, separators and closing brackets after a body."""
        tape = self._tape
        start = tape.offset
        while True:
            yield from tape.run(_GAP)
            following = yield from tape.peek()
            if following == "]" and not (yield from tape.look(_NOT_A_BRACKET)):
                tape.step()
            elif following != "<" or not (yield from tape.take(_SEPARATORS)):
                return tape.since(start)

    def at_closer(self) -> Reading[bool]:
        marker = yield from self._tape.look(self._syntax.markers)
        return role_of(marker) is Role.CLOSE or bool((yield from self._tape.look(self._borrowed)))

    def skip_block(self, *, in_string: bool) -> Reading[None]:
        """Move to the closer of an unreadable block, past those of the blocks quoted within it."""
        tape, depth = self._tape, 0
        while (yield from tape.skip_to(MARKER_START)):
            role = role_of((yield from tape.look(self._syntax.markers)))
            if role in (Role.OPEN, Role.RESULT):
                depth += 1
            elif depth and role is Role.CLOSE:
                if not (yield from tape.look(ARGUMENTS_END)):
                    depth -= 1
            else:
                ends = role is Role.THINK_END or (not depth and (yield from self.at_closer()))
                if ends and (not in_string or self._after_body()):
                    return
            tape.step()

    def _unbalanced(self, start: int) -> Reading[Frame]:
        """The reply ended inside a string: it was cut, or one quote too many hid the closer."""
        tape = self._tape
        if not tape.over_reread_budget:
            tape.seek(start)
            yield from self.skip_block(in_string=True)
        return Frame(tape.since(start).rstrip(), (yield from self.at_closer()))

    def _after_body(self) -> bool:
        return self._tape.before(self._tape.offset).rstrip(" \t").endswith(("\n", "}", "]", ")"))

    def _interrupted(self) -> Reading[bool]:
        """Whether a marker here ends the body. One between unescaped quotes is part of a string."""
        tape = self._tape
        marker = yield from tape.look(self._syntax.markers)
        ending = marker or (yield from tape.look(self._borrowed))
        if not ending or (yield from tape.peek_at(ending.end)) in ('"', "'"):
            return False
        return role_of(marker) is Role.CLOSE or self._after_body()

    def _may_follow(self, gap: str, listed: bool) -> Reading[bool]:
        """Whether what is next shows that the brackets which just closed were the body's last."""
        tape = self._tape
        char = yield from tape.peek()
        if char in ('"', "'"):
            return False
        if char == "{":
            return listed
        if not char or (yield from tape.look(self._syntax.markers)) or (yield from self.at_closer()):
            return True
        if char == "<":
            here = tape.offset
            ends = (yield from tape.look(ANY_CLOSING_TAG)) or (yield from tape.take_cut(self._syntax.markers))
            tape.seek(here)
            return bool(ends)
        if "," in gap or ";" in gap:
            return listed and not (yield from self._at_key())
        return "\n" in gap or char == "`" or (gap.endswith(" ") and (self._has_no_closer or char.isupper()))

    def _at_key(self) -> Reading[bool]:
        return bool((yield from self._tape.look(markers_of("{word}=", "{word} =", "{word}: "))))

    def _string(self, char: str) -> Reading[bool]:
        """Consume the string that opens here, or else one character. False if the reply ends in it."""
        tape = self._tape
        expected = _EXPECTS_VALUE.search(tape.before(tape.offset)[-40:])
        if char == "<":
            raw = yield from tape.take(_RAW_QUOTES)
            if not raw:
                tape.step()
            return not (raw and expected) or (yield from self._raw_string(raw.meaning))
        triple = expected and (yield from tape.take(_TRIPLE[char]))
        if not triple:
            tape.step()
            if char == "'" and not expected:
                return True
        while (yield from tape.skip_to(_IN_STRING[char])):
            tape.skip_buffered(BODY[char])
            found = yield from tape.peek()
            if triple and (yield from tape.take(_TRIPLE[char])):
                return True
            if found in (char, "\\"):
                tape.step()
                if found == char and not triple:
                    return True
                if found == "\\" and (yield from tape.peek()):
                    tape.step()
        return False

    def _raw_string(self, delimiter: str) -> Reading[bool]:
        yield from self._tape.find(markers_of(delimiter))
        return bool((yield from self._tape.take(markers_of(delimiter))))
