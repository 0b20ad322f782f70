import pytest

from tests.support.clients import QUESTION, REQUEST, call_and_result
from tests.support.offline import run
from tests.support.replies import block, text_answer

WRAPPED = '<function_result name="shell">4.17</function_result>'


@pytest.mark.parametrize(("result", "withheld"), [("4.17", ["result_tag"]), (WRAPPED, [])])
def test_our_own_tag_never_goes_into_a_value_unless_it_was_content(result, withheld):
    request = {**REQUEST, "messages": [QUESTION, *call_and_result("a", "shell", result, command="cat v")]}
    reply = block("weather", city=WRAPPED)
    ended = run("/v1/chat/completions", request, lambda request: text_answer(request, reply))
    assert (ended.outcome.withheld, len(ended.outcome.dialects)) == (withheld, 0 if withheld else 1)


def test_a_reply_that_copies_its_result_is_asked_for_in_words():
    request = {**REQUEST, "messages": [QUESTION, *call_and_result("a", "shell", "4.17", command="cat v")]}
    replies = iter([WRAPPED, "It is 4.17."])
    ended = run("/v1/chat/completions", request, lambda request: text_answer(request, next(replies)))
    assert ended.json["choices"][0]["message"]["content"] == "It is 4.17."
    assert ended.outcome.reasks == ["result_tag"]
