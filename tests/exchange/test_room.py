"""A full context, for the agents that would stop at one. The gateways are scripted."""

import json

import pytest

from tests.support.clients import QUESTION, WEATHER, call_and_result
from tests.support.offline import OfflineProxy
from tests.support.replies import block, error, sse, text_answer
from toolemu.prompt.old_results import LEFT_OUT

FULL = "the request exceeds the available context size"
RESULTS = [f"Result {number}. " + "x" * 2000 for number in range(8)]


def request_with(results, **fields):
    rounds = (call_and_result(f"c{n}", "weather", text, city=str(n)) for n, text in enumerate(results))
    messages = [QUESTION, *(message for each in rounds for message in each)]
    return {"model": "m", "messages": messages, "tools": [WEATHER], **fields}


def post(agent, body, window=9000, refusal=None):
    def gateway(request):
        if len(request.body) > window:
            return refusal or error(400, FULL)
        return text_answer(request, block("weather", city="Oslo"))

    return OfflineProxy(gateway, mode="emulate").post("/v1/chat/completions", body, {"user-agent": agent})


@pytest.mark.parametrize(
    ("agent", "system", "count"),
    [
        ("codex_exec/0.177", "Be brief.", 1_000_000),
        ("GeminiCLI/0.72", "Be brief.", 600_000),
        ("ls/JS 5.23.2", "You are an agent in the Continue CLI. Be brief.", 0),
    ],
)
def test_the_oldest_results_make_room_and_the_count_makes_the_agent_compact(agent, system, count):
    request = request_with(["Deleted.", *RESULTS])
    request["messages"].insert(0, {"role": "system", "content": system})
    result = post(agent, request)
    prompt = json.dumps(result.sent[-1])
    assert [text in prompt for text in RESULTS] == [False] * 6 + [True] * 2
    assert ("Deleted." in prompt, prompt.count(LEFT_OUT)) == (True, 6)
    assert (result.outcome.reasks, result.outcome.dialects) == (["overflow"] * 2, ["instructed"])
    assert 0 < result.outcome.prompt_tokens < 9000
    assert result.json["usage"]["prompt_tokens"] == (count or result.outcome.prompt_tokens)


def test_a_request_for_a_summary_keeps_its_true_count():
    result = post("codex", request_with(RESULTS, tool_choice="none"))
    assert (result.status, result.json["usage"]["prompt_tokens"]) == (200, result.outcome.prompt_tokens)


def test_an_overflow_inside_a_stream_is_healed_too():
    result = post("codex", request_with(RESULTS, stream=True), refusal=sse({"error": {"message": FULL}}))
    assert (result.status, result.outcome.error, b"Oslo" in result.body) == (200, "", True)


@pytest.mark.parametrize(
    ("agent", "results", "requests"),
    [("claude-cli/2", RESULTS, 1), ("codex", ["x" * 20_000], 1), ("codex", [RESULTS[0], "x" * 20_000], 2)],
    ids=["it compacts at the error", "the last result stays", "nothing more can go"],
)
def test_otherwise_the_agent_gets_the_error(agent, results, requests):
    result = post(agent, request_with(results))
    assert (result.json["error"]["code"], len(result.sent)) == ("context_length_exceeded", requests)


def test_another_error_shortens_nothing():
    result = post("codex", request_with(RESULTS), refusal=error(400, "No such model."))
    assert (result.status, len(result.sent)) == (400, 1)
