"""An endpoint that was found native, and then gives a reply with no call. The gateways are scripted."""

import pytest

from tests.support.clients import QUESTION, REQUEST
from tests.support.offline import OfflineProxy
from tests.support.replies import block, error, native_chat, text_answer
from tests.support.requests import request_in
from tests.support.simulated import AwkwardGateway
from tests.support.upstream import canary_name, is_canary

CHAT = "/v1/chat/completions"
NO_TOOLS = {"model": "m", "messages": [QUESTION]}
OSLO = block("weather", city="Oslo")


def native_proxy():
    proxy = OfflineProxy(
        lambda asked: native_chat(asked.json, canary_name(asked) if is_canary(asked) else "f")
    )
    proxy.post(CHAT, REQUEST)
    return proxy


def next_request_after(reply, cut=False, **fields):
    proxy = native_proxy()
    proxy.script = lambda asked: text_answer(asked, reply, cut)
    proxy.post(CHAT, {**REQUEST, "stream": True, **fields})
    return proxy


def is_still_native(proxy):
    proxy.script = lambda asked: text_answer(asked, "Cold.")
    return proxy.post(CHAT, REQUEST).sent == [REQUEST]


def test_a_call_that_comes_back_as_text_settles_it_with_no_new_probe_for_tools():
    proxy = next_request_after(OSLO)
    proxy.script = AwkwardGateway()
    result = proxy.post(CHAT, REQUEST)
    assert result.outcome.mode == "emulate"
    assert not any("tools" in body for body in result.sent)


@pytest.mark.parametrize(
    ("reply", "request_"),
    [
        (block("another_tool", city="Oslo"), {}),
        (OSLO, {"tool_choice": "none"}),
        (OSLO, {"response_format": {"type": "json_object"}}),
        ("Let me", {"tool_choice": "required", "cut": True}),
    ],
)
def test_a_reply_that_proves_nothing_overturns_nothing(reply, request_):
    assert is_still_native(next_request_after(reply, **request_))


@pytest.mark.parametrize(
    ("failure", "body"),
    [
        (error(401, "Tools are not supported for this key."), REQUEST),
        (error(400, "The prompt is too long."), REQUEST),
        (error(400, "No."), NO_TOOLS),
    ],
)
def test_an_error_that_is_not_about_tools_bills_no_probe(failure, body):
    proxy = native_proxy()
    proxy.script = lambda _: failure
    assert len(proxy.post(CHAT, body).sent) == 1
    assert is_still_native(proxy)


def test_a_probe_that_cannot_tell_leaves_the_verdict():
    proxy = native_proxy()
    proxy.script = lambda _: error(400, "No.")
    proxy.post(CHAT, REQUEST)
    assert is_still_native(proxy)


@pytest.mark.parametrize("failure", [error(401, "No."), error(400, "The prompt is too long.")])
def test_a_trial_that_fails_for_another_reason_proves_no_refusal(failure):
    def gateway(request):
        if "tools" not in request.json:
            return AwkwardGateway()(request)
        return error(400, "No.") if is_canary(request) else failure

    proxy = OfflineProxy(gateway)
    proxy.post(CHAT, REQUEST)
    assert not any("learnt" in line and "mode=emulate" in line for line in proxy.log)


def test_a_translated_trial_delivers_the_vendors_call(stream):
    def picky(request):
        if "tools" not in request.json:
            return AwkwardGateway()(request)
        return (
            error(400, "No.") if is_canary(request) else native_chat(request.json, "weather", '{"city": "A"}')
        )

    result = OfflineProxy(picky, upstream_api="chat").post(*request_in("messages", stream))
    assert b'"tool_use"' in result.body
    assert "tools" in result.sent[-1]


def test_a_call_to_another_name_does_not_pass_the_probe():
    def inventing(request):
        return native_chat(request.json, "search") if "tools" in request.json else AwkwardGateway()(request)

    assert OfflineProxy(inventing).post(CHAT, REQUEST).outcome.mode == "emulate"


def test_a_failure_of_the_servers_own_parser_shows_that_it_has_one():
    def failing(request):
        return error(400, "tool_use_failed") if is_canary(request) else native_chat(request.json, "weather")

    result = OfflineProxy(failing).post(CHAT, REQUEST)
    assert (result.outcome.mode, len(result.sent)) == ("native", 2)
