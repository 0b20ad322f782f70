"""Every quirk of real gateways gives the same result as a clean reply, in the form that was asked for."""

import gzip
import json
import zlib
from compression import zstd
from itertools import accumulate

import brotli
import openai
import pytest

from tests.support.clients import calls_of, chat, complete, post
from tests.support.replies import block, chunk, data, native_chat, pieces, sse
from toolemu.lab.gateway import SSE, Answer, json_answer

TEXT = f"Tide 🌊 <b.\n{block('weather', city='Tromsø 🌊')}"
USAGE = {"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 7}
DELTAS = [chunk({"content": piece}) for piece in pieces(TEXT)]
ENDING = [chunk(finish="stop"), {**chunk(), "choices": [], "usage": USAGE}]
CLEAN = b"".join(sse(chunk({"role": "assistant"}), *DELTAS, *ENDING).body)
WHOLE = {
    **chunk(),
    "choices": [{"index": 0, "message": {"role": "assistant", "content": TEXT}, "finish_reason": "stop"}],
    "usage": USAGE,
}
HALVES = [TEXT.encode("utf-16-le")[i : i + 2] for i in range(0, len(TEXT.encode("utf-16-le")), 2)]


def raw(body, size=1000, **headers):
    return Answer([body[i : i + size] for i in range(0, len(body), size)], 200, {**SSE, **headers})


def encoded(encoding, body):
    return raw(body, 7, **{"content-encoding": encoding})


QUIRKS = {
    "clean": raw(CLEAN),
    "byte by byte": raw(CLEAN.replace(b"\\u00f8", "ø".encode()), 1),
    "comments": raw(b": OPENROUTER PROCESSING\n\n" + CLEAN.replace(b"\n\n", b"\n\nid: 1\n: keep-alive\n\n")),
    "no space, bare data": raw(CLEAN.replace(b"data: ", b"data:\n\nevent: ping\n\ndata:")),
    "CRLF": raw(CLEAN.replace(b"\n", b"\r\n"), 7),
    "lone CR": raw(CLEAN.replace(b"\n", b"\r"), 7),
    "BOM": raw(b"\xef\xbb\xbf" + b"".join(sse(*DELTAS, *ENDING).body), 2),
    "no last blank line": raw(b"".join(map(data, [*DELTAS, *ENDING])).rstrip()),
    "azure": sse({"id": "", "choices": []}, *DELTAS, {**chunk(), "choices": [{"index": 0}]}, *ENDING),
    "usage in every chunk": sse(*({**delta, "usage": USAGE} for delta in DELTAS), ENDING[0]),
    "groq usage": sse(*DELTAS, chunk(finish="stop", x_groq={"usage": USAGE})),
    "no finish": sse(*DELTAS, ENDING[1]),
    "no DONE": sse(*DELTAS, *ENDING, done=False),
    "cumulative": sse(*(chunk({"content": text}) for text in accumulate(pieces(TEXT))), *ENDING),
    "the message again": sse(*DELTAS, WHOLE),
    "the text again": sse(*DELTAS, chunk({"content": TEXT}, "stop"), ENDING[1]),
    "text with the finish": sse(chunk({"content": TEXT}, "stop", usage=USAGE)),
    "role each time": sse(*(chunk({"role": "assistant", "content": p}) for p in pieces(TEXT)), *ENDING),
    "a field that varies": sse(
        *({**delta, "obfuscation": "x" * n} for n, delta in enumerate(DELTAS)), *ENDING
    ),
    "split emoji": sse(
        *(chunk({"content": h.decode("utf-16-le", "surrogatepass")}) for h in HALVES), *ENDING
    ),
    "content parts": sse(chunk({"content": [{"type": "text", "text": TEXT}]}), *ENDING),
    "eos": sse(*DELTAS, chunk(finish="eos"), ENDING[1]),
    "JSON": json_answer(WHOLE),
    "blank lines, then JSON as SSE": raw(b"\n\r\n\n" + json.dumps(WHOLE, indent=1).encode(), 2),
    "SSE as JSON, with a length": Answer(CLEAN),
    "gzip": encoded("gzip", gzip.compress(CLEAN)),
    "deflate": encoded("deflate", zlib.compress(CLEAN)),
    "br": encoded("br", brotli.compress(CLEAN)),
    "zstd": encoded("zstd", zstd.compress(CLEAN[:99]) + zstd.compress(CLEAN[99:])),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_same_as_a_clean_reply(proxy, upstream, stream, quirk):
    upstream.say(QUIRKS[quirk])
    completion = complete(proxy, stream)
    choice = completion.choices[0]
    assert (choice.message.role, choice.message.content.strip()) == ("assistant", "Tide 🌊 <b.")
    assert (calls_of(choice), choice.finish_reason) == ([("weather", {"city": "Tromsø 🌊"})], "tool_calls")
    assert (completion.usage.total_tokens, len(upstream.requests)) == (7, 1)
    assert completion.id


@pytest.mark.parametrize(
    ("delta", "field"),
    [
        (lambda text: {"reasoning_content": text}, "reasoning_content"),
        (lambda text: {"reasoning": text, "content": ""}, "reasoning"),
        (lambda text: {"content": [{"type": "thinking", "thinking": [{"text": text}]}]}, "reasoning_content"),
    ],
)
def test_reasoning_keeps_its_field(proxy, upstream, stream, delta, field):
    upstream.say(sse(*(chunk(delta(piece)) for piece in pieces("Let me think it over.")), *DELTAS))
    assert getattr(chat(proxy, stream).message, field) == "Let me think it over."


def test_a_stray_half_of_an_emoji_can_be_sent_back(proxy, upstream, stream):
    upstream.say(sse(chunk({"content": "a\ud83d"}), chunk({"content": "b\ud83d"}, "stop")))
    assert chat(proxy, stream).message.content == "a\ufffdb\ufffd"


@pytest.mark.parametrize("reason", ["eos", "model_length", "sensitive"])
def test_the_finish_reason_is_the_upstreams_when_there_is_no_call(proxy, upstream, stream, reason):
    upstream.say(sse(chunk({"content": "Hi"}, reason)))
    assert chat(proxy, stream).finish_reason == reason


def test_a_claim_of_calls_with_none_is_a_stop(proxy, upstream, stream):
    upstream.say(sse(chunk({"content": "Hi", "tool_calls": []}, "tool_calls")))
    assert chat(proxy, stream).finish_reason == "stop"


def test_a_call_that_the_gateway_parsed_and_also_left_in_the_text_comes_once(proxy, upstream, stream):
    text = block("weather", city="Oslo")
    upstream.say(lambda request: native_chat(request.json, "weather", '{"city":"Oslo"}', text))
    assert calls_of(chat(proxy, stream)) == [("weather", {"city": "Oslo"})]


def test_a_cut_off_with_no_finish_reason_is_never_completed(proxy, upstream, stream):
    upstream.say(sse(chunk({"content": block("shell", command="rm -rf /tmp/build")[:-26]})))
    assert calls_of(chat(proxy, stream)) == []


@pytest.mark.parametrize(
    "failure",
    [
        json_answer({"error": {"message": "Overloaded", "code": 503}}),
        json_answer({"base_resp": {"status_code": 1002, "status_msg": "Overloaded"}, "choices": None}),
        json_answer({"code": 20015, "message": "Overloaded"}),
        sse(*DELTAS, {"error": {"message": "Overloaded"}}),
        sse(*DELTAS, {"error": "Overloaded"}),
        sse(*DELTAS, b'event: error\ndata: {"message": "Overloaded"}\n\n'),
        sse(*DELTAS, b"event: error\ndata: Overloaded\n\n"),
    ],
)
def test_an_error_inside_a_200_is_an_error_and_no_call(proxy, upstream, stream, failure):
    upstream.say(failure)
    with pytest.raises(openai.APIError, match="Overloaded"):
        chat(proxy, stream)
    assert "tool_calls" not in post(proxy, stream=stream).text
