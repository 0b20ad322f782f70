"""Chat Completions replies, as vendors really send them."""

from dataclasses import dataclass, field
from typing import Any

from toolemu.apis.base import Decoder, native_call
from toolemu.core import errors, jsonio
from toolemu.core.events import Branch, Decoded, End, Envelope, Passthrough, Pending, Reasoning, Text, Usage
from toolemu.core.jsonio import Json

FAILED = ("error", "abort", "network_error", "insufficient_system_resource")
TOO_LONG = ("length", "model_length", "max_tokens")
FILTERED = ("content_filter", "sensitive")
_CUT = (*FAILED, *TOO_LONG, *FILTERED)
_CHOICE_FIELDS = frozenset({"index", "delta", "message", "finish_reason"})
_DELTA_FIELDS = frozenset({"role", "content", "tool_calls", "function_call"})
_MAX_CHOICES = 128


@dataclass(slots=True)
class _PartialCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class ChatDecoder(Decoder):
    def __init__(self) -> None:
        self._envelope: Json | None = None
        self._index = 0
        self._calls: dict[int, dict[Any, _PartialCall]] = {}

    def decode(self, frame: Json) -> list[Decoded]:
        if (frame.get("base_resp") or {}).get("status_code"):
            raise errors.reported(frame)
        if "choices" not in frame and "usage" not in frame:
            if frame.get("message") or frame.get("detail"):
                raise errors.reported(frame)
            return []
        events: list[Decoded] = []
        choices = frame.pop("choices", None) or ()
        usage = frame.pop("usage", None) or (frame.get("x_groq") or {}).get("usage")
        if frame != self._envelope:
            self._envelope = frame
            events.append(Envelope(frame))
        for position, choice in enumerate(choices):
            self._read_choice(choice, position, events)
        if usage:
            events.append(Usage({**usage}))
        return events

    def finish(self) -> list[Decoded]:
        events: list[Decoded] = []
        for index in list(self._calls):
            events += [Branch(index), *self._whole_calls(index, cut=True)]
        return events

    def _read_choice(self, choice: Json, position: int, events: list[Decoded]) -> None:
        if choice.get("error"):
            raise errors.reported({"error": choice["error"]})
        index = choice.get("index", position) or 0
        if index != self._index:
            if not 0 <= index < _MAX_CHOICES:
                raise errors.bad_upstream(f"a reply may have at most {_MAX_CHOICES} choices")
            self._index = index
            events.append(Branch(int(index)))
        is_whole = "delta" not in choice and "message" in choice
        delta = choice.get("message" if is_whole else "delta") or {}
        other = _other_fields(delta, _DELTA_FIELDS, is_whole)
        for name in ("reasoning_content", "reasoning"):
            if other.get(name) and isinstance(other[name], str):
                events.append(Reasoning(other.pop(name), name))
                break
        parts = _read_content(delta.get("content"), events)
        self._read_calls(delta, events)
        around = _other_fields(choice, _CHOICE_FIELDS, is_whole)
        reason = choice.get("finish_reason")
        if other or (around and not reason):
            answers = any(other.get(name) for name in ("refusal", "audio", "images"))
            events.append(Passthrough({"delta": other, **({} if reason else around)}, answers))
        if parts:
            events.append(Passthrough({"delta": {"content_parts": parts}}, answers=True))
        if reason or is_whole:
            events += self._whole_calls(index, cut=reason in _CUT)
            events.append(End(reason or "stop", reason in _CUT, around))

    def _read_calls(self, delta: Json, events: list[Decoded]) -> None:
        legacy = delta.get("function_call")
        for position, piece in enumerate(
            delta.get("tool_calls") or ([{"function": legacy}] if legacy else ())
        ):
            calls = self._calls.setdefault(self._index, {})
            key = piece.get("index", position)
            if key in calls and piece.get("id") and calls[key].id not in ("", piece["id"]):
                # Some vendors give every call the same index. The new one takes the key, in order.
                self._calls[self._index] = calls = {object() if k == key else k: v for k, v in calls.items()}
            call = calls.setdefault(key, _PartialCall())
            function = piece.get("function") or {}
            arguments = function.get("arguments") or ""
            call.id = call.id or piece.get("id") or ""
            call.name = call.name or function.get("name") or ""
            call.arguments.append(arguments if isinstance(arguments, str) else jsonio.dumps(arguments))
            call.extra |= jsonio.without(piece, "index", "id", "type", "function")
            events.append(Pending())

    def _whole_calls(self, index: int, *, cut: bool) -> list[Decoded]:
        # No arguments mean none only when the model ended the reply itself.
        return [
            native_call(call.name, "".join(call.arguments) or ("" if cut else "{}"), call.id, call.extra)
            for call in self._calls.pop(index, {}).values()
        ]


def _other_fields(fields: Json, known: frozenset[str], keep_empty: bool) -> Json:
    if fields.keys() <= known:
        return {}
    return {
        name: value
        for name, value in fields.items()
        if name not in known and (keep_empty or value not in (None, "", [], {}))
    }


def _read_content(content: Any, events: list[Decoded]) -> list[Json]:
    """Add the text and reasoning of `content` to `events`, and return its other parts."""
    if isinstance(content, str):
        if content:
            events.append(Text(content))
        return []
    others = []
    for part in content or ():
        if part.get("type") == "text":
            _read_content(part["text"], events)
        elif part.get("type") == "thinking":
            thinking = part["thinking"]
            text = thinking if isinstance(thinking, str) else "".join(piece["text"] for piece in thinking)
            events.append(Reasoning(text, "reasoning_content"))
        else:
            others.append(part)
    return others
