"""A prompt that a scripted gateway cuts without a word."""

import json

import pytest

from tests.support.clients import REQUEST, tool
from tests.support.offline import OfflineProxy
from tests.support.replies import block, chunk, sse
from tests.support.requests import request_in

LONG = [{"role": "user", "content": "Some words of a long history. " * 2000}]


def counting(count):
    def gateway(request):
        usage = count(len(json.dumps(request.json["messages"])) // 4, request.json["messages"][0]["content"])
        is_told = not request.json.get("stream") or "stream_options" in request.json
        return sse(
            chunk({"content": block("weather", city="Oslo")}, "stop", usage=usage if is_told else None)
        )

    return OfflineProxy(gateway, mode="emulate", upstream_api="chat")


@pytest.mark.parametrize(
    ("api", "field"), [("chat", "messages"), ("messages", "messages"), ("responses", "input")]
)
def test_it_is_the_apis_error_for_a_full_context(api, field, stream):
    proxy = counting(lambda tokens, _: {"prompt_tokens": min(tokens, 3000)})
    request = request_in(api, stream, **{field: LONG})
    first, retry = proxy.post(*request), proxy.post(*request)
    for result in (first, retry):
        assert b"context_length_exceeded" in result.body
        assert b"prompt is too long" in result.body
        assert b"Oslo" not in result.body
    assert (retry.sent, retry.status) == ([], 200 if stream and api == "responses" else 400)
    assert proxy.post(*request_in(api, stream)).outcome.error == ""


def test_a_count_that_names_its_cached_tokens_is_no_cut():
    proxy = counting(
        lambda tokens, _: {"prompt_tokens": 2048, "prompt_tokens_details": {"cached_tokens": tokens - 2048}}
    )
    result = proxy.post("/v1/chat/completions", {**REQUEST, "messages": LONG})
    assert (result.status, len(result.sent)) == (200, 1)


def test_a_count_that_leaves_them_out_is_checked_once():
    proxy = counting(lambda tokens, start: {"prompt_tokens": tokens if start[0].isdigit() else 2048})
    results = [proxy.post("/v1/chat/completions", {**REQUEST, "messages": LONG}) for _ in range(2)]
    assert [(result.status, len(result.sent)) for result in results] == [(200, 2), (200, 1)]


def test_a_prompt_of_twice_the_length_is_checked_anew():
    proxy = counting(lambda tokens, start: {"prompt_tokens": tokens if start[0].isdigit() else 2048})
    results = [proxy.post("/v1/chat/completions", {**REQUEST, "messages": LONG * n}) for n in (1, 3)]
    assert [len(result.sent) for result in results] == [2, 2]


def test_a_check_that_gets_no_count_leaves_the_reply():
    proxy = counting(lambda _, start: None if start[0].isdigit() else {"prompt_tokens": 2048})
    assert b"Oslo" in proxy.post("/v1/chat/completions", {**REQUEST, "messages": LONG}).body


@pytest.mark.parametrize(("window", "status"), [(4096, 400), (4095, 400), (4098, 400), (4200, 200)])
def test_a_slight_cut_shows_when_the_count_is_the_size_of_a_window(window, status):
    proxy = counting(lambda tokens, _: {"prompt_tokens": min(tokens, window)})
    messages = [{"role": "user", "content": "word " * 4000}]
    assert proxy.post("/v1/chat/completions", {**REQUEST, "messages": messages}).status == status


def test_a_cut_of_long_definitions_lowers_their_budget():
    proxy = counting(lambda tokens, _: {"prompt_tokens": min(tokens, 2048)})
    tools = [tool(f"f{n}", text={"description": "Many words. " * 100}) for n in range(40)]
    statuses = [proxy.post("/v1/chat/completions", {**REQUEST, "tools": tools}).status for _ in range(2)]
    assert statuses == [400, 200]
