"""Ollama requests. Their tools have the Chat shape, and there is no tool_choice."""

from toolemu.apis.chat.request import has_tool_history, read_tools, write_tool
from toolemu.apis.fields import Calls, expect, is_prefilled, objects, optional
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, JsonFormat, Part, PastCall, PastResult, Prose, Tool, Turn
from toolemu.core.rounds import link_results
from toolemu.prompt.notes import IMAGE_LEFT_OUT

# Any other value of these would make Ollama load the model again.
_LOAD_OPTIONS = ("num_ctx", "num_batch", "num_gpu", "main_gpu", "use_mmap", "num_thread", "draft_num_predict")


def needs_emulation(body: Json) -> bool:
    return bool(body.get("tools") or body.get("format")) or has_tool_history(body)


def read(body: Json) -> Ask:
    ask, calls = Ask([]), Calls()
    for message, param in objects(body["messages"], "messages"):
        role = expect(message.get("role"), str, f"{param}.role").lower()
        text = optional(message.get("content"), str, f"{param}.content")
        images = [{"image": image} for image in optional(message.get("images"), list, f"{param}.images")]
        fields = jsonio.without(
            message, "role", "content", "images", "tool_calls", "tool_name", "tool_call_id"
        )
        parts: list[Part] = [Prose(text), *images]
        if role == "tool":
            fallback_name = fields.pop("name", None)
            name = str(message.get("tool_name") or fallback_name or "")
            call_id = str(message.get("tool_call_id"))  # a result need not say which call it answers
            role, parts = "user", [PastResult(call_id if call_id in calls.ids else "", name, text, images)]
        elif role == "assistant":
            parts += _read_calls(message, param, calls)
        ask.turns.append(Turn(role, parts, fields))
    link_results(ask.turns)
    ask.prefilled = is_prefilled(ask.turns)
    if wanted := body.get("format"):
        ask.json = JsonFormat() if wanted == "json" else JsonFormat(expect(wanted, dict, "format"))
    return read_tools(body).fill(ask)


def _read_calls(message: Json, param: str, calls: Calls) -> list[PastCall]:
    found = []
    for call, call_param in objects(message.get("tool_calls"), f"{param}.tool_calls"):
        function = expect(call.get("function"), dict, f"{call_param}.function")
        found.append(calls.add(call.get("id"), function.get("name"), function.get("arguments"), call_param))
    return found


def write(body: Json, turns: list[Turn]) -> Json:
    return {**jsonio.without(body, "tools"), "messages": [_write_message(turn) for turn in turns]}


def _write_message(turn: Turn) -> Json:
    text = "\n\n".join(part.text for part in turn.parts if isinstance(part, Prose))
    images = [part["image"] for part in turn.parts if isinstance(part, dict)]
    return {"role": turn.role, "content": text, **({"images": images} if images else {}), **turn.fields}


def drop_json_format(body: Json) -> Json:
    return jsonio.without(body, "format")


def text_only(message: Json) -> Json:
    if not message.get("images"):
        return message
    content = f"{message.get('content') or ''}\n\n{IMAGE_LEFT_OUT}"
    return {**jsonio.without(message, "images"), "content": content}


def canary(body: Json, prompt: str, tool: Tool | None) -> Json:
    options = body["options"] if isinstance(body.get("options"), dict) else {}
    return {
        **jsonio.only(body, "model", "stream", "think", "keep_alive", "shift"),
        "options": jsonio.only(options, *_LOAD_OPTIONS),
        "messages": [{"role": "user", "content": prompt}],
        **({"tools": [write_tool(tool)]} if tool else {}),
    }
