"""The input of a freeform tool, written raw between the call's own tags.

    <function_call name="apply_patch">
    *** Begin Patch
    </function_call>

Text that begins as another kind of body does is left to that body's reader, and is never taken as raw.
"""

import re

from toolemu.core import tags
from toolemu.parse.dialects import Dialect
from toolemu.parse.markers import Markers
from toolemu.parse.raw_text import without_layout
from toolemu.parse.syntax import MARKER_START, markers_of
from toolemu.parse.tape import SPACE, Reading, Tape
from toolemu.parse.values import CUT_OFF, Unreadable

INPUT = "input"  # the one parameter of a freeform tool
NAME_ALONE = Markers.of('{{gap}"name":{gap}{quoted}{gap}}')

# An object, a list, a tag, a fence, a string, or what is left of a call object.
_OTHER_BODIES = Markers.of(*"{}[]()<`\"',", "~~~", *(INPUT + sign for sign in ("=", " =", ":")))
_LINE_BREAK = re.compile(r"[ \t]*\r?\n")


def can_stand_raw(text: str, tag: str) -> bool:
    """Whether this input reads back as it is, from between a newline on each side."""
    holds_tag = any(marker[:-1] in text for marker in (tags.opening(tag), tags.closing(tag)))
    return bool(text.strip()) and not holds_tag and not _OTHER_BODIES.pattern.match(text.lstrip())


def read_raw_input(tape: Tape, dialect: Dialect, *, needs_new_line: bool) -> Reading[str | None]:
    """Read from just after the tool's name, up to the closer. With None, the head has not moved."""
    start = tape.offset
    # A gateway that calls for square tags removes anything in angle brackets, so raw text is not whole.
    if dialect.tentative or not dialect.closes or not dialect.closes[0].startswith("<"):
        return None
    space = yield from tape.run(SPACE)
    is_set_apart = _LINE_BREAK.match(space) or not (space or needs_new_line)
    if not is_set_apart or not (yield from tape.peek()) or (yield from tape.look(_OTHER_BODIES)):
        tape.seek(start)
        return None
    yield from _skip_to_closer(tape, dialect)
    return without_layout(INPUT, tape.since(start), may_be_padded=True)


def _skip_to_closer(tape: Tape, dialect: Dialect) -> Reading[None]:
    """Blocks that the input quotes whole are passed."""
    openers, closers = markers_of(*dialect.opens), markers_of(*dialect.closes)
    depth = 0
    while (yield from tape.skip_to(MARKER_START)):
        if (yield from tape.take(openers)):
            depth += 1
        elif not (closer := (yield from tape.take(closers))):
            tape.step()
        elif depth:
            depth -= 1
        else:
            yield from tape.run(SPACE)
            if (yield from tape.look(closers)) and not tape.starts_line(closer.start):
                raise Unreadable("it is unclear which closing tag ends the input")
            tape.seek(closer.start)
            return
    raise Unreadable(CUT_OFF)
