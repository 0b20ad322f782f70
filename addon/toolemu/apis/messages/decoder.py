"""Messages replies from an upstream.

One content block is open at a time. A text block's deltas become Text, and a `tool_use` block's are kept
until it stops, when the call goes out. Any other block passes through frame by frame. A whole message is
read as the frames that would have streamed it. The reply is complete at a stop reason or `message_stop`.
"""

from toolemu.apis.base import Decoder, native_call
from toolemu.core import jsonio
from toolemu.core.events import Decoded, End, Envelope, Passthrough, Pending, Text, Usage
from toolemu.core.jsonio import Json

_CUT = ("max_tokens", "refusal", "pause_turn", "model_context_window_exceeded", "server_timeout")


class MessagesDecoder(Decoder):
    def __init__(self) -> None:
        self._block: Json = {}
        self._arguments: list[str] = []
        self._stop_reason = ""

    @property
    def is_complete(self) -> bool:
        return self.done or bool(self._stop_reason)

    def decode(self, frame: Json) -> list[Decoded]:
        match frame.get("type"):
            case "content_block_delta":
                return self._delta(frame)
            case "content_block_start":
                return self._start(frame)
            case "content_block_stop":
                return self._stop(frame)
            case "message_start":
                message = frame["message"]
                return [Envelope(message), Usage({**(message.get("usage") or {})})]
            case "message_delta":
                self._stop_reason = str(frame["delta"].get("stop_reason") or self._stop_reason)
                reason = self._stop_reason or "stop"
                end = End(reason, reason in _CUT, jsonio.without(frame, "usage"))
                return [Usage({**(frame.get("usage") or {})}), end]
            case "message_stop":
                self.done = True
                return []
            case "message":
                return self._whole(frame)
            case "ping" | None:
                return []
        return [Passthrough(frame)]

    def _whole(self, message: Json) -> list[Decoded]:
        events = self.decode({"type": "message_start", "message": message})
        blocks = message.get("content") or []
        for position, block in enumerate(blocks, 1):
            if block["type"] == "tool_use" and position == len(blocks) and message.get("stop_reason") in _CUT:
                self._block = block  # the vendor has closed arguments that the limit cut
                events += self.finish()
                continue
            events += self._start({"type": "content_block_start", "content_block": block})
            events += self._stop({"type": "content_block_stop"})
        delta = jsonio.only(message, "stop_reason", "stop_sequence")
        return events + self.decode({"type": "message_delta", "delta": delta})

    def _start(self, frame: Json) -> list[Decoded]:
        self._block, self._arguments = frame["content_block"], []
        kind = self._block["type"]
        if kind == "tool_use":
            return [Pending(is_call=True)]
        if kind == "text":
            return [Passthrough(frame), *([Text(self._block["text"])] if self._block.get("text") else [])]
        return [Passthrough(frame, answers="thinking" not in kind)]

    def _delta(self, frame: Json) -> list[Decoded]:
        delta = frame["delta"]
        if delta["type"] == "text_delta":
            return [Text(delta["text"])] if delta["text"] else []
        if self._block.get("type") == "tool_use":
            self._arguments.append(delta["partial_json"])
            return [Pending(is_call=True)]
        return [Passthrough(frame)]

    def _stop(self, frame: Json) -> list[Decoded]:
        block, self._block = self._block, {}
        if block.get("type") == "tool_use":
            arguments = "".join(self._arguments) or jsonio.dumps(block.get("input") or {})
            extra = jsonio.without(block, "type", "id", "name", "input")
            return [native_call(block["name"], arguments, block.get("id") or "", extra)]
        return [] if block.get("type") == "text" else [Passthrough(frame)]

    def finish(self) -> list[Decoded]:
        block, self._block = self._block, {}
        return [native_call(str(block.get("name")), "", "")] if block.get("type") == "tool_use" else []
