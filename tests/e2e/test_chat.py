"""Chat Completions through a real mitmdump, with the official SDK and a scripted gateway."""

import json
import re
import threading

import openai
import pytest

from tests.support.clients import (
    HTTP,
    QUESTION,
    REQUEST,
    SHELL,
    WEATHER,
    call_and_result,
    calls_of,
    chat,
    complete,
    eventually,
    frames_of,
    openai_client,
    post,
)
from tests.support.replies import block, chunk, data, error, sse
from toolemu.lab.gateway import SSE, Answer, json_answer

OSLO = block("weather", city="Oslo")


def test_call_result_answer(proxy, upstream, stream):
    upstream.say(f"Let me look.\n{OSLO}", "It is 4 °C.")
    first = chat(proxy, stream)
    assert (first.finish_reason, first.message.content.strip()) == ("tool_calls", "Let me look.")
    assert calls_of(first) == [("weather", {"city": "Oslo"})]
    call_id = first.message.tool_calls[0].id
    assert re.fullmatch("[A-Za-z0-9]{9}", call_id)

    result = {"role": "tool", "tool_call_id": call_id, "content": "4 °C"}
    second = chat(proxy, stream, messages=[QUESTION, first.message, result])
    assert (second.finish_reason, second.message.content) == ("stop", "It is 4 °C.")
    before, after = (request.json["messages"] for request in upstream.requests)
    assert after[: len(before)] == before
    assert [set(message) for message in after] == [{"role", "content"}] * 4
    assert after[3]["content"].startswith('<function_result name="weather">\n4 °C\n</function_result>')
    assert "tools" not in upstream.sent


def test_content_is_null_when_there_is_none(proxy, upstream, stream):
    upstream.say(f"{OSLO}\n{block('shell', command='ls')}\n")
    choice = chat(proxy, stream)
    assert choice.message.content is None
    assert [name for name, _ in calls_of(choice)] == ["weather", "shell"]


def test_prose_streams_at_once_and_a_call_waits_with_heartbeats(proxy_with, upstream):
    heard = threading.Event()

    def body():
        yield data(chunk({"content": f"One moment. {OSLO}"}))
        assert heard.wait(20)
        yield from sse(chunk(finish="stop")).body

    upstream.say(Answer(body(), 200, SSE))
    deltas = []
    client = openai_client(proxy_with(mode="emulate", heartbeat=0.05))
    for event in client.chat.completions.create(**REQUEST, stream=True):
        deltas.append(event.choices[0].delta.model_dump(exclude_none=True))
        if deltas.count({}) == 3:
            heard.set()
    assert deltas[:5] == [{"role": "assistant"}, {"content": "One moment. "}, {}, {}, {}]
    first, fragment = (delta["tool_calls"][0] for delta in deltas if "tool_calls" in delta)
    assert first == {
        "index": 0,
        "id": first["id"],
        "type": "function",
        "function": {"name": "weather", "arguments": ""},
    }
    assert fragment == {"index": 0, "function": {"arguments": '{"city": "Oslo"}'}}


def test_heartbeats_start_while_the_upstream_sends_only_comments(proxy_with, upstream):
    heard = threading.Event()

    def body():
        yield b": queued\n\n"
        assert heard.wait(20)
        yield from sse(chunk({"content": OSLO})).body

    upstream.say(Answer(body(), 200, SSE))
    client = openai_client(proxy_with(mode="emulate", heartbeat=0.05))
    events = [heard.set() or event for event in client.chat.completions.create(**REQUEST, stream=True)]
    assert events[-1].choices[0].finish_reason == "tool_calls"


def test_an_invented_result_stops_the_upstream(proxy, upstream):
    hung_up = []

    def reply(request):
        def body():
            yield data(chunk({"content": f"{OSLO}\n<function_result>\nSunny"}))
            hung_up.append(request.hung_up(20))

        return Answer(body(), 200, SSE)

    upstream.say(reply)
    choice = chat(proxy, True)
    assert (choice.message.content, calls_of(choice)) == (None, [("weather", {"city": "Oslo"})])
    assert eventually(lambda: hung_up) == [True]


def test_parallel_false_exposes_the_first_call(proxy, upstream, stream):
    upstream.say(OSLO + block("shell", command="ls"))
    choice = chat(proxy, stream, parallel_tool_calls=False)
    assert (calls_of(choice), choice.message.content) == ([("weather", {"city": "Oslo"})], None)
    assert len(upstream.requests) == 1


def test_choice_none_offers_and_reads_nothing(proxy, upstream, stream):
    upstream.say(OSLO)
    choice = chat(proxy, stream, tool_choice="none")
    assert (calls_of(choice), choice.message.content) == ([], OSLO)
    assert upstream.sent["messages"] == [QUESTION]


def test_legacy_functions(proxy, upstream, stream):
    upstream.say(OSLO, "Cold.")
    legacy = {"tools": None, "functions": [WEATHER["function"]]}
    choice = chat(proxy, stream, **legacy, function_call={"name": "weather"})
    assert (choice.finish_reason, choice.message.tool_calls) == ("function_call", None)
    assert choice.message.function_call.model_dump() == {"name": "weather", "arguments": '{"city": "Oslo"}'}
    history = [QUESTION, choice.message, {"role": "function", "name": "weather", "content": "4"}]
    assert chat(proxy, stream, **legacy, messages=history).message.content == "Cold."
    assert '"name": "weather"' in upstream.sent["messages"][2]["content"]
    assert "functions" not in upstream.sent


def test_a_custom_tool_gets_raw_text(proxy, upstream):
    upstream.say(block("patch", input="*** a\n+b"))
    choice = chat(proxy, False, tools=[{"type": "custom", "custom": {"name": "patch"}}])
    assert choice.message.tool_calls[0].custom.input == "*** a\n+b"


def test_several_choices_each_have_a_parser(proxy, upstream, stream):
    interleaved = [
        chunk({"content": text}, index=index)
        for pair in zip(("Plain ", "words."), (OSLO[:20], OSLO[20:]), strict=True)
        for index, text in reversed(list(enumerate(pair)))
    ]
    upstream.say(sse(*interleaved, chunk(finish="stop", index=1), chunk(finish="stop")))
    words, call = complete(proxy, stream, n=2).choices
    assert (words.message.content, words.finish_reason) == ("Plain words.", "stop")
    assert (calls_of(call), call.finish_reason) == ([("weather", {"city": "Oslo"})], "tool_calls")


def test_unknown_fields_pass_both_ways(proxy, upstream, stream):
    message = {"role": "assistant", "content": OSLO, "x_message": {"a": 1}}
    choice = {"index": 0, "message": message, "finish_reason": "stop", "x_choice": [2]}
    usage = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3, "x_usage": 4}
    upstream.say(json_answer({**chunk(), "choices": [choice], "usage": usage, "x_top": "t"}))
    parts = [{"type": "text", "text": "Hi", "x_part": 1}]
    messages = [{"role": "user", "content": parts, "x_message": 2}]
    response = post(proxy, stream=stream, messages=messages, x_top={"big": 2**70})
    sent = upstream.sent["messages"][1]
    assert (upstream.sent["x_top"], sent["x_message"]) == ({"big": 2**70}, 2)
    assert sent["content"][: len(parts)] == parts
    for field in ('"x_message":{"a":1}', '"x_choice":[2]', '"x_usage":4', '"x_top":"t"'):
        assert field in response.text


def test_usage_that_was_not_asked_for_comes_with_a_choice(proxy, upstream):
    upstream.say(sse(chunk({"content": "Hi"}, "stop", usage={"prompt_tokens": 5})))
    last = frames_of(post(proxy, stream=True).text)[-1]
    assert (last["usage"], last["choices"][0]["finish_reason"]) == ({"prompt_tokens": 5}, "stop")


def test_an_upstream_error_passes_whole(proxy, upstream, stream):
    refusal = error(429, "Slow down", **{"retry-after": "7"})
    upstream.say(refusal)
    response = post(proxy, stream=stream)
    assert (response.status_code, response.content, response.headers["retry-after"]) == (
        429,
        refusal.body,
        "7",
    )


@pytest.mark.parametrize(
    ("change", "param"),
    [
        ({"tools": {"a": 1}}, "tools"),
        ({"tools": [{"type": "function"}]}, "tools[0].function"),
        ({"tools": [{**WEATHER, "type": "banana"}]}, "tools[0].type"),
        ({"tools": [SHELL, {"type": "function", "function": {}}]}, "tools[1].function.name"),
        ({"tools": [{"function": {"name": "a b"}}]}, "tools[0].function.name"),
        ({"tools": [{"function": {"name": "a", "parameters": "{}"}}]}, "tools[0].function.parameters"),
        ({"tools": [SHELL, {"function": {"name": "shell"}}]}, "tools[1].function.name"),
        ({"tools": [{"function": {"name": f"t{n}"}} for n in range(513)]}, "tools"),
        ({"tools": [{"function": {"name": "t", "description": "x" * 2**20}}]}, "tools"),
        ({"tool_choice": "sometimes"}, "tool_choice"),
        ({"tool_choice": {"type": "function", "function": {"name": "nope"}}}, "tool_choice"),
        ({"tool_choice": "required", "tools": []}, "tool_choice"),
        ({"messages": [{"role": "tool", "tool_call_id": "x", "content": ""}]}, "messages[0].tool_call_id"),
        ({"messages": ["hi"]}, "messages[0]"),
    ],
)
def test_a_bad_request_is_named_and_goes_nowhere(proxy, upstream, change, param):
    response = post(proxy, **change)
    problem = response.json()["error"]
    assert (response.status_code, problem["type"], problem["param"]) == (400, "invalid_request_error", param)
    assert param in problem["message"]
    assert upstream.requests == []


@pytest.mark.parametrize(
    ("options", "body", "headers"),
    [
        ({"mode": "emulate"}, {"tools": None}, {}),
        ({"mode": "emulate"}, {}, {"authorization": "AWS4-HMAC-SHA256 Credential=x"}),
        ({"mode": "emulate"}, {}, {"authorization": "TC3-HMAC-SHA256 Credential=x"}),
        ({"mode": "emulate"}, {}, {"x-is-encrypted": "true"}),
        ({"mode": "emulate"}, {}, {"X-DashScope-EncryptionKey": "k"}),
        ({"mode": "emulate"}, {"messages": "another service's shape"}, {}),
        ({"models": "*=off"}, {}, {}),
    ],
)
def test_what_is_not_ours_passes_byte_for_byte_and_streams(proxy_with, upstream, options, body, headers):
    heard = threading.Event()

    def reply():
        yield f"data:  {OSLO}\r\n\r\n".encode()
        yield b"late" if heard.wait(20) else b"the stream was held"

    upstream.say(Answer(reply(), 200, SSE))
    content = json.dumps({**REQUEST, **body}, indent=3).encode()
    url = f"{proxy_with(**options).url}/v1/chat/completions"
    with HTTP.stream("POST", url, content=content, headers=headers) as response:
        received = b"".join(heard.set() or piece for piece in response.iter_raw())
    assert (upstream.requests[0].body, received) == (content, f"data:  {OSLO}\r\n\r\nlate".encode())


@pytest.mark.parametrize(
    "refusal",
    [error(400, "System role not supported"), Answer(b"Internal Server Error", 500, {})],
    ids=["named", "bare"],
)
def test_a_model_without_a_system_role_is_told_in_the_first_user_turn(proxy, upstream, refusal):
    upstream.say(lambda request: refusal if request.json["messages"][0]["role"] == "system" else OSLO)
    for _ in range(2):
        assert calls_of(chat(proxy, False, model=f"gemma-{refusal.status}"))
    refused = [2, 2] if refusal.status == 500 else [2]  # an error that names no cause must come twice
    assert [len(request.json["messages"]) for request in upstream.requests] == [*refused, 1, 1]
    assert re.search("weather.*Weather in Oslo", upstream.sent["messages"][0]["content"], re.DOTALL)


def test_the_log_has_one_line_a_request_and_no_secret(proxy, upstream):
    upstream.say("SECRET-REPLY " + block("shell", command="SECRET-ARGUMENT"), error(400, "SECRET-ERROR"))
    history = [
        {"role": "user", "content": "SECRET-QUESTION"},
        *call_and_result("a", "shell", "SECRET-RESULT"),
    ]
    headers = {"authorization": "Bearer SECRET-KEY"}
    post(proxy, "/v1/chat/completions?key=SECRET-QUERY", headers, model="logged\n\x1b[2J", messages=history)
    with pytest.raises(openai.BadRequestError):
        chat(proxy, False, model="logged")
    post(proxy, "/other?key=SECRET-QUERY", headers)
    first, _ = (line for line in proxy.log().splitlines() if "logged" in line)
    assert re.search(
        r"model=logged\\n\\x1b\[2J mode=emulate .*calls=1 dialect=instructed attempts=1 time=\d+ms", first
    )
    assert "SECRET" not in proxy.log()
