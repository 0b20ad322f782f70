"""Tools on demand: past a budget, a tool is only named until the model wants it.

No tool is hidden, and nothing is remembered. A definition joins the history where its tool was first used,
so each prompt still extends the last. Whether the model has seen a definition is read from the prompt
itself, which also covers the tools that a client has deferred.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from toolemu.core import jsonio
from toolemu.core.names import words_of
from toolemu.core.request import Part, PastResult, Prose, Tool, Turn
from toolemu.prompt.declarations import introduction
from toolemu.prompt.signature import as_sentence, signature

BYTES_PER_TOKEN = 4
_MAX_SUMMARY_CHARS = 100
_FIRST_SENTENCE = re.compile(r".*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_HEADING = "You can also call these functions. You will be shown a function's parameters when you call it:"
# A name made of these alone is that of a coding agent's tool for files or commands.
_EVERYDAY_WORDS = frozenset(
    "apply bash command commands diff directory edit editor exec execute file files glob grep in list ls "
    "patch read replace run search shell str terminal to view write".split()
)


@dataclass(frozen=True, slots=True)
class Catalogue:
    """The tools as the model is first told of them."""

    text: str
    in_brief: frozenset[str] = frozenset()


def catalogue_of(tools: Sequence[Tool], budget: int) -> Catalogue:
    """The budget is in tokens, and 0 is no limit."""
    return _catalogue(jsonio.dumps([(tool.name, tool.description, tool.schema) for tool in tools]), budget)


@lru_cache(maxsize=8)  # an agent sends the same tools on every turn
def _catalogue(tools_as_json: str, budget: int) -> Catalogue:
    tools = [Tool(*fields) for fields in jsonio.loads(tools_as_json)]
    definitions = {tool.name: signature(tool) for tool in tools}
    if not budget or sum(map(_size, definitions.values())) <= budget * BYTES_PER_TOKEN:
        return Catalogue("\n".join(definitions.values()))
    lines = {tool.name: f"- {tool.name}: {_summary(tool)}".removesuffix(": ") for tool in tools}
    # The other half is for the definitions that are still to be asked for.
    whole = _kept_whole(definitions, lines, budget * BYTES_PER_TOKEN // 2)
    brief = {name: line for name, line in lines.items() if name not in whole}
    shown = [text for name, text in definitions.items() if name in whole]
    return Catalogue("\n".join([*shown, _HEADING, *brief.values()]), frozenset(brief))


def _kept_whole(definitions: dict[str, str], lines: dict[str, str], room: int) -> set[str]:
    """As many everyday tools as fit, since nearly every task would bill a request for each.

    The earliest of the others then get whatever room the list of brief lines leaves.
    """
    everyday = sorted(filter(_is_everyday, definitions), key=lambda name: len(definitions[name]))
    others = [name for name in definitions if not _is_everyday(name)]
    whole: set[str] = set()
    for names, reserved in ((everyday, 0), (others, sum(map(_size, lines.values())))):
        for name in names:
            if (size := _size(definitions[name])) <= room - reserved:
                whole.add(name)
                room -= size
    return whole


def _is_everyday(name: str) -> bool:
    return _EVERYDAY_WORDS.issuperset(words_of(name))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _summary(tool: Tool) -> str:
    first = _FIRST_SENTENCE.match(tool.description.lstrip()[:_MAX_SUMMARY_CHARS])
    return as_sentence(first[0].strip()) if first else ""


def with_definitions(turns: Iterable[Turn], unseen: dict[str, Tool]) -> Iterator[Turn]:
    """Each tool's definition comes before its first result, and the tool then leaves `unseen`."""
    for turn in turns:
        parts: list[Part] = []
        for part in turn.parts:
            if isinstance(part, PastResult) and part.name in unseen:
                parts.append(Prose(introduction(unseen.pop(part.name))))
            parts.append(part)
        yield Turn(turn.role, parts, turn.fields)


def is_defined_in(prompt: Iterable[Turn], tool: Tool) -> bool:
    definition = signature(tool)
    return any(isinstance(part, Prose) and definition in part.text for turn in prompt for part in turn.parts)
