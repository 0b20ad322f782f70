"""What redaction removes, and what it has to leave. SECRET marks all that has to go."""

import json
from dataclasses import replace

import pytest

from tests.support.replies import chunk, data
from tests.support.workbench import FLOWS, fixture, load
from toolemu.capture import flowfile
from toolemu.capture.redact import redacted
from toolemu.capture.transcript import Leg
from toolemu.wire import Head, Request

KEY = "SECRET/0123456789+abcdefghij"


def cleaned(target="/v1/responses", headers=(), body=None, status=200, reply=b""):
    headers = tuple((name.encode(), value.encode()) for name, value in dict(headers).items())
    request = Request("POST", "https://a.test:443", target, headers, json.dumps(body or {}).encode())
    leg = Leg(request, Head(status, headers), (reply[:40], reply[40:]))
    result = redacted(replace(load(fixture("dialect-bare")), client=leg, upstream=(leg,)))
    assert redacted(result) == result
    assert b"SECRET" not in flowfile.to_bytes([result])
    return result.client


PLACES = {
    "an unknown header": {"headers": {"x-bf-vk": KEY}},
    "part of a header": {"headers": {"x-config": json.dumps({"vk": KEY, "retries": 2})}},
    "a cookie": {"headers": {"cookie": f"a=b; session={KEY}"}},
    "the query": {"target": "/v1/responses?code=SECRET%2F0123456789%2Babcdefghij"},
    "a bare query": {"target": f"/v1/responses?{KEY.replace('+', '%2B')}"},
    "the path": {"target": "/SECRET%2F0123456789+abcdefghij/v1/responses"},
    "the body": {"body": {"extra_body": {"apiKey": KEY}}},
    "an MCP tool": {"body": {"tools": [{"type": "mcp", "authorization": KEY}]}},
    "its headers": {"body": {"input": [{"tools": [{"type": "mcp", "headers": {"x-vk": KEY}}]}]}},
    "its URL": {
        "body": {"mcp_servers": [{"name": "a", "url": f"https://b.test/mcp?t={KEY.replace('+', '%2B')}"}]}
    },
}
QUOTES = {
    "an error": (401, json.dumps({"error": {"message": f"Bad key: {KEY}."}}).encode()),
    "an error in a stream": (200, data(chunk({"content": "Hm"})) + data({"error": f"{KEY} expired"})),
    "an error in a choice": (200, data({"choices": [{"error": {"message": KEY}}]})),
    "an error of no known shape": (200, json.dumps({"code": 401, "msg": KEY}, indent=2).encode()),
    "a page": (200, f"<html>\n{KEY}</html>".encode()),
    "an echo": (200, data({"type": "response.created", "response": {"instructions": f"Use {KEY}"}})),
}


@pytest.mark.parametrize("quote", QUOTES)
@pytest.mark.parametrize("place", PLACES)
def test_a_key_goes_from_where_it_was_sent_and_from_where_it_is_quoted(place, quote):
    status, reply = QUOTES[quote]
    assert b"***" in cleaned(**PLACES[place], status=status, reply=reply).body


def test_an_echoed_tool_loses_even_a_short_key():
    tools = [{"type": "mcp", "headers": {"x": "SECRET"}, "server_url": "https://ann:SECRET@b.test/mcp"}]
    reply = cleaned(reply=json.dumps({"output": [], "tools": tools}).encode()).body
    assert json.loads(reply)["tools"][0]["server_url"] == "https://removed@b.test/mcp"


def test_an_error_loses_a_key_that_the_client_never_sent():
    reply = cleaned(status=502, reply=b"POST /x?key=SECRET1 with sk-SECRET0123456789abcdef failed").body
    assert reply.endswith(b"* failed")


def test_what_is_known_to_be_harmless_stays():
    target = "/openai/v1/chat/completions?api-version=2025-04-01-preview"
    headers = {"User-Agent": "agent/1.0", "anthropic-version": "2023-06-01", "x-title": "My app"}
    request = cleaned(target, headers).request
    assert request.target == target
    assert [value for _, value in request.headers] == [b"agent/1.0", b"2023-06-01", b"removed"]


def test_schemas_past_calls_and_the_reply_stay_whatever_their_names():
    project = "a-project-with-a-long-name"
    schema = {"properties": {"api_key": {"type": "string"}, "headers": {"enum": [project]}}}
    call = {"type": "tool_use", "name": "fetch", "input": {"token": "mine"}}
    body = {
        "tools": [{"name": "a", "parameters": schema}, {"name": "b", "input_schema": schema}],
        "messages": [{"role": "assistant", "content": [call]}],
        "max_tokens": 5,
    }
    words = data(chunk({"content": f"{project}, api_key"}))
    leg = cleaned(headers={"x-project": project}, body=body, reply=words + data({"error": "cut"}))
    assert leg.request.body == json.dumps(body).encode()
    assert leg.body.startswith(words)


def test_no_recorded_reply_is_changed():
    for transcript in map(load, FLOWS.rglob("*.flow")):
        assert [leg.chunks for leg in redacted(transcript).upstream] == [
            leg.chunks for leg in transcript.upstream
        ]


def test_a_gemini_request_loses_its_key_and_keeps_its_route_and_arguments():
    call = {"functionCall": {"name": "login", "args": {"api_key": "an argument"}}}
    result = {"functionResponse": {"name": "login", "response": {"token": "a result"}}}
    body = {"contents": [{"role": "model", "parts": [call]}, {"parts": [result]}]}
    route = "/v1beta/models/org/m:streamGenerateContent"
    leg = cleaned(f"/SECRET{route}?alt=sse&key=SECRET", {"x-goog-api-key": KEY}, body)
    assert (leg.request.target, leg.request_json) == (f"/removed{route}?alt=sse&key=removed", body)
