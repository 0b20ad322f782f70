"""The text that tells a model which tools it has and how to call them.

The wording is measured, and a small model's score swings on a clause: see docs/eval.md before changing it.
"""

from collections.abc import Sequence

from toolemu.events import Tool
from toolemu.prompt.signature import signature

_PROMPT = """\
You can call these functions:
{tools}

If no function helps do what the user asks, answer in plain text, \
or else say that the query cannot be answered with these tools.
If one does, call it in a {tag} block:
<{tag}>{call}</{tag}>
"""
_SEVERAL = """\
Several independent calls go in one list:
<{tag}>[
{call},
...
]</{tag}>"""
_ONLY_ONE = "Make at most one call in a reply."
_CALL = '{"name": "function_name", "arguments": {"parameter": "value"}}'


def describe_tools(tools: Sequence[Tool], tag: str, *, parallel: bool = True) -> str:
    template = _PROMPT + (_SEVERAL if parallel else _ONLY_ONE)
    return template.format(tools="\n".join(map(signature, tools)), tag=tag, call=_CALL)
