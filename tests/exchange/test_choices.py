"""What the user has set holds, whatever a probe finds, and traffic that is not ours is left alone."""

import json

import pytest

from tests.support.clients import QUESTION, REQUEST, call_and_result
from tests.support.offline import ORIGIN, OfflineProxy
from tests.support.replies import error, text_answer
from tests.support.simulated import AwkwardGateway
from tests.support.turns import played
from tests.support.upstream import is_canary
from toolemu.exchange import open_exchange
from toolemu.exchange.knowledge import Knowledge
from toolemu.settings import Settings
from toolemu.wire import Request

CHAT = "/v1/chat/completions"
HOSTED = {"type": "x_search"}
UPGRADE = ((b"upgrade", b"websocket"),)


@pytest.mark.parametrize(
    ("method", "path", "headers", "body", "settings"),
    [
        ("PUT", CHAT, (), json.dumps(REQUEST), {}),
        ("POST", "/v1/models", (), json.dumps(REQUEST), {}),
        ("POST", CHAT, (), "not JSON", {}),
        ("GET", CHAT, UPGRADE, "", {}),
        ("GET", "/v1/responses", (), "", {}),
        ("GET", "/v1/responses", UPGRADE, "", {"mode": "native"}),
        ("GET", "/cars/models", (), "", {}),
        ("GET", "/v1/models", (), "", {"mode": "native"}),
        ("GET", "/api/tags", ((b"cookie", b"a=b"),), "", {}),
        ("DELETE", "/api/tags", (), "", {}),
        ("POST", "/api/show", (), "{}", {}),
    ],
)
def test_a_request_that_is_not_ours(method, path, headers, body, settings):
    request = Request(method, ORIGIN, path, headers, body.encode())
    assert open_exchange(request, Settings(**settings), Knowledge(), 0, 0) is None


@pytest.mark.parametrize(("origin", "mode"), [(ORIGIN, "native"), ("https://api.openai.com:443", "auto")])
def test_a_rule_changes_a_native_request_too(origin, mode):
    proxy = OfflineProxy(
        lambda asked: text_answer(asked, "Hi."), origin, mode=mode, profile=("max_tokens=9",)
    )
    assert proxy.post(CHAT, {**REQUEST, "max_tokens": 99}).sent == [{**REQUEST, "max_tokens": 9}]


@pytest.mark.parametrize(
    ("fault", "field"), [("system dropped", "system_role=true"), ("HTML escaped", "unescape=false")]
)
def test_a_probe_neither_tries_nor_learns_what_the_user_has_set(fault, field):
    proxy = OfflineProxy(AwkwardGateway((fault,)), profile=(field,))
    proxy.post(CHAT, REQUEST)
    assert not any(field.partition("=")[0] in line for line in proxy.log)


def test_an_outage_during_a_probe_changes_no_tag():
    def gateway(request):
        is_emulated_probe = is_canary(request) and "tools" not in request.json
        return error(503, "Busy.") if is_emulated_probe else AwkwardGateway()(request)

    proxy = OfflineProxy(gateway)
    assert len(proxy.post(CHAT, REQUEST).sent) == 3
    assert any("assumed" in line for line in proxy.log)


@pytest.mark.parametrize(("tools", "status"), [([], 200), ([HOSTED], 400)])
def test_a_refused_model_still_answers_without_tools(tools, status):
    result = played("Hi.", tools=tools, settings={"models": ("m=refuse",)})
    assert (result.status, [body["messages"] for body in result.sent]) == (status, [[QUESTION]] * (not tools))


def test_a_history_of_calls_is_emulated_beside_a_hosted_tool():
    history = [QUESTION, *call_and_result("a", "weather", "cold")]
    body = {"model": "m", "messages": history, "tools": [HOSTED], "tool_choice": "none"}
    assert OfflineProxy(AwkwardGateway()).post(CHAT, body).outcome.mode == "emulate"
