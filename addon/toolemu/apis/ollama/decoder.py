"""Ollama replies from an upstream: one JSON object a line.

The first line gives the Envelope. Calls come whole, so nothing is held. Only a line with `done` makes
the reply complete.
"""

from toolemu.apis.base import Decoder, native_call
from toolemu.core import jsonio
from toolemu.core.events import Decoded, End, Envelope, Passthrough, Reasoning, Text, Usage
from toolemu.core.jsonio import Json

_IDENTITY = ("model", "created_at")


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
