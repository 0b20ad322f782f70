"""Check every call, and ask again."""

import json

import openai
import pytest

from tests.support.clients import (
    QUESTION,
    call_and_result,
    calls_of,
    chat,
    complete,
    eventually,
    frames_of,
    fresh_model,
    post,
    tool,
)
from tests.support.replies import block, chunk, error, sse
from toolemu.prompt.corrections import NO_REPLY

OSLO, LS = block("weather", city="Oslo"), block("shell", command="ls")
CALLED = [("weather", {"city": "Oslo"})]
BROKEN = '<function_call>{"name": "weather", "arguments": {"city": }}</function_call>'
INVALID = block("weather", city="Oslo", days="some")
INVENTED = block("forecast", city="Oslo")
NAMED = {"type": "function", "function": {"name": "weather"}}
ALLOWED = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED]}}


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (BROKEN, "expected a value"),
        (INVALID, "at $.days: 'some' is not of type 'integer'"),
        (block("weather"), "'city' is a required property"),
        (INVENTED, "'forecast'"),
    ],
)
def test_the_second_attempt_is_spliced_in(proxy, upstream, stream, first, told):
    upstream.say(f"Let me look. {first}\nDone!", f"Let me look. {OSLO}")
    choice = chat(proxy, stream)
    assert (choice.message.content.strip(), calls_of(choice)) == ("Let me look.", CALLED)
    before, after = (request.json["messages"] for request in upstream.requests)
    assert after[:-2] == before
    assert first in after[-2]["content"]
    assert told in after[-1]["content"]


@pytest.mark.parametrize(
    ("first", "fields"),
    [(INVENTED, {}), (INVENTED, {"response_format": {"type": "json_object"}}), (LS + INVENTED, {})],
)
def test_an_invented_tool_need_not_be_replaced_by_a_real_one(proxy, upstream, stream, first, fields):
    upstream.say(first, '{"known": false}')
    choice = chat(proxy, stream, **fields)
    assert (choice.message.content, choice.message.tool_calls) == ('{"known": false}', None)


def test_a_required_call_is_asked_for_again_after_an_invented_one(proxy, upstream):
    upstream.say(INVENTED, OSLO)
    assert calls_of(chat(proxy, False, tool_choice="required")) == CALLED


@pytest.mark.parametrize(
    ("second", "calls"),
    [(LS + OSLO, [("shell", {"command": "ls"}), *CALLED]), (OSLO, CALLED), ("I will not.", [])],
    ids=["all again", "one withdrawn", "all withdrawn"],
)
def test_only_the_last_attempts_calls_are_delivered(proxy, upstream, stream, second, calls):
    upstream.say(LS + BROKEN, second)
    assert calls_of(chat(proxy, stream)) == calls


@pytest.mark.parametrize("second", [f"It is slow.\n{OSLO}", f"{OSLO}\nIt is slow."])
def test_prose_beside_the_final_calls_is_delivered(proxy, upstream, stream, second):
    upstream.say(f"Let me look. {INVALID}", second)
    choice = chat(proxy, stream)
    assert (choice.message.content.strip(), calls_of(choice)) == ("Let me look. It is slow.", CALLED)


def test_a_second_attempt_in_prose_does_not_repeat_the_first(proxy, upstream, stream):
    upstream.say(f"Let me look. {BROKEN}", "Let me look. Which Oslo?")
    assert chat(proxy, stream).message.content == "Let me look. Which Oslo?"


@pytest.mark.parametrize(
    ("choice", "first"), [("required", "It is cold."), (NAMED, "Hm. " + LS), (ALLOWED, LS)]
)
def test_tool_choice_is_enforced(proxy, upstream, stream, choice, first):
    upstream.say(first, OSLO)
    result = chat(proxy, stream, tool_choice=choice)
    assert (result.message.content, calls_of(result)) == (None, CALLED)


@pytest.mark.parametrize(
    ("reply", "request_"),
    [
        (f"Look. {BROKEN}", {}),
        ("It is cold.", {"tool_choice": "required"}),
        (INVALID, {}),
        (INVENTED, {}),
        (LS, {"tool_choice": NAMED}),
        (f"{OSLO}\n{LS}", {"tool_choice": ALLOWED}),
        (f"{BROKEN}\n{LS}\nDone.", {}),
        (f"{LS}\n{INVALID}", {"parallel_tool_calls": False}),
        (
            '<tool_call>[{"name": "shell", "arguments": {"command": "ls"}}, {"name": "x"}]</tool_call>',
            {},
        ),
        ("", {}),
    ],
)
def test_when_the_attempts_run_out_the_whole_reply_is_text(proxy, upstream, stream, reply, request_):
    upstream.say(reply)
    choice = chat(proxy, stream, **request_)
    assert (choice.message.content or "", calls_of(choice), len(upstream.requests)) == (reply, [], 3)
    assert choice.finish_reason == "stop"


def test_a_faulty_call_is_not_delivered_with_several_choices(proxy, upstream):
    upstream.say(sse(chunk({"content": INVALID}, "stop"), chunk({"content": OSLO}, "stop", index=1)))
    faulty, sound = complete(proxy, False, n=2).choices
    assert (faulty.message.content, calls_of(faulty), calls_of(sound)) == (INVALID, [], CALLED)


def test_a_strict_tools_call_is_never_delivered_unchecked(proxy, upstream):
    unknowable = {"$ref": "https://schemas.invalid/city"}
    upstream.say(OSLO)
    assert calls_of(chat(proxy, False, tools=[tool("weather", True, city=unknowable)])) == []
    assert calls_of(chat(proxy, False, tools=[tool("weather", city=unknowable)])) == CALLED


def test_the_log_says_what_was_withheld(proxy, upstream):
    upstream.say(LS + INVALID)
    model = fresh_model()
    chat(proxy, False, model=model)
    line = eventually(lambda: next((line for line in proxy.log().splitlines() if model in line), None))
    assert {"calls=0", "withheld=schema"} <= set(line.split())


def test_on_failure_error(proxy_with, upstream):
    proxy = proxy_with(mode="emulate", on_failure="error", retries=2)
    upstream.say(LS + BROKEN)
    plain, streamed = post(proxy), post(proxy, stream=True)
    assert (plain.status_code, plain.json()["error"]["code"]) == (502, "invalid_model_output")
    assert frames_of(streamed.text)[-1]["error"]["code"] == "invalid_model_output"
    assert streamed.text.endswith("data: [DONE]\n\n")
    assert "tool_calls" not in streamed.text
    assert len(upstream.requests) == 6


def test_an_empty_reply_is_retried_unchanged_and_then_falls_back(proxy_with, upstream, stream):
    upstream.say("", " ", "", OSLO)
    assert calls_of(chat(proxy_with(mode="emulate", fallback_model="spare"), stream)) == CALLED
    first, second, third, last = (request.json for request in upstream.requests)
    assert first == second == third == {**last, "model": "m"}
    assert last["model"] == "spare"


def test_only_reasoning_is_asked_again(proxy, upstream, stream):
    upstream.say(f"<think>{LS}</think>", "Cold.")
    choice = chat(proxy, stream)
    assert (choice.message.content, calls_of(choice)) == ("Cold.", [])
    assert NO_REPLY in upstream.sent["messages"][-1]["content"]


def test_a_refusal_is_an_answer(proxy, upstream, stream):
    upstream.say(sse(chunk({"refusal": "I will not."}, "stop")))
    assert (chat(proxy, stream).message.refusal, len(upstream.requests)) == ("I will not.", 1)


def test_usage_keeps_the_first_prompt_and_adds_the_completions(proxy, upstream, stream):
    def costing(text, prompt, completion):
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
        }
        return sse(chunk({"content": text}, "stop", usage=usage))

    upstream.say(costing(BROKEN, 100, 10), costing(OSLO, 150, 20))
    usage = complete(proxy, stream).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (100, 30, 130)
    assert usage.toolemu == {
        "attempts": 2,
        "prompt_tokens": 250,
        "completion_tokens": 30,
        "total_tokens": 280,
    }


def test_a_failing_second_attempt_is_the_upstreams_error(proxy, upstream, stream):
    upstream.say(f"Look. {BROKEN}", error(429, "Slow down"))
    with pytest.raises(openai.APIError, match="Slow down"):
        chat(proxy, stream)


def test_a_correction_that_is_refused_leaves_the_first_reply(proxy, upstream, stream):
    upstream.say(f"Look. {BROKEN}", error(400, "The context is full"))
    assert chat(proxy, stream).message.content == f"Look. {BROKEN}"


def test_only_the_first_attempt_carries_the_idempotency_key(proxy, upstream):
    upstream.say(BROKEN, OSLO)
    post(proxy, headers={"Idempotency-Key": "k"})
    assert [request.headers.get("idempotency-key") for request in upstream.requests] == ["k", None]


def test_past_calls_that_differ_are_no_loop_though_their_results_are_the_same(proxy, upstream):
    upstream.say(OSLO)
    history = [
        *call_and_result("a", "shell", "ok", command="a"),
        *call_and_result("b", "shell", "ok", command="b"),
    ]
    assert (calls_of(chat(proxy, False, messages=[QUESTION, *history])), len(upstream.requests)) == (
        CALLED,
        1,
    )


def rounds(*results):
    return [QUESTION] + [
        message
        for n, result in enumerate(results)
        for message in call_and_result(f"c{n}", "weather", result, city="Oslo")
    ]


@pytest.mark.parametrize(
    ("second", "calls"), [("It is 4 °C.", []), (OSLO, CALLED)], ids=["answers", "insists"]
)
def test_a_loop_is_asked_once_to_answer(proxy_with, upstream, stream, second, calls):
    upstream.say(OSLO.replace('": "', '":"'), second)
    proxy = proxy_with(mode="emulate", on_failure="error", retries=2)
    assert calls_of(chat(proxy, stream, messages=rounds("4 °C", "4 °C"))) == calls
    assert len(upstream.requests) == 2
    assert "4 °C" in upstream.sent["messages"][-1]["content"]


@pytest.mark.parametrize(
    "messages",
    [
        rounds("pending 1", "pending 2"),
        rounds("4"),
        [*rounds("4", "4"), {"role": "user", "content": "Again"}],
    ],
    ids=["polling", "once", "asked for"],
)
def test_what_is_no_loop_is_untouched(proxy, upstream, messages):
    upstream.say(OSLO)
    assert (calls_of(chat(proxy, False, messages=messages)), len(upstream.requests)) == (CALLED, 1)


def test_past_max_rounds_the_model_must_answer(proxy_with, upstream, stream):
    proxy = proxy_with(mode="emulate", max_rounds=2)
    upstream.say(OSLO)
    assert calls_of(chat(proxy, stream, messages=rounds("1"))) == CALLED
    assert calls_of(chat(proxy, stream, messages=rounds("1", "2"), tool_choice="required")) == []
    assert "About weather" not in json.dumps(upstream.sent)
