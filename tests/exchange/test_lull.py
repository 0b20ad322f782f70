"""While a long call is held, a Messages client's text block is closed, so that it shows its spinner."""

import json

from tests.support.offline import run
from tests.support.replies import block, chunk, data
from tests.support.requests import request_in
from toolemu.lab.gateway import SSE, Answer

CALL = block("weather", city="Llanfair" * 50)


def frames_for(*pieces):
    """Each piece of the reply comes after ten seconds, and a ping marks the silence before its end."""
    body = [each for piece in pieces for each in (10, data(chunk({"content": piece})))]
    answer = Answer([*body, 30, data(chunk(finish="stop")), b"data: [DONE]\n\n"], 200, SSE)
    result = run(*request_in("messages", True), lambda _: answer, upstream_api="chat", heartbeat=25)
    return [json.loads(line[6:]) for line in result.body.splitlines() if line.startswith(b"data: ")]


def before_the_end(frames):
    kinds = [frame["type"] for frame in frames]
    return kinds[: kinds.index("ping")]


def test_the_text_block_closes_and_nothing_of_the_call_is_sent():
    frames = frames_for("I will look.\n", CALL[:200], CALL[200:])
    text_block = ["content_block_start", "content_block_delta", "content_block_stop"]
    assert before_the_end(frames) == ["message_start", *text_block]
    blocks = [frame["content_block"]["type"] for frame in frames if "content_block" in frame]
    assert blocks == ["text", "tool_use"]


def test_slow_prose_stays_one_block():
    frames = frames_for("It is cold, as it has been in all of the last seventy winters, i", "f", " not more.")
    assert "content_block_stop" not in before_the_end(frames)
