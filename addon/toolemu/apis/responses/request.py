"""Responses requests."""

from typing import Any

from toolemu.apis.fields import (
    Calls,
    ToolCollector,
    expect,
    objects,
    optional,
    read_content,
    read_json_format,
    read_result,
    write_content,
    write_parts,
)
from toolemu.apis.responses import tools
from toolemu.apis.responses.ids import as_input, is_our_reasoning
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, PastResult, Prose, Tool, Turn
from toolemu.core.rounds import link_results
from toolemu.prompt.declarations import search_result

ITEM = "item"  # the role of a turn that is no message, and passes as it is
CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
_SEARCH_ITEMS = ("tool_search_call", "tool_search_output")
_TOOL_ITEMS = (*CALL_ITEMS, *_RESULT_ITEMS, *_SEARCH_ITEMS, "additional_tools")


def recognises(body: Json) -> bool:
    if body.get("input") is None:
        return any(body.get(name) for name in ("previous_response_id", "conversation", "prompt"))
    return isinstance(body["input"], str | list)


def items_of(body: Json) -> list[Any]:
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else optional(given, list, "input")


def is_stored(body: Json) -> bool:
    return body.get("store") is not False


def needs_emulation(body: Json) -> bool:
    return bool(body.get("tools")) or _wants_json(body) or any(map(_item_needs_emulation, items_of(body)))


def _wants_json(options: Json) -> bool:
    text = options.get("text")
    wanted = text.get("format") if isinstance(text, dict) else None
    return isinstance(wanted, dict) and wanted.get("type") in ("json_object", "json_schema")


def _item_needs_emulation(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if item.get("type") == "configuration_update":
        return bool(item.get("tools")) or _wants_json(item)
    return item.get("type") in _TOOL_ITEMS


def updated(body: Json, option: str) -> Json:
    """`reasoning` or `text`, as the history's last `configuration_update` leaves it."""
    value = optional(body.get(option), dict, option)
    for item, param in objects(items_of(body), "input"):
        if item.get("type") == "configuration_update":
            value = {**value, **optional(item.get(option), dict, f"{param}.{option}")}
    return value


def read(body: Json) -> Ask:
    collector = ToolCollector()
    tools.read_tools(body.get("tools"), "tools", collector)
    ask = Ask([Turn("system", read_content(body.get("instructions"), "instructions"))])
    calls = Calls(complete=not (body.get("previous_response_id") or body.get("conversation")))
    for item, param in objects(items_of(body), "input"):
        kind = item.get("type")
        if kind == "additional_tools":
            tools.read_tools(item.get("tools"), f"{param}.tools", collector)
        elif kind == "configuration_update":
            update = optional(item.get("tools"), dict, f"{param}.tools")
            tools.apply_update(update, f"{param}.tools", collector)
        elif kind in _SEARCH_ITEMS and item.get("execution") != "server" and item.get("call_id"):
            ask.turns.append(_read_search(item, param, calls, collector))
        else:
            ask.turns.append(_read_item(item, param, calls))
    link_results(ask.turns)
    ask.choice = tools.read_choice(body.get("tool_choice"), collector)
    ask.parallel = body.get("parallel_tool_calls") is not False
    wanted = optional(updated(body, "text").get("format"), dict, "text.format")
    ask.json = read_json_format(wanted.get("type"), wanted, "text.format")
    return collector.fill(ask)


def _read_search(item: Json, param: str, calls: Calls, collector: ToolCollector) -> Turn:
    if item["type"] == "tool_search_call":
        return Turn(
            "assistant", [calls.add(item["call_id"], tools.TOOL_SEARCH, item.get("arguments"), param)]
        )
    call_id = calls.answered_id(item["call_id"], f"{param}.call_id")
    found = tools.load_found(item.get("tools"), f"{param}.tools", collector)
    return Turn("user", [PastResult(call_id, tools.TOOL_SEARCH, search_result(found))])


def _read_item(item: Json, param: str, calls: Calls) -> Turn:
    kind = item.get("type", "message" if "role" in item else None)
    if kind in CALL_ITEMS:
        arguments = item.get("arguments") if kind == "function_call" else {"input": item.get("input")}
        name = tools.name_of(item, param)
        return Turn("assistant", [calls.add(item.get("call_id"), name, arguments, param)])
    if kind in _RESULT_ITEMS:
        return Turn("user", [_read_output(item, param, calls)])
    if kind != "message":
        return Turn(ITEM, [], item)
    role = expect(item.get("role"), str, f"{param}.role")
    parts = read_content(item.get("content"), f"{param}.content")
    fields = jsonio.without(as_input(item), "role", "content")
    return Turn("system" if role == "developer" else role, parts, fields)


def _read_output(item: Json, param: str, calls: Calls) -> PastResult:
    """It may have its tool's name in place of a call's id."""
    output = read_content(item.get("output"), f"{param}.output")
    if item.get("call_id") is None and item.get("name"):
        return read_result("", tools.name_of(item, param), output)
    return read_result(calls.answered_id(item.get("call_id"), f"{param}.call_id"), "", output)


def write(body: Json, turns: list[Turn]) -> Json:
    written = jsonio.without(
        body, "tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "instructions"
    )
    written |= {option: value for option in ("reasoning", "text") if (value := updated(body, option))}
    items = []
    for turn in turns:
        if turn.role == "system":
            written["instructions"] = "\n\n".join(part.text for part in turn.parts if isinstance(part, Prose))
        elif turn.role != ITEM:
            items.append(_write_message(turn))
        elif not is_our_reasoning(turn.fields):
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
