"""Ollama's own API through a real mitmdump, with its official client."""

import ollama
import pytest

from tests.support.clients import QUESTION, WEATHER, fresh_model
from tests.support.replies import block
from tests.support.upstream import drops_tools
from toolemu.lab.gateway import json_answer
from toolemu.prompt.compose import AFTER_RESULTS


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
    expected = f'<function_result name="weather">\n4 °C\n</function_result>\n\n{AFTER_RESULTS}'
    assert upstream.sent["messages"][-1] == {"role": "user", "content": expected, "images": ["AAAA"]}


def test_format(proxy, upstream, stream):
    upstream.say('```json\n{"a": 1}\n```', "{}")
    assert ask(proxy, stream, format={"required": ["a"]})[0].content == '{"a": 1}'
    assert upstream.sent["format"] == {"required": ["a"]}
    with pytest.raises(ollama.ResponseError, match="json_invalid"):
        ask(proxy, stream, format={"required": ["a"]})
