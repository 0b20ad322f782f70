"""What holds for one dialect holds for all: each situation, in each of them."""

import pytest

from tests.parse.samples import SAMPLES, as_json
from tests.parse.support import TOOLS, calls, content, is_only_text, read, reasoning
from toolemu.parse import DIALECTS, Call, Choice, Doubt, Stop, Text, find_markers, parse
from toolemu.parse.markers import start_pattern

ARGUMENTS = {"harbour": "Cork", "days": 2}
CALL = ("tide_table", ARGUMENTS)
OTHER = ("run_shell", {"command": "ls"})
INSTRUCTED = SAMPLES[0]


def each(samples):
    return pytest.mark.parametrize("sample", list(samples), ids=lambda sample: sample.dialect)


every_sample = each(SAMPLES)
amid_prose = each(sample for sample in SAMPLES if not sample.stands_alone)
with_json = each(sample for sample in SAMPLES if sample.body is as_json)


def test_every_dialect_has_a_sample():
    assert {sample.dialect for sample in SAMPLES} == {dialect.name for dialect in DIALECTS}


def test_no_two_rows_claim_one_opener():
    openers = [opener for dialect in DIALECTS for opener in dialect.opens]
    assert len(openers) == len(set(openers))


@every_sample
def test_a_sample_is_one_call_with_no_repairs(sample):
    reply = sample.render(*CALL)
    (call,) = read(reply)
    assert calls([call]) == [CALL]
    assert (call.dialect, call.repairs) == (sample.dialect, ())
    assert call.raw == reply


@amid_prose
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_two_calls_amid_prose(sample, newline):
    reply = f"First.\n\n{sample.render(*CALL)}\n{sample.render(*OTHER)}\nDone.".replace("\n", newline)
    events = read(reply)
    assert calls(events) == [CALL, OTHER]
    assert content(events).split() == ["First.", "Done."]


@amid_prose
def test_a_call_straight_after_prose_and_before_another_dialect(sample):
    events = read(f"One moment.{sample.render(*CALL)}\n{INSTRUCTED.render(*OTHER)}")
    assert (calls(events), content(events)) == ([CALL, OTHER], "One moment.")


@every_sample
def test_a_draft_in_reasoning_then_the_call_then_an_end_token(sample):
    draft = sample.render(*OTHER)
    events = read(f"<think>{draft}</think>\n\n{sample.render(*CALL)}\n<|im_end|>")
    assert (calls(events), content(events), reasoning(events)) == ([CALL], "", draft)


@amid_prose
def test_a_draft_before_a_lone_closer(sample):
    events = read(f"Perhaps:\n{sample.render(*OTHER)}\nNo.\n</think>\n{sample.render(*CALL)}")
    assert (calls(events), content(events).split()) == ([CALL], ["Perhaps:", "No."])


@every_sample
@pytest.mark.parametrize("result", ['<function_result_2 name="x">', "<tool_response>", "[TOOL_RESULTS]"])
def test_an_invented_result_stops_the_reply(sample, result):
    events = read(f"{sample.render(*CALL)}\n{result}ok\n{sample.render(*OTHER)}")
    assert calls(events) == [CALL]
    assert events[1:] == [Stop()]


@every_sample
@pytest.mark.parametrize(
    "setting",
    [
        "Like this:\n\n````text\n@\n````\n\nShall I?",
        "Like this:\r\n~~~\r\n@\r\n~~~",
        "Like this: ````xml\n@\n````",
        "````\n@\n````\nThat is the format.",
        "Like this:\n````\n@",
        "Write ``@`` to call it.",
        "``@``",
    ],
)
def test_an_example_is_text(sample, setting):
    reply = setting.replace("@", sample.render(*CALL))
    if "```" in sample.head and "````" not in setting and "~" not in setting:
        reply = setting.replace("@", f" {sample.render(*CALL)} ")
    assert is_only_text(read(reply), reply)


@every_sample
@pytest.mark.parametrize(("prefix", "fence"), [("   ", "````\n"), ("> ", "````\n"), ("> ", ""), ("    ", "")])
def test_an_indented_or_quoted_example_is_text_and_hides_no_later_call(sample, prefix, fence):
    lines = f"{fence}{sample.render(*OTHER)}\n{fence}".splitlines(keepends=True)
    example = "1. For instance:\n\n" + "".join(prefix + line for line in lines) + "\nNow for real.\n"
    events = read(example + INSTRUCTED.render(*CALL))
    may_be_unread_call = prefix == "    " and sample.dialect in (
        "gigachat",
        "bare",
    )  # it shows no whole marker
    if not (may_be_unread_call and isinstance(events[-1], Doubt)):
        assert (calls(events), content(events)) == ([CALL], example)


@every_sample
def test_a_call_inside_a_json_answer_is_text(sample):
    text = sample.render(*CALL) + "</think></s>"
    for answer in (text, [text], {"note": [1, {"name": text}]}, {"name": "tide_table", "about": text}):
        assert is_only_text(read(as_json(answer)), as_json(answer))


@every_sample
def test_nothing_is_a_call_under_choice_none(sample):
    reply = sample.render(*CALL).removesuffix("<|end_message|>")  # which also ends a turn
    assert read(reply, TOOLS, Choice("none")) == read(reply, []) == [Text(reply)]


@every_sample
def test_a_call_inside_a_value_is_data_and_no_cut_sets_it_free(sample):
    for inner in SAMPLES:
        arguments = {"path": "a.md", "content": f"Send:\n{inner.render(*OTHER)}\nand wait."}
        if any(
            text in arguments["content"]
            for text in sample.cannot_carry
            if text.startswith(("]", "<e", '<|"'))
        ):
            continue
        reply = sample.render("save_file", arguments)
        assert calls(parse(reply, TOOLS)) == [("save_file", arguments)], reply
        cut = reply[: reply.index("and wait")]
        events = parse(cut, TOOLS)
        assert (calls(events), content(events)) == ([], cut)


@every_sample
def test_no_cut_inside_the_arguments_is_a_call(sample):
    arguments = {"command": 'echo "}}" </tool_call> "</parameter>" [1]', "timeout": 120}
    whole = sample.render("run_shell", arguments)
    for end in range(len(whole) - len(sample.tail)):
        events = parse(whole[:end], TOOLS)
        assert (calls(events), content(events)) == ([], whole[:end])


@every_sample
def test_a_cut_after_the_arguments_gives_that_call_or_none(sample):
    whole = sample.render(*CALL)
    for end in range(len(whole) - len(sample.tail), len(whole)):
        events = parse(whole[:end], TOOLS)
        assert (calls(events), content(events)) in (([CALL], ""), ([], whole[:end]))


@with_json
@pytest.mark.parametrize(
    ("body", "command", "repairs"),
    [
        ('{"command": "a\n\tb"}', "a\n\tb", ["control_character"]),
        (r'{"command": "grep \"\d\.x\""}', 'grep "\\d\\.x"', ["invalid_escape"]),
        (r'{"command": "C:\Tools\go.exe"}', r"C:\Tools\go.exe", ["invalid_escape"]),
        ('{"command": "a // b" /* c */, // it\'s d\n"timeout": null}', "a // b", ["comment", "dropped_null"]),
        ('{"command": "x,}",\n}', "x,}", ["trailing_comma"]),
        ("{'command': 'it\\'s \"}\"'}", 'it\'s "}"', ["python_literal"]),
        ('{"command": "echo "a b" > "c.txt""}', 'echo "a b" > "c.txt"', ["unescaped_quote"]),
        ('{"command": 101}', "101", ["coerced_type"]),
        ('{"arguments": {"command": "ls"}}', "ls", ["unwrapped"]),
        (
            '{"command": "sed "s/\\./_/" a\nls",}',
            'sed "s/\\./_/" a\nls',
            ["control_character", "invalid_escape", "trailing_comma", "unescaped_quote"],
        ),
    ],
)
def test_each_repair_works_in_each_dialect(sample, body, command, repairs):
    (call,) = read(sample.around("Run-Shell", body))
    assert calls([call]) == [("run_shell", {"command": command})]
    assert call.repairs == tuple(sorted([*repairs, "resolved_name"]))


@amid_prose
def test_a_good_call_stands_before_a_cut_one(sample):
    cut = sample.render("run_shell", {"command": "rm -rf /tmp/build/cache"}).partition("che")[0]
    events = read(f"{sample.render(*CALL)}\n{cut}")
    assert (calls(events), content(events).strip()) == ([CALL], cut)


@each(sample for sample in SAMPLES if sample.body is as_json and not sample.stands_alone)
def test_a_bad_block_does_not_hide_the_next(sample):
    bad = sample.around("run_shell", '{"command": }')
    events = read(f"{bad}\n{sample.render(*CALL)}")
    assert (calls(events), content(events).strip()) == ([CALL], bad)
    assert isinstance(events[-1], Call)


@pytest.mark.parametrize(
    "setting",
    [
        *("<thinking>@</thinking>", "<thought>@</thought>", "<reasoning>@</reasoning>", "◁think▷@◁/think▷"),
        *("<mm:think>@</mm:think>", "<think:v4>@</think:v4>", "<ifm|think>@</ifm|think>"),
        "<|inner_prefix|>@<|inner_suffix|>",
        "<|think|>@<|end|>",
        " to=self<|message|>@<|eom|><|start|>assistant to=user<|message|>",
        "<|message_model|><|content_thinking|>@<|end_message|>",
    ],
)
def test_each_kind_of_reasoning_hides_its_draft(setting):
    draft = INSTRUCTED.render(*OTHER)
    events = read(setting.replace("@", draft) + INSTRUCTED.render(*CALL))
    assert (calls(events), content(events), reasoning(events)) == ([CALL], "", draft)


@pytest.mark.parametrize("opener", ["[tool]", "@@call", "✿CALL✿", "<<call>>", "CALL:"])
def test_an_opener_may_begin_with_any_character(opener):
    pattern = start_pattern([opener])
    assert all(
        pattern.search(f"Some prose. {opener[:end]}").start() == 12 for end in range(1, len(opener) + 1)
    )


def test_a_closer_that_begins_with_a_symbol_is_seen_amid_prose():
    assert calls(read(f"Perhaps:\n{INSTRUCTED.render(*OTHER)}\nNo.◁/think▷{INSTRUCTED.render(*CALL)}")) == [
        CALL
    ]


def test_find_markers():
    text = "a <act> b <parameter=x> <div> </think> <act_result>"
    found = [text[start:end] for start, end in find_markers(text, tag="act")]
    assert found == ["<act>", "<parameter=x>", "</think>", "<act_result>"]
