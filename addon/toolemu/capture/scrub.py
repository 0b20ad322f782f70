"""Remove the conversation from a transcript, and keep what it takes to replay the model's reply.

A reply is read against the request's tools and the shape of its history, so those stay. Every other
string gives way to a numbered placeholder, the same for equal strings.
"""

import re
from dataclasses import replace
from typing import Any

from toolemu import wire
from toolemu.apis import APIS, RESPONSES, api_at
from toolemu.capture.flowfile import FlowFileError
from toolemu.capture.fold import fold_leg
from toolemu.capture.redact import redacted
from toolemu.capture.replay import replay
from toolemu.capture.transcript import Leg, Transcript, decoded
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.events import Call
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, PastCall
from toolemu.parse import parse
from toolemu.policy.loop_guard import identity
from toolemu.wire import Head, Headers

_HISTORY = ("messages", "input", "system", "instructions", "contents", "systemInstruction")
_FORMATS = (
    "tool_choice",
    "function_call",
    "response_format",
    "text",
    "format",
    "output_format",
    "output_config",
    "toolConfig",
)
_OPTIONS = ("stream_options", "thinking", "reasoning", "conversation")
_TOOL_FIELDS = """
    type name strict defer_loading parameters input_schema format parametersJsonSchema parameters_json_schema
""".split()
_HOLD_TOOLS = ("function", "custom", "tools", "functionDeclarations", "function_declarations")
_GENERATION_FIELDS = (
    "candidateCount thinkingConfig responseMimeType responseSchema responseJsonSchema".split()
)
_RESULT_WRAPPERS = frozenset({"output", "result", "error"})
_ANNOTATIONS = {"description": str, "title": str, "$comment": str, "example": str, "examples": list}
# The rest of a Responses reply echoes the request: its instructions, its tools, its metadata.
_RESPONSE_FIELDS = "id object created_at model status output usage error incomplete_details".split()
_SHORTEST_QUOTE = 12
_PAYLOAD = re.compile(rb"^(data: ?)(\{[^\r\n]*)", re.MULTILINE)


def scrubbed(original: Transcript) -> Transcript:
    transcript = redacted(original)
    body = APIS[transcript.outcome.api].respelt(transcript.client.request_json or {})
    scrubber = _Scrubber(transcript, body)
    request = jsonio.encode(scrubber.request(body))
    result = replace(
        transcript,
        client=scrubber.leg(transcript.client, request),
        upstream=tuple(scrubber.leg(leg, b"") for leg in transcript.attempts),
    )
    if not transcript.was_relayed and replay(original).lines != replay(result).lines:
        raise FlowFileError("cannot be scrubbed: without its conversation it replays differently")
    return result


class _Scrubber:
    def __init__(self, transcript: Transcript, body: Json) -> None:
        try:
            ask = APIS[transcript.outcome.api].read(body)
        except ApiError:  # a relayed request was never read
            ask = Ask([])
        self._names = {tool.name for tool in ask.tools}
        self._names |= {name for tool in ask.declared.values() for name in (tool.name, tool.namespace)}
        self._placeholders: dict[str, str] = {}
        # These are in the reply anyway, and it matters whether the history repeats or quotes them.
        calls = [
            event
            for leg in transcript.attempts
            for said in fold_leg(leg).choices
            for event in parse(said.text, ask.tools, ask.choice, tag=transcript.profile.tag)
            if isinstance(event, Call)
        ]
        self._arguments = {identity(call)[1] for call in calls}
        self._blocks = {call.raw.strip() for call in calls}

    def request(self, body: Json) -> Json:
        kept: Json = {}
        for key, value in body.items():
            if key in ("tools", "functions"):
                kept[key] = _bare_tools(value)
            elif key in _FORMATS:
                kept[key] = _without_annotations(value)
            elif key == "generationConfig" and isinstance(value, dict):
                kept[key] = _without_annotations(jsonio.only(value, *_GENERATION_FIELDS))
            elif key == "model":
                kept[key] = value
            elif key in _HISTORY or key in _OPTIONS or not isinstance(value, dict | list):
                kept[key] = self._blanked(value)
        return kept

    def _blanked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._field(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._blanked(inner) for inner in value]
        return self._placeholder(value) if isinstance(value, str) and value.strip() else value

    def _field(self, key: str, value: Any) -> Any:
        if isinstance(value, str) and (key in ("role", "type") or (value in self._names and "name" in key)):
            return value
        if key == "tools":
            return _bare_tools(value)
        if key == "response" and isinstance(value, dict):
            return self._past_result(value)
        if key in ("arguments", "args", "input") and value:
            return self._past_arguments(value, is_raw_text=key == "input" and isinstance(value, str))
        return self._blanked(value)

    def _past_result(self, response: Json) -> Json:
        """In Gemini it is an object, whose keys are content too."""
        if not response.keys() <= _RESULT_WRAPPERS:
            response = {"output": response}
        return {
            key: self._blanked(value if isinstance(value, str) else jsonio.dumps(value))
            for key, value in response.items()
        }

    def _past_arguments(self, value: Any, *, is_raw_text: bool) -> Any:
        arguments = {"input": value} if is_raw_text else value
        text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments)
        if identity(PastCall("", "", text))[1] in self._arguments:
            return value
        if is_raw_text:
            return self._placeholder(value)
        blank = {"removed": self._placeholder(text)}
        return jsonio.dumps(blank) if isinstance(value, str) else blank

    def _placeholder(self, text: str) -> str:
        if text not in self._placeholders:
            quoted = sorted(block for block in self._blocks if block in text)
            self._placeholders[text] = " ".join([f"removed-{len(self._placeholders) + 1}", *quoted])
        return self._placeholders[text]

    def leg(self, leg: Leg, request_body: bytes) -> Leg:
        json_type = ((b"content-type", b"application/json"),)
        form = "?alt=sse" if "alt=sse" in leg.request.query.split("&") else ""
        request = replace(leg.request, target=leg.request.path + form, headers=json_type, body=request_body)
        if leg.head is None:
            return replace(leg, request=request)
        headers, chunks = _only(leg.head.headers, b"content-type", b"content-encoding"), leg.chunks
        plain = rewritten = decoded(headers, leg.body)
        if api_at(request.path) is RESPONSES:
            rewritten = _without_echo(rewritten)
        if leg.head.status >= 300:
            rewritten = self._without_quotes(rewritten)
        if rewritten != plain:
            headers, chunks = _only(headers, b"content-type"), tuple(rewritten.splitlines(keepends=True))
        return replace(leg, request=request, head=Head(leg.head.status, headers), chunks=chunks)

    def _without_quotes(self, error: bytes) -> bytes:
        """A validator's complaint often quotes its input."""
        for text in sorted(self._placeholders, key=len, reverse=True):
            if len(text) >= _SHORTEST_QUOTE:
                for spelling in (jsonio.dumps(text), jsonio.canonical(text), repr(text)):
                    error = error.replace(spelling[1:-1].encode(errors="replace"), b"removed")
        return error


def _only(headers: Headers, *names: bytes) -> Headers:
    return tuple((name, value.encode("latin-1")) for name in names if (value := wire.header(headers, name)))


def _bare_tools(tools: Any) -> Any:
    """Only names and schemas. A hosted tool's other fields can hold its server's key."""
    if isinstance(tools, list):
        return [_bare_tools(tool) for tool in tools]
    if not isinstance(tools, dict):
        return None
    nested = {key: _bare_tools(tools[key]) for key in _HOLD_TOOLS if key in tools}
    return {**_without_annotations(jsonio.only(tools, *_TOOL_FIELDS)), **nested}


def _without_annotations(schema: Any) -> Any:
    """A property may be named `description` too, but its value is then an object."""
    if isinstance(schema, list):
        return [_without_annotations(inner) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: inner
        if key in ("const", "enum") and not isinstance(inner, dict)
        else _without_annotations(inner)
        for key, inner in schema.items()
        if type(inner) is not _ANNOTATIONS.get(key)
    }


def _without_echo(body: bytes) -> bytes:
    def in_frame(match: re.Match[bytes]) -> bytes:
        frame = jsonio.object_in(match[2])
        if frame is None:  # cut short, and it has to stay unreadable
            return match[1] + b"{" if b'"instructions"' in match[2] else match[0]
        if not isinstance(frame.get("response"), dict):
            return match[0]
        return match[1] + jsonio.encode(
            {**frame, "response": jsonio.only(frame["response"], *_RESPONSE_FIELDS)}
        )

    whole = jsonio.object_in(body)
    if whole and "output" in whole:
        return jsonio.encode(jsonio.only(whole, *_RESPONSE_FIELDS))
    return _PAYLOAD.sub(in_frame, body)
