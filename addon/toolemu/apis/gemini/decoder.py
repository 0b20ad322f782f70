"""Gemini replies from an upstream. A chunk has the shape of a whole reply, with only the new parts.

Calls come whole, so nothing is held. No frame marks the end, and usage may follow a finish reason. The
reply is complete when every candidate has such a reason, or the prompt was blocked.
"""

from toolemu.apis.base import Decoder, native_call
from toolemu.core import errors, jsonio
from toolemu.core.events import Branch, Decoded, End, Envelope, Passthrough, Reasoning, Text, Usage
from toolemu.core.jsonio import Json

IDENTITY = ("modelVersion", "responseId", "createTime")
_MAX_CANDIDATES = 128


class GeminiDecoder(Decoder):
    takes_arrays = True  # a stream that was asked for without `alt=sse`

    def __init__(self) -> None:
        self._opened = False
        self._index = 0
        self._usage: Json = {}
        self._has_ended: dict[int, bool] = {}  # by candidate

    @property
    def is_complete(self) -> bool:
        return self.done or (bool(self._has_ended) and all(self._has_ended.values()))

    def decode(self, frame: Json) -> list[Decoded]:
        if frame.keys().isdisjoint(("candidates", "promptFeedback", "usageMetadata")):
            return []
        events: list[Decoded] = []
        if not self._opened:
            self._opened = True
            events.append(Envelope(jsonio.only(frame, *IDENTITY)))
        if around := jsonio.without(frame, *IDENTITY, "candidates", "usageMetadata"):
            events.append(Passthrough({"frame": around}))
        for position, candidate in enumerate(frame.get("candidates") or ()):
            events += self._switch_to(candidate.get("index") or position)
            events += self._read_candidate(candidate)
        if (frame.get("promptFeedback") or {}).get("blockReason"):
            self._has_ended[self._index] = True
            events.append(End("SAFETY", cut=True))
        if (usage := frame.get("usageMetadata")) and usage != self._usage:  # every chunk may repeat it
            self._usage = usage
            events.append(Usage({**usage}))
        return events

    def _switch_to(self, index: int) -> list[Decoded]:
        if index not in range(_MAX_CANDIDATES):
            raise errors.bad_upstream(f"a reply may have at most {_MAX_CANDIDATES} candidates")
        previous, self._index = self._index, int(index)
        self._has_ended.setdefault(self._index, False)
        return [] if index == previous else [Branch(self._index)]

    def _read_candidate(self, candidate: Json) -> list[Decoded]:
        parts = (candidate.get("content") or {}).get("parts") or ()
        events = [event for part in parts for event in _read_part(part)]
        around = jsonio.without(candidate, "index", "content", "finishReason")
        reason = candidate.get("finishReason")
        if reason and reason != "FINISH_REASON_UNSPECIFIED":
            self._has_ended[self._index] = True
            events.append(End(reason, reason.upper() != "STOP", around))
        elif any(around.values()):
            events.append(Passthrough({"candidate": around}))
        return events


def _read_part(part: Json) -> list[Decoded]:
    if call := part.get("functionCall"):
        arguments = call.get("args") or {}
        text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments)
        rest = {**part, "functionCall": jsonio.without(call, "name", "args")}
        return [native_call(call.get("name"), text, call.get("id") or "", rest)]
    events: list[Decoded] = []
    if said := part.get("text"):
        events.append(Reasoning(said, "thought") if part.get("thought") else Text(said))
    rest = {key: value for key, value in jsonio.without(part, "text", "thought").items() if value}
    if rest.keys() == {"thoughtSignature"}:
        events.append(Passthrough({"signature": rest}))
    elif rest:
        events.append(Passthrough({"part": jsonio.without(part, "text")}, answers=not part.get("thought")))
    return events
