"""The case and the simulator here are our own, in BFCL's layout. Every model is scripted."""

import json
import sys

import pytest

from toolemu.lab.client import Reply, ToolCall
from toolemu.lab.eval import bfcl
from toolemu.lab.eval.runner import attempt

SIMULATOR = """
class TicketAPI:
    def _load_scenario(self, scenario, long_context):
        self.tickets = scenario["tickets"]

    def add(self, title):
        self.tickets.append(title)
        return {"added": title}

    def count(self):
        return {"count": len(self.tickets)}
"""
CASE = {
    "id": "case",
    "question": [[{"role": "user", "content": "Add b."}], [{"role": "user", "content": "Count."}], []],
    "initial_config": {"TicketAPI": {"tickets": ["a"]}},
    "involved_classes": ["TicketAPI"],
    "missed_function": {"2": ["count"]},
}
FILES = {
    "data/BFCL_v4_multi_turn_miss_func.json": json.dumps(CASE),
    "data/possible_answer/BFCL_v4_multi_turn_miss_func.json": json.dumps(
        {"id": "case", "ground_truth": [["add('b')"], [], ["count()"]]}
    ),
    "data/multi_turn_func_doc/ticket_api.json": "\n".join(
        json.dumps({"name": name, "description": "", "parameters": {"type": "dict"}})
        for name in ("add", "count")
    ),
    "eval_checker/multi_turn_eval/func_source_code/ticket_api.py": SIMULATOR,
}
STOP = Reply("Done.")


@pytest.fixture
def package(tmp_path):
    for name, text in FILES.items():
        path = tmp_path / "bfcl_eval" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("bfcl_eval")]:
        del sys.modules[name]


def call(name, **arguments):
    return Reply(calls=(ToolCall(name, json.dumps(arguments)),))


def play(package, *replies):
    [case] = bfcl.load(package, ["multi_turn_miss_func"])
    script = iter(replies)
    return attempt(lambda request: next(script), "scripted", case, {})


@pytest.mark.parametrize(
    ("replies", "problem"),
    [
        ([call("add", title="b"), STOP, STOP, call("count"), STOP], None),
        ([call("add", label="b"), call("add", title="b"), STOP, STOP, call("count"), STOP], None),
        ([STOP], "turn 1: made no call"),
        ([call("add", title="c"), STOP], "turn 1: wrong state"),
        (
            [call("add", title="b"), STOP, call("count"), STOP, call("add"), STOP],
            "turn 3: a needed call is missing",
        ),
        ([call("add")] * 20, "turn 1: still calling after 20 replies"),
    ],
)
def test_each_turn_is_judged_by_state_and_results(package, replies, problem):
    assert play(package, *replies).problem == problem


@pytest.mark.parametrize("name", ["_load_scenario", "__init__", "add('b')", "count"])
def test_only_an_offered_function_runs(package, name):
    result = play(package, call(name), STOP)
    assert result.messages[2]["content"] == f"Error: there is no function named {name}."


def test_missing_simulator_is_named(package):
    next(package.rglob("ticket_api.py")).unlink()
    with pytest.raises(bfcl.NotBfcl, match=r"need the whole bfcl-eval package.*ticket_api"):
        play(package)
