"""Messages requests."""

from typing import Any

from toolemu.apis.base import OUR_MARK
from toolemu.apis.fields import (
    Calls,
    ToolCollector,
    expect,
    is_prefilled,
    objects,
    optional,
    read_content,
    read_json_format,
    read_part,
    read_result,
    write_content,
)
from toolemu.core import jsonio
from toolemu.core.errors import ApiError, bad_request
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Choice, Part, PastCall, PastResult, Prose, Tool, Turn
from toolemu.core.rounds import link_results
from toolemu.prompt.declarations import introduction
from toolemu.prompt.notes import CANARY_SYSTEM

OUR_SIGNATURE = OUR_MARK  # on thinking blocks that we made, which no upstream could verify
THREADS_UNSUPPORTED = "thread_unsupported_request"  # makes the SDK send its tools and history each turn
_MODES = {"auto": "auto", "any": "required", "tool": "required", "none": "none"}


def needs_emulation(body: Json) -> bool:
    config = body.get("output_config")
    return bool(
        any(body.get(name) for name in ("tools", "tool_choice", "output_format"))
        or (isinstance(config, dict) and config.get("format"))
        or any(
            isinstance(block, dict) and block.get("type") in ("tool_use", "tool_result")
            for message in body["messages"]
            if isinstance(message, dict) and isinstance(message.get("content"), list)
            for block in message["content"]
        )
    )


def read(body: Json) -> Ask:
    if body.get("thread"):
        advice = "Server-side threads cannot be used with emulated tools. Send the whole history."
        raise ApiError(400, THREADS_UNSUPPORTED, advice, param="thread")
    collector = ToolCollector()
    for tool, param in objects(body.get("tools"), "tools"):
        _read_tool(tool, param, collector)
    ask, calls = Ask([Turn("system", read_content(body.get("system"), "system"))]), Calls()
    for message, param in objects(body["messages"], "messages"):
        ask.turns.append(read_turn(message, param, calls, collector))
    ask.turns = _with_plain_system_turns(ask.turns)
    link_results(ask.turns)
    ask.prefilled = is_prefilled(ask.turns)
    choice = optional(body.get("tool_choice"), dict, "tool_choice")
    ask.choice = _read_choice(choice, body, collector)
    ask.parallel = not choice.get("disable_parallel_tool_use")
    # A hosted search tool is left out, and the model could never find the deferred tools without it.
    if any(kind.startswith("tool_search") for kind in collector.hosted):
        collector.deferred.clear()
    config = optional(body.get("output_config"), dict, "output_config")
    wanted = optional(config.get("format") or body.get("output_format"), dict, "output_config.format")
    ask.json = read_json_format(wanted.get("type"), {**wanted, "strict": True}, "output_config.format")
    return collector.fill(ask)


def _read_tool(tool: Json, param: str, collector: ToolCollector) -> None:
    if tool.get("type") not in (None, "custom"):
        collector.hosted.append(str(tool["type"]))
        return
    collector.add_function(tool, param, "input_schema")
    if tool.get("defer_loading"):
        collector.deferred.add(tool["name"])


def read_turn(message: Json, param: str, calls: Calls, collector: ToolCollector) -> Turn:
    role = expect(message.get("role"), str, f"{param}.role")
    parts = _read_blocks(message.get("content"), f"{param}.content", calls, collector)
    return Turn(role, parts, jsonio.without(message, "role", "content"))


def _with_plain_system_turns(turns: list[Turn]) -> list[Turn]:
    """A later system message becomes user text, where its own fields are refused. So `clear_at` acts here."""
    last_user = max((position for position, turn in enumerate(turns) if turn.role == "user"), default=0)
    return [
        Turn(turn.role, turn.parts) if turn.role == "system" else turn
        for position, turn in enumerate(turns)
        if position >= last_user or turn.fields.get("clear_at") != "next_user_message"
    ]


def _read_choice(choice: Json, body: Json, collector: ToolCollector) -> Choice:
    kind = str(choice.get("type", "auto"))
    if kind not in _MODES:
        raise bad_request("tool_choice.type", "expected auto, any, tool or none")
    if kind != "tool":
        return collector.choice(_MODES[kind])
    name = expect(choice.get("name"), str, "tool_choice.name")
    is_hosted = name not in collector.tools and any(
        tool.get("name") == name for tool in body.get("tools") or ()
    )
    return Choice() if is_hosted else collector.choice("required", [name])


def _read_blocks(content: Any, param: str, calls: Calls, collector: ToolCollector) -> list[Part]:
    if isinstance(content, str):
        return [Prose(content)]
    parts: list[Part] = []
    for block, block_param in objects(content, param):
        part: PastCall | PastResult
        match block.get("type"):
            case "tool_use":
                part = calls.add(block.get("id"), block.get("name"), block.get("input"), block_param)
            case "tool_result":
                call_id = calls.answered_id(block.get("tool_use_id"), f"{block_param}.tool_use_id")
                inner = _read_blocks(block.get("content"), f"{block_param}.content", calls, collector)
                part = read_result(call_id, "", inner)
                part.is_error = bool(block.get("is_error"))
            case "tool_reference":
                name = str(block.get("tool_name"))
                parts.append(Prose(introduction(collector.tools.get(name) or Tool(name))))
                continue
            case "tool_addition" | "tool_removal":
                parts += _change_tools(block, block_param, collector)
                continue
            case _:
                parts.append(read_part(block, block_param))
                continue
        part.fields = {**(part.fields or {}), **jsonio.only(block, "cache_control")}
        parts.append(part)
    return parts


def _change_tools(block: Json, param: str, collector: ToolCollector) -> list[Part]:
    """Apply a `tool_addition` or a `tool_removal`, and return what the model is told of it."""
    param += ".tool"
    named = expect(block.get("tool"), dict, param)
    if named.get("type") == "tool_definition":
        named, added = expect(named.get("definition"), dict, f"{param}.definition"), ToolCollector()
        _read_tool(named, f"{param}.definition", added)
        collector.deferred.update(name for name in added.tools if name not in collector.tools)
        collector.update(added)
    elif named.get("type") != "tool_reference":  # it names a tool on a hosted MCP server
        return []
    name = str(named.get("name"))
    if block["type"] == "tool_removal":
        collector.withdraw(name)
        return []
    collector.restore(name)
    return [Prose(introduction(collector.tools[name]))] if name in collector.tools else []


def write(body: Json, turns: list[Turn]) -> Json:
    written = jsonio.without(body, "tools", "tool_choice", "mcp_servers", "system")
    written["messages"] = []
    for turn in turns:
        content = write_content([part for part in turn.parts if not _is_ours(part)], "text")
        if turn.role == "system":
            written["system"] = content
        elif content:
            written["messages"].append({"role": turn.role, "content": content, **turn.fields})
    return written


def _is_ours(block: object) -> bool:
    return isinstance(block, dict) and block.get("signature") == OUR_SIGNATURE


def without_ours(body: Json) -> Json:
    if not isinstance(body.get("messages"), list):
        return body
    messages = []
    for message in body["messages"]:
        blocks = message.get("content") if isinstance(message, dict) else None
        if not (isinstance(blocks, list) and any(map(_is_ours, blocks))):
            messages.append(message)
        elif others := [block for block in blocks if not _is_ours(block)]:
            messages.append({**message, "content": others})
    return {**body, "messages": messages}


def drop_json_format(body: Json) -> Json:
    config = jsonio.without(body.get("output_config") or {}, "format")
    return {
        **jsonio.without(body, "output_format", "output_config"),
        **({"output_config": config} if config else {}),
    }


def canary(body: Json, prompt: str, tool: Tool | None) -> Json:
    offered = (
        {"tools": [{"name": tool.name, "description": tool.description, "input_schema": tool.schema}]}
        if tool
        else {}
    )
    return {
        **jsonio.only(body, "model", "stream", "provider"),
        **({"system": CANARY_SYSTEM} if body.get("system") else {}),  # some keys work only with one
        "messages": [{"role": "user", "content": prompt}],
        **offered,
    }
