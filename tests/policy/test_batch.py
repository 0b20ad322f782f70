"""No call runs on a result that the model has not seen, and independent calls stay together."""

import json

import pytest

from tests.support.clients import tool
from tests.support.offline import run
from tests.support.replies import block, text_answer
from tests.support.turns import calls_in

READ = ("read_file", {"path": "VERSION"})


def exchange(request, *replies, names, **settings):
    body = {"model": "m", "messages": [{"role": "user", "content": request}], "tools": list(map(tool, names))}
    script = iter(replies)
    return run("/chat/completions", body, lambda asked: text_answer(asked, next(script)), **settings)


def written(calls):
    listed = [{"name": name, "arguments": arguments} for name, arguments in calls]
    return f"<function_call>{json.dumps(listed)}</function_call>"


@pytest.mark.parametrize(
    "stand_in",
    [
        "VERSION's content here",
        "<result of read_file>",
        "<version>",
        "{{step1.text}}",
        "v${output}",
        "[Version Number]",
        "CONTENT_FROM_FILE",
        "the previous result",
        "上一步的结果",
    ],
)
def test_a_stand_in_for_a_result_is_never_calls_in(stand_in):
    calls = [("first", {}), ("second", {"items": [{"text": stand_in}]})]
    result = exchange("Go.", written(calls), names=["first", "second"])
    assert (calls_in(result), result.outcome.withheld) == (calls[:1], ["dependent"])


@pytest.mark.parametrize(
    ("request_", "first", "second"),
    [
        ("Copy VERSION to out.", READ, ("write_file", {"path": "out", "content": "1.0.0"})),
        ("Make out a copy of the text in VERSION.", READ, ("write", {"out": "text of VERSION"})),
        ("Add rc to VERSION.", READ, ("write_file", {"path": "VERSION", "content": "rc"})),
        ("Tag what VERSION says.", READ, ("Bash", {"command": "git tag v2"})),
        ("Cat VERSION into a copy.", ("shell", {"command": "cat VERSION"}), ("saveFile", {"text": "3.1"})),
        ("Pay Kim 50 if I have enough.", ("get_balance", {}), ("pay", {"to": "Kim", "amount": 50})),
        ("Show Kim's orders.", ("find_user", {"name": "Kim"}), ("get_orders", {"userId": 123})),
        ("把名单里的地址通知一下", ("read_file", {"path": "名单"}), ("send_mail", {"to": "li@corp.cn"})),
    ],
)
def test_a_call_that_needs_an_earlier_result_waits_with_all_that_follow(request_, first, second):
    result = exchange(request_, written([first, second, ("now", {})]), names=[first[0], second[0], "now"])
    assert (calls_in(result), len(result.sent)) == ([first], 1)


@pytest.mark.parametrize(
    ("request_", "calls"),
    [
        ("Look at VERSION.", [READ, ("read_file", {"path": "setup.py"}), ("grep", {"pattern": "version"})]),
        ("Write a poem and a song.", [("write", {"path": "poem"}), ("write", {"text": "La la"})]),
        ("Check the status.", [("Bash", {"command": "git status"}), ("Bash", {"command": "git diff"})]),
        ("Write VERSION and check it.", [("write_file", {"path": "VERSION", "content": "2"}), READ]),
        ("Show VERSION, and say hi to Kim.", [READ, ("send", {"to": "Kim", "body": "Hi!"})]),
        ("Show VERSION. Write <name> to a.", [READ, ("write", {"path": "a", "text": "<name>"})]),
        ("Show VERSION. Note {{name}}.", [READ, ("read_file", {"path": "{{name}}"})]),
        ("Two of each, please.", [("get_user", {"name": "Kim"}), ("get_order", {"id": 123})]),
        ("Show Kim and the next.", [("get_user", {"id": "Kim"}), ("get_user", {"id": "u2"})]),
        ("Show VERSION, and mark a.", [READ, ("write", {"path": "a", "text": "-", "mode": None})]),
        ("Area of a 3 by 4 box, and 5% of 80?", [("area", {"sides": [3, 4]}), ("share", {"rate": 0.05})]),
    ],
)
def test_independent_calls_stay_together(request_, calls):
    result = exchange(request_, written(calls), names={name for name, _ in calls})
    assert (calls_in(result), result.outcome.withheld) == (calls, [])


def test_confirming_a_doubted_batch_does_not_free_its_dependent_call():
    calls = [READ, ("write_file", {"path": "VERSION.bak", "content": "VERSION's content here"})]
    result = exchange("Back up VERSION.", written(calls * 2), written(calls), names=dict(calls))
    assert (calls_in(result), result.outcome.doubts) == ([READ], ["repeated"])


@pytest.mark.parametrize(
    "value",
    ["owner@example.com", "/path/to/file.txt", "path_to_your_file.csv", "YOUR_API_KEY", "(123) 456-7890"],
)
def test_a_specimen_value_is_questioned_once(value):
    call = block("use", value=value)
    withdrawn = exchange("Go on.", call, "Which one?", names=["use"])
    assert withdrawn.json["choices"][0]["message"]["content"] == "Which one?"
    assert (calls_in(withdrawn), withdrawn.outcome.reasks) == ([], ["made_up"])
    assert calls_in(exchange("Go on.", call, call, call, names=["use"])) == []
    assert calls_in(exchange("Add a sample.", call, call, names=["use"])) == [("use", {"value": value})]
    assert calls_in(exchange(f"Use {value}.", call, names=["use"])) == [("use", {"value": value})]


def test_a_specimen_value_is_not_confirmed_by_another_call():
    replies = (block("send", to="user@example.com", body=body) for body in ("Hi", "Sorry", "Again"))
    assert calls_in(exchange("Send a test.", *replies, names=["send"])) == []


def test_a_specimen_is_not_given_just_because_its_words_are():
    call = block("use", value="/path/to/file")
    assert calls_in(exchange("Find the path to my file.", call, "Which?", names=["use"])) == []


@pytest.mark.parametrize(
    ("invented", "declared", "runs"),
    [
        ("append_file", "write_file", False),
        ("delete_note", "Write", False),
        ("send_sms", "mcp__post__send_email", False),
        ("create_folder", "write_file", False),
        ("create", "write_file", True),
        ("save_new_file", "write_file", True),
        ("str_replace_editor", "Edit", True),
        ("create_file", "Write", True),
        ("delete_file", "read_file", True),
        ("terminal_run_it", "Bash", True),
    ],
)
def test_an_invented_change_does_not_become_another_change(invented, declared, runs):
    guess, second_try = (block(name, path="list.txt") for name in (invented, declared))
    result = exchange("See to list.txt.", guess, second_try, second_try, names=[declared])
    assert calls_in(result) == [(declared, {"path": "list.txt"})] * runs


def test_the_declared_tool_may_be_called_with_other_values():
    replies = block("append_file", text="b"), block("write_file", text="a b")
    assert calls_in(exchange("Add b to a.", *replies, names=["write_file"])) == [
        ("write_file", {"text": "a b"})
    ]
