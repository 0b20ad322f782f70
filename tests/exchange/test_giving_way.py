"""A long reply is parsed in turns, so that the proxy's other streams are not kept waiting."""

import json

import pytest

from tests.support.clients import REQUEST
from tests.support.replies import block, chunk, data
from toolemu.apis import CHAT
from toolemu.apis.fold import fold_body
from toolemu.exchange import open_exchange
from toolemu.exchange.commands import Signal
from toolemu.exchange.knowledge import Knowledge
from toolemu.settings import Settings
from toolemu.wire import Head, Request

PROSE = "".join(f"Line {number} of `many`.\n" for number in range(5000))


def streamed_exchange():
    body = json.dumps({**REQUEST, "stream": True}).encode()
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
