"""What must hold for any text at all. The property tests and scripts/fuzz both check it."""

import json
import re
from collections import Counter

from tests.parse.support import AUTO, TOOLS, streamed
from toolemu.parse import (
    Call,
    Choice,
    Malformed,
    Parser,
    Reasoning,
    Repair,
    Stop,
    Text,
    find_markers,
    settled,
)

# Markup that is not in the table: any closing tag, a fence's first line, and a closer cut short.
OTHER_MARKUP = re.compile(r"</[\w:-]+(?:[ \t][^\n<>]*|/)?>|(?:```|~~~)[`~\w \t]*|(?:\]<\]|<)[^\n]*\Z")


def check(chunks: list[str], choice: Choice = AUTO) -> None:
    reply = "".join(chunks)
    parser = Parser(TOOLS, choice)
    events = parser.feed(reply) + parser.finish()
    assert streamed(chunks, TOOLS, choice) == settled(events), "the split changed the result"

    blocks = [event for event in events if isinstance(event, Call | Malformed)]
    assert not blocks or choice.mode != "none"
    for block in blocks:
        assert block.raw and block.raw in reply
        if isinstance(block, Call):
            assert isinstance(json.loads(block.arguments, parse_constant=int), dict)
            assert set(block.repairs) <= set(Repair)

    prose = [event.text for event in events if isinstance(event, Text | Reasoning)]
    shown = "".join(prose + [block.raw for block in blocks if isinstance(block, Malformed)])
    assert _visible(shown) <= _visible(reply), "text was invented"
    if Stop() not in events:
        kept = shown + "".join(block.raw for block in blocks if isinstance(block, Call))
        assert _visible(_without_markup(reply)) <= _visible(kept), "text was lost"
    if not blocks and not any(find_markers(reply)):
        assert shown == reply


def _without_markup(reply: str) -> str:
    characters = list(reply)
    overlapped = find_markers(
        reply.replace("minimax[>", " " * 9)
    )  # its last bracket may begin another marker
    for start, end in (*find_markers(reply), *overlapped, *(m.span() for m in OTHER_MARKUP.finditer(reply))):
        characters[start:end] = " " * (end - start)
    return re.sub(r"[\[\]}),;`~]", "", "".join(characters))


def _visible(text: str) -> Counter[str]:
    return Counter(char for char in text if not char.isspace())
