"""Chat Completions requests."""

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
)
from toolemu.core import jsonio
from toolemu.core.errors import bad_request
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Choice, Tool, Turn
from toolemu.core.rounds import link_results

# Vendors refuse any of these once `tools` is gone.
_TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "tool_stream")
# Options that decide whether, or by which back end, a request is served at all.
_VENDOR_OPTIONS = (
    "enable_thinking",
    "thinking",
    "chat_template_kwargs",
    "provider",
    "reasoning",
    "reasoning_effort",
    "service_tier",
)


def recognises(body: Json) -> bool:
    """`input` is for apis/foreign_shapes.py to turn into messages."""
    return isinstance(body.get("messages"), list) or isinstance(body.get("input"), str | list)


def needs_emulation(body: Json) -> bool:
    wanted = body.get("response_format")
    return bool(
        any(body.get(name) is not None for name in _TOOL_FIELDS)
        or (isinstance(wanted, dict) and wanted.get("type") in ("json_object", "json_schema"))
        or has_tool_history(body)
    )


def has_tool_history(body: Json) -> bool:
    return any(
        message.get("role") in ("tool", "function")
        or message.get("tool_calls")
        or message.get("function_call")
        for message in body.get("messages") or ()
        if isinstance(message, dict)
    )


def is_legacy(body: Json) -> bool:
    return bool(body.get("functions")) and not body.get("tools")


def read(body: Json) -> Ask:
    calls = Calls()
    ask = Ask(
        [_read_turn(message, param, calls) for message, param in objects(body.get("messages"), "messages")]
    )
    link_results(ask.turns)
    collector = read_tools(body)
    param = "function_call" if is_legacy(body) else "tool_choice"
    ask.choice = _read_choice(body.get(param), collector, param)
    ask.parallel = body.get("parallel_tool_calls") is not False and not is_legacy(body)
    wanted = optional(body.get("response_format"), dict, "response_format")
    details = optional(wanted.get("json_schema"), dict, "response_format.json_schema")
    ask.json = read_json_format(wanted.get("type"), details, "response_format.json_schema")
    ask.prefilled = any(turn.fields.get("prefix") or turn.fields.get("partial") for turn in ask.turns[-1:])
    return collector.fill(ask)


def read_tools(body: Json) -> ToolCollector:
    collector = ToolCollector()
    for tool, param in objects(body.get("tools"), "tools"):
        kind = tool.get("type") or "function"
        if kind == "function":
            collector.add_function(expect(tool.get(kind), dict, f"{param}.function"), f"{param}.function")
        elif kind == "custom":
            collector.add_custom(expect(tool.get(kind), dict, f"{param}.custom"), f"{param}.custom")
        elif isinstance(kind, str) and not _is_mistyped_function(tool):
            collector.hosted.append(kind)
        else:
            raise bad_request(f"{param}.type", "expected 'function' or 'custom'")
    for function, param in objects(body.get("functions"), "functions"):
        collector.add_function(function, param)
    return collector


def _is_mistyped_function(tool: Json) -> bool:
    """Any other unknown type is hosted. Moonshot's hosted `builtin_function` has a `function` too."""
    return tool["type"] != "builtin_function" and "function" in tool


def _read_choice(choice: Any, collector: ToolCollector, param: str) -> Choice:
    if not isinstance(choice, dict):
        mode = "required" if choice == "any" else choice  # Mistral's word
        return collector.choice("auto" if mode is None else mode, param=param)
    if choice.get("type") != "allowed_tools":
        return collector.choice("required", [_chosen_name(choice, param)], param)
    param += ".allowed_tools"
    allowed = expect(choice.get("allowed_tools"), dict, param)
    names = [_chosen_name(*entry) for entry in objects(allowed.get("tools"), f"{param}.tools")]
    return collector.choice(allowed.get("mode", "auto") if names else "none", names, param)


def _chosen_name(choice: Json, param: str) -> Any:
    return expect(choice.get("function") or choice.get("custom") or choice, dict, param).get("name")


def _read_turn(message: Json, param: str, calls: Calls) -> Turn:
    role = expect(message.get("role"), str, f"{param}.role")
    if role not in ("system", "developer", "user", "assistant", "tool", "function"):
        return Turn(role, [], message)
    parts = read_content(message.get("content"), f"{param}.content")
    fields = jsonio.without(message, "role", "content", "tool_calls", "function_call", "parsed")
    if role in ("tool", "function"):
        call_id = fields.pop("tool_call_id", None)
        name = optional(fields.pop("name", None), str, f"{param}.name")
        if role == "tool":
            call_id = calls.answered_id(call_id, f"{param}.tool_call_id")
        return Turn("user", [read_result(str(call_id or ""), name, parts)], fields)
    for call, call_param in objects(message.get("tool_calls"), f"{param}.tool_calls"):
        if isinstance(custom := call.get("custom"), dict):
            function = {"name": custom.get("name"), "arguments": {"input": custom.get("input")}}
        else:
            function = expect(call.get("function"), dict, f"{call_param}.function")
        parts.append(calls.add(call.get("id"), function.get("name"), function.get("arguments"), call_param))
    if legacy := optional(message.get("function_call"), dict, f"{param}.function_call"):
        parts.append(calls.add("", legacy.get("name"), legacy.get("arguments"), f"{param}.function_call"))
    if role == "assistant":  # the SDK echoes every field that it knows, and strict vendors refuse them
        fields = {name: value for name, value in fields.items() if value is not None}
    return Turn("system" if role == "developer" else role, parts, fields)


def write(body: Json, turns: list[Turn]) -> Json:
    return {**jsonio.without(body, *_TOOL_FIELDS), "messages": [write_message(turn) for turn in turns]}


def write_message(turn: Turn) -> Json:
    return {"role": turn.role, "content": write_content(turn.parts, "text"), **turn.fields}


def write_tool(tool: Tool) -> Json:
    schema = tool.schema or {"type": "object", "properties": {}}
    function: Json = {"name": tool.name, "description": tool.description, "parameters": schema}
    if tool.strict and fits_strict_mode(schema):
        function["strict"] = True
    return {"type": "function", "function": function}


def fits_strict_mode(schema: Any) -> bool:
    """OpenAI's refuses an object that is open or has an optional property. Anthropic's does not."""
    if isinstance(schema, list):
        return all(map(fits_strict_mode, schema))
    if not isinstance(schema, dict):
        return True
    properties, required = schema.get("properties"), schema.get("required")
    if isinstance(properties, dict):
        needed = set(map(str, required)) if isinstance(required, list) else set()
        if schema.get("additionalProperties") is not False or not needed.issuperset(properties):
            return False
        schema = {**schema, "properties": list(properties.values())}  # one may be named "properties"
    return all(map(fits_strict_mode, schema.values()))


def drop_json_format(body: Json) -> Json:
    return jsonio.without(body, "response_format")


def canary(body: Json, prompt: str, tool: Tool | None) -> Json:
    return {
        **jsonio.only(body, "model", "stream", *_VENDOR_OPTIONS),
        **jsonio.only(body, "max_tokens", "max_completion_tokens", "stream_options"),
        "messages": [{"role": "user", "content": prompt}],
        **({"tools": [write_tool(tool)]} if tool else {}),
    }
