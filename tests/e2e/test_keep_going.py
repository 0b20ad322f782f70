"""Replies that would end a run too soon: a step that is only announced, a wrong name, or bad escapes."""

import pytest

from tests.support.clients import calls_of, chat
from tests.support.replies import block, error

ANNOUNCED = "Let me check the weather."
OSLO = block("weather", city="Oslo")
CALLED = [("weather", {"city": "Oslo"})]


@pytest.mark.parametrize("later", [[OSLO], [block("weather"), OSLO]], ids=["at once", "corrected"])
def test_the_announced_call_is_added_to_the_prose(proxy, upstream, stream, later):
    upstream.say(ANNOUNCED, *later)
    choice = chat(proxy, stream)
    assert (choice.message.content, calls_of(choice)) == (ANNOUNCED, CALLED)


@pytest.mark.parametrize(
    "later",
    [
        ["DONE"],
        [f"DONE\n\n{OSLO}"],
        ["I'll look it up."],
        [""],
        [error(500, "Oops")],
        [error(401, "Expired")],
        [block("weather")] * 2,
    ],
    ids=["done", "done, with a call", "stalls again", "empty", "500", "401", "faulty"],
)
def test_the_first_answer_stands_when_no_call_comes(proxy_with, upstream, stream, later):
    upstream.say(ANNOUNCED, *later)
    choice = chat(proxy_with(mode="emulate", on_failure="error"), stream)
    assert (choice.message.content, calls_of(choice), choice.finish_reason) == (ANNOUNCED, [], "stop")
    assert len(upstream.requests) == 1 + len(later)


def test_a_model_that_may_not_call_is_not_asked_to(proxy, upstream):
    upstream.say(ANNOUNCED, OSLO)
    assert chat(proxy, False, tool_choice="none").message.content == ANNOUNCED
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("first", "is_suggested"),
    [
        (block("get_current_weather", city="Oslo"), True),
        (block("get_current_weather", city="Oslo", year=1990), False),
        (block("set_weather", city="Oslo"), False),
    ],
)
def test_one_tool_is_suggested_only_for_a_misnamed_call(proxy, upstream, first, is_suggested):
    upstream.say(first, OSLO)
    chat(proxy, False)
    lists_every_tool = "shell" in upstream.requests[1].json["messages"][-1]["content"]
    assert lists_every_tool is not is_suggested


def shell(command):
    return f'<function_call>{{"name": "shell", "arguments": {{"command": "{command}"}}}}</function_call>'


def test_a_correction_that_escapes_twice_is_not_delivered(proxy, upstream, stream):
    upstream.say(
        shell(r"type src\lib\new.txt"), shell(r"type src\\\\lib\\\\new.txt"), shell(r"type src\\lib\\new.txt")
    )
    assert calls_of(chat(proxy, stream)) == [("shell", {"command": r"type src\lib\new.txt"})]


@pytest.mark.parametrize("command", [r"grep -E '\bv[0-9]+\.[0-9]+' notes", r"echo \frac{\alpha}{2}"])
def test_backslashes_that_were_copied_as_they_stand_need_no_reask(proxy, upstream, command):
    upstream.say(shell(command))
    assert calls_of(chat(proxy, False)) == [("shell", {"command": command})]


@pytest.mark.parametrize(("ending", "calls"), [("}]\n]", CALLED), ("]}]", CALLED), ("]", []), ("}", [])])
def test_wrong_brackets_end_a_call_only_when_there_are_enough(proxy_with, upstream, ending, calls):
    upstream.say('<function_call>[{"name": "weather", "arguments": {"city": "Oslo"' + ending)
    assert calls_of(chat(proxy_with(mode="emulate", retries=0), False)) == calls
