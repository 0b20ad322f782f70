"""Anthropic's Messages through a real mitmdump, over a same-API upstream and a Chat-only one."""

import json

import anthropic
import pytest

from tests.support.clients import HTTP, QUESTION, WEATHER, fresh_prefix
from tests.support.replies import block, chunk, error, messages_answer, native_chat, sse
from tests.support.upstream import canary_name
from toolemu.lab.gateway import json_answer

TOOL = {"name": "weather", "description": "About weather.", "input_schema": WEATHER["function"]["parameters"]}
OSLO = block("weather", city="Oslo")
CACHE = {"cache_control": {"type": "ephemeral"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
USE = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}}


@pytest.fixture
def client(proxy_with):
    url = proxy_with().url + fresh_prefix()
    return anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0, http_client=HTTP)


def create(client, stream, **request):
    request = {"model": "m", "max_tokens": 99, "messages": [QUESTION], "tools": [TOOL], **request}
    if not stream:
        return client.messages.create(**request)
    with client.messages.stream(**request) as events:
        return events.get_final_message()


def history(content, **fields):
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": content, **fields}
    return [QUESTION, {"role": "assistant", "content": [USE]}, {"role": "user", "content": [result]}]


def test_a_tool_loop_with_a_reask(client, either, stream):
    either.say("<think>Hm.</think>Let me look. <function_call>{]</function_call>", OSLO, "It is 4 °C.")
    first = create(client, stream, system="Be brief.")
    thought, text, use = first.content
    assert (thought.thinking, text.text.strip(), first.stop_reason) == ("Hm.", "Let me look.", "tool_use")
    assert (use.name, use.input) == ("weather", {"city": "Oslo"})
    assert first.usage.input_tokens > 0
    assert first.usage.output_tokens > len(OSLO) // 4

    result = {"type": "tool_result", "tool_use_id": use.id, "content": "4 °C"}
    turns = [QUESTION, {"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    second = create(client, stream, system="Be brief.", messages=turns)
    assert (second.content[0].text, second.stop_reason) == ("It is 4 °C.", "end_turn")
    assert all(isinstance(turn["content"], str) for turn in either.sent["messages"])
    assert "tools" not in either.sent


def test_the_key_goes_in_the_header_that_the_upstream_reads(client, either):
    either.say("Hello.")
    headers = {"x-api-key": "dummy", "anthropic-version": "2023-06-01"}
    request = {"model": "m", "max_tokens": 9, "messages": [QUESTION]}
    assert HTTP.post(f"{client.base_url}v1/messages?beta=true", json=request, headers=headers).is_success
    seen = either.requests[-1]
    expected = {"authorization": "Bearer dummy"} if either.chat_only else headers
    assert {
        name: seen.headers[name] for name in ("authorization", *headers) if name in seen.headers
    } == expected
    assert seen.target.endswith("/v1/chat/completions" if either.chat_only else "/v1/messages?beta=true")


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ({"type": "auto"}, []),
        ({"type": "none"}, []),
        ({"type": "any"}, ["weather", "weather"]),
        ({"type": "tool", "name": "weather", "disable_parallel_tool_use": True}, ["weather"]),
    ],
)
def test_every_tool_choice(client, either, stream, choice, names):
    either.say("Cold.", OSLO + OSLO)
    message = create(client, stream, tool_choice=choice)
    assert [block.name for block in message.content if block.type == "tool_use"] == names


def test_images_errors_and_system_turns(client, either, stream):
    either.say("Seen.")
    turns = history([{"type": "text", "text": "no such city"}, IMAGE], is_error=True, **CACHE)
    system = [{"type": "text", "text": "Be brief.", **CACHE}]
    create(client, stream, system=system, messages=[*turns, {"role": "system", "content": "Hurry."}])
    result, image, late = either.sent["messages"][-1]["content"]
    assert result["text"] == '<function_result name="weather" error="true">\nno such city\n</function_result>'
    assert ("AAAA" in json.dumps(image), late["text"]) == (True, "Hurry.")
    assert json.dumps(either.sent).count("ephemeral") == (0 if either.chat_only else 2)


def test_a_deferred_tool_is_defined_where_it_is_referenced(client, either, stream):
    deferred = {"name": "tides", "description": "High water.", "input_schema": {}, "defer_loading": True}
    either.say(OSLO, block("tides"))
    create(client, stream, tools=[TOOL, deferred])
    assert "High water" not in json.dumps(either.sent)
    turns = history([{"type": "tool_reference", "tool_name": "tides"}])
    assert create(client, stream, tools=[TOOL, deferred], messages=turns).content[0].name == "tides"
    assert "High water" in either.sent["messages"][-1]["content"]


def test_a_hosted_tool_is_left_out_and_logged(client, either, proxy_with):
    either.say("No search here.")
    create(client, False)  # so that the endpoint is known to need emulation
    hosted = {"type": "web_search_20250305", "name": "web_search"}
    message = create(client, False, tools=[hosted, TOOL], tool_choice={"type": "tool", "name": "web_search"})
    assert (message.content[0].text, "tools" in either.sent) == ("No search here.", False)
    assert "left out hosted tools: 'web_search_20250305'" in proxy_with().log()


def test_the_upstreams_thinking_and_fields_pass_both_ways(client, upstream, stream):
    thought = {"type": "thinking", "thinking": f"Perhaps {OSLO}", "signature": "sig"}
    upstream.say(lambda request: messages_answer(request.json, OSLO, [thought]))
    turns = history("4")
    turns[1]["content"].insert(0, thought)
    message = create(client, stream, messages=turns, extra_body={"x_request": 2})
    assert [block.type for block in message.content] == ["thinking", "tool_use"]
    assert (message.id, message.content[0].to_dict()) == ("msg_1", thought)
    assert (upstream.sent["messages"][1]["content"][0], upstream.sent["x_request"]) == (thought, 2)


def test_numbers_keep_their_digits(client, either):
    either.say('<function_call>{"name": "weather", "arguments": {"city": "x",\n"n": 0.10000000000000000001}}')
    request = {"model": "m", "max_tokens": 9, "messages": [QUESTION], "tools": [TOOL]}
    assert "0.10000000000000000001" in HTTP.post(f"{client.base_url}v1/messages", json=request).text


def test_count_tokens_counts_the_prompt_as_it_would_be_sent(client, either):
    either.say("Cold.")
    create(client, False)  # counting starts no probe
    either.say(lambda request: json_answer({"input_tokens": len(request.json.get("system", ""))}))
    without, with_tools = (
        client.messages.count_tokens(model="m", messages=[QUESTION], tools=tools).input_tokens
        for tools in ([], [TOOL])
    )
    assert with_tools > without + 50


def test_the_tool_runner_gives_up_server_side_threads(client, either):
    @anthropic.beta_tool
    def weather(city: str) -> str:
        """The weather."""
        return f"4 °C in {city}"

    either.say(OSLO, "Cold.")
    runner = client.beta.messages.tool_runner(model="m", max_tokens=99, tools=[weather], messages=[QUESTION])
    assert runner.until_done().content[0].text == "Cold."
    assert "4 °C in Oslo" in either.sent["messages"][-1]["content"]
    assert QUESTION["content"] in json.dumps(either.sent["messages"])


def test_errors_have_this_apis_shape(client, upstream, stream):
    upstream.chat_only = True
    upstream.say("Cold.")
    create(client, stream)  # a 429 that follows our own probe would be waited out
    upstream.say(
        error(429, "Slow down", **{"retry-after": "7"}), sse(chunk({"content": "Hi"}), {"error": "Died"})
    )
    with pytest.raises(anthropic.RateLimitError) as raised:
        create(client, stream)
    assert (raised.value.body["error"]["type"], raised.value.response.headers["retry-after"]) == (
        "rate_limit_error",
        "7",
    )
    with pytest.raises(anthropic.APIError, match="Died"):
        create(client, stream)
    with pytest.raises(anthropic.BadRequestError, match="toolu_1"):
        create(client, stream, messages=history("4")[2:])


def test_native_tools_are_translated(client, upstream, stream):
    upstream.chat_only = True
    upstream.on_probe = lambda request: native_chat(request.json, canary_name(request))
    upstream.say(lambda request: native_chat(request.json, "weather", '{"city":"Bergen"}'))
    message = create(
        client, stream, messages=history([IMAGE, {"type": "text", "text": "4"}]), stop_sequences=["X"]
    )
    assert (message.content[0].input, message.stop_reason) == ({"city": "Bergen"}, "tool_use")
    assert [turn["role"] for turn in upstream.sent["messages"]] == ["user", "assistant", "tool", "user"]
    assert (upstream.sent["tools"], upstream.sent["stop"]) == ([WEATHER], ["X"])


def test_output_format(client, either, stream):
    either.say("Cold.", '{"a": 1}')
    config = {"format": {"type": "json_schema", "schema": {"required": ["a"]}}}
    assert create(client, stream, tools=[], output_config=config).content[0].text == '{"a": 1}'


def test_a_native_upstream_is_left_alone(client, upstream, stream):
    upstream.on_probe = lambda request: messages_answer(
        request.json, "", [{**USE, "name": canary_name(request)}]
    )
    upstream.say("<b>Cold.</b>")
    assert create(client, stream).content[0].text == "<b>Cold.</b>"
    assert (upstream.sent["tools"], len(upstream.probes)) == ([TOOL], 1)
