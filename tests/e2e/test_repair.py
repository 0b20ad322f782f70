"""Repair mode checks the vendor's own calls, and asks again. The gateway is scripted."""

import json

import pytest

from tests.support.clients import calls_of, chat, post
from tests.support.offline import run
from tests.support.replies import (
    chunk,
    messages_answer,
    native_chat,
    ollama_answer,
    responses_answer,
    sse,
    text_answer,
)
from tests.support.requests import request_in
from toolemu.apis import APIS
from toolemu.apis.fold import fold_body
from toolemu.lab.gateway import json_answer

OSLO = {"city": "Oslo"}


def calling(name, arguments):
    """A script that makes this call natively, in the API of the request."""

    def script(request):
        body, text = {**request.json, "stream": False}, json.dumps(arguments)
        match request.target.rpartition("/")[2]:
            case "completions":
                return native_chat(request.json, name, text)
            case "messages":
                use = {"type": "tool_use", "id": "a", "name": name, "input": arguments}
                return messages_answer(body, "", [use], "tool_use")
            case "responses":
                item = {"type": "function_call", "call_id": "a", "name": name, "arguments": text}
                return responses_answer(body, "", [item])
        reply = json.loads(ollama_answer(body, "").body)
        reply["message"]["tool_calls"] = [{"function": {"name": name, "arguments": arguments}}]
        return json_answer(reply)

    return script


def repaired(api, *scripts, upstream_api="same", **fields):
    replies = iter(scripts)
    path, body = request_in(api, False, **fields)
    result = run(path, body, lambda request: next(replies)(request), mode="repair", upstream_api=upstream_api)
    calls = fold_body(APIS[api], result.body).first.calls
    return [(call.name, json.loads(call.arguments)) for call in calls], result.sent


@pytest.fixture
def repairing(proxy_with):
    return proxy_with(mode="repair")


FAULTY = [
    calling("weather", {}),
    calling("forecast", OSLO),
    lambda request: native_chat(request.json, "weather", '{"city": '),
]


@pytest.mark.parametrize("first", FAULTY, ids=["schema", "undeclared", "malformed"])
def test_a_faulty_call_is_asked_for_again(repairing, upstream, stream, first):
    upstream.say(first, calling("weather", OSLO))
    assert calls_of(chat(repairing, stream)) == [("weather", OSLO)]


@pytest.mark.parametrize("reply", FAULTY, ids=["schema", "undeclared", "malformed"])
def test_a_call_that_stays_faulty_is_never_delivered(repairing, upstream, stream, reply):
    upstream.say(reply)
    choice = chat(repairing, stream)
    assert (calls_of(choice), choice.finish_reason, len(upstream.requests)) == ([], "stop", 3)


def test_a_required_call_is_asked_for(repairing, upstream, stream):
    upstream.say("It is cold.", calling("weather", OSLO))
    choice = chat(repairing, stream, tool_choice="required")
    assert (choice.message.content, calls_of(choice)) == (None, [("weather", OSLO)])


def test_on_failure_error(proxy_with, upstream):
    upstream.say(calling("weather", {}))
    assert (
        post(proxy_with(mode="repair", on_failure="error")).json()["error"]["code"] == "invalid_model_output"
    )


@pytest.mark.parametrize("upstream_api", ["same", "chat"])
@pytest.mark.parametrize("api", ["chat", "messages", "responses", "ollama"])
def test_the_follow_up_keeps_the_request_and_leaves_no_call_unanswered(api, upstream_api):
    scripts = calling("weather", {"town": "Bergen"}), calling("weather", OSLO)
    calls, (first, second) = repaired(api, *scripts, upstream_api=upstream_api)
    assert calls == [("weather", OSLO)]
    history = "input" if "input" in first else "messages"
    *earlier, shown, told = second[history]
    assert {**second, history: earlier} == first
    assert (shown["role"], told["role"]) == ("assistant", "user")
    assert shown.keys() <= {"type", "role", "content"}
    assert "Bergen" in shown["content"]
    assert "'city' is a required property" in told["content"]


def test_a_responses_input_may_be_a_string():
    _, (_, second) = repaired("responses", calling("weather", {}), calling("weather", OSLO), input="Oslo?")
    assert [item["role"] for item in second["input"]] == ["user", "assistant", "user"]
    assert second["input"][0]["content"] == "Oslo?"


def test_no_turn_of_the_follow_up_is_empty():
    only_thought = sse(chunk({"reasoning_content": "Hm."}, "stop"))
    _, (_, second) = repaired("chat", lambda _: only_thought, calling("weather", OSLO))
    assert [bool(message["content"]) for message in second["messages"]] == [True] * 4


@pytest.mark.parametrize(("kind", "calls"), [("bash_20250124", [("bash", {})]), ("web_search_20250305", [])])
def test_a_tool_that_the_vendor_defines_is_not_undeclared(kind, calls):
    tools = [{"type": kind, "name": kind.rpartition("_")[0]}]
    scripts = calling("bash", {}), lambda request: text_answer(request, "No.")
    assert repaired("messages", *scripts, tools=tools)[0] == calls


def test_nothing_is_asked_again_once_a_built_in_call_has_gone_out():
    shell = {"type": "local_shell_call", "id": "s", "call_id": "s", "action": {"command": ["ls"]}}
    faulty = {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"}
    calls, sent = repaired("responses", lambda request: responses_answer(request.json, "", [shell, faulty]))
    assert (calls, len(sent)) == ([], 1)
