"""Ollama replies to a client: one JSON object a line."""

from datetime import UTC, datetime
from typing import Any

from toolemu.apis.base import Encoder
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.events import Call, End, Passthrough, Reasoning
from toolemu.core.jsonio import Json
from toolemu.wire.sse import json_line


def error_body(error: ApiError) -> Json:
    return {"error": error.message if error.code == "upstream_error" else f"{error.code}: {error.message}"}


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
        self._reason = "stop" if calls and not end.cut else end.reason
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
