"""What Codex, Claude Code and Cursor send and need, through a real mitmdump and a scripted gateway."""

import json

import anthropic
import openai
import pytest

from tests.support.clients import HTTP, QUESTION, WEATHER, calls_of, chat, frames_of, fresh_prefix
from tests.support.replies import block, chunk, error, sse
from tests.support.requests import BODIES, request_in
from toolemu.apis import APIS
from toolemu.apis.fold import fold_body
from toolemu.lab.gateway import json_answer

FUNCTION = WEATHER["function"]
FLAT = {"type": "function", **FUNCTION}
ANTHROPIC = {"name": "weather", "description": "About weather.", "input_schema": FUNCTION["parameters"]}
OSLO = block("weather", city="Oslo")
SEARCH = {"type": "tool_search", "execution": "client", "parameters": {"properties": {"query": {}}}}


@pytest.fixture
def url(proxy_with):
    return proxy_with().url + fresh_prefix()


@pytest.fixture
def translating(proxy_with):
    """The URL of a proxy that only translates."""
    return proxy_with(mode="native", upstream_api="chat").url


def post(url, api, stream=False, **fields):
    path, body = request_in(api, stream, **fields)
    return HTTP.post(url + path, json=body)


def called(reply, api):
    return [call.name for call in fold_body(APIS[api], reply.content).first.calls]


def respond(url, stream, **request):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0, http_client=HTTP)
    with_defaults = {"model": "m", "input": [QUESTION], **request}
    if not stream:
        return client.responses.create(**with_defaults)
    with client.responses.stream(**with_defaults) as events:
        return events.get_final_response()


def create(url, stream, **request):
    client = anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0, http_client=HTTP)
    with_defaults = {"model": "m", "max_tokens": 99, "messages": [QUESTION], **request}
    if not stream:
        return client.messages.create(**with_defaults)
    with client.messages.stream(**with_defaults) as events:
        return events.get_final_message()


def system_of(body):
    return body.get("instructions") or body.get("system") or body["messages"][0]["content"]


# Tools that arrive in the history.


def test_a_search_that_the_client_runs_loads_tools(url, either, stream):
    either.say(block("tool_search", query="weather"), block("sky__weather", city="Oslo"))
    (search,) = respond(url, stream, tools=[SEARCH]).output
    assert (search.type, search.execution, search.arguments) == (
        "tool_search_call",
        "client",
        {"query": "weather"},
    )
    first_system = system_of(either.sent)
    tools = [{"type": "namespace", "name": "sky", "description": "", "tools": [FLAT]}]
    found = {"type": "tool_search_output", "execution": "client", "call_id": search.call_id, "tools": tools}
    (call,) = respond(url, stream, tools=[SEARCH], input=[QUESTION, search.to_dict(), found]).output
    assert (call.namespace, call.name, len(either.requests)) == ("sky", "weather", 2)
    assert system_of(either.sent) == first_system
    assert "About weather." in json.dumps(either.sent)


BY_NAME = {"type": "function", "name": "weather"}


@pytest.mark.parametrize(
    ("declared", "updates", "is_callable"),
    [
        ([], [{"add": [{"definition": FLAT}]}], True),
        ([], [{"replace": [{"definition": FLAT}]}], True),
        ([FLAT], [{"remove": [BY_NAME]}], False),
        ([FLAT], [{"replace": [{"definition": {**FLAT, "name": "shell"}}]}], False),
        ([FLAT], [{"remove": [BY_NAME]}, {"add": [{"reference": BY_NAME}]}], True),
    ],
)
def test_a_configuration_update_changes_the_tools(url, either, declared, updates, is_callable):
    either.say(OSLO)
    items = [{"type": "configuration_update", "tools": update} for update in updates]
    reply = post(url, "responses", tools=[*declared, {**FLAT, "name": "other"}], input=[*items, QUESTION])
    assert (reply.status_code, called(reply, "responses")) == (200, ["weather"] if is_callable else [])
    assert "configuration_update" not in json.dumps(either.sent)


@pytest.mark.parametrize(
    ("declared", "kind", "named", "is_callable"),
    [
        (
            [{**ANTHROPIC, "defer_loading": True}],
            "tool_addition",
            {"type": "tool_reference", "name": "weather"},
            True,
        ),
        ([], "tool_addition", {"type": "tool_definition", "definition": ANTHROPIC}, True),
        ([ANTHROPIC], "tool_removal", {"type": "tool_reference", "name": "weather"}, False),
    ],
)
def test_a_system_message_changes_the_tools(url, either, declared, kind, named, is_callable):
    either.say(OSLO)
    change = {"role": "system", "content": [{"type": kind, "tool": named}]}
    tools = [*declared, {**ANTHROPIC, "name": "other", "description": ""}]
    reply = post(url, "messages", tools=tools, messages=[QUESTION, change])
    assert (reply.status_code, called(reply, "messages")) == (200, ["weather"] if is_callable else [])
    assert ("About weather." in json.dumps(either.sent)) == is_callable
    assert "About weather." not in system_of(either.sent)


def test_a_later_system_messages_own_fields_stay_behind(url, either):
    either.say("Fine.")
    passing = {"role": "system", "clear_at": "next_user_message", "output_config": {"effort": "low"}}
    answer = {"role": "assistant", "content": "Cold."}
    turns = [
        QUESTION,
        {**passing, "content": "Old note"},
        answer,
        QUESTION,
        {**passing, "content": "New note"},
    ]
    post(url, "messages", messages=turns)
    text = json.dumps(either.sent)
    assert [word in text for word in ("New note", "Old note", "clear_at", "effort")] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("api", "hosted"),
    [
        ("messages", {"type": "web_search_20250305", "name": "web_search"}),
        ("responses", {"type": "web_search"}),
        ("chat", {"type": "x_search"}),
    ],
)
def test_a_hosted_tool_is_an_error_only_when_it_is_alone(url, either, api, hosted):
    either.say(OSLO)
    assert called(post(url, api, tools=[hosted, *BODIES[api]["tools"]]), api) == ["weather"]
    reply = post(url, api, tools=[hosted])
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "tools_unsupported")
    assert len(either.requests) == 1


# Errors.


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_an_error_keeps_its_code(translating, upstream, api):
    details = {"message": "No credit.", "code": "insufficient_quota", "type": "billing", "param": "model"}
    upstream.say(json_answer({"error": details}, 429), sse(chunk({"content": "Hi"}), {"error": details}))
    reply = post(translating, api)
    kept = details if api == "responses" else {"message": "No credit.", "code": "insufficient_quota"}
    assert reply.status_code == 429
    assert reply.json()["error"].items() >= kept.items()
    assert frames_of(post(translating, api, stream=True).text)[-1]["error"]["code"] == "insufficient_quota"


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("said", ["the request exceeds the available context size", "Input is too long."])
def test_an_overflow_comes_in_the_form_that_agents_know(url, either, api, stream, said):
    either.say(error(400, said))
    reply = post(url, api, stream)
    if api == "responses" and stream:
        last = frames_of(reply.text)[-1]
        assert (reply.status_code, last["type"]) == (200, "response.failed")
        details = last["response"]["error"]
    else:
        assert reply.status_code == 400
        details = reply.json()["error"]
    assert details["code"] == "context_length_exceeded"
    assert details["message"].startswith("prompt is too long")
    assert details["message"].endswith(said)


def test_a_limit_on_tokens_a_minute_is_no_overflow(url, either):
    either.say(error(429, "Your input tokens per minute exceed the limit."))
    assert post(url, "responses", stream=True).status_code == 429


# What survives translation.


def test_a_refusal_stays_one(url, upstream, stream):
    upstream.chat_only = True
    upstream.say(sse(chunk({"refusal": "I can"}), chunk({"refusal": "not."}), chunk(finish="stop")))
    (message,) = respond(url, stream, text={"format": {"type": "json_object"}}).output
    assert [(part.type, part.refusal) for part in message.content] == [("refusal", "I cannot.")]
    message = create(url, stream, tools=[ANTHROPIC])
    assert (message.content[0].text, message.stop_reason, len(upstream.requests)) == (
        "I cannot.",
        "refusal",
        2,
    )


def test_cached_tokens_and_the_stop_string_survive(translating, upstream, stream):
    details = {"cached_tokens": 10, "cache_write_tokens": 80}
    last = chunk(finish="stop", usage={"prompt_tokens": 100, "prompt_tokens_details": details})
    last["choices"][0]["stop_reason"] = "END"
    upstream.say(sse(chunk({"content": "Hi"}), last))
    assert respond(translating, stream).usage.input_tokens_details.to_dict() == details
    message = create(translating, stream, stop_sequences=["END"])
    usage = message.usage
    assert (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens) == (
        10,
        10,
        80,
    )
    assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", "END")


@pytest.mark.parametrize(("required", "is_strict"), [(["city", "days"], True), (["city"], False)])
def test_strict_goes_on_where_chat_would_take_it(translating, upstream, required, is_strict):
    upstream.say("{}")
    schema = {**FUNCTION["parameters"], "required": required, "additionalProperties": False}
    tools = [{**ANTHROPIC, "input_schema": schema, "strict": True}]
    post(
        translating,
        "messages",
        tools=tools,
        output_config={"format": {"type": "json_schema", "schema": schema}},
    )
    assert upstream.sent["tools"][0]["function"].get("strict", False) == is_strict
    assert upstream.sent["response_format"]["json_schema"]["strict"] == is_strict


def test_claude_codes_billing_line_does_not_open_the_prompt(translating, upstream):
    upstream.say("Hi.")
    texts = ["x-anthropic-billing-header: cc_version=2.1.358.a1b;", "Be brief."]
    post(translating, "messages", system=[{"type": "text", "text": text} for text in texts])
    assert system_of(upstream.sent) == "Be brief."


def test_our_ids_and_signatures_stay_out_of_a_request_that_is_only_relayed(url, upstream):
    upstream.say("<think>Hm.</think>Hello.")
    items = [item.to_dict() for item in respond(url, False, tools=[FLAT]).output]
    respond(url, False, input=[QUESTION, *items, QUESTION])
    answer = {"role": "assistant", "content": create(url, False, tools=[ANTHROPIC]).content}
    create(url, False, messages=[QUESTION, answer, QUESTION])
    for request in upstream.requests[1::2]:
        assert (b"toolemu" in request.body, b"Hello." in request.body) == (False, True)


# Stop strings.

STOP = {
    "chat": {"stop": "\nObservation:"},
    "messages": {"stop_sequences": ["\nObservation:", "Norway"]},
    "ollama": {"options": {"stop": ["\nObservation:", "Norway"]}},
}


@pytest.mark.parametrize("api", STOP)
def test_a_stop_string_ends_prose_and_no_call(proxy, upstream, api, stream):
    call = '<function_call>{"name": "weather", "arguments": {"city": "Norway\nObservation:"}}</function_call>'
    upstream.say(call, f"Thought: hm\nObservation: invented\n{OSLO}")
    said = fold_body(APIS[api], post(proxy.url, api, stream, **STOP[api]).content).first
    assert [json.loads(call.arguments) for call in said.calls] == [{"city": "Norway\nObservation:"}]
    assert b"Observation" not in upstream.requests[-1].body
    said = fold_body(APIS[api], post(proxy.url, api, stream, **STOP[api]).content).first
    assert (said.text, said.calls) == ("Thought: hm", [])
    assert said.finish == ("stop_sequence" if api == "messages" else "stop")


def test_a_line_break_as_a_stop_string_splits_no_batch(proxy, upstream, stream):
    upstream.say(f"{OSLO}\n{block('weather', city='Bergen')}")
    assert len(calls_of(chat(proxy, stream, stop=["\n"]))) == 2


def test_the_start_of_a_stop_string_is_not_lost(proxy, upstream, stream):
    upstream.say("One\nObserver and one\nObs")
    assert chat(proxy, stream, stop=["\nObservation:"]).message.content == "One\nObserver and one\nObs"


# Other valid forms.


def test_mistrals_any_requires_a_call(proxy, upstream):
    upstream.say("No.", OSLO)
    assert calls_of(chat(proxy, False, tool_choice="any")) == [("weather", {"city": "Oslo"})]


def test_an_output_may_have_a_name_and_no_call(url, translating, either):
    either.say("Noted.")
    items = [QUESTION, {"type": "function_call_output", "name": "notify", "output": "Door open"}]
    for each in (url, translating):
        assert post(each, "responses", input=items).status_code == 200
        text = json.dumps(either.sent)
        assert ("notify" in text, "Door open" in text, "tool_call_id" in text) == (True, True, False)


ARGUMENTS = '{"city":"Bergen"}'
AS_CHAT = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        QUESTION,
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
            ],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
    ],
    "tools": [WEATHER],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
}
AS_RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        QUESTION,
        {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
    ],
    "tools": [FLAT],
    "tool_choice": BY_NAME,
    "include": ["reasoning.encrypted_content"],
}
AS_MESSAGES = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        QUESTION,
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Bergen"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}]},
    ],
    "tools": [ANTHROPIC],
    "tool_choice": {"type": "tool", "name": "weather"},
}


@pytest.mark.parametrize(
    "shape", [AS_RESPONSES, AS_MESSAGES, {**AS_CHAT, "tools": [FLAT]}], ids=["Responses", "Messages", "mixed"]
)
def test_another_apis_shape_at_chat_completions(url, upstream, stream, shape):
    upstream.say(OSLO)
    for body in (AS_CHAT, shape):
        reply = HTTP.post(f"{url}/v1/chat/completions", json={"model": "m", "stream": stream, **body})
        assert called(reply, "chat") == ["weather"]
    plain, converted = (request.json for request in upstream.requests)
    assert converted["messages"] == plain["messages"]
    assert converted.keys() - plain.keys() <= {"stream_options"}
