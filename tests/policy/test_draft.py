"""Which of the calls in one attempt count: not those in reasoning, after a stop string, or written twice."""

import pytest

from tests.support.replies import block, chunk, native_chat, sse
from tests.support.turns import calls_in, played, text_in

OSLO, ROME = block("weather", city="Oslo"), block("weather", city="Rome")
IN_OSLO, IN_ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})


def with_thoughts(thoughts, text):
    return sse(chunk({"reasoning_content": thoughts}), chunk({"content": text}, "stop"))


def test_a_call_before_a_lone_end_of_reasoning_was_a_draft(stream):
    result = played(f"{ROME}\nNo, the other one.</think>\n{OSLO}", stream=stream)
    assert (calls_in(result), len(result.sent)) == ([IN_OSLO], 1)


def test_reasoning_that_differs_from_the_reply_takes_nothing_from_it():
    result = played(with_thoughts(f"Maybe {ROME}", OSLO))
    assert (calls_in(result), len(result.sent)) == ([IN_OSLO], 1)


def test_a_call_that_is_both_the_reasoning_and_the_start_of_the_reply_is_in_doubt():
    result = played(with_thoughts(ROME, f"{ROME}\n{OSLO}"), OSLO)
    assert (calls_in(result), result.outcome.reasks) == ([IN_OSLO], ["doubt"])


def test_only_the_leaked_copy_of_a_parsed_call_is_dropped():
    def leaking(request):
        return native_chat(request.json, "weather", '{"city": "Oslo"}', text=f"{OSLO}\n{ROME}")

    result = played(leaking)
    assert (sorted(calls_in(result), key=str), len(result.sent)) == ([IN_OSLO, IN_ROME], 1)


def test_a_line_break_as_a_stop_string_does_not_end_a_batch():
    assert calls_in(played(f"{OSLO}\n{ROME}", stop=["\n"])) == [IN_OSLO, IN_ROME]


def test_a_stop_string_after_a_call_ends_the_batch():
    assert calls_in(played(f"{OSLO}\nHALT\n{ROME}", stop=["HALT"])) == [IN_OSLO]


def test_a_stop_string_does_not_hide_a_doubt_about_an_earlier_call():
    result = played(f"<example>{OSLO} HALT </example>", "NONE", stop=["HALT"])
    assert (calls_in(result), result.outcome.reasks) == ([], ["doubt"])


@pytest.mark.parametrize("stop", [["x"] * 65, ["x" * 257]])
def test_stop_strings_have_limits(stop):
    result = played(OSLO, stop=stop)
    assert (result.status, result.sent) == (400, [])


def test_a_result_block_later_in_an_answer_is_not_a_copied_result():
    result = played(sse(chunk({"content": "It looks so: "}), chunk({"content": "<function_result"}, "stop")))
    assert (text_in(result), len(result.sent)) == ("It looks so: <function_result", 1)


@pytest.mark.parametrize(("unescape", "city"), [("false", "A &amp; B"), ("true", "A & B")])
def test_entities_are_decoded_only_behind_a_gateway_that_escapes(unescape, city):
    result = played(block("weather", city="A &amp; B"), settings={"profile": (f"unescape={unescape}",)})
    assert calls_in(result) == [("weather", {"city": city})]


def test_a_fence_is_taken_off_only_in_json_mode():
    fenced = '```json\n{"a": "``", "b": 1}\n```'
    assert text_in(played(fenced, stream=True)) == fenced
    in_json_mode = played(fenced, stream=True, tools=[], response_format={"type": "json_object"})
    assert text_in(in_json_mode) == '{"a": "``", "b": 1}'
