"""Responses requests."""

from typing import Any

from toolemu.apis.fields import (
    Calls,
    ToolCollector,
    expect,
    objects,
    optional,
    qualified,
    read_content,
    read_json_format,
    read_result,
    write_content,
    write_parts,
)
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Choice, Prose, Tool, Turn
from toolemu.core.rounds import link_results
from toolemu.prompt.declarations import within_namespace

ITEM = "item"  # the role of a turn that is no message, and passes as it is
STORED_SYSTEM = "stored system"  # the role of a system message that passes as it is
OUR_REASONING = "rs_toolemu_"  # starts the id of a reasoning item that we made, which no upstream knows
CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
_TOOL_ITEMS = (*CALL_ITEMS, *_RESULT_ITEMS, "additional_tools")


def needs_emulation(body: Json) -> bool:
    text = body.get("text")
    wanted = text.get("format") if isinstance(text, dict) else None
    items = body["input"] if isinstance(body["input"], list) else ()
    return bool(
        body.get("tools")
        or (isinstance(wanted, dict) and wanted.get("type") in ("json_object", "json_schema"))
        or any(isinstance(item, dict) and item.get("type") in _TOOL_ITEMS for item in items)
    )


def read(body: Json) -> Ask:
    collector = ToolCollector()
    _read_tools(body.get("tools"), "tools", collector)
    ask = Ask([Turn("system", read_content(body.get("instructions"), "instructions"))])
    calls = Calls(complete=not (body.get("previous_response_id") or body.get("conversation")))
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    for item, param in objects(items, "input"):
        if item.get("type") == "additional_tools":
            _read_tools(item.get("tools"), f"{param}.tools", collector)
        else:
            turn = _read_item(item, param, calls)
            # A stored message outlives this request, and `instructions` do not, so it stays a message.
            is_stored = turn.role == "system" and body.get("store") is not False
            ask.turns.append(Turn(STORED_SYSTEM, turn.parts, item) if is_stored else turn)
    link_results(ask.turns)
    ask.choice = _read_choice(body.get("tool_choice"), collector)
    ask.parallel = body.get("parallel_tool_calls") is not False
    wanted = optional(optional(body.get("text"), dict, "text").get("format"), dict, "text.format")
    ask.json = read_json_format(wanted.get("type"), wanted, "text.format")
    return collector.fill(ask)


def _read_tools(tools: Any, param: str, collector: ToolCollector, namespace: str = "") -> None:
    for tool, tool_param in objects(tools, param):
        match expect(tool.get("type"), str, f"{tool_param}.type"):
            case "function":
                collector.add_function(tool, tool_param, namespace=namespace)
            case "custom":
                collector.add_custom(tool, tool_param, namespace)
            case "namespace":
                name = expect(tool.get("name"), str, f"{tool_param}.name")
                members = [member for member, _ in objects(tool.get("tools"), f"{tool_param}.tools")]
                if members and tool.get("description"):  # said once, on the first member
                    about = within_namespace(name, tool["description"], members[0].get("description") or "")
                    members[0] = {**members[0], "description": about}
                _read_tools(members, f"{tool_param}.tools", collector, name)
            case hosted:
                collector.hosted.append(hosted)


def _read_choice(choice: Any, collector: ToolCollector) -> Choice:
    if not isinstance(choice, dict):
        return collector.choice("auto" if choice is None else choice)
    if choice.get("type") != "allowed_tools":
        names = _chosen(choice, "tool_choice", collector)
        return collector.choice("required", names) if names else Choice()
    entries = objects(choice.get("tools"), "tool_choice.tools")
    names = [name for entry, param in entries for name in _chosen(entry, param, collector)]
    return collector.choice(choice.get("mode", "auto") if names else "none", names)


def _chosen(entry: Json, param: str, collector: ToolCollector) -> list[str]:
    if entry.get("type") in ("function", "custom"):
        return [_name_of(entry, param)]
    if entry.get("type") == "namespace":
        prefix = qualified(expect(entry.get("name"), str, f"{param}.name"), "")
        return [name for name in collector.tools if name.startswith(prefix)]
    return []  # a hosted tool, which is left out


def _name_of(item: Json, param: str) -> str:
    namespace = optional(item.get("namespace"), str, f"{param}.namespace")
    return qualified(namespace, expect(item.get("name"), str, f"{param}.name"))


def _read_item(item: Json, param: str, calls: Calls) -> Turn:
    kind = item.get("type", "message" if "role" in item else None)
    if kind in CALL_ITEMS:
        arguments = item.get("arguments") if kind == "function_call" else {"input": item.get("input")}
        return Turn("assistant", [calls.add(item.get("call_id"), _name_of(item, param), arguments, param)])
    if kind in _RESULT_ITEMS:
        call_id = calls.answered_id(item.get("call_id"), f"{param}.call_id")
        return Turn("user", [read_result(call_id, "", read_content(item.get("output"), f"{param}.output"))])
    if kind != "message":
        return Turn(ITEM, [], item)
    role = expect(item.get("role"), str, f"{param}.role")
    parts = read_content(item.get("content"), f"{param}.content")
    return Turn("system" if role == "developer" else role, parts, jsonio.without(item, "role", "content"))


def write(body: Json, turns: list[Turn]) -> Json:
    written = jsonio.without(
        body, "tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "instructions"
    )
    items = []
    for turn in turns:
        if turn.role == "system":
            written["instructions"] = "\n\n".join(part.text for part in turn.parts if isinstance(part, Prose))
        elif turn.role not in (ITEM, STORED_SYSTEM):
            items.append(_write_message(turn))
        elif not str(turn.fields.get("id")).startswith(OUR_REASONING):
            items.append(turn.fields)
    return {**written, "input": items}


def _write_message(turn: Turn) -> Json:
    content: str | list[Json]
    if turn.role != "assistant":
        content = write_content(turn.parts, "input_text")
    elif "id" in turn.fields:  # an output item, which must keep its shape
        content = [{"annotations": [], **part} for part in write_parts(turn.parts, "output_text")]
    else:
        content = write_content(turn.parts, "output_text")
    return {"type": "message", "role": turn.role, "content": content, **turn.fields}


def drop_json_format(body: Json) -> Json:
    text = jsonio.without(body.get("text") or {}, "format")
    return {**jsonio.without(body, "text"), **({"text": text} if text else {})}


def canary(body: Json, prompt: str, tool: Tool | None) -> Json:
    spec = tool and {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
    }
    return {
        **jsonio.only(body, "model", "stream", "store", "provider", "reasoning", "service_tier"),
        "input": [{"role": "user", "content": prompt}],
        **({"tools": [spec]} if spec else {}),
    }
