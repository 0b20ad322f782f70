"""Stretches of text in which markers mean nothing. Each streams as it is read."""

import re

from toolemu.events import Reasoning, Text
from toolemu.parse.markers import MARKER_START, Markers
from toolemu.parse.syntax import Role, Syntax, markers_of, role_of
from toolemu.parse.tape import BLANKS, QUOTES, SPACE, Live, Reading, Tape

_RUN = {char: re.compile(f"{char}*") for char in "`~"}
_FENCE_CHAR = {char: re.compile(char) for char in "`~"}
_IN_SPAN = re.compile(rf"[`\n]|{MARKER_START}")
_INFO = re.compile(r"[\w+#.-]*")
_LINE_END = re.compile(r"\n")
_LINE_END_OR_BACKTICK = re.compile(r"[`\n]")
_LINE_PREFIX = re.compile(r"\n[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?\Z")
_LINE_SPACE = re.compile(r"[ \t\r]*")
_MARKER = re.compile(MARKER_START)
_JSON_TOKEN = re.compile(r"[^\s\d,:.+Ea-z-]")
_JSON_STRING_TOKEN = re.compile(r'["\\\n]')
_INDENT = Markers.of("    ", "\t")


def say_run(tape: Tape, characters: re.Pattern[str]) -> Reading[str]:
    start = tape.offset
    run = yield from tape.run(characters)
    tape.emit(Text, start)
    return run


def say_char(tape: Tape, live: Live = Text) -> None:
    tape.step()
    tape.emit(live, tape.offset - 1)


def code(tape: Tape, syntax: Syntax, char: str) -> Reading[None]:
    """At a backtick or a tilde: pass the fence or the code span that it opens, if any."""
    leads_line = _leads_line(tape)
    length = len((yield from say_run(tape, _RUN[char])))
    if length >= 3:
        if leads_line:
            following = yield from tape.skip_to(_LINE_END_OR_BACKTICK if char == "`" else _LINE_END, Text)
        else:
            yield from say_run(tape, _INFO)
            yield from say_run(tape, _LINE_SPACE)
            following = yield from tape.peek()
        if following == "\n":
            yield from _fence(tape, char, length)
            return
    if char == "`":
        spaced = yield from say_run(tape, BLANKS)
        if not (length == 1 and spaced and (yield from tape.peek()).isalnum()):
            yield from _span(tape, syntax, length)


def _leads_line(tape: Tape) -> bool:
    return bool(_LINE_PREFIX.search(tape.before(tape.offset)))


def _fence(tape: Tape, char: str, length: int) -> Reading[None]:
    depth = 1  # models nest fences of one length, and mean the outer one to go on
    while depth and (yield from tape.skip_to(_FENCE_CHAR[char], Text)):
        start = tape.offset
        if len((yield from say_run(tape, _RUN[char]))) < length:
            continue
        before = tape.before(start)
        leads_line = bool(_LINE_PREFIX.search(before))
        if leads_line and (yield from tape.peek()).isalpha():
            depth += 1
        elif leads_line or before.endswith(("}", ">")):
            yield from say_run(tape, _LINE_SPACE)
            depth -= (yield from tape.peek()) in ("\n", "<")


def _span(tape: Tape, syntax: Syntax, length: int) -> Reading[None]:
    """A span ends at its backticks, or shows itself a stray: its paragraph ends, or a block begins."""
    start, has_marker = tape.offset, False
    while char := (yield from tape.skip_to(_IN_SPAN, Text)):
        if char == "`":
            if len((yield from say_run(tape, _RUN["`"]))) == length:
                return
        elif char == "\n":
            has_marker |= tape.offset == start
            say_char(tape)
            yield from say_run(tape, _LINE_SPACE)
            role = role_of((yield from tape.look(syntax.markers)))
            if (yield from tape.peek()) == "\n" or role is Role.THINK_END or (role and not has_marker):
                return
            if length < 3 and (yield from tape.look(markers_of("```", "~~~"))):
                return
        else:
            has_marker |= bool((yield from tape.look(syntax.markers)))
            say_char(tape)


def rest_of_line(tape: Tape) -> Reading[None]:
    yield from tape.skip_to(_LINE_END, Text)


def indented_code(tape: Tape) -> Reading[None]:
    while (yield from tape.skip_to(_LINE_END, Text)):
        say_char(tape)
        if (yield from tape.peek()) not in "\r\n" and not (yield from tape.look(_INDENT)):
            return


def json_value(tape: Tape) -> Reading[None]:
    """Pass an object, an array or a string, for as long as it looks like JSON."""
    depth = 0
    while (char := (yield from tape.skip_to(_JSON_TOKEN, Text))) and char in '"{}[]':
        if depth and char == "[" and (yield from tape.look(markers_of("[T", "[/"))):
            return
        say_char(tape)
        depth += (char in "{[") - (char in "}]")
        while char == '"' and (token := (yield from tape.skip_to(_JSON_STRING_TOKEN, Text))):
            say_char(tape)
            if token == "\n":
                return
            if token == '"':
                break
            if (yield from tape.peek()):
                say_char(tape)
        if depth <= 0:
            return


def thoughts(tape: Tape, closer: str, live: Live) -> Reading[None]:
    """Pass a reasoning block. Its closer does not count between quotes, and shows only in Text."""
    while (yield from tape.skip_to(_MARKER, live)):
        found = yield from tape.take(markers_of(closer))
        if not found:
            say_char(tape, live)
            continue
        before = tape.before(found.start)[-1]
        quoted = before in QUOTES and (yield from tape.peek()) in (before, "\\")
        if quoted or live is Text:
            tape.emit(live, found.start)
        if not quoted:
            return


def analysis(tape: Tape, syntax: Syntax) -> Reading[None]:
    """Pass a Harmony analysis message, up to the token that ends it or begins the next."""
    yield from tape.run(SPACE)
    while (yield from tape.skip_to(_MARKER, Reasoning)):
        if (yield from tape.take(markers_of("<|end|>", "<|return|>"))):
            return
        if (yield from tape.look(markers_of("<|start|>"))) and (yield from tape.look(syntax.markers)):
            return
        if role_of((yield from tape.look(syntax.markers))) is Role.CHANNEL:
            return
        say_char(tape, Reasoning)
