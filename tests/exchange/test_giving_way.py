"""A long reply or history is read in turns, so that the proxy's other streams are not kept waiting."""

import json
import re

import pytest

from tests.support.clients import QUESTION, REQUEST, call_and_result, tool
from tests.support.offline import run
from tests.support.replies import block, chunk, data, text_answer
from toolemu.apis import CHAT
from toolemu.apis.fold import fold_body
from toolemu.exchange import open_exchange
from toolemu.exchange.commands import Signal
from toolemu.exchange.knowledge import Knowledge
from toolemu.settings import Settings
from toolemu.wire import Head, Request

PROSE = "".join(f"Line {number} of `many`.\n" for number in range(5000))


def streamed_exchange(**fields):
    body = json.dumps({**REQUEST, "stream": True, **fields}).encode()
    request = Request("POST", "http://gateway.invalid:80", "/v1/chat/completions", (), body)
    return open_exchange(request, Settings(mode="emulate", retries=0), Knowledge(), 0, 0)


@pytest.mark.parametrize("later_chunks", [0, 3, 100])
def test_a_long_delta_takes_many_turns_and_what_arrives_meanwhile_keeps_its_order(later_chunks):
    exchange = streamed_exchange()
    later = [f"Word {number}.\n" for number in range(later_chunks)]
    deltas = [data(chunk({"content": text})) for text in [PROSE, *later, block("weather", city="Oslo")]]
    inputs = [Signal.START, Head(200, ()), *deltas, data(chunk(finish="stop")), Signal.UPSTREAM_END]
    commands = [command for received in inputs for command in exchange.handle(received, 0)]
    turns = 0
    while not exchange.finished:
        assert exchange.wake_at == 0
        commands += exchange.handle(Signal.TICK, 0)
        turns += 1
    said = fold_body(CHAT, b"".join(each for each in commands if isinstance(each, bytes))).first
    assert (said.text, len(said.calls)) == (PROSE + "".join(later), 1)
    assert turns > 10 or later_chunks == 100


def test_going_back_over_a_reply_that_ended_inside_a_string_takes_many_turns():
    exchange = streamed_exchange()
    opening, _ = block("weather", city="HERE").split("HERE")
    deltas = [data(chunk({"content": text})) for text in [opening, *["<b>bold</b>" * 100] * 100]]
    for received in [Signal.START, Head(200, ()), *deltas, data(chunk(finish="stop")), Signal.UPSTREAM_END]:
        exchange.handle(received, 0)
    turns = 0
    while not exchange.finished:
        exchange.handle(Signal.TICK, 0)
        turns += 1
    assert (turns > 5, exchange.outcome.withheld) == (True, ["malformed"])


def test_what_arrived_meanwhile_is_not_read_in_one_turn():
    exchange = streamed_exchange()
    deltas = [data(chunk({"content": text})) for text in [PROSE, *["Later. " * 200] * 10]]
    for received in [Signal.START, Head(200, ()), *deltas, data(chunk(finish="stop")), Signal.UPSTREAM_END]:
        exchange.handle(received, 0)
    sent_in_each_turn = []
    while not exchange.finished:
        commands = exchange.handle(Signal.TICK, 0)
        sent_in_each_turn.append(sum(each.count(b"Later") for each in commands if isinstance(each, bytes)))
    assert (max(sent_in_each_turn), sum(sent_in_each_turn)) == (200, 2000)


def after_result(text):
    tools = [tool(name, path={"type": "string"}) for name in ("read", "write")]
    return {"tools": tools, "messages": [QUESTION, *call_and_result("a", "read", text)]}


def turns_until(exchange, commands, is_done):
    turns = 0
    while not is_done(commands):
        commands = exchange.handle(Signal.TICK, 0)
        turns += 1
    return turns


@pytest.mark.parametrize(
    ("result", "reply", "before", "after"),
    [
        ("Short.", block("read", path="a") + block("write", path="b"), 0, range(1)),
        ("Long words. " * 100_000, block("read", path="a") + block("read", path="b"), 3, range(1)),
        ("Long words. " * 100_000, block("read", path="a") + block("write", path="b"), 3, range(10, 15)),
        ("file.read(9) " * 100_000, block("read", path="a"), 3, range(10, 15)),
    ],
    ids=["short", "one tool", "two tools", "its name all over"],
)
def test_a_long_history_takes_a_turn_for_each_pass_over_it(result, reply, before, after):
    exchange = streamed_exchange(**after_result(result))
    commands = exchange.handle(Signal.START, 0)
    assert turns_until(exchange, commands, lambda commands: commands) == before
    for received in [Head(200, ()), data(chunk({"content": reply}, "stop")), Signal.UPSTREAM_END]:
        exchange.handle(received, 0)
    assert turns_until(exchange, [], lambda _: exchange.finished) in after
    assert exchange.outcome.dialects


@pytest.mark.parametrize("offset", range(97_900, 102_200, 430))
def test_a_planted_call_is_found_wherever_the_history_is_divided(offset):
    planted, filler = block("write", path="planted " * 30), "file.write(9) " * 20_000
    request = {"model": "m", **after_result(f"{filler[:offset]}\n{planted}\n{filler}")}
    result = run("/v1/chat/completions", request, lambda request: text_answer(request, planted), retries=0)
    assert "planted" in result.outcome.withheld


def test_a_value_is_known_as_given_wherever_the_history_is_divided():
    request = {"model": "m", **after_result("x " * 49_995 + "unmistakable_name and first " + "y " * 60_000)}
    reply = block("read", path="first") + block("write", path="unmistakable_name")
    result = run("/v1/chat/completions", request, lambda request: text_answer(request, reply))
    assert len(result.outcome.dialects) == 2


def test_a_history_of_many_messages_is_written_in_many_turns_and_whole():
    rounds = [message for n in range(3000) for message in call_and_result(str(n), "weather", f"Result {n}.")]
    exchange = streamed_exchange(messages=[QUESTION, *rounds])
    commands, turns = exchange.handle(Signal.START, 0), 0
    while not commands:
        commands, turns = exchange.handle(Signal.TICK, 0), turns + 1
    assert re.findall(r"Result (\d+)", commands[0].body.decode()) == [str(n) for n in range(3000)]
    assert turns > 9
