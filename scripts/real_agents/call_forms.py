"""A call as the prompt asks for it, and in two vendors' own formats."""

import json

from scripts.real_agents.recipes import FREEFORM, Call
from toolemu.core import tags
from toolemu.prompt.raw_spelling import named_opener


def as_instructed(tag: str, *calls: Call) -> str:
    return "\n".join(_block(tag, *call) for call in calls)


def _block(tag: str, name: str, arguments: dict[str, object]) -> str:
    if name == FREEFORM:
        return f"{named_opener(tag, name)}\n{arguments['input']}\n{tags.closing(tag)}"
    return tags.opening(tag) + json.dumps({"name": name, "arguments": arguments}) + tags.closing(tag)


def as_qwen(call: Call) -> str:
    parameters = "".join(
        f"<parameter={key}>\n{_bare(value)}\n</parameter>\n" for key, value in call[1].items()
    )
    return f"<tool_call>\n<function={call[0]}>\n{parameters}</function>\n</tool_call>"


def as_deepseek(call: Call) -> str:
    parameters = "".join(
        f'<｜DSML｜parameter name="{key}" string="true">{value}</｜DSML｜parameter>\n'
        for key, value in call[1].items()
    )
    invoke = f'<｜DSML｜invoke name="{call[0]}">\n{parameters}</｜DSML｜invoke>'
    return f"<｜DSML｜tool_calls>\n{invoke}\n</｜DSML｜tool_calls>"


def _bare(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
