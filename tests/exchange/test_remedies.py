"""Errors that look curable and are not. Each costs one request, and changes nothing of the client's."""

import pytest

from tests.support.clients import REQUEST
from tests.support.offline import OfflineProxy, run
from tests.support.replies import error, text_answer
from tests.support.requests import BODIES
from tests.support.turns import played

WITH_IMAGE = {"messages": BODIES["chat"]["messages"]}
REPAIR = {"settings": {"mode": "repair"}}


@pytest.mark.parametrize(
    ("message", "request_"),
    [
        ("Your balance is 4096.", {"max_tokens": 32000}),
        ("max_tokens is below minimum 1024", {"max_tokens": 32000}),
        ("max_tokens is at most 4096", {"max_tokens": 32000, "settings": {"profile": ("max_tokens=16000",)}}),
        ("The prompt is too long.", {"max_tokens": 32000}),
        ("The image is too large.", WITH_IMAGE),
        ("The prompt is too long.", WITH_IMAGE),
        ("Images are not supported.", {**WITH_IMAGE, "settings": {"profile": ("images=true",)}}),
        ("reasoning_effort is unknown", {"reasoning_effort": "low"}),
        ("System role not supported", REPAIR),
        ("A thought_signature is missing", {}),
        ("Unexpected role 'user' after role 'tool'", {}),
        ("Bad response_format", {"tools": [], "response_format": {"type": "json_object"}, **REPAIR}),
        ("The prompt is too long.", {"tools": [], "response_format": {"type": "json_object"}}),
    ],
)
def test_an_error_that_no_remedy_fits_goes_to_the_client(message, request_):
    result = played(error(400, message), **request_)
    assert (result.status, len(result.sent)) == (400, 1)


def test_a_remedy_is_not_tried_twice():
    assert len(played(error(400, "System role not supported")).sent) == 2


@pytest.mark.parametrize(("then", "told"), [(418, 400), (401, 401)])
def test_the_error_after_a_hunch_is_told_only_if_it_is_about_access(then, told):
    assert played(error(400, "No."), error(then, "No."), **WITH_IMAGE).status == told


def test_the_error_after_a_sure_remedy_is_the_one_that_is_told():
    assert played(error(400, "System role not supported"), error(418, "No.")).status == 418


def test_a_spent_quota_is_not_waited_for():
    result = played("", error(429, "insufficient_quota"))
    assert (result.status, result.seconds) == (429, 0)


def test_a_wait_that_keeps_being_asked_for_grows():
    result = played("", error(429, "Slow down.", **{"retry-after": "1"}))
    assert (result.status, len(result.sent)) == (429, 6)


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_a_cap_keeps_the_clients_name_for_its_limit(name):
    [sent] = played("Hi.", settings={"profile": ("max_tokens=100",)}, **{name: 32000}).sent
    assert {key: value for key, value in sent.items() if key.startswith("max_")} == {name: 100}


def test_a_limit_is_renamed_only_if_there_is_one_and_the_api_has_the_name():
    profile = ("max_completion_tokens=true",)
    assert played("Hi.", settings={"profile": profile}).status == 200
    body = {"model": "m", **BODIES["messages"]}
    [sent] = run("/v1/messages", body, lambda asked: text_answer(asked, "Hi."), profile=profile).sent
    assert sent["max_tokens"] == 32000


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"stream": True}, {"include_usage": True}),
        ({"stream": True, "stream_options": {"include_usage": False}}, {"include_usage": False}),
        ({}, None),
    ],
)
def test_a_count_is_asked_for_only_in_a_long_streamed_request_that_does_not_say(fields, options):
    long = [{"role": "user", "content": "word " * 2000}]
    assert played("Hi.", messages=long, **fields).sent[0].get("stream_options") == options
    assert "stream_options" not in played("Hi.", stream=True).sent[0]


def test_what_is_learnt_is_logged_once_as_a_rule():
    def no_system(request):
        has_system = request.json["messages"][0]["role"] == "system"
        return error(400, "System role not supported") if has_system else text_answer(request, "Hi.")

    proxy = OfflineProxy(no_system, mode="emulate")
    for _ in range(2):
        proxy.post("/v1/chat/completions", REQUEST)
    [line] = proxy.log
    assert "system_role=false" in line
