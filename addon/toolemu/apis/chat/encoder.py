"""Chat Completions replies, as the SDKs' stream helpers demand them.

Each choice is opened by a delta with the role, once and in the order of the indexes. Its finish reason
waits for `close`, so that the usage can ride on the last one. The id, time and model never change once
they are set, though a re-ask brings new ones.
"""

from typing import Any

from toolemu.apis.base import Encoder, fragments, new_id, raw_input
from toolemu.apis.chat.request import is_legacy
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.events import Call, End, Passthrough, Reasoning
from toolemu.core.jsonio import Json
from toolemu.wire.sse import DONE, data_event

_IDENTITY = ("id", "created", "model")


def error_body(error: ApiError) -> Json:
    if error.original and isinstance(error.original["error"], dict):
        return error.original
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    details = {"message": error.message, "type": kind, "param": error.param, "code": error.code}
    return {"error": details | error.reported_as}


class ChatEncoder(Encoder):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._envelope: Json = {}
        self._index = 0
        self._opened = 0  # how many choices have had their first delta
        self._endings: list[Json] = []
        self._around_text: tuple[bytes, bytes] | None = None  # a text chunk's bytes, which seldom change

    def envelope(self, fields: Json) -> None:
        identity = {name: self._envelope[name] for name in _IDENTITY if self._envelope.get(name)}
        self._envelope |= {**fields, **identity, "object": "chat.completion.chunk"}
        self._around_text = None

    def start(self) -> None:
        if not self._opened:
            made_up = {
                "id": f"chatcmpl-{new_id()}",
                "created": self._created,
                "model": self._request.get("model"),
            }
            self.envelope(made_up)
        while self._opened <= self._index:  # a helper raises when choice 1 comes before choice 0
            self._emit(self._chunk({"index": self._opened, "delta": {"role": "assistant", "content": None}}))
            self._opened += 1

    def branch(self, index: int) -> None:
        if index != self._index:
            self._index = index
            self._around_text = None

    def text(self, text: str) -> None:
        if self._streaming:
            before, after = self._around_text or self._split_at_text()
            self._written.append(before + jsonio.encode(text) + after)
        else:
            self._delta({"content": text})

    def _split_at_text(self) -> tuple[bytes, bytes]:
        self.start()
        frame = data_event(self._chunk({"delta": {"content": "\0"}}))
        before, _, after = frame.rpartition(jsonio.encode("\0"))
        self._around_text = before, after
        return self._around_text

    def reasoning(self, event: Reasoning) -> None:
        self._delta({event.field or "reasoning_content": event.text})

    def passthrough(self, event: Passthrough) -> None:
        self.start()
        self._emit(self._chunk(event.data))

    def end(self, calls: list[Call], end: End) -> None:
        self.start()
        key = "function_call" if is_legacy(self._request) else "tool_calls"
        for position, call in enumerate(calls):
            for piece in self._pieces(call):
                if key == "function_call":
                    self._delta({key: piece["function"]})
                else:
                    self._delta({key: [{"index": position, **piece} if self._streaming else piece]})
        if calls and not end.cut:
            reason = key
        else:
            reason = "stop" if end.reason in ("tool_calls", "function_call") else end.reason
        self._endings.append({"index": self._index, "delta": {}, **end.fields, "finish_reason": reason})

    def _pieces(self, call: Call) -> list[Json]:
        kind: str = self._ask.declaration(call.name).kind
        key, text = ("input", raw_input(call)) if kind == "custom" else ("arguments", call.arguments)
        first = {"id": call.id, "type": kind, **(call.extra or {})}
        if not self._streaming:
            return [{**first, kind: {"name": call.name, key: text}}]
        return [
            {**first, kind: {"name": call.name, key: ""}},
            *({kind: {key: part}} for part in fragments(text)),
        ]

    def close(self, usage: Json) -> None:
        frames = [{**self._envelope, "choices": [ending]} for ending in self._endings]
        options = self._request.get("stream_options")
        if usage and isinstance(options, dict) and options.get("include_usage"):
            frames.append({**self._envelope, "choices": [], "usage": usage})
        elif usage:  # a client that did not ask may not expect a chunk without choices
            frames[-1]["usage"] = usage
        for frame in frames:
            self._emit(frame)
        self._written.append(b"data: %s\n\n" % DONE)

    def heartbeat(self) -> None:
        self._delta({})

    def fail(self, error: ApiError) -> None:
        self._emit(error_body(error))
        self._written.append(b"data: %s\n\n" % DONE)

    def _delta(self, delta: Json) -> None:
        self.start()
        self._emit(self._chunk({"delta": delta}))

    def _chunk(self, choice: Json) -> Json:
        return {**self._envelope, "choices": [{"index": self._index, **choice, "finish_reason": None}]}

    def _serialise(self, frame: Json) -> bytes:
        return data_event(frame)

    def _fold(self, frames: list[Json]) -> Json:
        by_index: dict[int, list[Json]] = {}
        for frame in frames:
            for choice in frame["choices"]:
                by_index.setdefault(choice["index"], []).append(choice)
        choices = [jsonio.added_up(pieces) for pieces in by_index.values()]
        for choice in choices:
            choice["message"] = choice.pop("delta")
        return {**frames[-1], "object": "chat.completion", "choices": choices}
