"""A call that the length limit cuts off, on a scripted gateway."""

import json

import pytest

from tests.support.clients import calls_of, chat
from tests.support.offline import run
from tests.support.replies import block, chunk, error, messages_answer, responses_answer, sse, text_answer
from tests.support.requests import request_in
from toolemu.apis import APIS
from toolemu.apis.fold import fold_body
from toolemu.lab.gateway import chat_answer

OSLO = block("weather", city="Oslo")
LONG = block("weather", city="Llanfair" * 500)
HALF, OTHER_HALF = LONG[:2000], LONG[2000:]


def cut(text, reason="length"):
    return lambda request: chat_answer(request.json, text, reason)


def test_a_cut_call_is_asked_for_again_and_not_sent_back(proxy, upstream, stream):
    upstream.say(cut(f"Let me look.\n{HALF}"), OSLO)
    choice = chat(proxy, stream)
    assert (choice.message.content.strip(), choice.finish_reason) == ("Let me look.", "tool_calls")
    assert calls_of(choice) == [("weather", {"city": "Oslo"})]
    first, second = (len(request.body) for request in upstream.requests)
    assert first < second < first + len(HALF) / 2


@pytest.mark.parametrize(
    "second", [OTHER_HALF, cut(HALF), "I cannot.", "", block("weather"), error(503, "Busy.")]
)
def test_with_no_whole_call_the_reply_is_its_prose(proxy, upstream, stream, second):
    upstream.say(cut(f"Let me look.\n{HALF}"), second)
    choice = chat(proxy, stream)
    assert (choice.message.content, choice.finish_reason) == ("Let me look.\n", "length")
    assert calls_of(choice) == []


def test_the_whole_limit_is_billed_at_most_twice(proxy, upstream):
    upstream.say(cut(HALF))
    chat(proxy, False)
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("reason", "fields"), [("length", {"max_tokens": 100}), ("content_filter", {}), ("model_length", {})]
)
@pytest.mark.parametrize("reply", [HALF, f"{OSLO}\n{HALF}", OSLO])
def test_a_tiny_limit_a_filter_or_a_full_context_is_final(proxy, upstream, stream, reply, reason, fields):
    upstream.say(cut(reply, reason))
    choice = chat(proxy, stream, **fields)
    assert (choice.finish_reason, (choice.message.content or "").strip()) == (reason, "")
    assert (calls_of(choice), len(upstream.requests)) == ([], 1)


def test_a_servers_own_tiny_limit_is_final(proxy, upstream):
    upstream.say(cut(HALF[:100]))
    assert (chat(proxy, False).finish_reason, len(upstream.requests)) == ("length", 1)


@pytest.mark.parametrize("prose", ["One, two, thr", "Use a <div", "It is a func", "Like this:\n```"])
def test_cut_prose_is_left_alone(proxy, upstream, stream, prose):
    upstream.say(cut(prose))
    assert (chat(proxy, stream).message.content, len(upstream.requests)) == (prose, 1)


@pytest.mark.parametrize("lead", ["", "Sure.\n", "I will use "])
@pytest.mark.parametrize(
    ("call", "shortest"),
    [
        (OSLO, "<f"),
        ("<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>", "<tool_call>"),
        ('{"name": "weather", "arguments": {"city": "Oslo"}}', '{"name": "weather"'),
    ],
)
def test_wherever_the_cut_falls_no_part_of_the_call_shows(lead, call, shortest):
    for end in range(len(shortest), len(call)):
        result = run(*request_in("chat", True), cut(lead + call[:end]))
        said = fold_body(APIS["chat"], result.body).first
        assert (said.text.strip(), said.calls, said.was_cut) == (lead.strip(), [], True), call[:end]


def ollama_cut(request):
    answer = text_answer(request, HALF)
    answer.body = [line.replace(b'"stop"', b'"length"') for line in answer.body]
    return answer


CUTS = {
    "chat": cut(HALF),
    "messages": lambda request: messages_answer(request.json, HALF, stop_reason="max_tokens"),
    "responses": lambda request: responses_answer(
        request.json, HALF, status="incomplete", incomplete_details={"reason": "max_output_tokens"}
    ),
    "ollama": ollama_cut,
}


@pytest.mark.parametrize("api", CUTS)
def test_each_apis_limit_is_known(api):
    replies = iter([CUTS[api], lambda request: text_answer(request, OSLO)])
    result = run(*request_in(api, True), lambda request: next(replies)(request))
    said = fold_body(APIS[api], result.body).first
    assert ([json.loads(call.arguments) for call in said.calls], said.text) == ([{"city": "Oslo"}], "")
    assert result.outcome.reasks == ["cut"]


def test_a_vendors_own_half_call_does_not_show(proxy_with, upstream, stream):
    half = {"index": 0, "id": "a", "function": {"name": "weather", "arguments": '{"city": "Os'}}
    upstream.say(sse(chunk({"content": "Look."}), chunk({"tool_calls": [half]}), chunk(finish="length")))
    choice = chat(proxy_with(mode="repair"), stream, max_tokens=1000)
    assert (choice.message.content, choice.finish_reason, len(upstream.requests)) == ("Look.", "length", 2)
