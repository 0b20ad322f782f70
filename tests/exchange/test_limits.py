"""Replies at and past a limit, on scripted gateways."""

import gzip
import json

import pytest

from tests.support.clients import REQUEST, tool
from tests.support.offline import OfflineProxy, run
from tests.support.replies import chunk, error, sse, text_answer
from tests.support.requests import request_in
from tests.support.turns import played
from toolemu.policy.draft import MAX_CALLS


@pytest.mark.parametrize(("count", "status"), [(MAX_CALLS, 200), (MAX_CALLS + 1, 502)])
def test_the_number_of_calls(count, status):
    calls = [{"name": "weather", "arguments": {"city": str(number)}} for number in range(count)]
    reply = f"<function_call>{json.dumps(calls)}</function_call>"
    result = run("/v1/chat/completions", REQUEST, lambda request: text_answer(request, reply), retries=0)
    assert (result.status, result.outcome.error) == (status, "" if status == 200 else "too_large")


@pytest.mark.parametrize(("finish", "is_delivered"), [("tool_calls", True), ("length", False)])
def test_a_native_call_with_no_arguments_is_whole_unless_it_was_cut(finish, is_delivered):
    call = {"index": 0, "id": "c", "type": "function", "function": {"name": "weather"}}
    answer = sse(chunk({"tool_calls": [call]}), chunk(finish=finish))
    result = run(*request_in("messages", False), lambda _: answer, mode="native", upstream_api="chat")
    assert any(block["type"] == "tool_use" for block in result.json["content"]) is is_delivered


def test_the_size_of_an_errors_body():
    result = played(error(400, "x" * 5000), settings={"max_reply_bytes": 2048})
    assert (result.status, result.outcome.error) == (502, "too_large")


def test_the_size_of_tools_that_came_compressed():
    body = gzip.compress(json.dumps({**REQUEST, "tools": [tool("f", x={"title": "x" * 5000})]}).encode())
    proxy = OfflineProxy(None, mode="emulate", max_tool_bytes=2048)
    assert proxy.post("/v1/chat/completions", body, {"content-encoding": "gzip"}).outcome.error == "too_large"
