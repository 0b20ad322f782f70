"""The text that tells a model which tools it has and how to call them."""

import json
from collections.abc import Sequence

from toolemu.events import Tool

_PROMPT = """\
You can call these tools:
<tools>
{tools}
</tools>

To call a tool, write one block for each call:
<{tag}>{{"name": "tool_name", "arguments": {{"parameter": "value"}}}}</{tag}>
Then stop and wait for the results. If no tool is needed, answer in plain text."""


def describe_tools(tools: Sequence[Tool], tag: str) -> str:
    return _PROMPT.format(tools="\n".join(map(_describe, tools)), tag=tag)


def _describe(tool: Tool) -> str:
    definition = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))
