"""The official SDKs, pointed at a proxy."""

import json
import time
import uuid

import httpx2
import openai


def tool(name, strict=None, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    function = {"name": name, "description": f"About {name}.", "parameters": schema}
    return {"type": "function", "function": {**function, **({"strict": strict} if strict else {})}}


WEATHER = tool("weather", city={"type": "string"}, days={"type": "integer"})
SHELL = tool("shell", command={"type": "string"})
QUESTION = {"role": "user", "content": "Weather in Oslo?"}
REQUEST = {"model": "m", "messages": [QUESTION], "tools": [WEATHER, SHELL]}
HTTP = httpx2.Client(trust_env=False, timeout=30)


def fresh_model():
    """A name of which a shared proxy has learnt nothing."""
    return f"m-{uuid.uuid4().hex[:8]}"


def openai_client(proxy, api_key="dummy", http_client=HTTP):
    return openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=api_key, max_retries=0, http_client=http_client)


def complete(proxy, stream, client=None, **request):
    """The whole completion. A stream goes through the SDK's own accumulator."""
    request = {key: value for key, value in {**REQUEST, **request}.items() if value is not None}
    completions = (client or openai_client(proxy)).chat.completions
    if not stream:
        return completions.create(**request)
    with completions.stream(**request, stream_options={"include_usage": True}) as events:
        events.until_done()
        return events.current_completion_snapshot


def chat(proxy, stream, **request):
    """The first choice."""
    return complete(proxy, stream, **request).choices[0]


def calls_of(choice):
    return [
        (call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or ()
    ]


def post(proxy, path="/v1/chat/completions", headers=None, **request):
    return HTTP.post(proxy.url + path, content=json.dumps({**REQUEST, **request}), headers=headers)


def frames_of(text):
    return [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data: {")]


def call_and_result(call_id, name, result, **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result


def fresh_prefix():
    """A path of which a shared proxy has learnt nothing."""
    return f"/{uuid.uuid4().hex[:8]}"
