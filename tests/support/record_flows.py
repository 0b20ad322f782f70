"""Records flows/ through a real mitmdump: `python -m tests.support.record_flows --help`."""

import gzip
import json
import shutil
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import click

from tests.parse.samples import SAMPLES
from tests.support.clients import HTTP, QUESTION, WEATHER, call_and_result, eventually, tool
from tests.support.replies import block, chunk, data, error, native_chat, pieces, sse, text_answer
from tests.support.upstream import Upstream
from toolemu.lab.gateway import SSE, Answer, ScriptedGateway, chat_answer
from toolemu.proxy.launch import running_proxy

FLOWS = Path(__file__).parents[2] / "flows"
SPEC = {
    "name": "weather",
    "description": "The weather forecast for a city.",
    "parameters": WEATHER["function"]["parameters"],
}
TOOLS = [{"type": "function", "function": SPEC}]
OSLO = block("weather", city="Oslo")
HERMES = "Let me look.\n" + block("weather", "tool_call", city="Tromsø", days=2)
BROKEN = '<function_call>{"name": "weather", "arguments": {"city": }}</function_call>'


def chat(stream=True, **fields):
    usage = {"stream_options": {"include_usage": True}} if stream else {}
    return "/v1/chat/completions", {
        "messages": [QUESTION],
        "tools": TOOLS,
        "stream": stream,
        **usage,
        **fields,
    }


def messages(stream=True, **fields):
    tool = {"name": "weather", "description": SPEC["description"], "input_schema": SPEC["parameters"]}
    return "/v1/messages", {
        "messages": [QUESTION],
        "tools": [tool],
        "max_tokens": 96,
        "stream": stream,
        **fields,
    }


def responses(stream=True, **fields):
    tools = [{"type": "function", **SPEC}]
    return "/v1/responses", {"input": QUESTION["content"], "tools": tools, "stream": stream, **fields}


def ollama(stream=True, **fields):
    return "/api/chat", {"messages": [QUESTION], "tools": TOOLS, "stream": stream, **fields}


def gemini(stream=True, **fields):
    verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
    return f"/v1beta/models/scripted:{verb}", {
        "contents": [{"role": "user", "parts": [{"text": QUESTION["content"]}]}],
        "tools": [{"functionDeclarations": [SPEC]}],
        "generationConfig": {"thinkingConfig": {"includeThoughts": True}},
        **fields,
    }


def frames(text):
    return [data(chunk({"content": piece})) for piece in pieces(text)]


def ended(text):
    return [*frames(text), data(chunk(finish="stop")), b"data: [DONE]\n\n"]


def reset_after(text):
    yield from frames(text)
    raise ConnectionError


def scripted_cases():
    """Each name, with the client's request and the gateway's replies."""
    cases = {}
    for position, sample in enumerate(SAMPLES):
        reply = sample.render("weather", {"city": "Tromsø", "days": 2})
        cases.setdefault(f"dialect-{sample.dialect}", (chat(stream=position % 2 == 0), reply))
    for api in (messages, responses, ollama, gemini):
        cases[f"api-{api.__name__}-streamed"] = api(), f"<think>A call is needed.</think>{HERMES}"
        cases[f"api-{api.__name__}-plain"] = api(stream=False), HERMES
    for api in (messages, responses, ollama, gemini):
        cases[f"api-{api.__name__}-translated"] = api(), HERMES
    crlf = [
        b": keep-alive\r\n\r\n",
        *(f.replace(b"data: ", b"data:").replace(b"\n", b"\r\n") for f in ended(OSLO)),
    ]
    zipped = gzip.compress(b"".join(ended(OSLO)), mtime=0)
    emoji = [chunk({"content": half}) for half in ("Sunny \ud83c", "\udf1e")]
    repeated = [
        *call_and_result("a", "weather", "4 °C", city="Oslo"),
        *call_and_result("b", "weather", "4 °C", city="Oslo"),
    ]
    schema = {"type": "json_schema", "json_schema": {"name": "place", "schema": SPEC["parameters"]}}
    return cases | {
        "wire-crlf-and-comments": (chat(), Answer(crlf, 200, SSE)),
        "wire-gzip": (chat(), Answer([zipped[:50], zipped[50:]], 200, {**SSE, "content-encoding": "gzip"})),
        "wire-empty-first-chunk": (chat(), sse({"id": "", "choices": []}, *ended(OSLO), done=False)),
        "wire-no-finish-reason": (chat(), sse(*frames(OSLO))),
        "wire-json-for-a-stream": (
            chat(),
            lambda request: chat_answer({**request.json, "stream": False}, OSLO),
        ),
        "wire-stream-for-json": (chat(stream=False), sse(*ended(OSLO), done=False)),
        "wire-split-emoji": (chat(), sse(*emoji, chunk(finish="stop"))),
        "wire-reasoning-field": (chat(), sse(chunk({"reasoning_content": "Hmm."}), *ended(OSLO), done=False)),
        "wire-error-in-stream": (chat(), sse(*frames("Let me"), {"error": {"message": "overloaded"}})),
        "wire-reset": (chat(), Answer(reset_after("Let me look."), 200, SSE)),
        "wire-native-call": (
            chat(),
            lambda request: native_chat(request.json, "weather", '{"city": "Oslo"}'),
        ),
        "wire-no-system-role": (chat(), error(400, "System role not supported"), OSLO),
        "reply-cut-off": (chat(), lambda request: chat_answer(request.json, OSLO[:52], "length")),
        "reply-invented-result": (
            chat(),
            f"{OSLO}\n<function_result>\n30 °C\n</function_result>\nIt is hot.",
        ),
        "reply-repaired": (
            chat(),
            "<function_call>{'name': 'weather', 'arguments': {'city': 'Oslo', 'days': '2',}}</function_call>",
        ),
        "reply-two-calls": (chat(), f"{OSLO}\n{block('weather', city='Bergen')}"),
        "reask-malformed": (chat(), f"Let me look.\n{BROKEN}", OSLO),
        "reask-in-vain": (chat(stream=False), BROKEN),
        "reask-schema": (chat(), block("weather", days=2), OSLO),
        "reask-required": (chat(tool_choice="required"), "It is probably cold.", OSLO),
        "reask-loop": (chat(messages=[QUESTION, *repeated]), OSLO, "It is 4 °C."),
        "reask-json": (chat(stream=False, tools=None, response_format=schema), "Oslo.", '{"city": "Oslo"}'),
    }


def real_cases():
    short = {"max_tokens": 96, "temperature": 0}
    history = [QUESTION, *call_and_result("a1b2c3d4e", "weather", "4 °C, rain", city="Oslo")]
    two = [{"role": "user", "content": "What is the weather in Oslo and in Lima for the next 3 days?"}]
    greeting = [{"role": "user", "content": "Hello! Who are you?"}]
    write = tool("write_file", path={"type": "string"}, content={"type": "string"})
    script = [{"role": "user", "content": r'Write a.py with this one line: print(re.findall(r"\d+", "a1"))'}]
    return {
        "chat-declined": chat(messages=script, tools=[write], **short),
        "chat-streamed": chat(**short),
        "chat-two-cities": chat(stream=False, messages=two, **short),
        "chat-after-a-result": chat(messages=history, **short),
        "chat-required": chat(messages=greeting, tool_choice="required", **short),
        "messages": messages(temperature=0),
        "responses": responses(max_output_tokens=96, temperature=0),
        "ollama": ollama(options={"num_predict": 96, "temperature": 0}),
    }


def paced(reply):
    """A pause after each chunk, so that they do not all arrive as one."""

    def slowly(chunks):
        for each in chunks:
            yield each
            time.sleep(0.003)

    def answer(request):
        given = reply(request) if callable(reply) else reply
        given = text_answer(request, given) if isinstance(given, str) else given
        return (
            given
            if isinstance(given.body, bytes)
            else Answer(slowly(given.body), given.status, given.headers)
        )

    return answer


@contextmanager
def recorder(url, destination):
    def record(name, model, request):
        path, body = request
        named = {} if "contents" in body else {"model": model}
        body = {**named, **{key: value for key, value in body.items() if value is not None}}
        # What the proxy learns is kept by key, so no case affects another.
        headers = {"authorization": f"Bearer dummy-{uuid.uuid4()}", "content-type": "application/json"}
        HTTP.post(proxy.url + path, content=json.dumps(body), headers=headers, timeout=600)
        [captured] = eventually(lambda: list(Path(scratch).glob("*.flow")))
        shutil.move(captured, destination / f"{name}.flow")
        print(f"{name}: {captured.name.split('_')[2]}")

    destination.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        options = (
            f"confdir={scratch}",
            "toolemu_mode=emulate",
            f"toolemu_capture={scratch}",
            "toolemu_capture_all=true",
        )
        with running_proxy(*(f"--set={option}" for option in options), upstream=url) as proxy:
            yield record


@click.command()
@click.argument("names", nargs=-1)
@click.option("--real", metavar="URL", help="Record flows/real, from the server of scripts/real-model.")
def main(names, real):
    """Record flows/scripted from a scripted gateway: the named files, or all."""
    if real:
        with recorder(real, FLOWS / "real") as record:
            for name in names or real_cases():
                record(name, "smol", real_cases()[name])
        return
    upstream, cases = Upstream(), scripted_cases()
    with ScriptedGateway(upstream) as gateway, recorder(gateway.url, FLOWS / "scripted") as record:
        for name in names or cases:
            request, *replies = cases[name]
            upstream.chat_only = name.endswith("-translated")
            upstream.say(*map(paced, replies))
            record(name, "scripted", request)


if __name__ == "__main__":
    main()
