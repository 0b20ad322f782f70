"""With default options, each fault of a gateway, and each pair of them, ends in the right call."""

import itertools
import random

import pytest

from tests.support.offline import OfflineProxy
from tests.support.replies import block, error, text_answer
from tests.support.requests import BODIES, request_in
from tests.support.simulated import FAULTS, INWARD, OUTWARD, AwkwardGateway, weather_model
from tests.support.turns import calls_in
from tests.support.upstream import is_canary

RIGHT = [("weather", {"city": "Oslo & <Bergen>"})]
every_api = pytest.mark.parametrize("api", BODIES)
# Escaping that follows another fault's escaping is two layers, which no gateway is known to add.
PAIRS = [
    pair for pair in itertools.combinations(FAULTS, 2) if set(pair) != {"our tag escaped", "HTML escaped"}
]


def behind(*faults, **settings):
    gateway = AwkwardGateway(faults, clock=lambda: proxy.now)
    proxy = OfflineProxy(gateway, **settings)
    return proxy, gateway


def assert_heals(faults, api, stream):
    proxy, gateway = behind(*faults)
    request = request_in(api, stream, gateway.base_path)
    assert calls_in(proxy.post(*request), api) == RIGHT, proxy.log
    probes = list(filter(is_canary, gateway.accepted))
    assert len(probes) <= (6 if set(faults) - {"Chat only"} else 3)
    assert not any(b"SECRET" in probe.body or b"weather" in probe.body for probe in probes)
    learnt = list(proxy.log)
    assert len(set(learnt)) == len(learnt)
    proxy.now += 10
    again = proxy.post(*request)
    assert (calls_in(again, api), len(again.sent), proxy.log) == (RIGHT, 1, learnt)


@every_api
@pytest.mark.parametrize("faults", [(), *((fault,) for fault in FAULTS)], ids=str)
def test_each_fault(faults, api, stream):
    assert_heals(faults, api, stream)


@every_api
def test_random_pairs_of_faults(api, stream):
    for pair in random.Random(f"{api} {stream}").sample(PAIRS, 40):
        assert_heals(pair, api, stream)


@every_api
def test_many_faults_at_once(api, stream):
    faults = ("rate limit", "tags swallowed", "system dropped", "output cap", "text only", "odd base path")
    assert_heals(faults, api, stream)


@pytest.mark.parametrize("fault", [*INWARD, *OUTWARD])
def test_a_mangled_tag_does_not_cost_the_system_message(fault):
    proxy, _ = behind(fault)
    assert proxy.post(*request_in("chat", False)).sent[-1]["messages"][0]["role"] == "system"


def test_a_call_to_an_invented_tool_does_not_prove_that_the_tools_arrive():
    proxy, gateway = behind("system dropped")
    gateway.model = lambda prompt: weather_model(prompt) if "function_name" in prompt else block("list_files")
    assert calls_in(proxy.post(*request_in("chat", False)), "chat") == RIGHT


@pytest.mark.parametrize("lapses", [1, 2])
def test_a_model_that_fails_to_call_by_chance_changes_no_field(lapses):
    proxy, gateway = behind()
    replies = iter(["No."] * (1 + lapses))
    gateway.model = lambda prompt: next(replies, None) or weather_model(prompt)
    system = proxy.post(*request_in("chat", False)).sent[-1]["messages"][0]
    assert (system["role"], "<function_call>" in system["content"]) == ("system", True)


def test_a_probes_call_in_a_fence_is_no_mangled_tag():
    proxy, gateway = behind()
    gateway.model = lambda prompt: f"You could write:\n```\n{weather_model(prompt)}\n```\nShall I?"
    proxy.post(*request_in("chat", False))
    assert not any(b"action_call" in request.body for request in gateway.accepted)


def test_the_users_settings_win_over_what_is_learnt():
    proxy, gateway = behind("tags swallowed", "output cap", tag="function_call", profile=("max_tokens=4000",))
    result = proxy.post(*request_in("chat", False))
    assert result.sent[-1]["max_tokens"] == 4000
    assert not any(b"action_call" in request.body for request in gateway.accepted)


def test_what_cannot_be_healed_is_logged_once_with_the_command_that_examines_it():
    proxy = OfflineProxy(lambda request: text_answer(request, "Hello."))
    outcomes = [proxy.post(*request_in("chat", False, "/t/SECRET-KEY/v1")).outcome for _ in range(2)]
    [line] = [line for line in proxy.log if "toolemu probe" in line]
    assert all(outcome.unhealed for outcome in outcomes)
    assert "SECRET" not in "".join(proxy.log)
    assert line.endswith("--model m")


def test_a_gateway_that_starts_to_mangle_is_probed_again():
    proxy, gateway = behind()
    request = request_in("chat", False)
    proxy.post(*request)
    gateway.faults = ("tags renamed",)
    assert proxy.post(*request).outcome.unhealed
    assert calls_in(proxy.post(*request), "chat") == RIGHT


@pytest.mark.parametrize(
    ("message", "limit"),
    [
        (
            "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for m-20241022",
            8192,
        ),
        ("<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]", 8192),
        ("max_tokens is too large: 32000. This model supports at most 16,384 completion tokens", 16384),
        ("max_tokens参数非法：限制数值范围[1,4095]", 4095),
        ("max_tokens is too large", 8192),
        ("This model's maximum context length is 32768 tokens. However, you requested 43000 tokens", 8192),
    ],
)
def test_a_cap_is_read_from_the_error_or_found_by_trying(message, limit):
    def gateway(request):
        return error(400, message) if request.json["max_tokens"] > limit else text_answer(request, "Hi.")

    result = OfflineProxy(gateway).post(*request_in("chat", False, tools=None))
    assert (result.status, result.sent[-1]["max_tokens"]) == (200, limit)


def test_a_thinking_budget_stays_below_the_cap():
    proxy, _ = behind("output cap")
    result = proxy.post(*request_in("messages", False, thinking={"type": "enabled", "budget_tokens": 31999}))
    assert result.sent[-1]["thinking"]["budget_tokens"] < result.sent[-1]["max_tokens"] == 8192


@pytest.mark.parametrize(
    "message", ["Image is too large", "Could not decode image", "Something else is wrong"]
)
def test_an_error_that_no_remedy_cures_reaches_the_client_and_teaches_nothing(message):
    proxy = OfflineProxy(lambda request: error(400, message), mode="emulate")
    result = proxy.post(*request_in("chat", False))
    assert (result.status, result.json["error"]["message"], proxy.log) == (400, message, [])


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        ("Unknown: reasoning_effort", {"reasoning_effort": "low"}),
        ("This model's maximum context length is 32768 tokens.", {"max_tokens": 12000}),
    ],
    ids=["the client's own option", "an overflow that the limit did not cause"],
)
def test_what_the_client_chose_is_not_changed_on_slight_evidence(message, fields):
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], **fields}
    result = OfflineProxy(lambda _: error(400, message)).post("/v1/chat/completions", request)
    assert (result.status, result.sent) == (400, [request])


def test_a_rule_renames_a_model_and_gives_it_the_profile_of_its_new_name():
    rules = (
        "model=*HAIKU* send_as=qwen3",
        "host=gateway.invalid model=qwen* max_tokens=99",
        "host=other tag=x",
    )
    proxy, gateway = behind(profile=rules)
    for tools in (None, BODIES["chat"]["tools"]):
        sent = proxy.post(*request_in("chat", False, model="claude-haiku", tools=tools)).sent[-1]
        assert sent["max_tokens"] == 99
    assert {request.json["model"] for request in gateway.accepted} == {"qwen3"}
