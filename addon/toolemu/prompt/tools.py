"""The text that tells a model which tools it has and how to call them.

The wording is measured, and a small model's score swings on a clause: see docs/eval.md before changing it.
"""

from collections.abc import Sequence
from functools import lru_cache

from toolemu.core import jsonio, tags
from toolemu.core.request import Tool
from toolemu.prompt.signature import signature

_PROMPT = """\
You can call these functions:
{tools}

If no function helps do what the user asks, answer in plain text, \
or else say that the query cannot be answered with these tools.
If one does, call it in a {tag} block:
{opener}{call}{closer}
"""
_SEVERAL = """\
Several independent calls go in one list:
{opener}[
{call},
...
]{closer}"""
_ONLY_ONE = "Make at most one call in a reply."
# A gateway that removes tags would remove those in a value too.
_ESCAPE_ANGLES = "\nIn a JSON string, write \\u003c for every less-than sign."
_CALL = '{"name": "function_name", "arguments": {"parameter": "value"}}'


def describe_tools(tools: Sequence[Tool], tag: str, *, parallel: bool = True) -> str:
    return _prompt(
        jsonio.dumps([(tool.name, tool.description, tool.schema) for tool in tools]), tag, parallel
    )


@lru_cache(maxsize=8)  # an agent sends the same tools on every turn
def _prompt(tools: str, tag: str, parallel: bool) -> str:
    signatures = "\n".join(signature(Tool(*definition)) for definition in jsonio.loads(tools))
    template = _PROMPT + (_SEVERAL if parallel else _ONLY_ONE)
    if tags.is_square(tag):
        template += _ESCAPE_ANGLES
    markers = {"tag": tags.name_of(tag), "opener": tags.opening(tag), "closer": tags.closing(tag)}
    return template.format(tools=signatures, call=_CALL, **markers)
