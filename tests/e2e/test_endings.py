"""The client learns how a reply really ended, and does not pay again for an error that is final."""

import json

import anthropic
import ollama
import openai
import pytest

from tests.support.clients import (
    QUESTION,
    WEATHER,
    chat,
    complete,
    frames_of,
    fresh_model,
    openai_client,
    post,
)
from tests.support.replies import block, chunk, messages_answer, pieces, sse, text_answer
from toolemu.apis import APIS
from toolemu.apis.fold import fold_body
from toolemu.core.events import Call, End
from toolemu.core.request import Ask
from toolemu.lab.client import Endpoint
from toolemu.lab.gateway import Answer

OSLO = block("weather", city="Oslo")
SCHEMA = WEATHER["function"]["parameters"]
FORMAT = {"type": "json_schema", "schema": SCHEMA}


def stream_chat(proxy):
    chat(proxy, True)


def stream_responses(proxy):
    tools = [{"type": "function", **WEATHER["function"]}]
    list(openai_client(proxy).responses.create(model="m", input="Hi", tools=tools, stream=True))


def stream_messages(proxy):
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    messages = anthropic.Anthropic(base_url=proxy.url, api_key="dummy", max_retries=0).messages
    list(messages.create(model="m", max_tokens=9, messages=[QUESTION], tools=tools, stream=True))


def stream_ollama(proxy):
    list(ollama.Client(host=proxy.url).chat("m", [QUESTION], tools=[WEATHER], stream=True))


@pytest.mark.parametrize(
    ("ask", "closing_frames"),
    [(stream_chat, 3), (stream_responses, 1), (stream_messages, 2), (stream_ollama, 1)],
)
@pytest.mark.parametrize("last", [b"", b'error: {"code": 500, "message": "No room"}\n\n'])
def test_a_stream_with_no_sign_of_its_end_is_an_error(proxy, upstream, ask, closing_frames, last):
    def cut_short(request):
        answer = text_answer(request, OSLO)
        answer.body = [*answer.body[:-closing_frames], last]
        return answer

    upstream.say(cut_short)
    with pytest.raises((openai.APIError, anthropic.APIError, ollama.ResponseError)) as raised:
        ask(proxy)
    assert ("No room" if last else "stopped before the end") in str(raised.value)
    assert "upstream_failed" in f"{raised.value} {getattr(raised.value, 'body', '')}"


def test_every_choice_must_end(proxy, upstream):
    upstream.say(sse(chunk({"content": "Hi"}, "stop"), chunk({"content": OSLO}, index=1), done=False))
    assert post(proxy, n=2).json()["error"]["code"] == "upstream_failed"


@pytest.mark.parametrize("name", APIS)
def test_a_cut_reply_keeps_its_reason_beside_calls(name, stream):
    encoder = APIS[name].encoder(Ask([]), {"model": "m"}, stream, 0)
    encoder.end([Call("weather", "{}", "native", id="a")], End("length", cut=True))
    encoder.close({})
    assert fold_body(APIS[name], encoder.take() if stream else encoder.whole()).first.was_cut


def test_a_server_timeout_is_a_cut():
    answer = messages_answer({"model": "m"}, "Hi", stop_reason="server_timeout")
    assert fold_body(APIS["messages"], answer.body).first.was_cut


def test_repair_keeps_a_vendors_custom_call(proxy_with, upstream, stream):
    text = "print('hi')\nprint('hi')"
    first = {"index": 0, "id": "a", "type": "custom", "custom": {"name": "python", "input": ""}}
    rest = [{"index": 0, "custom": {"input": piece}} for piece in pieces(text)]
    upstream.say(sse(*(chunk({"tool_calls": [each]}) for each in (first, *rest)), chunk(finish="tool_calls")))
    tools = [{"type": "custom", "custom": {"name": "python"}}]
    reply = post(proxy_with(mode="repair"), tools=tools, stream=stream)
    [choice] = fold_body(APIS["chat"], reply.content).choices
    assert [(call.id, json.loads(call.arguments)) for call in choice.calls] == [("a", {"input": text})]
    assert (choice.text, choice.finish, '"type":"custom"' in reply.text) == ("", "tool_calls", True)


def test_the_sdks_do_not_retry_a_final_error(proxy_with, upstream):
    proxy = proxy_with(mode="emulate", retries=0)
    upstream.say("Not JSON.")
    with pytest.raises(openai.InternalServerError, match="no valid JSON"):
        client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="dummy")
        complete(proxy, False, client, response_format={"type": "json_object"})
    with pytest.raises(anthropic.InternalServerError, match="no valid JSON"):
        messages = anthropic.Anthropic(base_url=proxy.url, api_key="dummy").messages
        messages.create(model="m", max_tokens=9, messages=[QUESTION], output_config={"format": FORMAT})
    assert len(upstream.requests) == 2


def test_the_sdk_does_retry_a_broken_stream(proxy, upstream):
    upstream.say(sse(chunk({"content": "Hal"}), done=False), "Hello.")
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="dummy")
    assert complete(proxy, False, client).choices[0].message.content == "Hello."


@pytest.mark.parametrize(
    ("reply", "ours", "for_codex"),
    [
        ("Not JSON.", "json_invalid", "invalid_prompt"),
        (sse(chunk({"content": "{"}), done=False), *["upstream_failed"] * 2),
    ],
)
def test_a_responses_stream_tells_codex_whether_to_retry(proxy_with, upstream, reply, ours, for_codex):
    upstream.say(reply)
    proxy = proxy_with(mode="emulate", upstream_api="chat")
    answer = post(proxy, "/v1/responses", input="Hi", tools=[], text={"format": FORMAT}, stream=True)
    failed = frames_of(answer.text)[-1]
    assert (failed["error"]["code"], failed["response"]["error"]["code"]) == (ours, for_codex)


def test_one_plain_500_is_no_refusal_of_the_system_role(proxy, upstream):
    upstream.say(Answer(b"Internal Server Error", 500, {}), "Hello.")
    model = fresh_model()
    for _ in range(2):
        chat(proxy, False, model=model)
    assert [request.json["messages"][0]["role"] for request in upstream.requests] == ["system"] * 3


def test_the_labs_client_reads_what_the_proxy_reads(upstream):
    upstream.say(sse(chunk({"content": [{"type": "text", "text": "Hello."}]}, "stop")))
    assert Endpoint(f"{upstream.url}/v1").chat({"model": "m", "messages": [QUESTION]}).text == "Hello."
