"""`toolemu_mode=auto`, and the modes that users choose. tests/exchange has each decision in detail."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.clients import HTTP, QUESTION, REQUEST, calls_of, chat, fresh_model, post
from tests.support.replies import block, error, native_chat
from tests.support.upstream import canary_name, drops_tools
from toolemu.lab.gateway import json_answer

OSLO = block("weather", city="Oslo")
CALLED = [("weather", {"city": "Oslo"})]


@pytest.fixture
def auto(proxy_with):
    return proxy_with()


def calls_canary(request):
    return native_chat(request.json, canary_name(request)) if "tools" in request.json else "No."


def calls_weather(request):
    return native_chat(request.json, "weather", '{"city":"Oslo"}')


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
        assert probe.json.keys().isdisjoint({"tool_choice", "temperature"})
    assert f"learnt for '{model}' at {upstream.url}/v1: mode=emulate (dropped" in auto.log()


def test_native_is_byte_for_byte(auto, upstream, stream):
    upstream.on_probe = calls_canary
    answer = native_chat({"stream": stream}, "undeclared", "{not JSON", OSLO)
    upstream.say(answer)
    content = json.dumps({**REQUEST, "model": fresh_model(), "stream": stream}, indent=5).encode()
    response = HTTP.post(f"{auto.url}/v1/chat/completions", content=content)
    assert upstream.requests[0].body == content
    assert response.content == (b"".join(answer.body) if stream else answer.body)
    assert len(upstream.probes) == 1


def test_a_refusal_is_found_at_once_or_when_it_starts(auto, upstream, stream):
    def refusing(otherwise):
        refusal = error(400, "This model does not support tools.")
        return lambda request: refusal if "tools" in request.json else otherwise(request)

    once_native = fresh_model()
    upstream.on_probe = calls_canary
    upstream.say(calls_weather)
    chat(auto, stream, model=once_native)
    upstream.on_probe = refusing(drops_tools)
    upstream.say(refusing(lambda _: OSLO))
    for model in (fresh_model(), once_native):
        assert calls_of(chat(auto, stream, model=model)) == CALLED


def test_a_probe_that_times_out_does_not_cost_the_client_its_call(proxy_with, upstream):
    upstream.on_probe = lambda request: (request.hung_up(20), "No.")[1]
    upstream.say(OSLO)
    assert calls_of(chat(proxy_with(probe_timeout=2), False, model=fresh_model())) == CALLED


def test_concurrent_requests_share_one_probe(auto, upstream, stream):
    upstream.on_probe = lambda request: (time.sleep(0.2), drops_tools(request))[1]
    upstream.say(OSLO)
    model = fresh_model()
    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(lambda _: calls_of(chat(auto, stream, model=model)), range(12)))
    assert (results, len(upstream.probes)) == ([CALLED] * 12, 2)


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


def test_the_model_list_offers_tools_in_each_vendors_own_field(by_model, upstream):
    def listed(parameters, has_calling):
        fields = {"supported_parameters": parameters, "capabilities": {"function_calling": has_calling}}
        return {"data": [{"id": "unknown", **fields}]}

    upstream.say(json_answer(listed(["seed"], False)))
    assert HTTP.get(f"{by_model.url}/v1/models").json() == listed(["seed", "tools", "tool_choice"], True)
