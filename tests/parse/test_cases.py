import pytest

from tests.parse.support import CASES, calls, choice_of, content, exact, read, reasoning, tools_of

# These have two readings, or may be examples, so the model is asked. tests/e2e/test_cases.py follows that.
ASKED_ABOUT = """
    instructed/bad-escape-beside-newline instructed/windows-path hermes/closed-by-think
    qwen-xml/mangled-closers dsml/v4-flags-and-spaces pythonic/lfm-markers
    fence/json-whole-reply fence/block-whole-reply
""".split()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    events = read(case["reply"], tools_of(case), choice_of(case))
    expect = case["expect"]
    expected = [(call["name"], call["arguments"]) for call in expect["calls"]]
    if case["id"] in ASKED_ABOUT:
        assert len(calls(events)) < len(expected)
        return
    assert exact(calls(events)) == exact(expected)
    assert content(events).split() == expect["content"].split()
    assert reasoning(events).split() == expect.get("reasoning", "").split()
