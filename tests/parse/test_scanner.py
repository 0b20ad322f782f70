"""What is prose, when it leaves, and what ends a reply."""

import subprocess
import sys

import pytest

from tests.parse.support import TOOLS, calls, content, is_only_text, read
from toolemu.parse import Call, Malformed, Parser, Reasoning, Retract, Stop, Text, parse
from toolemu.parse.tape import Tape

OBJECT = '{"name": "list_jobs", "arguments": {}}'
BLOCK = f"<function_call>{OBJECT}</function_call>"
BAD = '<function_call>{"name": }</function_call>'
CALL = ("list_jobs", {})


@pytest.mark.parametrize(
    "reply",
    [
        " \n\t",
        "\n\n  Indented \r\n and half an emoji \ud83c \n",
        "a <s>b</s>",
        "a </s> b, and <|im_end|> too",
        'It ends with "</think>", or with </think> and a newline.',
        "Use <tool_call>...</tool_call> tags, as in <tool_call>JSON</tool_call>.",
        "<tool_call></tool_call>",
        "Tags:\n<tool_call>\n[TOOL_CALLS]\nand so on.",
        f"Write <tool_call>{OBJECT} to call it.",
        f"Mistral writes [TOOL_CALLS][{OBJECT}] for that.",
        f'Write "{BLOCK}" to call it.',
        f"Use `for instance\n{BLOCK}` there.",
        f"<pre><code>{BLOCK}</code></pre>",
        f"<!-- {BLOCK} -->",
        f"Guide:\n```markdown\n```json\n{{}}\n```\n{BLOCK}\n```",
        f"Hm.\n<think>\n{BLOCK}\n</think>\nNo.",
        f"{OBJECT}\nThat is the format.",
        f"[{OBJECT}, 5]",
        f'<tools>\n{OBJECT}\n{{"name": "x"}}\n</tools>',
        f"I tried\n[run_shell(command='{OBJECT}",
        '{"name": "run_shell"}',
        '{"name": "list_jobs", "description": "Lists them.", "parameters": {}}',
        "list_jobs() lists them.",
        "[list_jobs(), other()]",
    ],
)
def test_text_that_holds_no_call(reply):
    assert is_only_text(read(reply), reply)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("An odd ` here: ", ""),
        ("An `odd one\n", ""),
        ("Use ``` to fence.\n\n", ""),
        ("It uses <tool_call> so.\n\n", "\nDone."),
        ("Code:\n```py\nx = {}```\n", ""),
        ('Data: {"a": 1} and a set {a, b}. ', ""),
    ],
)
def test_prose_that_hides_no_call(before, after):
    events = read(before + BLOCK + after)
    assert (calls(events), content(events)) == ([CALL], before + after)


@pytest.mark.parametrize(
    "prefix",
    [
        "Hello",
        "a < b",
        "<div c",
        "[1",
        "[see",
        '{"answer"',
        '{"name": "Cork"',
        '{"type": "object",',
        "```python\nim",
        "list ",
    ],
)
def test_text_leaves_as_soon_as_it_cannot_be_a_call(prefix):
    parser = Parser(TOOLS)
    assert content([event for char in prefix for event in parser.feed(char)]) == prefix


def test_only_the_possible_marker_is_held():
    parser = Parser(TOOLS)
    assert parser.feed("See <function_") == [Text("See ")]
    assert parser.feed("x") == [Text("<function_x")]


def test_reasoning_streams():
    parser = Parser(TOOLS)
    assert parser.feed("<think>\nFirst</th") == [Reasoning("First")]
    assert parser.feed("ink>\n\nSo") == [Text("So")]


def test_a_call_leaves_at_its_closer_and_stop_at_the_result_tag():
    parser = Parser(TOOLS)
    assert calls(parser.feed(BLOCK)) == [CALL]
    assert parser.feed('\n<function_result name="list_jobs">') == [Stop()]
    assert parser.feed("none") == parser.feed(BLOCK) == parser.finish() == []


def test_a_lone_closer_retracts_only_when_there_are_drafts():
    assert Parser(TOOLS).feed("Hm.\n</think>") == [Text("Hm.\n")]
    reply = f"{BLOCK}{BAD}\n</think>\nNo."
    assert [type(event) for event in Parser(TOOLS).feed(reply)] == [Call, Malformed, Text, Retract, Text]
    assert read(reply) == [Text(f"{BAD}\n\nNo.")]


def test_an_unfinished_draft_does_not_swallow_the_lone_closer():
    events = read(f'<function_call>{{"name": "run_shell", "arguments": {{"command": "r\n</think>\n{BLOCK}')
    assert calls(events) == [CALL]


def test_a_hermes_draft_at_the_end_of_reasoning_is_no_call():
    assert read(f"Perhaps:\n<tool_call>{OBJECT}\n</think>\nNo.") == [Text("Perhaps:\n\nNo.")]
    assert not calls(read('<tool_call>{"name": "run_shell", "arguments": {"command": "rm"\n</think>'))


def test_reasoning_between_calls_retracts_nothing():
    assert calls(read(f"{BLOCK}\n<think>Or {BLOCK}?</think>\n{BLOCK}")) == [CALL, CALL]


def test_no_call_builds_on_the_invented_result_of_a_failed_one():
    reply = f"{BAD}\n<function_result>ok</function_result>\n{BLOCK}"
    events = read(reply)
    assert (calls(events), content(events)) == ([], reply)


def test_a_missing_quote_does_not_hide_the_next_block():
    bad = '<tool_call>{"name": "run_shell", "arguments": {"command": "ls}}</tool_call>\n'
    events = read(bad + BLOCK)
    assert (calls(events), content(events)) == ([CALL], bad)


@pytest.mark.parametrize("setting", ["[TOOL_CALLS][@]", '{"tool_calls": [@]}'])
def test_each_call_of_a_list_has_its_own_raw_text(setting):
    other = '{"name": "run_shell", "arguments": {"command": "ls"}}'
    assert [call.raw for call in read(setting.replace("@", f"{OBJECT}, {other}"))] == [OBJECT, other]


@pytest.mark.parametrize("closer", ["", "</function_call>"])
@pytest.mark.parametrize("separator", ["<sep>", "\n<sep>\n", "<br>", ";", ","])
def test_calls_with_a_separator_between_them(separator, closer):
    body = BLOCK.removeprefix("<function_call>").removesuffix("</function_call>").strip()
    events = read(f"<function_call>{body}{separator}{body}{closer}")
    assert (calls(events), content(events)) == ([CALL, CALL], "")


def test_a_list_whose_opener_was_swallowed():
    events = read(f"Both.\n[{OBJECT}, {OBJECT}]</tool_calls>")
    assert (calls(events), content(events)) == ([CALL, CALL], "Both.\n")


def test_a_renamed_tag_reads_beside_the_default():
    events = parse(f"<do_call>{OBJECT}</do_call>{BLOCK}<do_result_2>", TOOLS, tag="do_call")
    assert [call.dialect for call in events[:2]] == ["instructed", "instructed"]
    assert events[2:] == [Stop()]


@pytest.mark.parametrize(
    "unit",
    [
        "<tool_call>\nx\n",
        '</think>{"name":"list_jobs","arguments":"\\',
        '</think>```\n<tool_call>{"a',
        "</s> ",
        f"{BLOCK}</think>",
    ],
)
def test_hostile_text_is_not_read_again_without_end(unit, monkeypatch):
    distances = []
    seek = Tape.seek
    monkeypatch.setattr(Tape, "seek", lambda tape, to: (distances.append(tape.offset - to), seek(tape, to)))
    reply = unit * 400
    parse(reply, TOOLS)
    assert sum(distance for distance in distances if distance > 0) < 12 * len(reply)


def test_the_parser_imports_no_heavy_package():
    code = f"import sys; sys.path = {sys.path!r}; import toolemu.parse; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mitmproxy", "pydantic", "jsonschema"} & set(loaded)
