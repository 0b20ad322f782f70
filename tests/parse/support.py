"""Helpers shared by the parser's tests."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from toolemu.parse import (
    Call,
    Choice,
    Doubt,
    Malformed,
    Parsed,
    Parser,
    Reasoning,
    Text,
    Tool,
    parse,
    settled,
)

# Model-written and model-labelled; none is a captured vendor reply.
CASES = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/drift.jsonl").read_bytes().splitlines()
]
AUTO = Choice()


def tools_of(case: dict[str, Any]) -> list[Tool]:
    return [Tool(tool["function"]["name"], schema=tool["function"]["parameters"]) for tool in case["tools"]]


def choice_of(case: dict[str, Any]) -> Choice:
    choice = case.get("tool_choice", "auto")
    return Choice("required", (choice["function"]["name"],)) if type(choice) is dict else Choice(choice)


TOOLS = list({tool.name: tool for case in reversed(CASES) for tool in tools_of(case)}.values())


def streamed(chunks: Iterable[str], tools: Sequence[Tool] = TOOLS, choice: Choice = AUTO) -> list[Parsed]:
    parser = Parser(tools, choice)
    return settled([event for chunk in chunks for event in parser.feed(chunk)] + parser.finish())


def read(reply: str, tools: Sequence[Tool] = TOOLS, choice: Choice = AUTO) -> list[Parsed]:
    """Parse a reply whole, and check that it reads the same character by character."""
    events = parse(reply, tools, choice)
    assert streamed(reply, tools, choice) == events
    return events


def calls(events: list[Parsed]) -> list[tuple[str, Any]]:
    return [(event.name, json.loads(event.arguments)) for event in events if isinstance(event, Call)]


def content(events: list[Parsed]) -> str:
    return "".join(
        e.text if isinstance(e, Text) else e.raw for e in events if isinstance(e, Text | Malformed)
    )


def is_only_text(events: list[Parsed], reply: str) -> bool:
    """Whether the reply came out as it went in, doubted or not."""
    return [event for event in events if not isinstance(event, Doubt)] == [Text(reply)]


def reasoning(events: list[Parsed]) -> str:
    return "".join(event.text for event in events if isinstance(event, Reasoning))


def exact(value: object) -> str:
    """Compares as JSON does: `true` is not 1, and 120.0 is not 120."""
    return json.dumps(value, sort_keys=True)
