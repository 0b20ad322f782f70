"""`toolemu_mode=auto`, and the modes that users choose."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.clients import HTTP, QUESTION, REQUEST, calls_of, chat, fresh_model, post
from tests.support.replies import block, chunk, error, native_chat, sse
from tests.support.upstream import canary_name
from toolemu.lab.gateway import chat_answer, json_answer

OSLO = block("weather", city="Oslo")
CALLED = [("weather", {"city": "Oslo"})]
ERRORS = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/refusals.jsonl").read_text().splitlines()
]
REFUSALS = [case for case in ERRORS if case["is_tools_refusal"]] + [
    {"vendor": "unheard of", "status": 418, "body": ["nein"]},
    {"vendor": "forbidden", "status": 403, "body": {"detail": "Not on your plan"}},
    {"vendor": "inside a 200", "status": 200, "body": {"error": {"message": "nein"}}},
]
LOOK_ALIKES = [case for case in ERRORS if not case["is_tools_refusal"]]


@pytest.fixture
def auto(proxy_with):
    return proxy_with()


def calls_canary(request):
    return native_chat(request.json, canary_name(request)) if "tools" in request.json else "No."


def calls_weather(request):
    return native_chat(request.json, "weather", '{"city":"Oslo"}')


def refusing(case, otherwise):
    return lambda request: json_answer(case["body"], case["status"]) if "tools" in request.json else otherwise


def test_a_silent_drop_works_from_the_first_request(auto, upstream, stream):
    upstream.say(OSLO)
    model, secret = fresh_model(), {"role": "user", "content": "SECRET"}
    for _ in range(2):
        assert (
            calls_of(chat(auto, stream, model=model, messages=[secret], user="SECRET", max_tokens=1))
            == CALLED
        )
    assert len(upstream.probes) == 2
    for probe in upstream.probes:
        assert b"SECRET" not in probe.body
        assert b"weather" not in probe.body
        assert (probe.json["max_tokens"], bool(probe.json.get("stream"))) == (1024, stream)
        assert probe.json.keys().isdisjoint({"tool_choice", "temperature"})
    assert f"probe of '{model}' at {upstream.url}: dropped (the tool added 0 prompt tokens)" in auto.log()


def test_native_is_byte_for_byte(auto, upstream, stream):
    upstream.on_probe = calls_canary
    answer = native_chat({"stream": stream}, "undeclared", "{not JSON", OSLO)
    upstream.say(answer)
    content = json.dumps({**REQUEST, "model": fresh_model(), "stream": stream}, indent=5).encode()
    response = HTTP.post(f"{auto.url}/v1/chat/completions", content=content)
    assert upstream.requests[0].body == content
    assert response.content == (b"".join(answer.body) if stream else answer.body)
    assert len(upstream.probes) == 1


@pytest.mark.parametrize("case", REFUSALS, ids=lambda case: case["vendor"])
def test_a_refusal_is_found_at_once_or_when_it_starts(auto, upstream, stream, case):
    once_native = fresh_model()
    upstream.on_probe = calls_canary
    upstream.say(calls_weather)
    chat(auto, stream, model=once_native)
    upstream.on_probe = refusing(case, "No.")
    upstream.say(refusing(case, OSLO))
    for model in (fresh_model(), once_native):
        upstream.probes.clear()
        assert calls_of(chat(auto, stream, model=model)) == CALLED
        assert len(upstream.probes) == 3


@pytest.mark.parametrize("case", LOOK_ALIKES, ids=lambda case: case["vendor"])
def test_a_look_alike_never_switches_a_native_endpoint_off(auto, upstream, case):
    failures = [json_answer(case["body"], case["status"])]  # the canary meets it once too
    upstream.on_probe = lambda request: failures.pop() if failures else calls_canary(request)
    upstream.say(refusing(case, OSLO))
    model = fresh_model()
    for _ in range(2):
        response = post(auto, model=model)
        assert (response.status_code, response.json()) == (case["status"], case["body"])
    assert all("tools" in request.json for request in upstream.requests)


def test_tools_that_cannot_stream_are_still_native(auto, upstream):
    def server(request):
        both = request.json.get("stream") and "tools" in request.json
        return error(500, "Cannot use tools with stream") if both else calls_canary(request)

    upstream.on_probe = server
    upstream.say(calls_weather)
    post(auto, model=fresh_model(), stream=True)
    assert "tools" in upstream.sent


def counting_tools(request):
    return sse(chunk({"content": "Hello."}, "stop", usage={"prompt_tokens": 2000 + len(request.body) // 4}))


def dropping_without_usage(request):
    sees_tool = "check_" in json.dumps(request.json["messages"])
    return sse(chunk({"content": block(canary_name(request)) if sees_tool else "No."}, "stop"))


@pytest.mark.parametrize(
    ("on_probe", "probes", "emulated"),
    [
        (lambda request: f'<tool_call>{{"name": "{canary_name(request)}"}}</tool_call>', 1, True),
        (counting_tools, 2, False),
        (dropping_without_usage, 3, True),
        (sse(chunk({"content": "No."}, "stop")), 3, False),
    ],
    ids=["shown, not parsed", "arrives, not called", "dropped, no usage", "no sign at all"],
)
def test_weaker_signs(auto, upstream, stream, on_probe, probes, emulated):
    upstream.on_probe = on_probe
    upstream.say(OSLO)
    post(auto, model=fresh_model(), stream=stream)
    assert (len(upstream.probes), "tools" not in upstream.sent) == (probes, emulated)


@pytest.mark.parametrize(
    "on_probe",
    [
        error(401, "Bad key"),
        error(429, "Slow down"),
        error(503, "Down"),
        lambda request: chat_answer(request.json, "", "length"),
        lambda request: (request.hung_up(20), "No.")[1],
    ],
    ids=["401", "429", "down", "cut off", "time-out"],
)
def test_without_a_verdict_the_request_is_untouched_and_nothing_is_kept(proxy_with, upstream, on_probe):
    proxy, model = proxy_with(probe_timeout=2), fresh_model()
    upstream.on_probe = on_probe
    upstream.say(OSLO)
    post(proxy, model=model)
    assert upstream.sent == {**REQUEST, "model": model}
    upstream.on_probe = "No."
    assert calls_of(chat(proxy, False, model=model)) == CALLED


def test_concurrent_requests_share_one_probe(auto, upstream, stream):
    upstream.on_probe = lambda _: (time.sleep(0.2), "No.")[1]
    upstream.say(OSLO)
    model = fresh_model()
    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(lambda _: calls_of(chat(auto, stream, model=model)), range(12)))
    assert (results, len(upstream.probes)) == ([CALLED] * 12, 2)


def test_a_verdict_is_for_one_credential_and_expires(proxy_with, upstream):
    upstream.say(OSLO)
    model = fresh_model()
    for key in ("a", "b", "a"):
        post(proxy_with(), model=model, headers={"authorization": f"Bearer {key}"})
    assert [probe.headers["authorization"][-1] for probe in upstream.probes] == ["a", "a", "b", "b"]
    for _ in range(2):
        post(proxy_with(verdict_ttl=1e-6), model=model)
    assert len(upstream.probes) == 8


def test_a_request_with_nothing_to_emulate_needs_no_probe(auto, upstream):
    upstream.say("Hello.")
    assert chat(auto, False, model=fresh_model(), tools=None).message.content == "Hello."
    assert upstream.probes == []


@pytest.fixture
def by_model(proxy_with):
    return proxy_with(models=["leaky-*=repair", "tiny=refuse", "org/*=emulate", "good=native"])


def test_repair_sends_tools_natively_and_reads_leaked_markup(by_model, upstream, stream):
    upstream.say("Look. " + block("weather", tag="tool_call", city="Oslo"), calls_weather)
    for call_id in ("[A-Za-z0-9]{9}", "call_1"):
        choice = chat(by_model, stream, model="leaky-1")
        assert (calls_of(choice), upstream.sent["messages"]) == (CALLED, [QUESTION])
        assert re.fullmatch(call_id, choice.message.tool_calls[0].id)
        assert upstream.sent["tools"] == REQUEST["tools"]
    assert upstream.probes == []


def test_refuse(by_model, upstream, stream):
    response = post(by_model, model="tiny", stream=stream)
    assert (response.status_code, response.json()["error"]["code"]) == (400, "tools_unsupported")
    upstream.say("Hello.")
    assert chat(by_model, stream, model="tiny", tools=None).message.content == "Hello."


def test_the_model_list_says_what_is_known(by_model, upstream):
    upstream.say(OSLO)
    post(by_model, model="probed")
    upstream.say(json_answer({"data": [{"id": name} for name in ("probed", "org/a", "tiny", "unknown")]}))
    listing = HTTP.get(f"{by_model.url}/v1/models").json()["data"]
    assert [model.get("params_schema", {}).get("tools") for model in listing] == [True, True, False, None]
