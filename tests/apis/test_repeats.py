"""What a gateway repeats goes out once, and what the model repeats is all kept."""

import json
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.replies import chunk, data, pieces
from toolemu.apis import CHAT
from toolemu.apis.chat.decoder import ChatDecoder
from toolemu.apis.fold import fold, fold_body
from toolemu.apis.stream import ReplyReader

TEXT = "The tide turns at noon, so leave before then."
ARGUMENTS = '{"city": "Oslo", "days": 2}'
STOP = chunk(finish="stop")


def read(*frames):
    """The first choice, which must be the same however the body is split."""
    body = [data(frame) for frame in frames] + [b"data: [DONE]\n\n"]
    reader = ReplyReader(ChatDecoder(), "", 1 << 20)
    by_frame = fold([event for each in body for event in reader.feed(each)] + reader.finish())
    assert fold_body(CHAT, b"".join(body)) == by_frame
    return by_frame.first


def deltas(texts, field="content"):
    return [chunk({field: text}) for text in texts]


def call(arguments, **fields):
    return {"index": 0, "id": "a", "function": {"name": "weather", "arguments": arguments}, **fields}


def message(finish="stop", **fields):
    return {**chunk(), "choices": [{"index": 0, "message": fields, "finish_reason": finish}]}


@pytest.mark.parametrize(
    "tokens",
    [
        ["ha", "ha"],
        ["ha", "ha", "haha"],
        ["ha"] * 200,
        ["\n", "\n\n", "Hi"],
        ["-", "--", "----", "--------"],
        ["1", "12"],
        ["I", "I'm", " sorry"],
        ["    ", "    x"],
        ["a", "ab", "abc", "abcd", "abcde", " and so on"],
        ["Hello world. "] * 3,
        ["hello", "hello"],
    ],
)
def test_an_honest_stream_loses_nothing(tokens):
    whole = "".join(tokens)
    assert read(*deltas(tokens), STOP).text == whole
    assert read(*deltas(tokens)).text == whole
    assert read(*deltas(tokens[:-1]), chunk({"content": tokens[-1]}, "stop")).text == whole
    said = read(*deltas(tokens, "reasoning"), *deltas(["So."]), STOP)
    assert (said.reasoning, said.text) == (whole, "So.")


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(["ha", "haha", "h", "\n", "\n\n", "-", "--", "->", " ", "  ", "1", "12"])))
def test_no_run_of_short_tokens_loses_anything(tokens):
    assert read(*deltas(tokens), STOP).text == "".join(tokens)


@pytest.mark.parametrize(
    "tokens", [pieces(TEXT), list(TEXT), ["Hello", " there"], ["\n", "\n", "", *pieces(TEXT)]]
)
def test_cumulative_deltas(tokens):
    whole, growing = "".join(tokens), list(accumulate(tokens))
    assert read(*deltas(growing), STOP).text == whole
    assert read(*deltas(growing), chunk({"content": whole}, "stop")).text == whole
    both = [chunk({"reasoning_content": whole, "content": text}) for text in growing]
    said = read(*deltas(growing, "reasoning_content"), *both, STOP)
    assert (said.reasoning, said.text) == (whole, whole)


def test_a_long_cumulative_stream_flows_before_its_end():
    body = b"".join(map(data, deltas(accumulate(pieces(TEXT)))))
    assert fold_body(CHAT, body, has_ended=False).first.text == TEXT


def test_a_cumulative_stream_that_changes_its_text_is_an_error():
    body = b"".join(map(data, [*deltas([*accumulate(pieces(TEXT)), TEXT.upper()]), STOP]))
    assert fold_body(CHAT, body).error_code == "upstream_failed"


@pytest.mark.parametrize(
    "texts",
    [
        pieces(ARGUMENTS),
        list(accumulate(pieces(ARGUMENTS))),
        [*pieces(ARGUMENTS), ARGUMENTS],
        [ARGUMENTS] * 2,
    ],
    ids=["honest", "cumulative", "closing", "twice"],
)
def test_native_arguments(texts):
    said = read(*(chunk({"tool_calls": [call(text)]}) for text in texts), STOP)
    assert [each.arguments for each in said.calls] == [ARGUMENTS]


def test_nested_arguments_that_look_cumulative_are_kept_and_never_completed():
    start = [chunk({"tool_calls": [call(text)]}) for text in ('{"a":', '{"a":1}')]
    assert read(*start, chunk({"tool_calls": [call("}")]}), STOP).calls[0].arguments == '{"a":{"a":1}}'
    assert not hasattr(read(*start, chunk(finish="length")).calls[0], "arguments")


WHOLE = {"content": TEXT, "reasoning": TEXT, "tool_calls": [call(ARGUMENTS)]}


@pytest.mark.parametrize(
    "closing",
    [
        [message(**WHOLE)],
        [STOP, message(None, **WHOLE)],
        [chunk(WHOLE, "stop")],
        [STOP, chunk(WHOLE, "stop")],
    ],
)
@pytest.mark.parametrize("tokens", [pieces(TEXT), [TEXT]])
def test_a_closing_chunk_that_repeats_the_message(closing, tokens):
    calls = [chunk({"tool_calls": [call(text)]}) for text in pieces(ARGUMENTS)]
    said = read(*deltas(tokens, "reasoning"), *deltas(tokens), *calls, *closing)
    assert (said.text, said.reasoning, [each.arguments for each in said.calls]) == (TEXT, TEXT, [ARGUMENTS])


def test_a_closing_message_adds_what_no_delta_had():
    said = read(*deltas(pieces(TEXT)[:3]), message(**WHOLE))
    assert (said.text, len(said.calls)) == (TEXT, 1)


def test_a_cut_is_not_undone_by_a_later_chunk():
    assert read(chunk({"content": TEXT}, "length"), message(content=TEXT)).finish == "length"


def test_an_honest_stream_is_read_without_decoding_each_frame(monkeypatch):
    parsed = []
    monkeypatch.setattr("toolemu.core.jsonio.loads", lambda text: parsed.append(text) or json.loads(text))
    body = b"".join(map(data, [*deltas(pieces(TEXT * 100)), STOP]))
    assert fold_body(CHAT, body).first.text == TEXT * 100
    assert len(parsed) < 5
