"""Stretches of text in which markers mean nothing: code, quoted lines, JSON and reasoning. Each streams."""

import re

from toolemu.core.events import Reasoning, Text
from toolemu.parse import dialects
from toolemu.parse.markers import Markers
from toolemu.parse.syntax import FENCES, MARKER_START, Role, Syntax, markers_of, role_of
from toolemu.parse.tape import DEPTH_CHANGE, QUOTES, SPACE, Live, Reading, Tape

_RUN = {char: re.compile(f"{char}*") for char in "`~"}
_FENCE_CHAR = {char: re.compile(char) for char in "`~"}
_INFO_END = {"`": re.compile(r"[`\n]"), "~": re.compile(r"\n")}
_INFO_WORD = re.compile(r"[\w+#.-]*")
_IN_SPAN = re.compile(rf"[`\n]|{MARKER_START.pattern}")
_LINE_END = re.compile(r"\n")
_LINE_SPACE = re.compile(r"[ \t\r]*")
_LINE_PREFIX = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?")
_BLOCK_QUOTE = re.compile(r" *> ")
_INDENTATION = re.compile(r"(?: {4}|\t)[ \t]*")
_INDENT = Markers.of("    ", "\t")
_JSON_TOKEN = re.compile(r"[^\s\d,:.+A-Za-z-]")
_JSON_STRING_TOKEN = re.compile(r'["\\\n]')
_MESSAGE_END = Markers.of(*dialects.MESSAGE_ENDS)
_MESSAGE_START = Markers.of(*dialects.MESSAGE_STARTS)


def code(tape: Tape, syntax: Syntax, char: str) -> Reading[bool]:
    """At a backtick or a tilde: pass the fence or the code span that it opens. False if it is a stray."""
    leads_line = _LINE_PREFIX.fullmatch(tape.line_before(tape.offset))
    length = len((yield from _say_run(tape, _RUN[char])))
    if length >= 3:
        if leads_line:
            yield from tape.skip_to(_INFO_END[char], Text)
        else:
            yield from _say_run(tape, _INFO_WORD)
            yield from _say_run(tape, _LINE_SPACE)
        if (yield from tape.peek()) == "\n":
            yield from _fence(tape, char, length)
            return True
    if char == "~":
        return False
    spaced = yield from _say_run(tape, _LINE_SPACE)
    if length == 1 and spaced and (yield from tape.peek()).isalnum():
        return False
    return (yield from _span(tape, syntax, length))


def _say_run(tape: Tape, characters: re.Pattern[str]) -> Reading[str]:
    if run := (yield from tape.run(characters)):
        tape.events.append(Text(run))
    return run


def _fence(tape: Tape, char: str, length: int) -> Reading[None]:
    depth = 1  # models nest fences of one length, and mean the outer one to go on
    while depth and (yield from tape.skip_to(_FENCE_CHAR[char], Text)):
        start = tape.offset
        if len((yield from _say_run(tape, _RUN[char]))) < length:
            continue
        line = tape.line_before(start)
        leads_line = _LINE_PREFIX.fullmatch(line)
        if leads_line and (yield from tape.peek()).isalpha():
            depth += 1
        elif leads_line or line.endswith(("}", ">")):
            yield from _say_run(tape, _LINE_SPACE)
            if (yield from tape.peek()) in ("\n", "<"):
                depth -= 1


def _span(tape: Tape, syntax: Syntax, length: int) -> Reading[bool]:
    """A span ends at its backticks. It was a stray if its paragraph ends first, or a block begins."""
    start, holds_block = tape.offset, False
    while char := (yield from tape.skip_to(_IN_SPAN, Text)):
        if char == "`":
            if len((yield from _say_run(tape, _RUN["`"]))) == length:
                return True
        elif char == "\n":
            holds_block |= tape.offset == start
            tape.step(Text)
            yield from _say_run(tape, _LINE_SPACE)
            role = role_of((yield from tape.look(syntax.markers)))
            if (yield from tape.peek()) == "\n" or role is Role.THINK_END or (role and not holds_block):
                break
            if length < 3 and (yield from tape.look(FENCES)):
                break
        else:
            holds_block |= bool((yield from tape.look(syntax.markers)))
            tape.step(Text)
    return False


def is_set_off(tape: Tape) -> bool:
    """Whether the head is in a block quote, or at the start of indented code."""
    above, _, line = tape.before(tape.offset).rpartition("\n")
    after_paragraph = above.rstrip(" \t\r").endswith("\n") and bool(above.strip())
    return bool(_BLOCK_QUOTE.match(line) or (after_paragraph and _INDENTATION.fullmatch(line)))


def set_off_example(tape: Tape) -> Reading[bool]:
    """Pass the quoted line or the indented code that the head is in, if any."""
    if not is_set_off(tape):
        return False
    is_indented = tape.starts_line(tape.offset)
    while (yield from tape.skip_to(_LINE_END, Text)) and is_indented:
        tape.step(Text)
        is_indented = (yield from tape.peek()) in "\r\n" or bool((yield from tape.look(_INDENT)))
        if not is_indented:
            break
    return True


def json_value(tape: Tape, syntax: Syntax) -> Reading[None]:
    """Pass an object, an array or a string, for as long as it looks like JSON."""
    depth = 0
    while (char := (yield from tape.skip_to(_JSON_TOKEN, Text))) and char in '"{}[]':
        if depth and char == "[" and (yield from tape.look(syntax.markers)):  # {a, [TOOL_CALLS]…
            return
        tape.step(Text)
        depth += DEPTH_CHANGE.get(char, 0)
        if (char == '"' and not (yield from _json_string(tape))) or depth <= 0:
            return


def _json_string(tape: Tape) -> Reading[bool]:
    while (char := (yield from tape.skip_to(_JSON_STRING_TOKEN, Text))) and char != "\n":
        tape.step(Text)
        if char == '"':
            return True
        if (yield from tape.peek()):
            tape.step(Text)
    return False


def thoughts(tape: Tape, closer: str, live: Live) -> Reading[None]:
    """Pass a reasoning block. Its closer does not count between quotes, and shows only in Text."""
    while found := (yield from tape.find(markers_of(closer), live)):
        tape.seek(found.end)
        before = tape.before(found.start)[-1]
        quoted = before in QUOTES and (yield from tape.peek()) in (before, "\\")
        if quoted or live is Text:
            tape.emit(live, found.start)
        if not quoted:
            return


def reasoning_message(tape: Tape, syntax: Syntax) -> Reading[None]:
    """Pass a message that is reasoning, up to the token that ends it or the header of the next."""
    yield from tape.run(SPACE)
    while (yield from tape.skip_to(MARKER_START, Reasoning)) and not (yield from tape.take(_MESSAGE_END)):
        if (yield from tape.look(_MESSAGE_START)) and (yield from tape.look(syntax.markers)):
            return
        tape.step(Reasoning)
