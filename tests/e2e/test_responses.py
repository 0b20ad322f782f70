"""The Responses API through a real mitmdump, over a same-API upstream and a Chat-only one."""

import json

import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.clients import HTTP, WEATHER, frames_of, fresh_prefix
from tests.support.replies import block, chunk, error, native_chat, responses_answer, sse
from tests.support.upstream import canary_name
from toolemu.lab.gateway import Answer, chat_answer

TOOL = {"type": "function", "strict": False, **WEATHER["function"]}
OSLO = block("weather", city="Oslo")
QUESTION = {"role": "user", "content": "Weather in Oslo?"}
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}


@pytest.fixture
def client(proxy_with):
    url = f"{proxy_with().url}{fresh_prefix()}/v1"
    return openai.OpenAI(base_url=url, api_key="dummy", max_retries=0, http_client=HTTP)


def respond(client, stream, **request):
    request = {"model": "m", "input": [QUESTION], "tools": [TOOL], **request}
    if not stream:
        return client.responses.create(**request)
    with client.responses.stream(**request) as events:
        return events.get_final_response()


def post(client, **request):
    return HTTP.post(
        f"{client.base_url}responses", json={"model": "m", "input": "Hi", "tools": [TOOL], **request}
    )


def test_a_tool_loop_with_a_reask(client, either, stream):
    either.say("<think>Hm.</think>Let me look. <function_call>{]</function_call>", OSLO, "It is 4 °C.")
    first = respond(client, stream, instructions="Be brief.")
    thought, message, call = first.output
    assert (thought.summary[0].text, message.content[0].text.strip()) == ("Hm.", "Let me look.")
    assert (call.type, call.name, call.arguments) == ("function_call", "weather", '{"city": "Oslo"}')
    assert (first.instructions, first.tools[0].name, first.usage.toolemu["attempts"]) == (
        "Be brief.",
        "weather",
        2,
    )

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "4 °C"}
    second = respond(client, stream, instructions="Be brief.", input=[QUESTION, *first.output, result])
    assert second.output_text == "It is 4 °C."
    sent = either.sent.get("messages") or either.sent["input"]
    assert [turn["role"] for turn in sent][-3:] == ["user", "assistant", "user"]
    assert "<function_result" in sent[-1]["content"]
    assert "tools" not in either.sent


def test_every_event_is_well_typed_and_numbered(client, either):
    either.say(f"<think>Hm.</think>Look. {OSLO}")
    text = post(client, stream=True).text
    frames = frames_of(text)
    assert [frame["sequence_number"] for frame in frames] == list(range(len(frames)))
    for frame in frames:
        TypeAdapter(ResponseStreamEvent).validate_python(frame)
        assert f"event: {frame['type']}\n" in text
    done = [frame["item"] for frame in frames if frame["type"] == "response.output_item.done"]
    assert done == frames[-1]["response"]["output"]


def test_custom_namespaced_additional_and_hosted_tools(client, either, stream):
    grammar = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin"'}
    namespace = {"type": "namespace", "name": "goals", "description": "Goal tools.", "tools": [TOOL]}
    more = {"type": "additional_tools", "tools": [{"type": "custom", "name": "patch", "format": grammar}]}
    either.say(block("patch", input='*** Begin\n"x"') + block("goals__weather", city="Oslo"), "Done.")
    request = {"tools": [namespace, {"type": "web_search"}], "input": [more, QUESTION]}
    custom, spaced = respond(client, stream, **request).output
    assert (spaced.namespace, spaced.name) == ("goals", "weather")
    assert (custom.type, custom.input) == ("custom_tool_call", '*** Begin\n"x"')
    assert all(words in json.dumps(either.sent) for words in ("*** Begin", "Goal tools."))
    assert "web_search" not in json.dumps(either.sent)

    output = [{"type": "input_text", "text": "patched"}, IMAGE]
    request["input"] += [
        spaced,
        custom,
        {"type": "custom_tool_call_output", "call_id": custom.call_id, "output": output},
    ]
    assert respond(client, stream, **request).output_text == "Done."
    assert all(
        words in json.dumps(either.sent) for words in ("goals__weather", "patched", IMAGE["image_url"])
    )


def test_text_format(client, either, stream):
    either.say("Cold.", '```json\n{"a": 1}\n```')
    wanted = {"type": "json_schema", "name": "a", "strict": True, "schema": {"required": ["a"]}}
    assert respond(client, stream, tools=[], text={"format": wanted}).output_text == '{"a": 1}'


def test_a_failure_is_an_error_in_this_api(client, either, stream):
    either.say("Cold.")
    with pytest.raises(openai.APIError, match="no valid JSON"):
        respond(client, stream, text={"format": {"type": "json_object"}})


def test_the_upstreams_own_items_and_fields_pass(client, upstream, stream):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}
    upstream.say(lambda request: responses_answer(request.json, OSLO, [thought], x_top=1))
    response = respond(
        client, stream, input=[QUESTION, thought, QUESTION], store=False, extra_body={"x_request": 2}
    )
    assert [item.type for item in response.output] == ["reasoning", "function_call"]
    assert (response.id, response.x_top, response.output[0].encrypted_content) == ("resp_1", 1, "opaque")
    assert (upstream.sent["input"][1], upstream.sent["x_request"]) == (thought, 2)


def test_previous_response_id_where_the_upstream_keeps_state(client, upstream, stream):
    upstream.say("Cold.")
    result = {"type": "function_call_output", "call_id": "made up", "output": "4"}
    assert respond(client, stream, previous_response_id="resp_1", input=[result]).output_text == "Cold."
    assert upstream.sent["previous_response_id"] == "resp_1"
    assert upstream.sent["input"][0]["content"].startswith("<function_result>\n4\n</function_result>")
    assert "weather" in upstream.sent["instructions"]


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        ({"conversation": "conv_1"}, "conversation"),
        ({"input": [{"type": "compaction_trigger"}]}, "compaction_trigger"),
        ({"input": [{"role": "user", "content": [{"type": "input_image", "file_id": "f"}]}]}, "file_id"),
    ],
)
def test_what_cannot_be_translated_is_named(client, upstream, request_, named):
    upstream.chat_only = True
    response = post(client, **request_)
    assert (response.status_code, upstream.requests) == (400, [])
    assert named in response.json()["error"]["message"]


def test_native_tools_are_translated(client, upstream, stream):
    upstream.chat_only = True
    upstream.on_probe = lambda request: native_chat(request.json, canary_name(request))
    upstream.say(lambda request: native_chat(request.json, "weather", '{"city":"Oslo"}', OSLO), "Cold.")
    message, call = respond(client, stream, tool_choice="required", max_output_tokens=99).output
    assert (message.content[0].text, call.call_id, call.arguments) == (OSLO, "call_1", '{"city":"Oslo"}')
    assert upstream.sent["tools"] == [WEATHER]
    assert (upstream.sent["tool_choice"], upstream.sent["max_tokens"]) == ("required", 99)
    result = {"type": "function_call_output", "call_id": "call_1", "output": "4"}
    respond(client, stream, input=[QUESTION, message, call, result])
    assert upstream.sent["messages"][1]["tool_calls"][0]["id"] == "call_1"
    assert upstream.sent["messages"][2] == {"role": "tool", "tool_call_id": "call_1", "content": "4"}


def test_a_request_without_tools_is_translated_and_an_unwanted_option_dropped(client, upstream, stream):
    upstream.chat_only = True
    upstream.say(
        lambda request: (
            error(400, "Unknown: reasoning_effort") if "reasoning_effort" in request.json else OSLO
        )
    )
    assert respond(client, stream, tools=[], reasoning={"effort": "low"}).output_text == OSLO
    assert not any("tools" in probe.json for probe in upstream.probes)


def test_a_missing_model_is_not_a_missing_route(client, upstream):
    upstream.say(error(404, "The model `m` does not exist"))
    assert post(client, tools=[]).status_code == 404
    assert [request.target[-10:] for request in upstream.requests] == ["/responses"]


def test_a_cut_reply_is_incomplete(client, upstream):
    upstream.chat_only = True
    upstream.say(lambda request: chat_answer(request.json, OSLO[:-22], "length"))
    response = respond(client, False)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert response.output == []


def test_a_chat_reply_that_failed_is_no_short_answer(client, upstream, stream):
    upstream.chat_only = True
    upstream.say(sse(chunk({"content": "Half of"}), chunk(finish="network_error")))
    with pytest.raises(openai.APIError, match="network_error"):
        respond(client, stream)


@pytest.mark.parametrize(("options", "status"), [({}, 426), ({"mode": "off"}, 404)])
def test_a_websocket_is_declined_where_emulation_may_be_needed(proxy_with, upstream, options, status):
    upstream.say(Answer(b"", 404))
    headers = {"upgrade": "websocket", "connection": "upgrade"}
    assert HTTP.get(f"{proxy_with(**options).url}/ws/v1/responses", headers=headers).status_code == status


def test_a_native_upstream_is_left_alone_with_its_websocket(client, upstream, stream):
    def calls_canary(request):
        call = {"type": "function_call", "call_id": "c", "name": canary_name(request), "arguments": "{}"}
        return responses_answer(request.json, "", [call])

    upstream.on_probe = calls_canary
    upstream.say("<b>Cold.</b>", Answer(b"", 404))
    assert respond(client, stream).output_text == "<b>Cold.</b>"
    assert (upstream.sent["tools"], len(upstream.probes)) == ([TOOL], 1)
    headers = {"upgrade": "websocket", "connection": "upgrade", "authorization": "Bearer dummy"}
    assert HTTP.get(f"{client.base_url}responses", headers=headers).status_code == 404
