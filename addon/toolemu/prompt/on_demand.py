"""Tools on demand: past a budget, a tool is only named until the model wants it.

No tool is hidden, and nothing is remembered. A definition joins the history where its tool was first used,
so each prompt still extends the last. Whether the model has seen a definition is read from the prompt
itself, which also covers the tools that a client has deferred.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from toolemu.core.request import Part, PastResult, Prose, Tool, Turn
from toolemu.prompt.declarations import introduction
from toolemu.prompt.signature import as_sentence, each_signature, signature

BYTES_PER_TOKEN = 4
_MAX_SUMMARY_CHARS = 100
_FIRST_SENTENCE = re.compile(r".*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_HEADING = "You can also call these functions. You will be shown a function's parameters when you call it:"


def past_budget(tools: Sequence[Tool], tokens: int) -> dict[str, Tool]:
    """The tools to show in brief. The earliest that fit stay whole, in half the budget. 0 is no limit."""
    sizes = [len(text.encode(errors="replace")) for text in each_signature(tools)] if tokens else []
    if sum(sizes) <= tokens * BYTES_PER_TOKEN:
        return {}
    room = tokens * BYTES_PER_TOKEN // 2  # the other half is for the list, and for definitions to come
    brief: dict[str, Tool] = {}
    for tool, size in zip(tools, sizes, strict=True):
        if size <= room:
            room -= size
        else:
            brief[tool.name] = tool
    return brief


def listed_in_brief(tools: Iterable[Tool]) -> str:
    return "\n".join([_HEADING, *(f"- {tool.name}: {_summary(tool)}".removesuffix(": ") for tool in tools)])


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
