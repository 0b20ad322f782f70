"""Ollama's own API through a real mitmdump, with its official client."""

import ollama
import pytest

from tests.support.clients import HTTP, QUESTION, WEATHER, fresh_model
from tests.support.replies import block
from tests.support.upstream import drops_tools
from toolemu.lab.gateway import Answer, json_answer


def ask(proxy, stream, **request):
    reply = ollama.Client(proxy.url, trust_env=False).chat(
        **{"model": "m", "messages": [QUESTION], **request}, stream=stream
    )
    lines = list(reply) if stream else [reply]
    assert [line.done for line in lines] == [False] * (len(lines) - 1) + [True]
    message = ollama.Message(
        role="assistant",
        content="".join(line.message.content for line in lines),
        thinking="".join(line.message.thinking or "" for line in lines),
        tool_calls=[call for line in lines for call in line.message.tool_calls or ()],
    )
    return message, lines[-1]


def test_a_tool_loop_on_a_model_that_refuses_tools(proxy_with, upstream, stream):
    refusal = json_answer({"error": "m does not support tools"}, 400)
    upstream.on_probe = lambda request: refusal if "tools" in request.json else drops_tools(request)
    upstream.say(
        refusal,
        "<think>Hm.</think>Look. " + block("weather"),
        block("weather", city="Oslo", days="2"),
        "Cold.",
    )
    model = fresh_model()
    message, last = ask(proxy_with(), stream, model=model, tools=[WEATHER], options={"num_ctx": 99})
    assert (message.thinking, message.content.strip(), last.done_reason) == ("Hm.", "Look.", "stop")
    assert message.tool_calls[0].function.arguments == {"city": "Oslo", "days": 2}
    assert last.prompt_eval_count > 0

    result = {"role": "tool", "content": "4 °C", "images": [b"\x00\x00\x00"]}
    assert (
        ask(proxy_with(), stream, model=model, tools=[WEATHER], messages=[QUESTION, message, result])[
            0
        ].content
        == "Cold."
    )
    expected = '<function_result name="weather">\n4 °C\n</function_result>'
    last = upstream.sent["messages"][-1]
    assert last.pop("content").startswith(expected)
    assert last == {"role": "user", "images": ["AAAA"]}


def test_format(proxy, upstream, stream):
    upstream.say('```json\n{"a": 1}\n```', "{}")
    assert ask(proxy, stream, format={"required": ["a"]})[0].content == '{"a": 1}'
    assert upstream.sent["format"] == {"required": ["a"]}
    with pytest.raises(ollama.ResponseError, match="json_invalid"):
        ask(proxy, stream, format={"required": ["a"]})


def test_options_and_images_are_translated(proxy_with, upstream, stream):
    upstream.say("A cat.")
    options = {"num_predict": 9, "num_ctx": 99, "temperature": 0}
    question = {**QUESTION, "images": [b"\xff\xd8\xff"]}
    ask(proxy_with(upstream_api="chat"), stream, messages=[question], options=options, think="low")
    sent = upstream.sent
    assert upstream.requests[-1].target == "/v1/chat/completions"
    assert sent["messages"][0]["content"][1]["image_url"] == {"url": "data:image/jpeg;base64,/9j/"}
    assert (sent["max_tokens"], sent["temperature"], sent["reasoning_effort"]) == (9, 0, "low")
    assert sent.keys().isdisjoint({"options", "num_ctx", "think"})


@pytest.mark.parametrize("status", [400, 500])
def test_ollamas_own_refusal_is_no_missing_route(proxy_with, upstream, status):
    refusal = json_answer({"error": "model requires more system memory"}, status)
    upstream.on_probe = lambda request: refusal if request.target == "/api/chat" else "OK."
    upstream.say(upstream.on_probe)
    with pytest.raises(ollama.ResponseError, match="memory"):
        ask(proxy_with(), False, model=fresh_model(), options={"num_ctx": 10**6})


def test_a_modelfiles_system_prompt_is_kept(proxy, upstream):
    upstream.on_show = json_answer({"system": "You are Mario."})
    upstream.say("Hi.")
    ask(proxy, False, tools=[WEATHER])
    assert upstream.sent["messages"][0]["content"].endswith("You are Mario.")
    ask(proxy, False, tools=[WEATHER], messages=[{"role": "system", "content": "You are Luigi."}, QUESTION])
    assert b"Mario" not in upstream.requests[-1].body


def test_a_system_prompt_that_cannot_be_looked_up_is_left_for_ollama_to_add(proxy, upstream):
    upstream.on_show = json_answer({}, 403)
    upstream.say("Hi.")
    ask(proxy, False, tools=[WEATHER])
    [message] = upstream.sent["messages"]
    assert (message["role"], "About weather." in message["content"]) == ("user", True)


@pytest.mark.parametrize(
    ("model", "given", "shown"),
    [
        ("m", ["completion"], ["completion", "tools"]),
        ("m", ["embedding"], ["embedding"]),
        ("refused", ["completion", "tools"], ["completion"]),
        ("untouched", ["completion"], ["completion"]),
    ],
)
def test_a_model_has_tools_wherever_they_would_be_emulated(proxy_with, upstream, model, given, shown):
    proxy = proxy_with(models=["refused=refuse", "untouched=off"])
    upstream.on_show = json_answer({"capabilities": given, "model_info": {}})
    upstream.say(json_answer({"models": [{"name": model, "capabilities": given}]}))
    assert ollama.Client(proxy.url, trust_env=False).show(model).capabilities == shown
    assert HTTP.get(f"{proxy.url}/api/tags").json()["models"][0]["capabilities"] == shown


def test_a_chat_gateways_models_are_listed_as_ollamas(proxy_with, upstream):
    upstream.chat_only = True
    upstream.say(
        json_answer({"data": [{"id": "org/a", "created": 86400, "context_length": 8192}, {"id": "b"}]})
    )
    url = proxy_with().url
    client = ollama.Client(url, trust_env=False, headers={"authorization": "Bearer dummy"})
    first, second = client.list().models
    assert (first.model, first.modified_at.day, second.model) == ("org/a", 2, "b")
    assert upstream.requests[-1].headers["authorization"] == "Bearer dummy"
    shown = client.show("org/a:latest")
    assert (upstream.requests[-1].method, upstream.requests[-1].target) == ("GET", "/v1/models")
    assert shown.capabilities == ["completion", "tools"]
    assert shown.modelinfo[f"{shown.modelinfo['general.architecture']}.context_length"] == 8192
    assert (client.ps().models, HTTP.get(f"{url}/api/version").status_code) == ([], 200)
    with pytest.raises(ollama.ResponseError, match="404"):
        client.show("missing")


@pytest.mark.parametrize("status", [200, 404, 500])
def test_another_sites_api_tags_gets_its_own_reply(proxy_with, upstream, status):
    upstream.say(Answer(b'[ "news", "sport" ]', status))
    reply = HTTP.get(f"{proxy_with().url}/api/tags")
    assert (reply.status_code, reply.content) == (status, b'[ "news", "sport" ]')
