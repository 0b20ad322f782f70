"""Requests that get one attempt, with nothing more billed. The gateways are scripted."""

import pytest

from tests.support.clients import QUESTION, REQUEST
from tests.support.offline import OfflineProxy, run
from tests.support.replies import error, text_answer
from tests.support.requests import request_in


def test_a_full_context_starts_no_search_for_another_route():
    full = error(400, "the request exceeds the available context size")
    result = OfflineProxy(lambda _: full, mode="emulate").post(
        *request_in("responses", False, max_output_tokens=9)
    )
    assert (result.json["error"]["code"], len(result.sent)) == ("context_length_exceeded", 1)


@pytest.mark.parametrize("status", [401, 402, 403])
def test_an_error_about_access_gets_no_remedy_whatever_it_says(status):
    refusal = error(status, "You asked for a max_tokens of 32000, but can only afford 4000.")
    result = run("/chat/completions", {**REQUEST, "max_tokens": 32000}, lambda _: refusal)
    assert (result.status, len(result.sent)) == (status, 1)


def test_a_lone_hosted_tool_that_may_not_be_used_is_no_error():
    body = {"model": "m", "messages": [QUESTION], "tools": [{"type": "x_search"}], "tool_choice": "none"}
    assert run("/chat/completions", body, lambda asked: text_answer(asked, "Cold.")).status == 200
