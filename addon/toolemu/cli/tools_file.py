"""The file that `toolemu parse --tools` takes. Its tools are read by the code that the proxy uses."""

import json
from contextlib import suppress
from typing import Any

from toolemu.apis import CHAT, GEMINI, MESSAGES, OLLAMA, RESPONSES
from toolemu.cli.mistakes import Mistake
from toolemu.core.errors import ApiError
from toolemu.core.jsonio import Json
from toolemu.core.printable import printable
from toolemu.core.request import Ask, Choice, Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
_GEMINI_GROUPS = ("functionDeclarations", "function_declarations")


def read_tools(content: bytes, name: str) -> Ask:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Mistake(f"{name} is not JSON: {error}") from None
    body = document if isinstance(document, dict) else {"tools": document}
    try:
        ask = _read_request(body) or _read_list(body, name)
    except ApiError as error:
        raise Mistake(f"{name}: {printable(error.message)}") from None
    if not ask.tools:
        raise Mistake(f"{name} declares no function tools")
    return ask


def read_choice(given: Any, tools: list[Tool]) -> Choice:
    """From `--tool-choice`, or from beside a list of tools, in any API's spelling."""
    match given:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            pass
        case "none" | {"type": "none"}:
            return Choice("none")
        case "required" | "any" | {"type": "any"}:
            return Choice("required")
        case str(name) if name != "auto":
            pass
        case _:
            return Choice()
    if name not in (tool.name for tool in tools):
        raise Mistake(f"the tool choice {name!r} is not auto, none, required or a declared tool")
    return Choice("required", (name,))


def _read_request(body: Json) -> Ask | None:
    """None for what is no request. A body comes without its path, so its shape has to tell the API."""
    if GEMINI.recognises(body):
        return GEMINI.read(GEMINI.respelt(body))
    if not isinstance(body.get("messages"), list):
        return RESPONSES.read(body) if isinstance(body.get("input"), str | list) else None
    tools = body.get("tools")
    if isinstance(tools, list) and any(isinstance(tool, dict) and "input_schema" in tool for tool in tools):
        return MESSAGES.read(body)
    try:
        return CHAT.read(body)
    except ApiError:
        # Ollama's tools are Chat's, but its results need no id, and it has no tool_choice.
        if OLLAMA.recognises(body) and "tool_choice" not in body:
            with suppress(ApiError):
                return OLLAMA.read(body)
        raise


def _read_list(body: Json, name: str) -> Ask:
    is_one_tool = "name" in body or "function" in body
    entries = body.get("tools", body.get("functions"))
    if is_one_tool and (entries is None or body.get("type") == "namespace"):
        entries = [body]
    if not isinstance(entries, list):
        raise Mistake(f'{name} must hold a list of tools, or a request body with "tools"')
    if any(isinstance(entry, dict) and not entry.keys().isdisjoint(_GEMINI_GROUPS) for entry in entries):
        return GEMINI.read(GEMINI.respelt({**body, "contents": []}))
    ask = RESPONSES.read({"input": [], "tools": [_as_in_responses(entry) for entry in entries]})
    ask.choice = read_choice(body.get("tool_choice"), ask.tools)
    return ask


def _as_in_responses(entry: Any) -> Any:
    """A tool of Chat, Messages or MCP, in the shape of Responses, which has every kind of tool."""
    if not isinstance(entry, dict):
        return entry
    kind = entry.get("type") or "function"
    inner = entry.get("function", entry.get("custom"))
    spec = inner if isinstance(inner, dict) else entry
    schemas = [spec[key] for key in _SCHEMA_KEYS if spec.get(key) is not None]
    if schemas and "name" in spec:  # whatever its type, which in Messages is "custom"
        return {**spec, "type": "function", "parameters": schemas[0]}
    return {**spec, "type": kind}
