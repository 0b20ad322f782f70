"""Any value at any place in a request or a reply gives a result or a clear error, never a fault of ours."""

import json

import pytest

from tests.support.clients import WEATHER, call_and_result
from tests.support.offline import run
from tests.support.replies import block, native_chat, text_answer
from toolemu.lab.gateway import Answer, Received

SCHEMA = WEATHER["function"]["parameters"]
TEXT = f"Hi {block('weather', city='x')}"
REQUESTS = {
    "/chat/completions": {
        "messages": [
            {"role": "system", "content": [{"type": "text", "text": "s"}]},
            *call_and_result("a", "weather", "r"),
            {"role": "assistant", "function_call": {"name": "weather", "arguments": "{}"}},
            {"role": "function", "name": "weather", "content": "r"},
        ],
        "tools": [
            WEATHER,
            {"type": "custom", "custom": {"name": "c", "format": {"grammar": {"definition": "d"}}}},
        ],
        "tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [WEATHER]}},
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}},
        "stream_options": {"include_usage": True},
        "n": 1,
    },
    "/responses": {
        "instructions": "s",
        "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": "u"}]},
            {"type": "reasoning", "summary": [{"text": "t"}]},
            {"type": "function_call", "call_id": "a", "name": "w", "namespace": "n", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "r"}]},
            {"type": "additional_tools", "tools": [{"type": "web_search"}]},
        ],
        "tools": [
            {
                "type": "namespace",
                "name": "n",
                "description": "d",
                "tools": [{"type": "function", "name": "w"}],
            }
        ],
        "tool_choice": {"type": "function", "name": "w", "namespace": "n"},
        "text": {"format": {"type": "json_object"}},
        "reasoning": {"effort": "low"},
    },
    "/messages": {
        "system": [{"type": "text", "text": "s"}],
        "messages": [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "a", "name": "weather", "input": {}}],
            },
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": "a",
                        "content": [{"type": "tool_reference", "tool_name": "w"}],
                    },
                    {"type": "image", "source": {"type": "url", "url": "u"}},
                ],
            },
        ],
        "tools": [{"name": "weather", "input_schema": SCHEMA, "defer_loading": True}, {"type": "web_search"}],
        "tool_choice": {"type": "tool", "name": "weather"},
        "output_config": {"format": {"type": "json_schema", "schema": {}}},
    },
    "/api/chat": {
        "messages": [
            {
                "role": "assistant",
                "tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": {}}}],
            },
            {"role": "tool", "content": "r", "tool_call_id": "a", "tool_name": "weather", "images": ["i"]},
        ],
        "tools": [WEATHER],
        "format": "json",
        "options": {"num_ctx": 1},
    },
}
ROUTES = [(path, "same") for path in REQUESTS] + [("/responses", "chat"), ("/messages", "chat")]


def mutations(value):
    yield from (None, 7, "x", [], ["x"], {}, {"x": []})
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from ({**value, key: changed} for changed in mutations(inner))
    elif isinstance(value, list):
        for position, inner in enumerate(value):
            yield from ([*value[:position], changed, *value[position + 1 :]] for changed in mutations(inner))


def own_faults(results):
    return {result.body[-300:] for result in results if result and result.outcome.error == "internal_error"}


@pytest.mark.parametrize(("path", "upstream_api"), ROUTES)
def test_requests(path, upstream_api):
    def script(request):
        return text_answer(
            Received("POST", request.target, {}, b'{"model": "m", "messages": []}', 0, None), TEXT
        )

    whole = {"model": "m", "stream": True, **REQUESTS[path]}
    assert run(path, whole, script, upstream_api=upstream_api).outcome.error == ""
    assert (
        own_faults(run(path, body, script, upstream_api=upstream_api) for body in mutations(whole)) == set()
    )


@pytest.mark.parametrize(("path", "upstream_api"), ROUTES)
def test_replies(path, upstream_api, stream):
    body = {"model": "m", "stream": stream, **REQUESTS[path]}
    target = "/chat/completions" if upstream_api == "chat" else path
    asked = Received("POST", target, {}, json.dumps({"messages": [], **body}).encode(), 0, None)
    answers = [text_answer(asked, "Hi")] + [native_chat(body, "weather")] * (target == "/chat/completions")
    results = []
    for answer in answers:
        chunks = [answer.body] if isinstance(answer.body, bytes) else answer.body
        frames = [json.loads(chunk[chunk.index(b"{") :]) for chunk in chunks if b"{" in chunk]
        for changed in filter(lambda each: isinstance(each, list), mutations(frames)):
            reply = Answer([b"data: %s\n\n" % json.dumps(frame).encode() for frame in changed])
            results.append(run(path, body, lambda _, reply=reply: reply, upstream_api=upstream_api))
    assert own_faults(results) == set()
