"""What a probe and the traffic decide, on a fake clock. The gateways are scripted."""

import itertools
import json
from pathlib import Path

import pytest

from tests.support.clients import QUESTION, REQUEST
from tests.support.offline import ORIGIN, OfflineProxy
from tests.support.replies import block, chunk, data, error, native_chat, sse, text_answer
from tests.support.requests import BODIES, request_in
from tests.support.simulated import AwkwardGateway
from tests.support.upstream import canary_name, is_canary
from toolemu.exchange.knowledge import MAX_ENTRIES, Key, Knowledge, Lesson
from toolemu.lab.gateway import SSE, Answer, chat_answer, json_answer

CHAT = "/v1/chat/completions"
DAY = 24 * 3600
ERRORS = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/refusals.jsonl").read_text().splitlines()
]
REFUSALS = [case for case in ERRORS if case["is_tools_refusal"]] + [
    {"vendor": "unheard of", "status": 418, "body": ["nein"]},
    {"vendor": "forbidden", "status": 403, "body": {"detail": "Not on your plan"}},
    {"vendor": "inside a 200", "status": 200, "body": {"error": {"message": "nein"}}},
]
LOOK_ALIKES = [case for case in ERRORS if not case["is_tools_refusal"]]
VENDORS = ["https://api.openai.com:443", "https://api.anthropic.com:443", "https://acme.openai.azure.com:443"]
by_vendor = lambda case: case["vendor"]  # noqa: E731


def native(request):
    if not request.json.get("tools"):
        return AwkwardGateway()(request)
    return native_chat(request.json, canary_name(request) if is_canary(request) else "weather")


def dropping(request):
    return AwkwardGateway()(request)


def probes_are(answer, otherwise=dropping):
    return lambda request: (
        (answer(request) if callable(answer) else answer) if is_canary(request) else otherwise(request)
    )


def tools_get(case):
    return lambda request: (
        json_answer(case["body"], case["status"]) if "tools" in request.json else dropping(request)
    )


def has_call(result):
    return b'"tool_calls"' in result.body and result.status == 200


def modes(proxy, count, body=REQUEST):
    return [proxy.post(CHAT, body).outcome.mode for _ in range(count)]


@pytest.mark.parametrize("origin", VENDORS)
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("status", [200, 400, 404, 429, 503])
def test_a_known_vendor_gets_the_clients_request_and_nothing_else(origin, api, status, stream):
    seen = []
    answer = error(status, "max_tokens is too large, or that item is not found")
    proxy = OfflineProxy(
        lambda request: seen.append(request) or (text_answer(request, "Hi") if status == 200 else answer),
        origin,
    )
    path, body = request_in(api, stream)
    content = json.dumps(body, indent=3).encode()
    assert [proxy.post(path, content).status for _ in range(2)] == [status] * 2
    assert [(request.target, request.body) for request in seen] == [(path, content)] * 2


@pytest.mark.parametrize("case", LOOK_ALIKES, ids=by_vendor)
def test_a_known_vendor_is_emulated_only_when_it_refuses_the_tools(case):
    assert modes(OfflineProxy(tools_get(case), VENDORS[0]), 1) == ["native"]
    refusal = {"status": 400, "body": {"error": {"message": "tools is not supported in this model."}}}
    proxy = OfflineProxy(tools_get(refusal), VENDORS[0])
    assert [len(proxy.post(CHAT, REQUEST).sent) for _ in range(2)] == [2, 1]


@pytest.mark.parametrize(
    "is_refused",
    [
        lambda body: body.get("reasoning_effort") != "none",
        lambda body: len(body["tools"][0]["function"]["description"]) > 1024,
        lambda body: not body["tools"][0]["function"]["parameters"]["properties"],
        lambda body: "stream_options" in body or "temperature" in body or "tool_choice" in body,
        lambda body: body["tools"][0]["function"]["name"] != "weather",
    ],
    ids=["effort", "long description", "no properties", "options", "any tool but the client's"],
)
def test_a_picky_native_endpoint_is_never_emulated(is_refused, stream):
    proxy = OfflineProxy(
        lambda r: error(400, "No.") if "tools" in r.json and is_refused(r.json) else native(r)
    )
    body = {**REQUEST, "reasoning_effort": "none", "stream": stream}
    results = [proxy.post(CHAT, body) for _ in range(2)]
    assert [(result.sent[-1], has_call(result)) for result in results] == [(body, True)] * 2
    assert len(results[1].sent) == 1


@pytest.mark.parametrize("case", REFUSALS, ids=by_vendor)
@pytest.mark.parametrize("was_native", [False, True])
def test_a_refusal_is_found_at_once_or_when_it_starts(case, was_native, stream):
    proxy, body = OfflineProxy(native), {**REQUEST, "stream": stream}
    if was_native:
        assert modes(proxy, 1) == ["native"]
    proxy.script = tools_get(case)
    first = proxy.post(CHAT, body)
    assert has_call(first)
    assert body in first.sent, "the client's own request is the evidence"
    proxy.now += DAY
    assert len(proxy.post(CHAT, body).sent) == 1


@pytest.mark.parametrize(
    "case", [*LOOK_ALIKES, {"vendor": "outage", "status": 503, "body": {}}], ids=by_vendor
)
def test_another_error_overturns_nothing_and_is_seldom_probed(case):
    proxy = OfflineProxy(native)
    proxy.post(CHAT, REQUEST)
    proxy.script = probes_are(native, tools_get(case))
    results = [proxy.post(CHAT, REQUEST) for _ in range(3)]
    assert [(result.status, result.json) for result in results] == [(case["status"], case["body"])] * 3
    assert all("tools" in body for result in results for body in result.sent)
    assert len(results[-1].sent) == 1 or "support" in json.dumps(case["body"])


@pytest.mark.parametrize(
    "answer",
    [
        error(429, "Slow down"),
        error(503, "Down"),
        lambda request: chat_answer(request.json, "", "length"),
        Answer([1e9], 200, SSE),
        Answer(b"<html>"),
    ],
    ids=["429", "down", "cut off", "slow", "no reply"],
)
def test_when_unsure_it_emulates_and_probes_again_after_a_growing_back_off(answer, stream):
    proxy, probed_at = OfflineProxy(probes_are(answer)), []
    while proxy.now < 2000:
        result = proxy.post(CHAT, {**REQUEST, "stream": stream})
        assert has_call(result)
        assert result.seconds <= 60
        probed_at += [proxy.now] * (len(result.sent) > 1)
        proxy.now += 20
    waits = [later - earlier for earlier, later in itertools.pairwise(probed_at)]
    assert 2 <= len(waits) <= 3
    assert 60 <= waits[0] < waits[-1]
    proxy.script, proxy.now = native, proxy.now + DAY
    assert modes(proxy, 1) == ["native"]


def test_a_refusal_is_learnt_even_if_the_rest_of_the_probe_is_too_slow():
    echoes = iter([lambda request: text_answer(request, "No.")])
    slow = probes_are(lambda request: next(echoes, lambda _: Answer([1e9], 200, SSE))(request))
    proxy = OfflineProxy(lambda request: error(400, "No.") if "tools" in request.json else slow(request))
    assert has_call(proxy.post(CHAT, REQUEST))
    proxy.now += DAY
    assert len(proxy.post(CHAT, REQUEST).sent) == 1


def test_billed_tokens_prove_nothing():
    def billing(request):
        usage = {"prompt_tokens": len(request.body)}
        return (
            sse(chunk({"content": "No."}, "stop", usage=usage))
            if "tools" in request.json
            else dropping(request)
        )

    assert modes(OfflineProxy(billing), 1) == ["emulate"]


def test_a_lesson_expires():
    proxy = OfflineProxy(dropping, verdict_ttl=100)
    counts = []
    for proxy.now in (0, 99, 101):
        counts.append(len(proxy.post(CHAT, REQUEST).sent))
    assert counts == [3, 1, 3]


@pytest.mark.parametrize(
    ("path", "headers", "is_stranger"),
    [
        (CHAT, {"authorization": "Bearer b"}, True),
        (f"{CHAT}?key=b", {"authorization": "Bearer a"}, True),
        (CHAT, {"x-api-key": "a"}, False),
        (CHAT, {"authorization": "Bearer a", "x-portkey-trace-id": "1", "x-session-token": "2"}, False),
    ],
)
def test_a_lesson_is_for_one_credential(path, headers, is_stranger):
    proxy = OfflineProxy(dropping)
    proxy.post(CHAT, REQUEST, {"authorization": "Bearer a"})
    assert (len(proxy.post(path, REQUEST, headers).sent) > 1) is is_stranger


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, {"model": "m", "messages": [QUESTION]}),
        ("/v1/responses", {"model": "m", "input": "Hi", "tools": [{"type": "web_search"}]}),
        ("/v1/messages/count_tokens", {"model": "m", **BODIES["messages"]}),
    ],
    ids=["no tools", "hosted tools", "counting"],
)
def test_these_need_no_probe(path, body):
    assert OfflineProxy(lambda request: json_answer({})).post(path, body).sent == [body]


@pytest.mark.parametrize(
    ("origin", "settings", "status"),
    [(ORIGIN, {}, 200), (ORIGIN, {"upstream_api": "same"}, 404), (VENDORS[1], {}, 404)],
)
def test_a_count_is_estimated_only_where_translation_is_allowed(origin, settings, status):
    proxy = OfflineProxy(lambda request: error(404, "Not found"), origin, **settings)
    assert proxy.post("/v1/messages/count_tokens", {"model": "m", **BODIES["messages"]}).status == status


def test_a_probe_that_meets_a_quota_ends_at_once():
    result = OfflineProxy(probes_are(error(402, "Pay up"), native)).post(CHAT, REQUEST)
    assert (has_call(result), len(result.sent)) == (True, 2)


def pool(*back_ends):
    turns = itertools.cycle(back_ends)
    return lambda request: next(turns)(request)


def test_a_mixed_pool_never_loses_a_required_call(stream):
    proxy, body = (
        OfflineProxy(pool(native, dropping)),
        {**REQUEST, "tool_choice": "required", "stream": stream},
    )
    assert all(has_call(proxy.post(CHAT, body)) for _ in range(6))


def counted(request):
    answer = native(request)
    return json_answer({**json.loads(answer.body), "usage": {"prompt_tokens": len(request.body) // 4}})


@pytest.mark.parametrize(
    "lapse",
    [
        lambda request: chat_answer(request.json, block("weather", tag="tool_call", city="Oslo")),
        lambda request: sse(chunk({"content": "I don't have any tools."}, "stop")),
        lambda request: sse(chunk({"content": "Done."}, "stop", usage={"prompt_tokens": 12})),
    ],
    ids=["leaks markup", "says so", "counts no tools"],
)
def test_a_native_endpoint_that_lapses_moves_to_emulation(lapse):
    proxy = OfflineProxy(counted)
    assert modes(proxy, 1) == ["native"]
    back_ends = pool(counted, dropping)
    proxy.script = probes_are(
        back_ends, lambda request: lapse(request) if "tools" in request.json else dropping(request)
    )
    proxy.post(CHAT, REQUEST)
    assert modes(proxy, 2) == ["emulate"] * 2


def test_a_native_answer_in_prose_costs_one_request(stream):
    proxy = OfflineProxy(probes_are(native, lambda request: text_answer(request, "It is cold.")))
    counts = [len(proxy.post(CHAT, {**REQUEST, "stream": stream}).sent) for _ in range(3)]
    assert counts == [2, 1, 1]


@pytest.mark.parametrize("api", ["responses", "messages"])
@pytest.mark.parametrize("has_tools", [True, False])
@pytest.mark.parametrize(
    "missing",
    [
        error(404, "model m has no such thing"),
        error(500, "not implemented"),
        error(403, "Missing Authentication Token"),
        error(400, "接口不存在"),
        error(503, "no channel"),
        Answer(b"<!DOCTYPE html><html>", 200, {"content-type": "text/html"}),
    ],
    ids=lambda answer: str(answer.status),
)
def test_a_missing_route_is_found_in_any_wording(api, has_tools, missing):
    proxy = OfflineProxy(lambda request: dropping(request) if CHAT in request.target else missing)
    request = request_in(api, False, **({} if has_tools else {"tools": None}))
    results = [proxy.post(*request) for _ in range(2)]
    assert [(result.status, result.outcome.translated) for result in results] == [(200, True)] * 2
    assert len(results[1].sent) == 1


def test_a_404_about_the_request_is_no_missing_route():
    def vendor(request):
        return error(404, "Item 'rs_1' not found") if b"rs_1" in request.body else text_answer(request, "Hi")

    proxy = OfflineProxy(vendor)
    results = [proxy.post("/v1/responses", {"model": "m", "input": text}) for text in ("rs_1", "Hi", "rs_1")]
    assert [(result.status, result.outcome.translated) for result in results] == [
        (404, False),
        (200, False),
        (404, False),
    ]
    assert len(results[2].sent) == 1


def test_a_404_everywhere_starts_no_translation():
    proxy = OfflineProxy(lambda request: error(404, "No such model"))
    assert proxy.post(*request_in("responses", False)).status == 404
    proxy.script = dropping
    assert not proxy.post(*request_in("responses", False)).outcome.translated


def test_a_404_from_the_learnt_route_ends_translation():
    missing, request = error(404, "No such page"), request_in("responses", False)
    proxy = OfflineProxy(lambda request: dropping(request) if CHAT in request.target else missing)
    assert proxy.post(*request).outcome.translated
    proxy.script = lambda request: missing if CHAT in request.target else dropping(request)
    assert [proxy.post(*request).status for _ in range(2)] == [404, 200]


def test_the_clients_own_429_is_not_held_back():
    result = OfflineProxy(lambda request: error(429, "Slow down"), mode="emulate").post(CHAT, REQUEST)
    assert (result.status, result.seconds, len(result.sent)) == (429, 0, 1)


def test_a_wait_that_the_gateway_names_is_kept():
    answers = iter([native, lambda _: error(429, "Later", **{"retry-after": "40"}), native])
    result = OfflineProxy(lambda request: next(answers)(request)).post(CHAT, REQUEST)
    assert (has_call(result), result.seconds) == (True, 40)


@pytest.mark.parametrize("mode", ["auto", "emulate"])
def test_a_stream_may_last_longer_than_the_timeout_but_not_be_quiet_for_it(mode):
    def slow(gap):
        frames = [part for word in ("a ", "b ", "c ", "d") for part in (gap, data(chunk({"content": word})))]
        script = probes_are(native, lambda _: Answer([*frames, *sse(chunk(finish="stop")).body], 200, SSE))
        return OfflineProxy(script, mode=mode).post(CHAT, {**REQUEST, "stream": True})

    assert (slow(500).outcome.error, slow(500).seconds) == ("", 2000)
    assert slow(700).outcome.error == "upstream_timeout"


def test_knowledge_forgets_its_oldest_entry_when_it_is_full():
    knowledge = Knowledge()
    keys = [Key("scope", "url", "chat", str(n)) for n in range(MAX_ENTRIES + 1)]
    for key in keys:
        knowledge.learn(key, "mode", Lesson("emulate", "", until=1))
    assert [key for key in keys if not knowledge.lessons(key, now=0)] == keys[:1]
