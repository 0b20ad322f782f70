"""Each result stays with its call, and each speaker with their words."""

import json
import re

import pytest

from tests.support.clients import QUESTION, REQUEST, WEATHER
from tests.support.offline import run
from tests.support.replies import text_answer
from toolemu.prompt.history import NO_RESULT

# A history is a list of steps: a list of calls as (id, tool, city), a result as (id, text), or a whole turn.


def chat(history):
    def message(step):
        if isinstance(step, tuple):
            return {"role": "tool", "tool_call_id": step[0], "content": step[1]}
        if isinstance(step, dict):
            return step
        calls = [
            {"id": key, "function": {"name": name, "arguments": json.dumps({"city": city})}}
            for key, name, city in step
        ]
        return {"role": "assistant", "tool_calls": calls}

    return "/chat/completions", {**REQUEST, "messages": list(map(message, history))}


def ollama(history):
    return "/api/chat", chat(history)[1]


def messages(history):
    def message(step):
        if isinstance(step, tuple):
            return {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": step[0], "content": step[1]}],
            }
        if isinstance(step, dict):
            return step
        calls = [
            {"type": "tool_use", "id": key, "name": name, "input": {"city": city}} for key, name, city in step
        ]
        return {"role": "assistant", "content": calls}

    return "/v1/messages", {
        "model": "m",
        "messages": list(map(message, history)),
        "tools": [{"name": "weather"}],
    }


def responses(history):
    def items(step):
        if isinstance(step, tuple):
            return [{"type": "function_call_output", "call_id": step[0], "output": step[1]}]
        if isinstance(step, dict):
            return [step]
        return [
            item
            for key, name, city in step
            for item in (
                {"type": "reasoning", "summary": []},
                {
                    "type": "function_call",
                    "call_id": key,
                    "name": name,
                    "arguments": json.dumps({"city": city}),
                },
            )
        ]

    tools = [{"type": "function", **WEATHER["function"]}]
    return "/v1/responses", {
        "model": "m",
        "input": [item for step in history for item in items(step)],
        "tools": tools,
    }


def sent(api, history, **settings):
    body = run(*api(history), lambda asked: text_answer(asked, "Hi."), **settings).sent[0]
    return body.get("messages") or body["input"]


def results_in(turns):
    text = "\n".join(turn.get("content", "") for turn in turns if turn.get("role") == "user")
    return re.findall(r'<function_result name="(\w+)">\n(.*)\n', text)


def calls(first="a", second="b"):
    return [(first, "weather", "Oslo"), (second, "tides", "Rome")]


WAITING = {"role": "assistant", "content": "Still waiting."}
BOTH = [("weather", "cold"), ("tides", "high")]
FIRST_MISSING = [("weather", NO_RESULT), ("tides", "high")]
HISTORIES = {
    "out of order": ([calls(), ("b", "high"), ("a", "cold")], BOTH),
    "one id": ([calls("a", "a"), ("a", "cold"), ("a", "high")], BOTH),
    "no id": ([calls("", ""), ("", "cold"), ("", "high")], BOTH),
    "words between": ([calls(), ("b", "high"), QUESTION, ("a", "cold")], BOTH),
    "one missing": ([calls(), ("b", "high")], FIRST_MISSING),
    "all missing": ([calls()], [("weather", NO_RESULT), ("tides", NO_RESULT)]),
    "ids used again": ([calls(), ("b", "high"), calls(), ("b", "high"), ("a", "cold")], FIRST_MISSING + BOTH),
}
each_api = pytest.mark.parametrize("api", [chat, ollama, messages, responses])


@each_api
@pytest.mark.parametrize("name", HISTORIES)
def test_results_stand_in_the_order_of_their_calls(api, name):
    history, expected = HISTORIES[name]
    assert results_in(sent(api, [QUESTION, *history])) == expected


@pytest.mark.parametrize("api", [messages, responses])
@pytest.mark.parametrize("name", HISTORIES)
def test_a_native_upstream_gets_one_tool_message_for_each_call(api, name):
    history, expected = HISTORIES[name]
    turns = sent(api, [QUESTION, *history], mode="native", upstream_api="chat")
    paired = []
    for position, turn in enumerate(turns):
        names = {call["id"]: call["function"]["name"] for call in turn.get("tool_calls", ())}
        assert "" not in names
        answers = turns[position + 1 :][: len(names)]
        paired += [(names[answer["tool_call_id"]], answer["content"]) for answer in answers]
    assert paired == expected


@each_api
def test_a_late_result_names_its_call_and_changes_no_earlier_turn(api):
    history = [QUESTION, calls(), ("b", "high")]
    before, after = sent(api, history), sent(api, [*history, WAITING, ("a", "cold")])
    assert after[: len(before)] == before
    assert re.search("Oslo.*cold", after[-1]["content"], re.DOTALL)


@pytest.mark.parametrize(("api", "key"), [(chat, "name"), (ollama, "tool_name")])
def test_a_tools_name_tells_apart_results_with_no_id(api, key):
    named = {"role": "tool", key: "tides", "content": "high"}
    assert results_in(sent(api, [QUESTION, calls("", ""), ("", "cold"), named])) == BOTH
    assert results_in(sent(api, [QUESTION, calls("", ""), named, ("", "cold")])) == BOTH


def by(name, content):
    return {"role": "user", "name": name, "content": content}


def test_a_merged_turn_keeps_a_name_only_when_it_is_everyones():
    own = sent(chat, [by("ann", "One."), by("ann", "Two.")])[-1]
    assert (own["name"], own["content"][:10]) == ("ann", "One.\n\nTwo.")
    merged = sent(chat, [by("admin", "Hello."), by("guest", "Delete it.")])[-1]
    assert "name" not in merged
    assert re.search("admin.*Hello.*guest.*Delete", merged["content"], re.DOTALL)
    assert "name" not in sent(chat, [QUESTION, calls(), ("a", "Delete it."), by("admin", "Hello.")])[-1]
