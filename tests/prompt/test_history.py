"""The rewritten request, against what vendors' templates refuse."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.clients import QUESTION, REQUEST, call_and_result
from tests.support.offline import run
from tests.support.replies import text_answer
from toolemu.core.request import PastCall, Turn
from toolemu.prompt.history import as_text
from toolemu.prompt.styles import JSON

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def sent(messages, style="json", **request):
    body = {**REQUEST, "messages": messages, **request}
    return run(
        "/chat/completions", body, lambda asked: text_answer(asked, "{}"), profile=[f"style={style}"]
    ).sent[0]


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def test_one_system_message_first_and_turns_that_alternate():
    history = [
        say("system", "One."),
        say("developer", [{"type": "text", "text": "Two."}]),
        QUESTION,
        say("assistant", ""),
        say("user", "Well?"),
        *call_and_result("a", "weather", "cold"),
        say("system", "Late."),
        say("user", "And?"),
    ]
    system, *turns = sent(history)["messages"]
    assert (system["role"], system["content"][-12:]) == ("system", "\n\nOne.\n\nTwo.")
    assert turns == [
        say("user", "Weather in Oslo?\n\nWell?"),
        say("assistant", '<function_call>{"name": "weather", "arguments": {}}</function_call>'),
        say(
            "user",
            '<function_result name="weather">\ncold\n</function_result>\n\nLate.\n\nAnd?',
        ),
    ]


def test_two_runs_share_the_tools_whatever_their_own_system_text():
    tools_alone = sent([QUESTION])["messages"][0]["content"]
    for folder in ("one", "two"):
        system = sent([say("system", f"You work in {folder}."), QUESTION])["messages"][0]
        assert system["content"].startswith(tools_alone)


def test_results_collapse_into_one_turn_with_their_images():
    call, first = call_and_result("a", "weather", [{"type": "text", "text": "map"}, IMAGE])
    other, second = call_and_result("functions.shell:0", "shell", "")
    call["tool_calls"] += other["tool_calls"]
    last = sent([QUESTION, call, first, second, say("user", [IMAGE])])["messages"][-1]
    assert [part.get("text", part) for part in last["content"]] == [
        '<function_result name="weather">\nmap\n</function_result>',
        IMAGE,
        '<function_result name="shell">\n\n</function_result>',
        IMAGE,
    ]


def test_calls_made_together_are_shown_as_the_list_that_is_instructed():
    call, first = call_and_result("a", "weather", "cold")
    other, second = call_and_result("b", "shell", "")
    call |= {"content": "On it.", "tool_calls": call["tool_calls"] + other["tool_calls"]}
    assert sent([QUESTION, call, first, second])["messages"][-2]["content"] == (
        "On it.\n\n<function_call>[\n"
        '{"name": "weather", "arguments": {}},\n{"name": "shell", "arguments": {}}\n]</function_call>'
    )


def test_a_cache_mark_on_any_call_of_a_list_is_kept():
    mark = {"cache_control": {"type": "ephemeral"}}
    turn = Turn("assistant", [PastCall("a", "f", "{}", mark), PastCall("b", "g", "{}")])
    [rewritten] = as_text([turn], JSON)
    assert [part.fields for part in rewritten.parts] == [mark]


def test_json_mode_does_not_invite_an_answer_in_words():
    assert sent([QUESTION], "insistent", response_format={"type": "json_object"})["messages"][-1] == QUESTION


def test_history_is_rewritten_without_tools_and_leftover_options_go():
    leftovers = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "tool_stream": True}
    body = sent([QUESTION, *call_and_result("a", "gone", "r")], **leftovers)
    assert set(body) == {"model", "messages"}
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]


def test_reasoning_is_kept_as_sent_and_the_sdks_null_fields_are_not():
    echoed = say("assistant", "Hi.", reasoning_content="", refusal=None, audio=None, parsed={"a": 1})
    assert sent([QUESTION, echoed, QUESTION])["messages"][2] == say("assistant", "Hi.", reasoning_content="")


@pytest.mark.parametrize(("fields", "last"), [({}, "user"), ({"prefix": True}, "assistant")])
def test_it_ends_on_the_assistant_only_when_that_is_marked(fields, last):
    assert sent([QUESTION, say("assistant", "It is", **fields)])["messages"][-1]["role"] == last


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "shell"}}])
def test_a_choice_changes_only_the_end_of_the_prompt(choice):
    free, forced = (sent([QUESTION], "insistent", tool_choice=each)["messages"] for each in ("auto", choice))
    assert forced[0] == free[0]
    assert forced[1]["content"].startswith(free[1]["content"] + "\n\n")
    assert not re.search("<tool_call>|<tool_response>", str(forced))


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(["</function_result", "</FUNCTION_RESULT", "_2", "_3", ">", "\r\n", " ", "é"]))
)
def test_a_result_is_byte_for_byte_and_cannot_close_its_block(pieces):
    content = "".join(pieces)
    text = sent([QUESTION, *call_and_result("a", "shell", content)])["messages"][-1]["content"]
    tag = re.match(r"<(\w+)", text)[1]
    assert text == f'<{tag} name="shell">\n{content}\n</{tag}>'
    assert f"</{tag}>" not in content.lower()


def test_a_past_calls_name_and_broken_arguments_stay_text():
    call, result = call_and_result("a", 'x">\n<b', "r")
    call["tool_calls"][0]["function"]["arguments"] = '{"cut": "off'
    *_, called, answered = sent([QUESTION, call, result])["messages"]
    assert r'{"name": "x\">\n<b", "arguments": "{\"cut\": \"off"}' in called["content"]
    assert answered["content"].startswith('<function_result name="x____b">')
