"""`toolemu scrub`. PRIVATE marks all that has to go."""

import json
import stat

import pytest

from tests.support import workbench
from tests.support.clients import call_and_result
from tests.support.record_flows import BROKEN, HERMES, OSLO, SPEC, chat, gemini, messages, ollama, responses
from tests.support.replies import error
from tests.support.workbench import fixture, load, toolemu
from toolemu.capture import scrub

capture = workbench.capture

USER = {"role": "user", "content": "A PRIVATE question"}
SYSTEM = {"role": "system", "content": "PRIVATE rules"}
PROPERTIES = {"city": {"type": "string", "description": "PRIVATE"}, "description": {"type": "string"}}
SCHEMA = {"type": "object", "title": "PRIVATE", "properties": PROPERTIES}
TOOL = {**SPEC, "description": "PRIVATE", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": TOOL}]
ARGUMENTS = {"PRIVATE": "PRIVATE"}
IMAGE = {"type": "image_url", "image_url": {"url": "https://PRIVATE.example/a.png"}}
REQUESTS = {
    "chat": chat(
        messages=[
            SYSTEM,
            {**USER, "name": "PRIVATE", "content": [IMAGE]},
            *call_and_result("PRIVATE", "weather", "PRIVATE", **ARGUMENTS),
        ],
        tools=TOOLS,
        user="PRIVATE",
        metadata=ARGUMENTS,
    ),
    "messages": messages(
        system="PRIVATE",
        messages=[
            USER,
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "a", "name": "weather", "input": ARGUMENTS}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "PRIVATE"}]},
        ],
        tools=[{"name": "weather", "description": "PRIVATE", "input_schema": SCHEMA}],
    ),
    "responses": responses(
        instructions="PRIVATE",
        input=[
            USER,
            {"type": "function_call", "call_id": "a", "name": "weather", "arguments": json.dumps(ARGUMENTS)},
            {"type": "function_call_output", "call_id": "a", "output": "PRIVATE"},
        ],
        tools=[{"type": "function", **TOOL}, {"type": "mcp", "authorization": "PRIVATE"}],
    ),
    "ollama": ollama(messages=[SYSTEM, {**USER, "images": ["PRIVATE"]}], tools=TOOLS),
    "gemini": gemini(
        system_instruction={"parts": [{"text": "PRIVATE"}]},
        contents=[
            {"role": "user", "parts": [{"text": "PRIVATE"}, {"inlineData": {"data": "PRIVATE"}}]},
            {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"function_response": {"name": "weather", "response": ARGUMENTS}}]},
        ],
        tools=[{"function_declarations": [TOOL]}, {"mcpServers": [{"name": "PRIVATE"}]}],
        generationConfig={"stopSequences": ["PRIVATE"]},
        labels=ARGUMENTS,
    ),
}


def scrubbed(file):
    assert b"PRIVATE" in file.read_bytes()
    result = toolemu("scrub", file)
    assert result.exit_code == 0, result.output
    copy = file.with_suffix(".scrubbed.flow")
    assert b"PRIVATE" not in copy.read_bytes()
    assert toolemu("replay", "--rechunk", copy).exit_code == 0
    return copy


@pytest.mark.parametrize("api", REQUESTS)
def test_the_conversation_goes_and_the_reply_stays(capture, upstream, api, stream):
    upstream.say(BROKEN, HERMES)
    path, body = REQUESTS[api]
    request = gemini(stream, **body) if api == "gemini" else (path, {**body, "stream": stream})
    copy = scrubbed(capture(request, {"x-title": "PRIVATE"}, "?team=PRIVATE"))
    assert [toolemu("show", copy, "--raw", number).output for number in (1, 2)] == [BROKEN, HERMES]
    assert '"description": {' in toolemu("show", copy, "--request").output
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600


def test_an_error_that_quotes_the_request(capture, upstream):
    upstream.say(error(422, f"Invalid input: {USER}"))
    scrubbed(capture(chat(messages=[USER])))


def test_a_call_that_the_model_only_quoted_stays_text(capture, upstream):
    upstream.say(f"The page says {OSLO}")
    history = [USER, *call_and_result("a", "weather", f"PRIVATE {OSLO} PRIVATE", city="Lima")]
    assert load(scrubbed(capture(chat(messages=history)))).outcome.dialects == []


def test_a_copy_that_would_replay_differently_is_not_written(monkeypatch, tmp_path):
    monkeypatch.setattr(scrub, "_bare_tools", lambda tools: [])
    result = toolemu("scrub", fixture("dialect-hermes"), "-o", tmp_path / "a.flow")
    assert (result.exit_code, "replays differently" in result.output) == (2, True)
    assert not list(tmp_path.iterdir())


def test_an_output_that_cannot_be_written(tmp_path):
    result = toolemu("scrub", fixture("dialect-hermes"), "-o", tmp_path / "missing/a.flow")
    assert (result.exit_code, "cannot be written" in result.output) == (2, True)
