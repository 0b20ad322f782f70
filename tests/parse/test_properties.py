import json
import re

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.parse import invariants
from tests.parse.samples import SAMPLES, elements
from tests.parse.support import AUTO, CASES, calls, content, exact, is_only_text, streamed
from toolemu.core.request import PastCall
from toolemu.core.tags import DEFAULT_TAG
from toolemu.parse import Choice, Malformed, Tool, parse
from toolemu.prompt.spelling import JsonSpelling

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)

REPLIES = [case["reply"] for case in CASES]
TOKENS = sorted({token for reply in REPLIES for token in re.findall(r"<[^<>]*>|\[/?[A-Z_]+\]|`+|\W", reply)})
TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", type(None): "null"}

texts = st.lists(st.sampled_from(TOKENS) | st.text(max_size=4) | st.just("\ud83c "), max_size=8).map("".join)
keys = st.sampled_from(["name", "arguments", "input", "type", "id", "function", "path", "text", "n"])
scalars = texts | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v, max_size=3), max_leaves=5
)
arguments = st.dictionaries(keys, values, max_size=4)


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: schema_of(item) for key, item in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": [schema_of(item) for item in value]}
    return {"type": TYPES[type(value)]}


def carries(sample, given_arguments):
    text = json.dumps(given_arguments, ensure_ascii=False).replace('\\"', '"')
    is_tagged = sample.cannot_carry and sample.dialect != "gemma" and sample.body is not elements
    return not any(tag in text for tag in sample.cannot_carry + ("<![CDATA[", "<arg_value") * bool(is_tagged))


@st.composite
def splits(draw, replies):
    reply = draw(replies)
    cuts = sorted(draw(st.lists(st.integers(0, len(reply)), max_size=12)))
    return [reply[start:end] for start, end in zip([0, *cuts], [*cuts, len(reply)], strict=True)]


@st.composite
def mangled(draw):
    reply = "".join(draw(st.lists(st.sampled_from(REPLIES), min_size=1, max_size=3)))
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(reply)))
        reply = reply[:start] + draw(texts) + reply[start + draw(st.integers(0, 20)) :]
    return reply


@seeded
@given(splits(mangled() | texts), st.sampled_from([AUTO, Choice("none"), Choice("required", ("run_shell",))]))
def test_any_split_reads_alike_and_loses_only_markup(chunks, choice):
    invariants.check(chunks, choice)


@seeded
@given(arguments)
def test_any_arguments_come_back_equal_from_each_dialect_that_can_carry_them(given_arguments):
    tools = [Tool("act", schema=schema_of(given_arguments))]
    for sample in SAMPLES:
        if carries(sample, given_arguments):
            reply = sample.render("act", given_arguments)
            events = parse(reply, tools)
            if not (isinstance(events[0], Malformed) and "white space around" in events[0].reason):
                assert exact(calls(events)) == exact([("act", given_arguments)]), reply


@seeded
@given(st.sampled_from(SAMPLES), arguments, st.data())
def test_no_cut_inside_the_arguments_yields_a_call(sample, given_arguments, data):
    assume(given_arguments and carries(sample, given_arguments))
    whole = sample.render("act", given_arguments)
    cut = whole[: data.draw(st.integers(0, len(whole) - len(sample.tail) - 1))]
    events = parse(cut, [Tool("act", schema=schema_of(given_arguments))])
    assert (calls(events), content(events)) == ([], cut)


@seeded
@given(st.lists(arguments, min_size=1, max_size=3), st.sampled_from([DEFAULT_TAG, "tool_call", "act"]))
def test_a_rendered_history_parses_back_to_its_calls(history, tag):
    tools = [Tool(f"tool_{i}", schema=schema_of(past)) for i, past in enumerate(history)]
    reply = JsonSpelling().render(
        [PastCall("", f"tool_{i}", json.dumps(past)) for i, past in enumerate(history)], tag
    )
    events = parse("On it.\n\n" + reply, tools, tag=tag)
    assert exact(calls(events)) == exact([(f"tool_{i}", past) for i, past in enumerate(history)])
    assert content(events).strip() == "On it."


@seeded
@given(st.lists(arguments, min_size=2, max_size=3), st.data())
def test_a_list_that_is_cut_yields_only_its_first_calls_whole(history, data):
    tools = [Tool(f"tool_{i}", schema=schema_of(past)) for i, past in enumerate(history)]
    whole = JsonSpelling().render(
        [PastCall("", f"tool_{i}", json.dumps(past)) for i, past in enumerate(history)], DEFAULT_TAG
    )
    found = calls(parse(whole[: data.draw(st.integers(0, len(whole)))], tools))
    assert exact(found) == exact([(f"tool_{i}", past) for i, past in enumerate(history[: len(found)])])


@seeded
@given(splits(values.map(json.dumps)))
def test_a_json_answer_comes_out_unchanged(chunks):
    assert is_only_text(streamed(chunks), "".join(chunks))
