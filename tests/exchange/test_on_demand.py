"""Tools on demand, on scripted gateways."""

import itertools
import json

import pytest

from tests.support.clients import QUESTION, call_and_result
from tests.support.offline import OfflineProxy, run
from tests.support.replies import block, error, text_answer

CHAT = "/v1/chat/completions"
BUDGET = {"profile": ("tool_budget=2000",)}
NO_BUDGET = {"profile": ("tool_budget=0",)}


def tool(number, name=""):
    fields = {f"field_{number}_{n}": {"type": "string", "description": "Some words. " * 12} for n in range(6)}
    function = {
        "name": name or f"tool_{number}",
        "description": f"Does job {number}. " + "It has rules. " * 10,
        "parameters": {"type": "object", "properties": fields},
    }
    return {"type": "function", "function": function}


TOOLS = [tool(number) for number in range(150)]
REQUEST = {"model": "m", "messages": [QUESTION], "tools": TOOLS}


def saying(*replies):
    unsaid = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda request: text_answer(request, next(unsaid))


def prompt_of(body):
    return "".join(message["content"] for message in body["messages"])


def called(result):
    calls = result.json["choices"][0]["message"].get("tool_calls") or []
    return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]


def test_every_tool_is_named_in_a_fifth_of_the_text():
    prompt = prompt_of(run(CHAT, REQUEST, saying("Hi.")).sent[0])
    assert all(f"Does job {number}." in prompt for number in range(150))
    assert len(prompt) <= len(json.dumps(TOOLS, separators=(",", ":"))) / 5


def test_tools_within_the_budget_are_shown_as_without_one():
    request = {**REQUEST, "tools": TOOLS[:5]}
    assert (
        run(CHAT, request, saying("Hi."), **BUDGET).sent
        == run(CHAT, request, saying("Hi."), **NO_BUDGET).sent
    )


def test_a_whole_tool_costs_one_request():
    result = run(CHAT, REQUEST, saying(block("tool_0")))
    assert (called(result), len(result.sent)) == ([("tool_0", {})], 1)


def test_the_list_leaves_no_room_for_whole_tools_where_they_are_short():
    schema = {"properties": {name: {"type": "string", "description": "Some words. " * 12} for name in "abc"}}
    about = "Looks up one record of this kind in the store, by the key that the user gave for it. And more."
    tools = [
        {"type": "function", "function": {"name": f"records_{n}", "description": about, "parameters": schema}}
        for n in range(150)
    ]
    prompt = prompt_of(run(CHAT, {**REQUEST, "tools": tools}, saying("Hi.")).sent[0])
    assert len(prompt) <= len(json.dumps(tools, separators=(",", ":"))) / 5


@pytest.mark.parametrize(
    ("name", "requests"),
    [
        *((name, 1) for name in ("Read", "Bash", "write_file", "run_shell_command", "str_replace_editor")),
        *((name, 2) for name in ("mcp__drive__read_file", "notebook_edit", "list_agents", "thread")),
    ],
)
def test_a_tool_for_files_or_commands_stays_whole_wherever_it_stands(name, requests):
    result = run(CHAT, {**REQUEST, "tools": [*TOOLS, tool(150, name)]}, saying(block(name)))
    assert (called(result), len(result.sent)) == ([(name, {})], requests)


def test_one_long_everyday_tool_does_not_crowd_out_the_others():
    shell = tool(150, "bash")
    shell["function"]["description"] *= 20
    request = {**REQUEST, "tools": [shell, tool(151, "read"), tool(152, "write"), *TOOLS]}
    result = run(CHAT, request, saying(block("read") + block("write")), **BUDGET)
    assert len(result.sent) == 1


def test_a_guess_is_never_delivered_and_the_definition_costs_no_retry():
    replies = saying(block("tool_99"), block("tool_99", field_99_0="a"))
    result = run(CHAT, REQUEST, replies, retries=0, **BUDGET)
    assert called(result) == [("tool_99", {"field_99_0": "a"})]
    assert ["field_99_0" in prompt_of(body) for body in result.sent] == [False, True]


def test_the_model_is_not_shown_its_guess_and_its_words_are_said_once():
    guess, call = block("tool_99", guessed="a"), block("tool_99", field_99_0="a")
    result = run(CHAT, REQUEST, saying(f"Let me see.\n{guess}", call))
    assert "guessed" not in prompt_of(result.sent[1])
    assert "Let me see." in prompt_of(result.sent[1])
    assert result.json["choices"][0]["message"]["content"].strip() == "Let me see."


def test_a_reply_with_another_fault_is_shown_whole():
    result = run(CHAT, REQUEST, saying(block("tool_99") + block("tool_0", field_0_0=[]), "Hi."))
    assert '"field_0_0": []' in prompt_of(result.sent[1])


def test_hidden_rounds_are_capped():
    result = run(CHAT, REQUEST, saying(*(block(f"tool_{n}") for n in range(50, 70))), retries=0, **BUDGET)
    assert (called(result), len(result.sent), result.outcome.withheld) == ([], 4, ["unseen"])


def test_a_definition_joins_the_history_once_and_each_prompt_extends_the_last():
    rounds = [call_and_result(str(n), name, "ok") for n, name in enumerate(["tool_99", "tool_70", "tool_99"])]
    histories = itertools.accumulate([[QUESTION], *rounds], lambda earlier, later: [*earlier, *later])
    results = [
        run(CHAT, {**REQUEST, "messages": history}, saying(block("tool_99", field_99_1="b")), **BUDGET)
        for history in histories
    ]
    prompts = [prompt_of(result.sent[0]) for result in results]
    assert all(later.startswith(earlier) for earlier, later in itertools.pairwise(prompts))
    assert [prompt.count("field_99_0") for prompt in prompts] == [0, 1, 1, 1]
    assert [len(result.sent) for result in results] == [2, 1, 1, 1]


@pytest.mark.parametrize(
    "fields", [{"tool_choice": {"type": "function", "function": {"name": "tool_99"}}}, {"n": 2}], ids=str
)
def test_a_named_tool_and_a_reply_with_no_reask_get_the_definition_at_once(fields):
    result = run(CHAT, {**REQUEST, **fields}, saying(block("tool_99")), **BUDGET)
    assert (called(result), len(result.sent)) == ([("tool_99", {})], 1)


def test_a_deferred_tool_is_defined_before_its_call_is_delivered():
    schema = {"type": "object", "properties": {"depth": {"type": "integer"}}}
    tools = [{"name": name, "input_schema": schema, "defer_loading": name == "dig"} for name in ("ls", "dig")]
    request = {"model": "m", "max_tokens": 999, "messages": [QUESTION], "tools": tools}
    result = run("/v1/messages", request, saying(block("dig"), block("dig", depth=2)))
    assert (result.json["content"][-1]["input"], len(result.sent)) == ({"depth": 2}, 2)


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 3500 tokens.",
        "prompt is too long: 45000 tokens > 3500 maximum",
        "The input exceeds the context window.",
    ],
)
def test_an_overflow_that_fewer_definitions_cure_is_healed_and_another_is_not(message):
    def gateway(request):
        return error(400, message) if len(request.body) > 3500 * 4 else text_answer(request, block("tool_0"))

    proxy = OfflineProxy(gateway, mode="emulate")
    long_history = {**REQUEST, "messages": [{"role": "user", "content": "word " * 50_000}]}
    assert (proxy.post(CHAT, long_history).status, proxy.log) == (400, [])
    results = [proxy.post(CHAT, REQUEST) for _ in range(2)]
    assert [called(result) for result in results] == [[("tool_0", {})]] * 2
    assert len(results[1].sent) == len(results[0].sent) - 1


def window_of(tokens, *replies):
    answer = saying(*replies)

    def gateway(request):
        if len(prompt_of(request.json)) > tokens * 4:
            return error(400, f"This model's maximum context length is {tokens} tokens.")
        return answer(request)

    return gateway


def test_an_agent_whose_own_text_fills_most_of_the_window_gets_an_eighth_for_its_tools():
    request = {**REQUEST, "tools": TOOLS[:40], "messages": [{"role": "user", "content": "word " * 11_500}]}
    proxy = OfflineProxy(window_of(16_000, block("tool_30")), mode="emulate")
    assert called(proxy.post(CHAT, request)) == [("tool_30", {})]
    assert "tool_budget=2000" in "".join(proxy.log)


def test_a_definition_that_does_not_fit_is_an_overflow_at_which_the_agent_compacts():
    long = tool(150)
    long["function"]["description"] *= 500
    result = run(CHAT, {**REQUEST, "tools": [long]}, window_of(16_000, block("tool_150")))
    assert (result.status, result.json["error"]["code"]) == (400, "context_length_exceeded")


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n\n\n"])
def test_the_lines_between_prose_and_a_call_stay_as_they_were_written(gap):
    call, result = call_and_result("a", "tool_0", "ok")
    request = {**REQUEST, "messages": [QUESTION, {**call, "content": f"Let me see.{gap}"}, result]}
    assert f"Let me see.{gap}<function_call>" in prompt_of(run(CHAT, request, saying("Hi.")).sent[0])
