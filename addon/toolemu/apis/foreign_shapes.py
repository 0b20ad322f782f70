"""A request to /chat/completions that is partly in the shape of Responses or Messages, as Cursor's are.

It becomes plain Chat, and so gets Chat's reply, which is what such a client expects.
"""

import re
from typing import Any

from toolemu.apis.chat.as_upstream import chat_options, messages_of, with_native_tools
from toolemu.apis.fields import Calls, ToolCollector, read_content
from toolemu.apis.messages import request as messages_request
from toolemu.apis.messages import via_chat as messages_via_chat
from toolemu.apis.responses import request as responses_request
from toolemu.apis.responses import via_chat as responses_via_chat
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.core.request import Turn

_FLAT_TOOL = re.compile(rb'"type"\s*:\s*"(?:function|custom)"\s*,\s*"(?:name|description|parameters)"')
_MESSAGES_BLOCKS = ("tool_use", "tool_result", "image")
_CHOICE_MODES = {"auto": "auto", "none": "none", "any": "required"}


def may_be_foreign(content: bytes) -> bool:
    """A glance, for a request that would otherwise never be parsed."""
    has_messages_shape = b'"input_schema"' in content or b'"tool_use_id"' in content
    return has_messages_shape or b'"messages"' not in content or bool(_FLAT_TOOL.search(content))


def as_chat(body: Json) -> Json:
    """Equal to `body`, if that is plain Chat already."""
    has_messages = isinstance(body.get("messages"), list)
    chat = _with_chat_messages(body) if has_messages else _from_input(body)
    if isinstance(body.get("tools"), list):
        chat["tools"] = [_tool(tool) for tool in body["tools"]]
    if isinstance(choice := body.get("tool_choice"), dict):
        chat["tool_choice"] = _choice(choice)
        if choice.get("disable_parallel_tool_use"):
            chat["parallel_tool_calls"] = False
    return chat


def _from_input(body: Json) -> Json:
    history = jsonio.without(body, "tools", "tool_choice")
    ask = responses_request.read(history)
    ask.turns, ask.tools = responses_via_chat.turns(history, ask), []
    chat = with_native_tools(chat_options(responses_via_chat.options(history), ask), ask)
    return chat | jsonio.only(
        body, "tool_choice", "parallel_tool_calls", "stream_options", "max_tokens", "stop"
    )


def _with_chat_messages(body: Json) -> Json:
    messages: list[Any] = []
    if body.get("system"):
        messages += _from_messages_turn(Turn("system", read_content(body["system"], "system")))
    for index, message in enumerate(body["messages"]):
        if _has_messages_blocks(message):
            calls = Calls(complete=False)  # Chat's own reading checks the ids
            turn = messages_request.read_turn(message, f"messages[{index}]", calls, ToolCollector())
            messages += _from_messages_turn(turn)
        else:
            messages.append(message)
    return {**(jsonio.without(body, "system") if body.get("system") else body), "messages": messages}


def _has_messages_blocks(message: Any) -> bool:
    content = message.get("content") if isinstance(message, dict) else None
    return isinstance(content, list) and any(map(_is_messages_block, content))


def _is_messages_block(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    return block.get("type") in _MESSAGES_BLOCKS and (block["type"] != "image" or "source" in block)


def _from_messages_turn(turn: Turn) -> list[Json]:
    return messages_of(messages_via_chat.chat_turn(turn))


def _tool(tool: Any) -> Any:
    if not isinstance(tool, dict) or "name" not in tool or "function" in tool or "custom" in tool:
        return tool
    spec = jsonio.only(tool, "name", "description", "parameters", "strict")
    if "input_schema" in tool:
        return {"type": "function", "function": {**spec, "parameters": tool["input_schema"]}}
    if tool.get("type") == "custom":
        return {"type": "custom", "custom": {**spec, **_custom_format(tool.get("format"))}}
    return {"type": "function", "function": spec} if tool.get("type") in ("function", None) else tool


def _custom_format(form: Any) -> Json:
    if not isinstance(form, dict) or "definition" not in form:
        return {"format": form} if form else {}
    return {"format": {"type": "grammar", "grammar": jsonio.only(form, "syntax", "definition")}}


def _choice(choice: Json) -> Json | str:
    kind = str(choice.get("type"))
    if kind in ("tool", "function", "custom") and "name" in choice:
        kind = "custom" if kind == "custom" else "function"
        return {"type": kind, kind: {"name": choice["name"]}}
    return _CHOICE_MODES.get(kind, choice)
