"""What is Gemini's own, through a real mitmdump and with its official SDK. The gateway is scripted."""

import base64
import json

import pytest
from google.genai import errors, types

from tests.support.clients import HTTP, fresh_model
from tests.support.replies import block, chunk, error, gemini_answer, sse
from tests.support.sdks import SPEC, Gemini, gemini_client
from tests.support.upstream import canary_name
from toolemu.lab.gateway import json_answer

OSLO = block("weather", city="Oslo")
TOOLS = [{"function_declarations": [SPEC]}]
QUESTION = {"role": "user", "parts": [{"text": "Weather?"}]}
BODY = {"contents": [QUESTION], "tools": TOOLS}
STREAM = "/v1beta/models/m:streamGenerateContent"
SIGNATURE = base64.b64encode(b"signed").decode()


@pytest.fixture
def translating(proxy_with):
    return proxy_with(mode="emulate", upstream_api="chat")


def generate(proxy, stream, contents="Weather?", model="m", **config):
    with gemini_client(proxy) as client:
        request = {"model": model, "contents": contents, "config": config}
        if stream:
            return list(client.models.generate_content_stream(**request))
        return [client.models.generate_content(**request)]


def parts_of(chunks):
    return [part for each in chunks for part in each.parts or ()]


def test_the_sdk_runs_a_python_function_by_itself(proxy, either, stream):
    asked = []

    def weather(city: str, days: int | None = None) -> str:
        """The forecast."""
        asked.append((city, days))
        return "4 °C"

    either.say(block("weather", city="Oslo", days="2"), "Cold.")
    with gemini_client(proxy) as client:
        chat = client.chats.create(model=fresh_model(), config={"tools": [weather]})
        chunks = list(chat.send_message_stream("Weather?")) if stream else [chat.send_message("Weather?")]
    assert "".join(part.text or "" for part in parts_of(chunks)) == "Cold."
    assert asked == [("Oslo", 2)]
    assert r"\n4 °C\n" in either.requests[-1].body.decode()


def test_options_media_and_the_key_are_translated(translating, upstream, stream):
    upstream.say("A cat.")
    picture = types.Part.from_bytes(data=b"\xfb\xff\xfe", mime_type="image/png")
    config = {"system_instruction": "Be brief.", "top_p": 0.5, "top_k": 3, "max_output_tokens": 9}
    generate(translating, stream, ["What is it?", picture], "org/m:7b", **config, stop_sequences=["END"])
    request, sent = upstream.requests[-1], upstream.sent
    assert (request.target, request.headers["authorization"]) == ("/v1/chat/completions", "Bearer dummy")
    assert not [name for name in request.headers if "goog" in name]
    system, user = sent.pop("messages")
    assert (system["content"], user["content"][1]["image_url"]["url"]) == (
        "Be brief.",
        "data:image/png;base64,+//+",
    )
    sent.pop("stream_options", None)
    assert sent == {"model": "org/m:7b", "stream": stream, "top_p": 0.5, "max_tokens": 9, "stop": ["END"]}


@pytest.mark.parametrize(("key", "sent"), [("a%2Bb", "a+b"), ("a%0D%0Ax:y", "a%0D%0Ax:y")])
def test_a_key_in_the_query_moves_to_its_header(translating, upstream, key, sent):
    upstream.say(OSLO)
    HTTP.post(f"{translating.url}{STREAM}?alt=sse&key={key}&team=1", json=BODY)
    request = upstream.requests[-1]
    assert (request.target, request.headers["authorization"]) == (
        "/v1/chat/completions?team=1",
        f"Bearer {sent}",
    )


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("/models/v1/models/a/models/b", "/models/v1/chat/completions"),
        ("/v1beta1/projects/p/locations/l/publishers/google/models/a/models/b", "/v1/chat/completions"),
        ("/api/paas/v4/v1beta/models/a%2Fmodels%2Fb", "/api/paas/v4/chat/completions"),
        ("/v1beta/openai/v1beta/models/a/models/b", "/v1beta/openai/chat/completions"),
    ],
)
def test_the_path_gives_the_base_and_the_model(translating, upstream, path, target):
    upstream.say(OSLO)
    HTTP.post(f"{translating.url}{path}:generateContent", json=BODY)
    assert (upstream.requests[-1].target, upstream.sent["model"]) == (target, "a/models/b")


def test_a_renamed_model_is_renamed_in_the_path(proxy_with, upstream):
    upstream.say(OSLO)
    generate(proxy_with(mode="emulate", profile="send_as=gemma"), True, tools=TOOLS)
    assert upstream.requests[-1].target.endswith("/models/gemma:streamGenerateContent?alt=sse")
    assert upstream.sent.keys() <= {"contents", "systemInstruction", "generationConfig"}


def test_a_model_with_tools_of_its_own_is_relayed_byte_for_byte(proxy_with, upstream):
    def calling(name):
        return lambda request: gemini_answer(request, {"functionCall": {"name": name(request), "args": {}}})

    upstream.on_probe = calling(canary_name)
    upstream.say(calling(lambda request: "weather"))
    url = f"{proxy_with().url}/v1beta/models/{fresh_model()}:streamGenerateContent?alt=sse"
    content = json.dumps(BODY, indent=3).encode()
    for _ in range(2):
        reply = HTTP.post(url, content=content)
        assert upstream.requests[-1].body == content
        assert reply.content == b"".join(calling(lambda request: "weather")(upstream.requests[-1]).body)
    assert len(upstream.probes) == 1


def test_a_signature_on_emulated_text_comes_back_on_that_text(proxy, upstream, stream):
    upstream.say(lambda request: gemini_answer(request, OSLO, {"thoughtSignature": SIGNATURE}), "Cold.")
    session = Gemini(proxy, stream)
    session.answer((session.ask().ids[0], "4 °C"))
    [part] = upstream.sent["contents"][1]["parts"]
    assert ("Oslo" in part["text"], part["thoughtSignature"]) == (True, SIGNATURE)


def test_a_signature_makes_the_round_trip_over_chat(proxy_with, upstream, stream):
    extra = {"google": {"thought_signature": SIGNATURE}}
    call = {
        "id": "c",
        "function": {"name": "weather", "arguments": '{"city": "Oslo"}'},
        "extra_content": extra,
    }
    usage = {"prompt_tokens": 9}
    upstream.say(sse(chunk({"tool_calls": [call]}, "tool_calls", usage=usage)), "Cold.")
    session = Gemini(proxy_with(mode="native", upstream_api="chat"), stream)
    session.answer((session.ask().ids[0], "4 °C"))
    assert upstream.sent["messages"][1]["tool_calls"][0]["extra_content"] == extra


def test_the_clis_stand_in_for_a_signature_goes_no_further(proxy, either):
    call = {"functionCall": {"name": "weather"}, "thoughtSignature": "skip_thought_signature_validator"}
    result = {"functionResponse": {"id": "made-up", "name": "weather", "response": {"error": "No city"}}}
    history = [QUESTION, {"role": "model", "parts": [call]}, {"role": "user", "parts": [result]}]
    either.say("Which city?")
    HTTP.post(f"{proxy.url}/v1/models/{fresh_model()}:generateContent", json={**BODY, "contents": history})
    assert b"skip_thought" not in either.requests[-1].body
    assert rb"error=\"true\">\nNo city" in either.requests[-1].body


@pytest.mark.parametrize("wanted", [False, True])
def test_thoughts_come_as_one_part_and_only_when_asked_for(proxy, upstream, stream, wanted):
    upstream.say(f"<think>A call is needed, and soon.</think>{OSLO}")
    chunks = generate(proxy, stream, tools=TOOLS, thinking_config={"include_thoughts": wanted})
    assert [part.text for part in parts_of(chunks) if part.thought] == [
        "A call is needed, and soon."
    ] * wanted


def test_usage_comes_with_the_finish_reason(translating, upstream, stream):
    usage = {
        "prompt_tokens": 30,
        "completion_tokens": 12,
        "prompt_tokens_details": {"cached_tokens": 20},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }
    upstream.say(sse(chunk({"content": "Hi."}, "content_filter"), {"choices": [], "usage": usage}))
    last = generate(translating, stream)[-1]
    assert last.candidates[0].finish_reason == "SAFETY"
    assert last.usage_metadata.model_dump(exclude_none=True) == {
        "prompt_token_count": 30,
        "cached_content_token_count": 20,
        "candidates_token_count": 7,
        "thoughts_token_count": 5,
        "total_token_count": 42,
    }


def test_mode_any_asks_again_for_an_allowed_call(proxy, upstream, stream):
    upstream.say("It is probably cold.", OSLO)
    choice = {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["weather"]}}
    [part] = parts_of(generate(proxy, stream, tools=TOOLS, tool_config=choice))
    assert part.function_call.args == {"city": "Oslo"}


def test_json_mode_and_a_final_error_that_nobody_retries(proxy, either):
    either.say('```json\n{"city": "Oslo"}\n```', '{"days": 2}')
    config = {"response_mime_type": "application/json", "response_schema": SPEC["parameters"]}
    assert generate(proxy, False, model=fresh_model(), **config)[0].parsed == {"city": "Oslo"}
    with pytest.raises(errors.ClientError, match=r"400 FAILED_PRECONDITION.*json_invalid"):
        generate(proxy, False, model=fresh_model(), **config)


def test_each_candidate_has_its_own_calls(translating, upstream, stream):
    upstream.say(sse(chunk({"content": OSLO}, "stop"), chunk({"content": "No."}, "length", index=1)))
    first, second = generate(translating, stream, tools=TOOLS, candidate_count=2)[-1].candidates
    assert (first.content.parts[0].function_call.name, second.finish_reason) == ("weather", "MAX_TOKENS")
    assert upstream.sent["n"] == 2


def test_a_blocked_prompt_is_not_asked_again(proxy, upstream, stream):
    upstream.say(json_answer({"promptFeedback": {"blockReason": "SAFETY"}}))
    assert generate(proxy, stream, tools=TOOLS)[0].prompt_feedback.block_reason == "SAFETY"
    assert len(upstream.requests) == 1


def test_without_alt_sse_a_stream_is_one_array(proxy, either):
    either.say(f"Let me look. {OSLO}")
    reply = HTTP.post(proxy.url + STREAM.replace("/m:", f"/{fresh_model()}:"), json=BODY)
    assert reply.headers["content-type"] == "application/json"
    assert reply.json()[-1]["candidates"][0]["content"]["parts"][0]["functionCall"]["name"] == "weather"


def test_an_error_in_a_stream_is_bare_json(translating, upstream):
    upstream.say(sse(chunk({"content": "Let me"}), {"error": {"message": "Overloaded", "code": 503}}))
    last = HTTP.post(f"{translating.url}{STREAM}?alt=sse", json=BODY).text.splitlines()[-1]
    assert {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}.items() <= json.loads(last)[
        "error"
    ].items()


@pytest.mark.parametrize(
    ("refusal", "status", "reason"),
    [
        (error(500, "The request exceeds the available context size."), 400, "context_length_exceeded"),
        (
            json_answer({"error": {"message": "Pay.", "code": "insufficient_quota"}}, 429),
            429,
            "insufficient_quota",
        ),
    ],
)
def test_an_error_has_its_code_and_a_status_that_says_whether_to_retry(
    translating, upstream, stream, refusal, status, reason
):
    upstream.say(refusal)
    with pytest.raises(errors.ClientError) as raised:
        generate(translating, stream)
    assert (raised.value.code, raised.value.details["error"]["details"][0]["reason"]) == (status, reason)


def test_count_tokens_counts_the_rewritten_prompt(proxy, upstream):
    upstream.say(json_answer({"totalTokens": 77}))
    body = {"generateContentRequest": {"model": "models/m", **BODY}}
    assert HTTP.post(f"{proxy.url}/v1beta/models/m:countTokens", json=body).json() == {"totalTokens": 77}
    counted = upstream.sent["generateContentRequest"]
    assert (counted.keys(), counted["model"]) == ({"model", "contents", "systemInstruction"}, "models/m")


def test_count_tokens_is_estimated_on_a_chat_gateway(proxy, upstream):
    upstream.chat_only = True
    with gemini_client(proxy) as client:
        assert (
            1000
            <= client.models.count_tokens(model=fresh_model(), contents="word" * 1000).total_tokens
            < 1100
        )


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"cachedContent": "cachedContents/1"}, "cachedContent"),
        ({"generationConfig": {"responseModalities": ["IMAGE"]}}, "responseModalities"),
        ({"contents": [{"parts": [{"fileData": {"mimeType": "image/png", "fileUri": "gs://a"}}]}]}, "by URI"),
        ({"contents": [{"parts": [{"functionResponse": {"name": "weather"}}]}]}, "no earlier call"),
        ({"contents": [{"role": "narrator"}]}, "contents[0].role"),
        ({"contents": [{"parts": ["Hi"]}]}, "contents[0].parts[0]"),
        ({"tools": [{"functionDeclarations": [{"name": 1}]}]}, "tools[0].functionDeclarations[0].name"),
        ({"toolConfig": {"functionCallingConfig": {"mode": "SOMETIMES"}}}, "mode"),
        ({"generationConfig": 3}, "generationConfig"),
    ],
)
def test_a_bad_request_names_its_field(translating, upstream, fields, named):
    reply = HTTP.post(translating.url + STREAM, json={**BODY, **fields})
    assert (reply.status_code, upstream.requests) == (400, [])
    assert named in reply.json()["error"]["message"]


def test_a_stop_string_does_not_cut_a_call(proxy, upstream, stream):
    upstream.say(OSLO)
    [part] = parts_of(generate(proxy, stream, tools=TOOLS, stop_sequences=["Oslo"]))
    assert (part.function_call.args, upstream.sent["generationConfig"]) == ({"city": "Oslo"}, {})
