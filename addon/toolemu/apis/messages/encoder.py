"""Messages replies to a client. Inserted blocks shift the indexes, so the encoder numbers them all.

After `message_start`, at most one block is open: text, thinking, a call, or an upstream's own block that
passes through. To begin a block stops the one before. An upstream's text block is opened only when some
of it proves to be prose, as it may hold nothing but calls.
"""

from typing import Any

from toolemu.apis.base import Encoder, fragments, new_id
from toolemu.apis.messages.request import OUR_SIGNATURE, THREADS_UNSUPPORTED
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.events import Call, End, Passthrough, Reasoning
from toolemu.core.jsonio import Json
from toolemu.wire.sse import named_event

_REASONS = {"stop": "end_turn", "tool_use": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error_body(error: ApiError) -> Json:
    if error.original and error.original.get("type") == "error":
        return error.original
    kind = _ERROR_TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "api_error")
    details = {"details": {"error_code": error.code}} if error.code == THREADS_UNSUPPORTED else {}
    code = error.reported_as.get("code", error.code)
    return {"type": "error", "error": {"type": kind, "message": error.message, "code": code, **details}}


class MessagesEncoder(Encoder):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._envelope: Json = {}
        self._started = False
        self._index = -1
        self._open = ""  # "text", "thinking", "tool_use", "passed" for an upstream's own block, or none
        self._text_fields: Json = {}
        self._ending: Json = {}
        self._has_refused = False

    def envelope(self, fields: Json) -> None:
        self._envelope = fields

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        message = {
            "id": f"msg_{new_id()}",
            "type": "message",
            "role": "assistant",
            "model": self._request["model"],
            **self._envelope,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0, **(self._envelope.get("usage") or {})},
        }
        self._emit({"type": "message_start", "message": message})

    def text(self, text: str) -> None:
        self._open_text()
        self._delta({"type": "text_delta", "text": text})

    def refusal(self, text: str) -> None:
        self._has_refused = True
        self.text(text)

    def _open_text(self) -> None:
        if self._open != "text":
            self._begin("text", {**self._text_fields, "type": "text", "text": ""})
            self._text_fields = {}

    def reasoning(self, event: Reasoning) -> None:
        if self._open != "thinking":
            self._begin("thinking", {"type": "thinking", "thinking": "", "signature": ""})
        self._delta({"type": "thinking_delta", "thinking": event.text})

    def passthrough(self, event: Passthrough) -> None:
        frame = event.data
        match frame["type"]:
            case "content_block_start" if frame["content_block"]["type"] == "text":
                self._text_fields = frame["content_block"]  # opened only if some of it proves to be prose
                if self._open == "text":
                    self._finish_block()
            case "content_block_start":
                self._begin("passed", frame["content_block"])
            case "content_block_delta":
                if self._open != "passed":
                    self._open_text()
                self._emit({**frame, "index": self._index})
            case "content_block_stop":
                self._finish_block()
            case _:
                self.start()
                self._emit(frame)

    def end(self, calls: list[Call], end: End) -> None:
        self.start()
        for call in calls:
            arguments = {} if self._streaming else self._as_object(call.arguments)
            block = {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
            self._begin("tool_use", {**block, **(call.extra or {})})
            for fragment in fragments(call.arguments) if self._streaming else ():
                self._delta({"type": "input_json_delta", "partial_json": fragment})
        self._finish_block()
        delta = {"stop_sequence": None, **end.fields.get("delta", {})}
        if calls and not end.cut:
            delta["stop_reason"] = "tool_use"
        elif self._has_refused:
            delta["stop_reason"] = "refusal"
        elif end.stop_string and end.stop_string in (self._request.get("stop_sequences") or ()):
            delta |= {"stop_reason": "stop_sequence", "stop_sequence": end.stop_string}
        else:
            delta["stop_reason"] = _REASONS.get(end.reason, end.reason)
        self._ending = {**end.fields, "type": "message_delta", "delta": delta}

    def close(self, usage: Json) -> None:
        self._emit({**self._ending, "usage": {"output_tokens": 0, **usage}})
        self._emit({"type": "message_stop"})

    def pause(self) -> None:
        if self._open == "text":  # Claude Code hides its spinner while a text block is open
            self._finish_block()

    def heartbeat(self) -> None:
        self.start()
        self._emit({"type": "ping"})

    def fail(self, error: ApiError) -> None:
        self._emit(error_body(error))

    def _begin(self, kind: str, block: Json) -> None:
        self.start()
        self._finish_block()
        self._open = kind
        self._index += 1
        self._emit({"type": "content_block_start", "index": self._index, "content_block": block})

    def _delta(self, delta: Json) -> None:
        self._emit({"type": "content_block_delta", "index": self._index, "delta": delta})

    def _finish_block(self) -> None:
        if self._open == "thinking":
            self._delta({"type": "signature_delta", "signature": OUR_SIGNATURE})
        if self._open:
            self._emit({"type": "content_block_stop", "index": self._index})
        self._open = ""

    def _serialise(self, frame: Json) -> bytes:
        return named_event(frame)

    def _fold(self, frames: list[Json]) -> Json:
        message, ending = frames[0]["message"], frames[-2]
        blocks: list[list[Json]] = []
        for frame in frames:
            if frame["type"] == "content_block_start":
                blocks.append([frame["content_block"]])
            elif frame["type"] == "content_block_delta":
                delta = jsonio.without(frame["delta"], "type")
                blocks[-1].append({"citations": [delta["citation"]]} if "citation" in delta else delta)
        content = [jsonio.added_up(pieces) for pieces in blocks]
        for block in content:
            if arguments := block.pop("partial_json", None):
                block["input"] = jsonio.object_in(arguments) or {}
        around = jsonio.without(ending, "type", "delta")
        usage = {**message["usage"], **ending["usage"]}
        return {**message, **around, **ending["delta"], "content": content, "usage": usage}
