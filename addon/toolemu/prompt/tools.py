"""The text that tells a model which tools it has and how to call them.

The wording is measured, and a small model's score swings on a clause: see docs/eval.md before changing it.
"""

from collections.abc import Sequence

from toolemu import jsonio
from toolemu.events import Json, Tool

_PROMPT = """\
You can call these functions:
{tools}

To call a function, write:
<{tag}>{{"name": "function_name", "arguments": {{"parameter": "value"}}}}</{tag}>
If the request needs several independent calls, write them all, one per line. \
If no function fits the request, do not call one: answer in plain text."""

# JSON escapes every other line break.
_LINE_BREAKS = {"\x85": r"\u0085", "\u2028": r"\u2028", "\u2029": r"\u2029"}


def describe_tools(tools: Sequence[Tool], tag: str) -> str:
    """Each tool is one line of JSON, so nothing in a description can pass for another tool or a rule."""
    lines = "\n".join(jsonio.dumps(_definition(tool)) for tool in tools)
    for line_break, escape in _LINE_BREAKS.items():
        lines = lines.replace(line_break, escape)
    return _PROMPT.format(tools=lines, tag=tag)


def _definition(tool: Tool) -> Json:
    parameters = jsonio.without(tool.schema, "$schema")
    definition = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {key: value for key, value in definition.items() if value}
