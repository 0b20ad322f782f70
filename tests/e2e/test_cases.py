"""Every case through a real proxy: no call is ever wrong, and a model that answers a re-ask is understood."""

import json
from pathlib import Path

import pytest

from tests.support.clients import calls_of, chat
from toolemu.lab.gateway import chat_answer


def load(name):
    return [json.loads(line) for line in (Path(__file__).parents[1] / "data" / name).read_text().splitlines()]


DRIFT, WRONG_CALLS = load("drift.jsonl"), load("wrong-calls.jsonl")
every_case = pytest.mark.parametrize("case", DRIFT + WRONG_CALLS, ids=lambda case: case["id"])
# Their labels give a call as it was written, though it names no declared tool or fails its schema.
FAULTY = ("instructed/unknown-name", "instructed/name-matches-two", "qwen-xml/whole-float-and-words")
canonical = json.JSONEncoder(sort_keys=True).encode  # so that true is not 1


def meant(case):
    may_run = case["finish_reason"] == "stop" and case["id"] not in FAULTY
    return case["expect"]["calls"] if may_run else []


def ask(proxy, upstream, stream, case, *later):
    upstream.say(lambda request: chat_answer(request.json, case["reply"], case["finish_reason"]), *later)
    choice = chat(proxy, stream, tools=case["tools"], tool_choice=case.get("tool_choice"))
    return choice, [{"name": name, "arguments": arguments} for name, arguments in calls_of(choice)]


def right_answer(case):
    return f"<function_call>{json.dumps(meant(case))}</function_call>" if meant(case) else "NONE"


@every_case
def test_a_model_that_answers_the_reask_gets_its_calls_delivered(proxy, upstream, stream, case):
    choice, calls = ask(proxy, upstream, stream, case, right_answer(case))
    assert canonical(calls) == canonical(meant(case))
    expect = case["expect"]
    lost_a_call = case["finish_reason"] != "stop" and not case["id"].startswith(("think/", "prose/"))
    if lost_a_call:
        assert not set("<{") & set(choice.message.content or "")
    elif len(upstream.requests) == 1 and calls == expect["calls"]:
        assert (choice.message.content or "").split() == expect["content"].split()
        assert getattr(choice.message, "reasoning_content", "").split() == expect.get("reasoning", "").split()


@every_case
@pytest.mark.parametrize("retries", [0, 2])
def test_a_model_that_repeats_itself_gets_no_wrong_call_delivered(proxy_with, upstream, case, retries):
    _, calls = ask(proxy_with(mode="emulate", retries=retries), upstream, True, case)
    assert canonical(calls) in (canonical(meant(case)), "[]")


def test_few_cases_of_drift_are_asked_again(proxy, upstream):
    asked_again = 0
    for case in DRIFT:
        upstream.reset()
        ask(proxy, upstream, False, case, right_answer(case))
        asked_again += len(upstream.requests) > 1
    assert asked_again <= 0.15 * len(DRIFT)
