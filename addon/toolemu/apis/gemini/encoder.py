"""Gemini replies to a client: `data:` events and nothing else, or one JSON array without `alt=sse`.

Two things are held back, both for Gemini CLI:

    thoughts  until anything else is written, as it shows each part as a thought of its own
    endings   until `close`, as it takes the usage from the chunk that has the finish reason
"""

from collections import defaultdict
from itertools import groupby
from typing import Any

from toolemu.apis.base import Encoder, count_in, fragments, new_id
from toolemu.apis.gemini.decoder import IDENTITY
from toolemu.apis.gemini.failures import error_body
from toolemu.apis.gemini.request import SIGNATURE, generation_config
from toolemu.apis.gemini.spelling import record
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.events import Call, End, Passthrough, Reasoning
from toolemu.core.jsonio import Json
from toolemu.wire.sse import data_event, json_line

_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
_COUNTS = ("promptTokenCount", "candidatesTokenCount", "thoughtsTokenCount", "toolUsePromptTokenCount")


class GeminiEncoder(Encoder):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._is_array = self._request.get("alt") != "sse"
        if self._is_array:
            self.content_type = b"application/json"
        self._separator = b"["
        self._envelope = {"modelVersion": self._request["model"], "responseId": new_id()}
        thinking = record(generation_config(self._request).get("thinkingConfig"), "thinkingConfig")
        self._shows_thoughts = bool(thinking.get("includeThoughts"))
        self._index = 0
        self._thoughts: list[str] = []
        self._signatures: dict[int, Json] = {}  # by candidate
        self._endings: list[Json] = []

    def envelope(self, fields: Json) -> None:
        self._envelope |= jsonio.only({"modelVersion": fields.get("model"), **fields}, *IDENTITY)

    def start(self) -> None:
        """The API has no opening frame."""

    def branch(self, index: int) -> None:
        if index != self._index:
            self._release_thoughts()
            self._index = index

    def text(self, text: str) -> None:
        for fragment in fragments(text):
            self._chunk({"text": fragment})

    def reasoning(self, event: Reasoning) -> None:
        if self._shows_thoughts:
            self._thoughts.append(event.text)

    def passthrough(self, event: Passthrough) -> None:
        data = event.data
        if "signature" in data:  # the text that it signs may still be held, or become a call
            self._signatures[self._index] = data["signature"]
        else:
            self._chunk(data.get("part", {"text": ""}), data.get("candidate"), data.get("frame"))

    def end(self, calls: list[Call], end: End) -> None:
        self._release_thoughts()
        parts = [self._call_part(call) for call in calls] or [{"text": ""}]
        parts[0] = {**self._signatures.get(self._index, {}), **parts[0]}
        reason = _REASONS.get(end.reason, end.reason) if end.cut else "STOP"
        self._endings.append({**end.fields, **self._candidate(parts), "finishReason": reason})

    def _call_part(self, call: Call) -> Json:
        written = {"name": call.name, "args": self._as_object(call.arguments)}
        if call.extra:  # Gemini's own call gains no id, which Vertex would refuse
            return {**call.extra, "functionCall": {**call.extra["functionCall"], **written}}
        signed = {SIGNATURE: call.signature} if call.signature else {}
        return {"functionCall": {"id": call.id, **written}, **signed}

    def close(self, usage: Json) -> None:
        total = sum(count_in(usage, name) for name in _COUNTS)
        counted = {"usageMetadata": {**usage, "totalTokenCount": total}} if total else {}
        self._emit({"candidates": self._endings, **counted, **self._envelope})
        if self._is_array:
            self._written.append(b"]")

    def heartbeat(self) -> None:
        self._chunk({"text": ""})

    def fail(self, error: ApiError) -> None:
        """Among events it goes bare, as the JavaScript SDK takes `data: {"error": …}` for an empty chunk."""
        body = error_body(error)
        self._written.append(self._serialise(body) + b"]" if self._is_array else json_line(body))

    def _release_thoughts(self) -> None:
        thought, self._thoughts = "".join(self._thoughts), []
        for fragment in fragments(thought):
            self._chunk({"text": fragment, "thought": True})

    def _chunk(self, part: Json, in_candidate: Json | None = None, in_frame: Json | None = None) -> None:
        self._release_thoughts()
        candidate = {**(in_candidate or {}), **self._candidate([part])}
        self._emit({**(in_frame or {}), "candidates": [candidate], **self._envelope})

    def _candidate(self, parts: list[Json]) -> Json:
        return {"content": {"role": "model", "parts": parts}, "index": self._index}

    def _serialise(self, frame: Json) -> bytes:
        if not self._is_array:
            return data_event(frame)
        separator, self._separator = self._separator, b","
        return separator + json_line(frame)

    def _fold(self, frames: list[Json]) -> Json:
        whole: Json = {}
        pieces: defaultdict[int, list[Json]] = defaultdict(list)
        for frame in frames:
            whole |= frame
            for candidate in frame["candidates"]:
                pieces[candidate["index"]].append(candidate)
        return {**whole, "candidates": [_whole_candidate(pieces[index]) for index in sorted(pieces)]}


def _whole_candidate(pieces: list[Json]) -> Json:
    parts: list[Json] = []
    given = (part for piece in pieces for part in piece["content"]["parts"] if part != {"text": ""})
    for (is_text, _), group in groupby(given, lambda part: ("text" in part, part.get("thought"))):
        run = list(group)
        parts += [jsonio.added_up(run)] if is_text else run
    fields = {key: value for piece in pieces for key, value in piece.items()}
    return {**fields, "content": {"role": "model", "parts": parts or [{"text": ""}]}}
