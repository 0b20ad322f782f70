"""A block: an opener, then bodies or further blocks, then perhaps a closer.

Reading one leaves the head after it, and gives its calls and failures. A block that turns out to be only
a mention gives nothing, and its caller moves the head back.
"""

import re
from dataclasses import dataclass, field, replace

from toolemu.core.events import Call, Malformed, Text
from toolemu.parse.bodies import Bodies, Context, Item
from toolemu.parse.dialects import BARE
from toolemu.parse.markers import Found
from toolemu.parse.syntax import (
    ARGUMENTS_END,
    BACKTICKS,
    FENCES,
    Marker,
    Meaning,
    Role,
    markers_of,
    role_of,
)
from toolemu.parse.tape import BLANKS, SPACE, Reading
from toolemu.parse.values import CUT_OFF, Unreadable

_MAX_NESTING = 4
_EMPTY_LIST = markers_of("[{gap}]")
_FENCE_RUN = re.compile(r"[`~]*")
_FENCE_INFO = re.compile(r"[\w \t]*")


@dataclass(slots=True)
class Block:
    """What an opener held. With no items it was only mentioned, or, if closed, an empty list."""

    items: list[Item] = field(default_factory=list)
    closed: bool = False

    @property
    def calls(self) -> list[Call]:
        return [item for item in self.items if isinstance(item, Call)]


def read_block(context: Context, opener: Marker | None) -> Reading[Block]:
    """Read the block at the tape's head, whose opener may be absent. With no items, the head is anywhere."""
    here = context.tape.offset
    return _BlockReader(context, (opener or Found(Meaning(Role.OPEN), here, here),)).read()


def read_fenced_reply(context: Context) -> Reading[Block]:
    """Read a reply that is nothing but fences, if these hold nothing but calls."""
    tape, whole = context.tape, Block(closed=True)
    while (yield from tape.take(FENCES)):
        for characters in (_FENCE_RUN, _FENCE_INFO, SPACE):
            yield from tape.run(characters)
        while (yield from tape.peek()) not in ("", "`", "~"):
            marker = yield from tape.look(context.syntax.markers)
            block = yield from read_block(context, marker if role_of(marker) is Role.OPEN else None)
            if not block.calls or len(block.calls) < len(block.items):
                return Block()
            whole.items += block.calls
            yield from tape.run(SPACE)
        yield from tape.run(_FENCE_RUN)
        if (yield from answer_ends(context)):
            return whole
        yield from tape.run(SPACE)
    return Block()


def answer_ends(context: Context, *, at: tuple[Role, ...] = (Role.END_OF_TURN, Role.RESULT)) -> Reading[bool]:
    """Whether the reply ends here, but for white space, or goes on with a marker in one of these roles."""
    tape, here = context.tape, context.tape.offset
    yield from tape.run(SPACE)
    role = role_of((yield from tape.look(context.syntax.markers)))
    yield from tape.take_cut(context.syntax.endings)
    ends = role in at or not (yield from tape.peek())
    tape.seek(here)
    return ends


class _BlockReader:
    def __init__(self, context: Context, path: tuple[Marker, ...]) -> None:
        self._context, self._path, self._opener = context, path, path[-1]
        self._tape, self._markers = context.tape, context.syntax.markers
        self._dialect = self._opener.meaning.dialect
        self._bodies = Bodies(context, path)

    def read(self) -> Reading[Block]:
        tape, bodies = self._tape, self._bodies
        tape.seek(self._opener.end)
        if self._opener.attrs.endswith("/"):
            bodies.read_empty_tag()
            return Block(bodies.items, closed=True)
        space = yield from tape.run(SPACE)
        may_nest = not bodies.name or self._dialect.is_header
        if may_nest and (inner := (yield from self._inner_blocks())):
            closed = yield from self._close()
            # A mention that ends a paragraph does not wrap the block in the next.
            is_mention = bodies.in_sentence and not closed and space.count("\n") > 1
            return Block() if is_mention else self._settle(inner, closed)
        if not bodies.name and not self._dialect.tentative and (yield from tape.take(_EMPTY_LIST)):
            return Block(closed=(yield from self._close()) or (yield from answer_ends(self._context)))
        yield from bodies.read()
        if not bodies.items:
            yield from self._unknown_body()
        if not bodies.items:
            return Block()
        closed = yield from self._close()
        return self._settle((yield from self._without_doubtful_calls(bodies.items, closed)), closed)

    def _inner_blocks(self) -> Reading[list[Item]]:
        tape = self._tape
        items: list[Item] = []
        yield from self._bodies.open_fence()
        while len(self._path) < _MAX_NESTING:
            end = tape.offset
            yield from tape.run(SPACE)
            marker = yield from tape.look(self._markers)
            inner = Block()
            if marker and role_of(marker) is Role.OPEN and not (items and self._reopens(marker)):
                inner = yield from _BlockReader(self._context, (*self._path, marker)).read()
            if not inner.items:
                tape.seek(end)
                break
            items += inner.items
        return items

    def _reopens(self, marker: Marker) -> bool:
        spelling = self._tape.slice(marker.start, marker.end)
        return any(spelling == self._tape.slice(outer.start, outer.end) for outer in self._path)

    def _unknown_body(self) -> Reading[None]:
        """An opener set apart from the prose, and then closed or cut off, was an attempt at a call."""
        tape, opener, bodies = self._tape, self._opener, self._bodies
        if self._dialect.tentative or bodies.in_sentence or tape.over_reread_budget:
            return
        tape.seek(opener.end)
        set_apart = tape.starts_line(opener.end) or (yield from tape.peek_at(opener.end, BLANKS)) in "\r\n<"
        yield from tape.run(SPACE)
        if not (yield from tape.peek()):
            if len(self._path) > 1 or bodies.name or tape.starts_line(opener.start):
                bodies.fail(Unreadable(CUT_OFF), opener.start)
        elif (set_apart or bodies.began) and not (yield from bodies.finder.at_closer()):
            yield from bodies.finder.skip_block(in_string=False)
            if (yield from bodies.finder.at_closer()):
                bodies.fail(
                    Unreadable("the block does not hold a tool's name and its arguments"), opener.start
                )

    def _close(self) -> Reading[bool]:
        """Consume the block's closer, and what little may stand before it. False if there is none."""
        tape = self._tape
        own = markers_of(*self._dialect.closes, *self._dialect.borrowed_closers)
        end = yield from self._pass_end_of_body()
        if (yield from tape.take_cut(BACKTICKS if self._bodies.fenced else own)):  # …}</function_ca
            return False
        if closer := (yield from tape.take(own)):
            if closer.meaning == "```":
                yield from tape.run(_FENCE_RUN)
            return True
        marker = yield from tape.look(self._markers)
        if marker and role_of(marker) is Role.CLOSE:
            # Another dialect's closer will do, but a wrapper has first claim to it.
            tape.seek(end if len(self._path) > 1 else marker.end)
            return True
        tape.seek(end)
        return False

    def _pass_end_of_body(self) -> Reading[int]:
        """Pass spare brackets, an inner fence's end and `</arguments>`. Return where they end."""
        tape, bodies = self._tape, self._bodies
        while True:
            end = tape.offset + len((yield from bodies.finder.gap()).rstrip())
            if bodies.fenced and (yield from tape.take(BACKTICKS)):
                bodies.fenced = False
            elif not (yield from tape.take(ARGUMENTS_END)):
                return end

    def _without_doubtful_calls(self, items: list[Item], closed: bool) -> Reading[list[Item]]:
        """Withdraw the calls of a block that may be something else, or may lack a part."""
        bodies, dialect = self._bodies, self._dialect
        may_be_mention = bodies.in_sentence or (dialect.tentative and bool(dialect.closes))
        runs_on = False
        if not closed and (may_be_mention or bodies.lacks_arguments):
            runs_on = not (yield from answer_ends(self._context, at=tuple(Role)))
        if runs_on and may_be_mention:  # Write <tool_call>{…} to call it.
            return [Text(self._tape.since(self._opener.start))]
        failures: list[Item] = [item for item in items if not isinstance(item, Call)]
        if failures and (
            dialect.tentative or bodies.lacks_arguments
        ):  # <tool_call>{"name": "ls"} {"path": "a"}
            return failures
        if runs_on:  # <tool_call>{"name": "ls"} with path a
            return [Malformed("", 'the call has no "arguments", and no closing tag', dialect.name)]
        if (
            dialect is BARE
            and bodies.lacks_arguments
            and not closed
            and not self._context.tool_index.must_call
        ):
            return [Text(self._tape.since(self._opener.start))]  # [{"name": "ls"}] may answer "Which tools?"
        return items

    def _settle(self, items: list[Item], closed: bool) -> Block:
        """A block without a call is content in full. A lone call owns the block's tags."""
        block, raw = Block(items, closed), self._tape.since(self._opener.start)
        if not block.calls:
            failure = next((item for item in items if isinstance(item, Malformed)), None)
            block.items = [replace(failure, raw=raw) if failure else Text(raw)]
        elif len(items) == 1:
            block.items = [replace(block.calls[0], raw=raw)]
        dialect = self._dialect
        block.items = [
            item
            if isinstance(item, Text)
            else replace(item, block=raw, dialect=dialect.name if dialect.wraps else item.dialect)
            for item in block.items
        ]
        return block
