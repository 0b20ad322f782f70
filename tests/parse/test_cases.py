import pytest

from tests.parse.support import CASES, calls, choice_of, content, exact, read, reasoning, tools_of


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    events = read(case["reply"], tools_of(case), choice_of(case))
    expect = case["expect"]
    assert exact(calls(events)) == exact([(call["name"], call["arguments"]) for call in expect["calls"]])
    assert content(events).split() == expect["content"].split()
    assert reasoning(events).split() == expect.get("reasoning", "").split()
