"""Raw values in tags, and a freeform tool's raw input."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parse.support import calls, exact, read
from tests.parse.test_properties import TOKENS, keys, schema_of, seeded, splits, values
from toolemu.core.request import PastCall
from toolemu.parse import Call, Doubt, Malformed, Parser, Tool, parse, settled
from toolemu.parse.tape import Tape
from toolemu.profile import Profile
from toolemu.prompt.freeform import with_freeform
from toolemu.prompt.styles import STYLES, style_of

HOSTILE = [
    *(f"<{slash}argument{number}" for slash in ("", "/") for number in ("", "_2", "_3")),
    *("</argument>", "</argument_2>", '<argument name="path">', '<argument_2 name="text">', ">"),
    *("</function_call>", '<function_call name="write">', "</act>", "<function_result>", "</think>"),
    *("<![CDATA[", "]]>", "\n", "\r\n", "\r", " ", "\t", "\x85", "12", "null", "True", "[]", '"', "input="),
]
hostile = st.lists(st.sampled_from(HOSTILE) | st.sampled_from(TOKENS) | st.text(max_size=3), max_size=8).map(
    "".join
)
tags = st.sampled_from(["function_call", "act", "[action_call]"])
TEXT = {"type": "string"}
WRITE = Tool("write", schema={"properties": {"path": TEXT, "text": TEXT, "n": {"type": "integer"}}})
PATCH = Tool("apply_patch", schema={"properties": {"input": TEXT}, "required": ["input"]}, is_freeform=True)
DIFF = '*** Begin Patch\n*** Add File: a.py\n+print("a\\n", {1: [2]}) # <b>\n*** End Patch'


def assert_reads_back(made, tools, profile, data):
    past = [PastCall("", name, json.dumps(arguments)) for name, arguments in made]
    reply = with_freeform(style_of(profile), tools).render_calls(past)
    events = parse(reply, tools, tag=profile.tag)
    assert (exact(calls(events)), len(events)) == (exact(made), len(made)), reply
    for chunks in (reply, data.draw(splits(st.just(reply)))):
        parser = Parser(tools, tag=profile.tag)
        assert (
            settled([event for chunk in chunks for event in parser.feed(chunk)] + parser.finish()) == events
        )


@seeded
@given(
    st.lists(st.dictionaries(st.sampled_from(["path", "text"]), hostile), min_size=1, max_size=3),
    tags,
    st.data(),
)
def test_no_text_closes_its_value_or_loses_its_edges(each, tag, data):
    made = [("write", arguments) for arguments in each]
    assert_reads_back(made, [WRITE], Profile(style="raw", tag=tag), data)


@seeded
@given(st.dictionaries(keys | st.just('a "b"'), values | hostile, max_size=4), st.booleans(), st.data())
def test_every_type_reads_back_with_a_schema_or_with_any(arguments, is_typed, data):
    schema = schema_of(arguments) if is_typed else {"properties": {key: {} for key in arguments}}
    assert_reads_back([("write", arguments)], [Tool("write", schema=schema)], Profile(style="raw"), data)


@seeded
@given(hostile | hostile.map("x".__add__), st.sampled_from(list(STYLES)), tags, st.data())
def test_a_freeform_input_reads_back_in_every_style(text, style, tag, data):
    made = [("write", {"path": "a"}), ("apply_patch", {"input": text}), ("write", {"path": "b"})]
    assert_reads_back(made, [WRITE, PATCH], Profile(style=style, tag=tag), data)


def test_numbers_keep_their_digits():
    arguments = '{"a": 1.50, "b": [1e2], "c": 12345678901234567890}'
    reply = STYLES["raw"].render_calls([PastCall("", "f", arguments)])
    assert parse(reply, [Tool("f")])[0].arguments == arguments


def test_code_is_shown_with_no_escapes():
    past = [PastCall("", "write", json.dumps({"text": DIFF}))]
    assert f">\n{DIFF}\n</" in STYLES["raw"].render_calls(past)


def write(body):
    return read(f'<function_call name="write">\n{body}\n</function_call>', [WRITE])


def test_the_schema_gives_the_types():
    body = '<argument name="path">7</argument><argument name="n">\n7\n</argument>'
    assert exact(calls(write(body))) == exact([("write", {"path": "7", "n": 7})])


@pytest.mark.parametrize(
    "body",
    [
        '<argument_2 name="path">a</argument>',
        '<argument_2 name="path">a</argument>\n<argument_2 name="text">b</argument_2>',
        '<argument_2 name="text">a</argument_2> b</argument_2>',
        '<argument name="path"> a </argument>',
    ],
)
def test_a_value_with_two_readings_is_malformed(body):
    events = write(body)
    assert (calls(events), type(events[0])) == ([], Malformed)


@pytest.mark.parametrize(
    "reply",
    [
        f'<function_call name="apply_patch">\n{DIFF}\n</function_call>',
        f'<function_call name="apply_patch">{DIFF}</function_call>',
        f'<function_call>{{"name": "apply_patch"}}\n{DIFF}\n</function_call>',
        f"<tool_call>apply_patch\n{DIFF}\n</tool_call>",
        f"<tool_call>\n<function=apply_patch>\n{DIFF}\n</function>\n</tool_call>",
        f'<function_call name="apply_patch">\n<argument name="input">\n{DIFF}\n</argument>\n</function_call>',
        f'<function_call name="apply_patch">{json.dumps({"input": DIFF})}</function_call>',
        f"<function_call>{json.dumps({'name': 'apply_patch', 'arguments': {'input': DIFF}})}</function_call>",
    ],
)
def test_each_way_to_write_a_patch(reply):
    assert calls(read(f"I will patch it.\n{reply}", [PATCH])) == [("apply_patch", {"input": DIFF})]


def test_a_patch_may_quote_a_whole_call():
    text = '+<function_call>{"name": "write", "arguments": {}}</function_call>'
    events = read(f'<function_call name="apply_patch">\n{text}\n</function_call>', [WRITE, PATCH])
    assert calls(events) == [("apply_patch", {"input": text})]


@pytest.mark.parametrize(
    "reply",
    [
        f'<function_call name="apply_patch">\n{DIFF}',
        f'<function_call name="write">\n{DIFF}\n</function_call>',
        '<function_call name="apply_patch">\n+a </function_call>\n+b\n</function_call>',
        '<function_call name="apply_patch">\n+a </function_call>\n</function_call>',
        f'<function_call name="apply_patch">\n```\n{DIFF}\n```\n</function_call>',
        f'<function_call name="apply_patch">\n<input>{DIFF}</input>\n</function_call>',
        '<function_call name="apply_patch">\n+a\n<function_call name="apply_patch">\n+b\n</function_call>',
        'Open with <function_call name="apply_patch"> and end with </function_call>',
    ],
)
def test_raw_input_is_never_guessed(reply):
    assert calls(read(reply, [WRITE, PATCH])) == []


def test_raw_input_is_not_read_between_square_tags():
    reply = f'[act]{{"name": "apply_patch"}}\n{DIFF}\n[/act]'
    assert {type(event) for event in parse(reply, [PATCH], tag="[act]")} & {Malformed, Doubt}


@pytest.mark.parametrize("name", ["write", "apply_patch"])
@pytest.mark.parametrize("line", ["plain text\n", "x <b>[a]</b> </argument> <argument_3 \n"])
def test_a_long_streamed_value_is_read_once(monkeypatch, name, line):
    tools = [WRITE, PATCH]
    past = PastCall("", name, json.dumps({"text" if name == "write" else "input": line * 2000}))
    reply = with_freeform(STYLES["raw"], tools).render_calls([past])
    carried, extend = [], Tape.extend

    def counting(tape, passed, text):
        extend(tape, passed, text)
        carried.append(len(tape._window))

    monkeypatch.setattr(Tape, "extend", counting)
    parser = Parser(tools)
    events = [event for start in range(0, len(reply), 4) for event in parser.feed(reply[start : start + 4])]
    assert [type(event) for event in events + parser.finish()] == [Call]
    assert sum(carried) < 8 * len(reply)
