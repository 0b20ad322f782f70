"""When a reply is asked for again, and what the client gets of the attempts."""

import pytest

from tests.support.clients import QUESTION, call_and_result
from tests.support.replies import block, chunk, error, sse, text_answer
from tests.support.turns import calls_in, played, text_in
from toolemu.prompt import corrections

OSLO, IN_OSLO = block("weather", city="Oslo"), ("weather", {"city": "Oslo"})
DOUBTFUL = f"{OSLO}\n{OSLO}"
OFF_SCHEMA = block("weather", days=2)
BROKEN = '<function_call>{"name": "weather", "arguments": {"city": }}</function_call>'
STALL = "I'll check the weather."
JSON_MODE = {"response_format": {"type": "json_object"}}
GOING_ROUND = [
    QUESTION,
    *call_and_result("a", "weather", "cold", city="Oslo"),
    *call_and_result("b", "weather", "cold", city="Oslo"),
]


@pytest.mark.parametrize(
    "request_",
    [
        {"settings": {"retries": 0}},
        {"settings": {"mode": "repair"}},
        {"tool_choice": "none"},
        {"n": 2},
    ],
    ids=str,
)
def test_a_stall_stands_where_no_call_may_be_asked_for(request_):
    result = played(STALL, OSLO, **request_)
    assert (calls_in(result), len(result.sent)) == ([], 1)


def test_a_step_that_is_announced_beside_its_call_is_no_stall():
    assert len(played(f"{STALL}\n{OSLO}").sent) == 1


def test_a_stall_is_asked_about_only_once():
    result = played(STALL, STALL, OSLO)
    assert (calls_in(result), text_in(result), len(result.sent)) == ([], STALL, 2)


def test_a_broken_call_after_a_stall_is_corrected():
    assert calls_in(played(STALL, BROKEN, OSLO)) == [IN_OSLO]


@pytest.mark.parametrize(
    "request_", [{"settings": {"retries": 0}}, {"settings": {"mode": "repair"}}, {"tool_choice": "required"}]
)
def test_a_repeated_call_stands_where_no_answer_may_be_asked_for(request_):
    result = played(OSLO, "Cold.", messages=GOING_ROUND, **request_)
    assert (calls_in(result), len(result.sent)) == ([IN_OSLO], 1)


def test_a_loop_is_broken_only_once():
    result = played(OSLO, messages=GOING_ROUND)
    assert (calls_in(result), result.outcome.reasks) == ([IN_OSLO], ["loop"])


def test_a_cut_call_is_not_asked_for_again_without_retries():
    half = block("weather", city="Oslo " * 100)[:-30]
    result = played(lambda request: text_answer(request, half, cut=True), OSLO, settings={"retries": 0})
    assert (calls_in(result), len(result.sent)) == ([], 1)


def test_the_fallback_model_is_only_for_an_empty_reply():
    result = played(OFF_SCHEMA, settings={"fallback_model": "other"})
    assert {body["model"] for body in result.sent} == {"m"}


@pytest.mark.parametrize(
    ("reply", "told"),
    [(block("weather", city="your city"), corrections.FIND_OUT), (DOUBTFUL, "NONE")],
)
def test_the_model_is_offered_a_way_out_of_a_call_that_may_not_be_meant(reply, told):
    assert told in played(reply, "NONE").sent[1]["messages"][-1]["content"]


def test_none_is_an_answer_only_to_a_doubt():
    assert text_in(played("None.")) == "None."
    assert "None." not in text_in(played(DOUBTFUL, "None."))


def test_none_does_not_settle_a_forced_call():
    assert calls_in(played(DOUBTFUL, "None.", OSLO, tool_choice="required")) == [IN_OSLO]


@pytest.mark.parametrize("faulty", [OFF_SCHEMA, BROKEN])
def test_a_call_beside_the_word_none_is_still_checked(faulty):
    result = played(DOUBTFUL, f"None of that.\n{faulty}", OSLO)
    assert (calls_in(result), len(result.sent)) == ([IN_OSLO], 3)


@pytest.mark.parametrize("no_reply", ["", "<think>Hmm.</think>"])
def test_silence_does_not_settle_a_doubt(no_reply):
    assert calls_in(played(DOUBTFUL, no_reply, OSLO)) == [IN_OSLO]


def test_a_broken_call_alone_is_not_an_empty_reply():
    assert played(BROKEN, OSLO, tool_choice="required").outcome.reasks == ["malformed"]


def test_a_refusal_is_not_an_empty_reply():
    result = played(sse(chunk({"refusal": "No."}, "stop")), settings={"fallback_model": "other"})
    assert len(result.sent) == 1


def test_prose_that_comes_again_is_said_once(stream):
    result = played(f"Let me look. One moment.\n{OFF_SCHEMA}", f"One moment.\n{OSLO}", stream=stream)
    assert text_in(result).strip() == "Let me look. One moment."


def test_the_reasoning_of_a_correction_is_not_shown():
    result = played(OFF_SCHEMA, f"<think>Oops.</think>{OSLO}", stream=True)
    assert calls_in(result) == [IN_OSLO]
    assert b"Oops" not in result.body


@pytest.mark.parametrize(("status", "ends_as"), [(400, 200), (401, 401), (500, 500)])
def test_the_first_reply_stands_only_if_our_own_correction_was_refused(status, ends_as):
    assert played(OFF_SCHEMA, error(status, "No.")).status == ends_as


@pytest.mark.parametrize(
    ("reply", "wanted"),
    [
        ("[1]", JSON_MODE["response_format"]),
        ('{"a": 1}', {"type": "json_schema", "json_schema": {"name": "x", "schema": {"required": ["b"]}}}),
        ("``", JSON_MODE["response_format"]),
    ],
)
def test_json_of_another_shape_is_asked_for_again(reply, wanted):
    result = played(reply, '{"b": 1}', tools=[], response_format=wanted)
    assert (text_in(result), result.outcome.reasks) == ('{"b": 1}', ["json"])


def test_a_forced_call_that_never_comes_is_not_blamed_on_json():
    result = played("{}", tool_choice="required", **JSON_MODE)
    assert (result.status, result.outcome.error) == (200, "")


def test_whole_calls_are_not_reported_as_withheld():
    assert (
        played(f"{OSLO}\n{block('weather', city='Rome')}", parallel_tool_calls=False).outcome.withheld == []
    )


@pytest.mark.parametrize(
    ("reply", "request_"),
    [
        (STALL, {"messages": [QUESTION, {"role": "assistant", "content": "Well.", "prefix": True}]}),
        ('{"plan": "I don\'t have tools"}', JSON_MODE),
        (sse(chunk({"content": STALL}), chunk({"refusal": "No."}, "stop")), {}),
    ],
    ids=["prefilled", "JSON", "refusal"],
)
def test_only_plain_prose_can_stall(reply, request_):
    assert len(played(reply, **request_).sent) == 1


def test_a_faulty_call_beside_a_refusal_is_still_corrected():
    both = sse(chunk({"refusal": "No."}), chunk({"content": OFF_SCHEMA}, "stop"))
    assert calls_in(played(both, OSLO)) == [IN_OSLO]


def test_a_reply_with_no_call_keeps_its_finish_reason():
    result = played(lambda request: text_answer(request, "It is", cut=True))
    assert result.json["choices"][0]["finish_reason"] == "length"


def test_a_path_that_comes_back_with_too_many_backslashes_is_not_delivered():
    odd, overescaped = (OSLO.replace("Oslo", "C:" + "\\" * count + "temp") for count in (1, 4))
    result = played(odd, overescaped)
    assert (calls_in(result), result.outcome.reasks) == ([], ["doubt", "overescaped"])
