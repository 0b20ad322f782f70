"""A value between numbered tags, as in `<argument_2 name="page">…</argument_2>`.

Its writer chose a number that the value does not use. So nothing within is weighed: the value ends at the
first closer with that number.
"""

import re

from toolemu.parse.dialects import ARGUMENT
from toolemu.parse.markers import Markers
from toolemu.parse.tape import Reading, Tape
from toolemu.parse.values import Unreadable

_NUMBERED_NAME = re.compile(rf"<({ARGUMENT}_\d+) ")
_TAGS = Markers.of(f"</{ARGUMENT}{{n}}>", f"<{ARGUMENT}{{n}} ")


def numbered_name(opener: str) -> str:
    """The name of this tag if it has a number, and else ""."""
    match = _NUMBERED_NAME.match(opener)
    return match[1] if match else ""


def read_numbered(tape: Tape, name: str) -> Reading[str]:
    """Read from just after the opener, and pass the closer."""
    start, is_reopened = tape.offset, False
    while tag := (yield from tape.find(_TAGS)):
        tape.seek(tag.end)
        spelling = tape.since(tag.start)
        is_reopened |= spelling == f"<{name} "  # the closer may be that of a later argument
        if spelling == f"</{name}>":
            if is_reopened:
                break
            return tape.slice(start, tag.start)
    raise Unreadable(f"it is unclear where <{name}> ends: each one needs its own </{name}>")
