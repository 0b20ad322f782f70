"""Ollama replies: one JSON object a line."""

from datetime import UTC, datetime
from typing import Any

from toolemu import jsonio
from toolemu.apis.base import Decoder, Encoder, native_call
from toolemu.errors import ApiError
from toolemu.events import Call, Decoded, End, Envelope, Json, Passthrough, Reasoning, Text, Usage
from toolemu.framing import json_line

_IDENTITY = ("model", "created_at")


def error_body(error: ApiError) -> Json:
    return {"error": error.message if error.code == "upstream_error" else f"{error.code}: {error.message}"}


class OllamaDecoder(Decoder):
    def __init__(self) -> None:
        self._opened = False

    def decode(self, frame: Json) -> list[Decoded]:
        if "message" not in frame and "done" not in frame:
            return []
        events: list[Decoded] = []
        if not self._opened:
            self._opened = True
            events.append(Envelope(jsonio.only(frame, *_IDENTITY)))
        message = frame.get("message") or {}
        if thinking := message.get("thinking"):
            events.append(Reasoning(thinking, "thinking"))
        if content := message.get("content"):
            events.append(Text(content))
        for call in message.get("tool_calls") or ():
            arguments = jsonio.dumps(call["function"].get("arguments") or {})
            events.append(native_call(call["function"]["name"], arguments, call.get("id") or ""))
        inside = jsonio.without(message, "role", "content", "thinking", "tool_calls")
        around = jsonio.without(frame, *_IDENTITY, "message", "done", "done_reason")
        self.done = bool(frame.get("done"))
        if any(inside.values()) or (around and not self.done):
            data = {**({} if self.done else around), "message": inside}
            events.append(Passthrough(data, answers=bool(inside.get("images"))))
        if self.done:
            reason = frame.get("done_reason") or "stop"
            events += [Usage(around), End(reason, reason == "length")]
        return events


class OllamaEncoder(Encoder):
    content_type = b"application/x-ndjson"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        created = datetime.fromtimestamp(self._created, UTC).isoformat()
        self._envelope = {"model": self._request["model"], "created_at": created}
        self._reason = "stop"

    def envelope(self, fields: Json) -> None:
        self._envelope |= fields

    def start(self) -> None:
        """The API has no opening frame."""

    def text(self, text: str) -> None:
        self._line({"content": text})

    def reasoning(self, event: Reasoning) -> None:
        self._line({"thinking": event.text})

    def passthrough(self, event: Passthrough) -> None:
        self._line(event.data["message"], jsonio.without(event.data, "message"))

    def end(self, calls: list[Call], end: End) -> None:
        self._reason = "stop" if calls else end.reason
        written = [
            {
                "id": call.id,
                "function": {"index": i, "name": call.name, "arguments": self._as_object(call.arguments)},
            }
            for i, call in enumerate(calls)
        ]
        if written:
            self._line({"tool_calls": written})

    def close(self, usage: Json) -> None:
        self._line({}, {"done": True, "done_reason": self._reason, **usage})

    def heartbeat(self) -> None:
        self._line({})

    def fail(self, error: ApiError) -> None:
        self._emit(error_body(error))

    def _line(self, message: Json, around: Json | None = None) -> None:
        message = {"role": "assistant", "content": "", **message}
        self._emit({**self._envelope, "message": message, "done": False, **(around or {})})

    def _serialise(self, frame: Json) -> bytes:
        return json_line(frame)

    def _fold(self, frames: list[Json]) -> Json:
        whole: Json = jsonio.added_up(frames)
        return {**whole, **self._envelope, "message": {**whole["message"], "role": "assistant"}}
