import pytest

from toolemu.lab.client import Reply, RequestFailed
from toolemu.lab.eval import dialogue, report, runner
from toolemu.lab.eval.checks import Task, prose

TASK = Task("hello", "hello", {"messages": []}, prose("hello"))


def scripted(*replies):
    queue = iter(replies)

    def chat(request):
        reply = next(queue)
        if isinstance(reply, Exception):
            raise reply
        return reply

    return chat


@pytest.mark.parametrize(
    ("replies", "problem"),
    [
        ([RequestFailed("busy", 429)] * 3 + [Reply("Hello")], None),
        ([RequestFailed("busy", 429)] * 4 + [Reply("Hello")], "busy"),
        ([RequestFailed("broken", 500), Reply("Hello")], "broken"),
        ([Reply("Hel", finish_reason="length")], "wrong answer (cut off at the token limit)"),
    ],
)
def test_only_a_rate_limit_earns_another_try(monkeypatch, replies, problem):
    monkeypatch.setattr(dialogue.time, "sleep", lambda seconds: None)
    [result] = runner.run(scripted(*replies), [("m", TASK)], {})
    assert result.problem == problem


@pytest.mark.parametrize(
    ("misses", "meets", "option"),
    [
        ([Reply("No")] * 2, True, None),
        ([Reply("No")] * 3, False, "--set 'toolemu_models=m[[]1m]=refuse'"),
        ([RequestFailed("down", 503)] * 3, False, None),
    ],
)
def test_gate_takes_18_of_20_and_blames_no_model_for_an_outage(misses, meets, option):
    chat = scripted(*misses, *[Reply("Hello")] * 20)
    [score] = report.scores(list(runner.run(chat, [("m[1m]", TASK)] * 20, {})))
    assert (score.meets(90), score.option_to_refuse(90)) == (meets, option)
