"""The cases here are our own, in BFCL's format."""

import json

import pytest

from toolemu.lab.client import Reply, ToolCall
from toolemu.lab.eval import bfcl
from toolemu.lab.eval.runner import attempt
from toolemu.lab.eval.suites import select


def write_category(folder, category, *, answer=None, parameters=None, count=1):
    function = {"name": "a.f", "description": "Does it.", "parameters": parameters or {"type": "dict"}}
    case = {"question": [[{"role": "user", "content": "Do it."}]], "function": [function]}
    files = {folder: case} | ({folder / "possible_answer": {"ground_truth": answer}} if answer else {})
    for place, row in files.items():
        place.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps({"id": f"{category}_{number}", **row}) for number in range(count))
        (place / f"BFCL_v4_{category}.json").write_text("\n".join(lines))


def only_task(folder, category, **case):
    write_category(folder, category, **case)
    [task] = bfcl.load(folder, [category])
    return task


def calling(*arguments, name="a.f"):
    return Reply(calls=tuple(ToolCall(name, json.dumps(each)) for each in arguments))


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ({"x": [1, 2]}, [{"x": 2}, {"x": 1.0}], [{"x": 3}, {"x": "1"}, {"x": True}, {}, {"x": 1, "y": 1}]),
        ({"x": ["", 0]}, [{}, {"x": 0}], [{"x": False}, {"x": None}]),
        ({"x": ["New York, NY"]}, [{"x": "new-york ny"}], [{"x": "New York"}, {"x": ["New York, NY"]}]),
        ({"x": [["a", "b"]]}, [{"x": ["A", "b"]}], [{"x": ["b", "a"]}, {"x": ["a"]}, {"x": "ab"}]),
        (
            {"x": [[{"k": ["u", "v"], "o": ["", 1]}]]},
            [{"x": [{"k": "v"}]}, {"x": [{"k": "u", "o": 1}]}],
            [{"x": [{"o": 1}]}, {"x": [{"k": "u", "z": 1}]}, {"x": {"k": "u"}}],
        ),
    ],
)
def test_arguments_are_checked_against_the_accepted_values(tmp_path, answer, right, wrong):
    check = only_task(tmp_path, "simple_python", answer=[{"a.f": answer}]).check
    assert [each for each in right + wrong if check(calling(each)) is None] == right


def test_parallel_calls_pair_off_in_any_order(tmp_path):
    check = only_task(tmp_path, "parallel", answer=[{"a.f": {"x": [1, 2]}}, {"a.f": {"x": [1]}}]).check
    assert check(calling({"x": 1}, {"x": 2})) is None
    assert check(calling({"x": 2}, {"x": 1})) is None
    assert check(calling({"x": 2}, {"x": 2})) == "wrong arguments"
    assert check(calling({"x": 1})) == "made 1 call, expected 2 calls"
    assert check(calling({"x": 1}, {"x": 2}, name="f")) == "called the wrong tool"


@pytest.mark.parametrize(("category", "wants_call"), [("irrelevance", False), ("live_relevance", True)])
def test_relevance_asks_only_whether_there_is_a_call(tmp_path, category, wants_call):
    check = only_task(tmp_path, category).check
    assert (check(calling({}, name="invented")) is None) == wants_call
    assert (check(Reply("No.")) is None) != wants_call


def test_python_types_become_json_schema(tmp_path):
    properties = {
        "type": {"type": "tuple", "items": {"type": "float"}},
        "v": {"type": "any", "default": "dict"},
    }
    task = only_task(tmp_path, "irrelevance", parameters={"type": "dict", "properties": properties})
    assert task.request["tools"][0]["function"]["parameters"] == {
        "type": "object",
        "properties": {"type": {"type": "array", "items": {"type": "number"}}, "v": {"default": "dict"}},
    }


def test_samples_are_seeded_and_skipping_keeps_them_apart(tmp_path):
    write_category(tmp_path / "bfcl_eval" / "data", "irrelevance", count=30)

    def names(**sampling):
        return [task.name for task in bfcl.load(tmp_path, ["irrelevance"], **sampling)]

    assert len(set(names())) == 30
    assert names(sample=5) + names(skip=5, sample=10) == names()[:15]
    assert names(sample=5, seed=1) != names(sample=5)


def test_missing_answers_and_foreign_files_are_named(tmp_path):
    write_category(tmp_path, "parallel")
    with pytest.raises(bfcl.NotBfcl, match=r"cannot read .*possible_answer"):
        bfcl.load(tmp_path, ["parallel"])
    (tmp_path / "BFCL_v4_irrelevance.json").write_text("[1, 2]")
    with pytest.raises(bfcl.NotBfcl, match="not in BFCL's format"):
        bfcl.load(tmp_path, ["irrelevance"])


@pytest.mark.parametrize(
    ("replies", "problem"),
    [
        ([calling({"x": 1}, {"x": 2})], None),
        ([calling({"x": 2}), calling({"x": 1})], None),
        ([calling({"x": 1}), Reply("Done.")], "made 1 call, expected 2 calls"),
        ([calling({"x": 1}), calling({"x": 1})], "wrong arguments"),
        ([calling({"x": 1}), calling({"x": 2}, {"x": 3})], "made 3 calls, expected 2 calls"),
    ],
)
def test_calls_may_come_over_several_replies(tmp_path, replies, problem):
    task = only_task(tmp_path, "parallel", answer=[{"a.f": {"x": [1]}}, {"a.f": {"x": [2]}}])
    script = iter(replies)
    result = attempt(lambda request: next(script), "scripted", task, {})
    assert (result.problem, result.requests) == (problem, len(replies))


def test_a_pool_gives_each_case_the_same_tools_with_its_own_among_them(tmp_path):
    names = [f"f{number}" for number in range(9)]
    question = [[{"role": "user", "content": "Do it."}]]
    functions = {name: {"name": name, "description": "", "parameters": {"type": "dict"}} for name in names}
    files = {
        tmp_path: [{"id": name, "question": question, "function": [functions[name]]} for name in names],
        tmp_path / "possible_answer": [{"id": name, "ground_truth": [{name: {}}]} for name in names],
    }
    for place, rows in files.items():
        place.mkdir(exist_ok=True)
        (place / "BFCL_v4_multiple.json").write_text("\n".join(map(json.dumps, rows)))
    tasks = bfcl.load(tmp_path, ["multiple"], sample=2, pool=5)
    first, second = ([tool["function"]["name"] for tool in task.request["tools"]] for task in tasks)
    assert (first, len(first)) == (second, 5)
    assert {task.name for task in tasks} < set(first)


def test_a_pool_is_refused_where_another_tool_could_be_the_right_one(tmp_path):
    write_category(tmp_path, "irrelevance")
    with pytest.raises(bfcl.NotBfcl, match="--pool"):
        bfcl.load(tmp_path, ["irrelevance"], pool=5)


@pytest.mark.parametrize(("size", "others"), [(5, []), (6, ["a.f"])])
def test_a_pool_fills_up_the_tools_of_the_multi_step_tasks(tmp_path, size, others):
    write_category(tmp_path, "simple_python", answer=[{"a.f": {}}])
    tasks = select(["edit"], "report", tmp_path, pool=size)
    assert {task.group for task in tasks} == {"edit"}
    assert [tool["function"]["name"] for tool in tasks[0].other_tools] == others
