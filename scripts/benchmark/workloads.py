"""The requests, and the scripted replies to them. A delta is four characters in its own HTTP chunk."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.replies import block
from tests.support.requests import request_in
from toolemu.core.jsonio import Json

TOOL = "write_file"


def fill(line: str, size: int) -> str:
    return "".join(line.replace("#", str(n)) for n in range(size // len(line) + 1))[: size - 1] + "."


def prose(size: int) -> str:
    return fill("Step # reads the settings, checks them, and then moves on to the next file. ", size)


def source(size: int) -> str:
    return fill('def step_#(item):\n    return lookup(item, "key_#") or default(#)\n\n', size)


def markdown(size: int) -> str:
    line = (
        "## Step #\n\nCall `load()` with a [path](a.md) if n < #:\n\n```py\nx = {'a': [1]}\n```\n\n- done\n\n"
    )
    return fill(line, size // len(line) * len(line))


def chinese(size: int) -> str:
    return fill("第#步先读取设置，检查之后再处理下一个文件。", size)


def instructed(arguments: Json) -> str:
    return str(block(TOOL, **arguments))


def qwen_xml(arguments: Json) -> str:
    values = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={TOOL}>\n{values}</function>\n</tool_call>"


@dataclass(frozen=True)
class Workload:
    text: str = ""  # the prose of the reply
    file_size: int = 0  # of the call's content; 0 is no call
    tools: int = 1
    rounds: int = 0  # of calls and results in the history
    result: str = source(4400)
    stream: bool = True
    paced: bool = False  # one delta a read: each is sent when the client has heard the last
    api: str = "chat"
    translated: bool = False
    native: bool = False
    transport: str = "HTTP/1.1"  # or TLS, or HTTP/2
    capture: bool = False
    dialect: Callable[[Json], str] = instructed

    @property
    def arguments(self) -> Json:
        return {"path": "out.py", "content": source(self.file_size)}

    @property
    def reply(self) -> str:
        return self.text + (self.dialect(self.arguments) if self.file_size else "")

    @property
    def target(self) -> str:
        return str(request_in(self.api, self.stream)[0])

    def request(self) -> Json:
        field = {"type": "string", "description": prose(60)}
        schema = {"type": "object", "properties": {"path": field, "content": field}, "required": ["path"]}
        names = [TOOL, *(f"tool_{n}" for n in range(1, self.tools))]
        specs = [{"name": name, "description": prose(200), "parameters": schema} for name in names]
        turns: list[Json] = []
        for n in range(self.rounds):
            turns += _ROUNDS[self.api](
                f"call_{n}", names[n % self.tools], {"path": f"src/m{n}.py"}, self.result
            )
        if self.api == "gemini":
            return {
                "systemInstruction": {"parts": [{"text": prose(80)}]},
                "contents": [{"role": "user", "parts": [{"text": prose(80)}]}, *turns],
                "tools": [{"functionDeclarations": specs}],
            }
        turns = [{"role": "system", "content": prose(80)}, {"role": "user", "content": prose(80)}, *turns]
        tools = [_TOOLS[self.api](spec) for spec in specs]
        history = "input" if self.api == "responses" else "messages"
        return {"model": "scripted", history: turns, "tools": tools, "stream": self.stream}


def _chat_round(call_id: str, name: str, arguments: Json | str, result: str) -> list[Json]:
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "assistant", "content": prose(100), "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def _responses_round(call_id: str, name: str, arguments: Json, result: str) -> list[Json]:
    return [
        {"role": "assistant", "content": prose(100)},
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": call_id, "output": result},
    ]


def _messages_round(call_id: str, name: str, arguments: Json, result: str) -> list[Json]:
    use = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": prose(100)}, use]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}],
        },
    ]


def _gemini_round(call_id: str, name: str, arguments: Json, result: str) -> list[Json]:
    call = {"id": call_id, "name": name, "args": arguments}
    response = {"id": call_id, "name": name, "response": {"output": result}}
    return [
        {"role": "model", "parts": [{"text": prose(100)}, {"functionCall": call}]},
        {"role": "user", "parts": [{"functionResponse": response}]},
    ]


_ROUNDS: dict[str, Callable[[str, str, Json, str], list[Json]]] = {
    "chat": lambda call_id, name, given, result: _chat_round(call_id, name, json.dumps(given), result),
    "ollama": _chat_round,
    "responses": _responses_round,
    "messages": _messages_round,
    "gemini": _gemini_round,
}
_TOOLS: dict[str, Callable[[Json], Json]] = {
    **dict.fromkeys(("chat", "ollama"), lambda spec: {"type": "function", "function": spec}),
    "responses": lambda spec: {"type": "function", **spec},
    "messages": lambda spec: {
        "name": spec["name"],
        "description": prose(200),
        "input_schema": spec["parameters"],
    },
}

SMALL: Json = {"file_size": 20, "stream": False}
AGENT: Json = {"text": prose(1080), "file_size": 20, "tools": 20, "rounds": 40}
HEADLINE = {
    "small": Workload(**SMALL),
    "agent": Workload(**AGENT),
    "burst": Workload(prose(8000)),
    "paced": Workload(prose(8000), paced=True),
    "write-100KB": Workload(file_size=100_000),
    "history-2MB": Workload(**{**AGENT, "rounds": 400}),
}
_INTERFACES: dict[str, Json] = {
    "responses": {"api": "responses"},
    "responses-via-chat": {"api": "responses", "translated": True},
    "messages": {"api": "messages"},
    "messages-via-chat": {"api": "messages", "translated": True},
    "ollama": {"api": "ollama"},
    "ollama-via-chat": {"api": "ollama", "translated": True},
    "gemini": {"api": "gemini"},
    "gemini-via-chat": {"api": "gemini", "translated": True},
    "tls": {"transport": "TLS"},
    "http2": {"transport": "HTTP/2"},
    "native": {"native": True, "dialect": json.dumps},  # a call in the text would end the native verdict
    "capture": {"capture": True},
}
_SIZES: dict[str, Json] = {"small": SMALL, "agent": AGENT, "paced": {"text": prose(4000), "paced": True}}
OTHERS = {
    **{
        f"{interface}-{size}": Workload(**how, **what)
        for interface, how in _INTERFACES.items()
        for size, what in _SIZES.items()
    },
    "write-1MB": Workload(file_size=1_000_000),
    "native-history-2MB": Workload(**{**AGENT, "rounds": 400}, **_INTERFACES["native"]),
    "tools-500": Workload(**{**AGENT, "tools": 500, "rounds": 0}),
    "cjk-burst": Workload(chinese(8000)),
    "cjk-paced": Workload(chinese(4000), paced=True),
    "markdown-burst": Workload(markdown(8000)),
    "xml-small": Workload(**SMALL, dialect=qwen_xml),
    "xml-write-100KB": Workload(file_size=100_000, dialect=qwen_xml),
}
