import json
import threading

import pytest

from tests.support.clients import HTTP, QUESTION, calls_of, chat, frames_of, fresh_model, post
from tests.support.replies import block, chunk, data, error, sse
from toolemu.lab.gateway import SSE, Answer

SCHEMA = {"type": "object", "properties": {"degrees": {"type": "integer"}}, "required": ["degrees"]}
LOOSE = {"type": "json_schema", "json_schema": {"name": "w", "schema": SCHEMA}}
STRICT = {"type": "json_schema", "json_schema": {"name": "w", "schema": SCHEMA, "strict": True}}
VALID = '{"degrees": 4, "note": "``` </think> <function_call>"}'


@pytest.mark.parametrize("wanted", [{"type": "json_object"}, LOOSE, STRICT])
@pytest.mark.parametrize("reply", [VALID, f"```json\n{VALID}\n```\n", f"<think>Hm.</think>\n```\n{VALID}```"])
def test_a_fence_is_stripped_and_the_format_kept(proxy, upstream, stream, wanted, reply):
    upstream.say(reply)
    assert chat(proxy, stream, tools=None, response_format=wanted).message.content == VALID
    assert upstream.sent["response_format"] == wanted
    assert "JSON" in upstream.sent["messages"][0]["content"]


@pytest.mark.parametrize(
    ("first", "told"), [("It is cold.", "not valid JSON"), ("{}", "'degrees' is a required")]
)
def test_the_validators_error_is_fed_back(proxy, upstream, stream, first, told):
    upstream.say(first, VALID)
    assert chat(proxy, stream, tools=None, response_format=STRICT).message.content == VALID
    assert told in upstream.sent["messages"][-1]["content"]


def test_it_ends_in_json_invalid(proxy, upstream):
    upstream.say("[NaN]")
    plain, streamed = (post(proxy, tools=None, response_format=STRICT, stream=s) for s in (False, True))
    assert (plain.status_code, plain.json()["error"]["code"]) == (502, "json_invalid")
    assert frames_of(streamed.text)[-1]["error"]["code"] == "json_invalid"
    assert '"content":"' not in streamed.text


def test_a_loose_stream_flows_live_and_ends_in_the_error(proxy, upstream):
    heard = threading.Event()

    def body():
        yield data(chunk({"content": '{"degrees": '}))
        assert heard.wait(20)
        yield from sse(chunk({"content": '"four"}'}, "stop")).body

    upstream.say(Answer(body(), 200, SSE))
    request = {"model": "m", "messages": [QUESTION], "response_format": LOOSE, "stream": True}
    lines = []
    with HTTP.stream("POST", f"{proxy.url}/v1/chat/completions", json=request) as response:
        for line in response.iter_lines():
            lines.append(line)
            if "degrees" in line:
                heard.set()
    assert frames_of("\n".join(lines))[-1]["error"]["code"] == "json_invalid"
    assert len(upstream.requests) == 1


def test_an_upstream_that_refuses_the_format_is_asked_without_it(proxy, upstream, stream):
    upstream.say(lambda request: error(400, "Unknown field") if "response_format" in request.json else VALID)
    model = fresh_model()
    for _ in range(2):
        assert chat(proxy, stream, model=model, tools=None, response_format=STRICT).message.content == VALID
    assert len(upstream.requests) == 3


def test_with_tools_the_reply_is_calls_alone_or_valid_json(proxy, upstream, stream):
    upstream.say(f"Let me look. {block('weather', city='Oslo')}", "It is cold.", VALID)
    call = chat(proxy, stream, response_format=LOOSE)
    assert (call.message.content, calls_of(call)) == (None, [("weather", {"city": "Oslo"})])
    assert "response_format" not in upstream.sent
    assert json.dumps(SCHEMA, separators=(",", ":")) in upstream.sent["messages"][0]["content"]
    assert chat(proxy, stream, response_format=LOOSE).message.content == VALID
