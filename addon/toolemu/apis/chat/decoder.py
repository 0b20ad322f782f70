"""Chat Completions replies, as vendors really send them.

A frame holds choices, and each choice goes through these states by itself:

    new        Nothing has come. A `message` here is the whole reply, and ends the choice.
    streaming  Deltas have come. Text goes out at once, unless it may be a repeat (see repeats.py), and
               calls wait. A `message` here says it all again, so only what it adds goes out.
    ended      A finish reason has come: the calls go out, and then End. Some gateways go on after it.
               That is read as before, but a choice that was cut stays cut.

The reply is complete when every choice has ended.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from toolemu.apis.base import Decoder
from toolemu.apis.chat.calls import NativeCalls
from toolemu.apis.chat.repeats import NewText
from toolemu.core import errors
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
class _Delta:
    """A choice's `delta` or `message`, taken apart."""

    text: str = ""
    reasoning: str = ""
    reasoning_field: str = "reasoning_content"
    calls: list[Json] = field(default_factory=list)
    parts: list[Json] = field(default_factory=list)  # of the content, and neither text nor reasoning
    other: Json = field(default_factory=dict)


@dataclass(slots=True)
class _Choice:
    text: NewText = field(default_factory=NewText)
    reasoning: NewText = field(default_factory=NewText)
    reasoning_field: str = ""
    calls: NativeCalls = field(default_factory=NativeCalls)
    has_streamed: bool = False
    end: End | None = None

    def as_events(self, reasoning: str, text: str) -> list[Decoded]:
        events: list[Decoded] = [Reasoning(reasoning, self.reasoning_field)] if reasoning else []
        return [*events, Text(text)] if text else events


class ChatDecoder(Decoder):
    def __init__(self) -> None:
        self._envelope: Json | None = None
        self._index = 0
        self._choices: dict[int, _Choice] = {}

    @property
    def is_complete(self) -> bool:
        return self.done or (bool(self._choices) and all(choice.end for choice in self._choices.values()))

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
        self.may_skip_alike = len(choices) == 1
        for position, choice in enumerate(choices):
            events += self._switch_to(choice.get("index", position) or 0)
            events += self._read_choice(choice, self._choices[self._index])
        if usage:
            events.append(Usage({**usage}))
        return events

    def skipped(self, event: Text | Reasoning) -> None:
        state = self._choices[self._index]
        (state.text if isinstance(event, Text) else state.reasoning).feed(event.text)

    def finish(self) -> list[Decoded]:
        events: list[Decoded] = []
        for index, state in self._choices.items():
            held = state.as_events(state.reasoning.settle(), state.text.settle())
            if rest := [*held, *state.calls.take(cut=True)]:
                events += [Branch(index), *rest]
        return events

    def _switch_to(self, index: int) -> list[Decoded]:
        if index not in self._choices:
            if index not in range(_MAX_CHOICES):
                raise errors.bad_upstream(f"a reply may have at most {_MAX_CHOICES} choices")
            self._choices[int(index)] = _Choice()
        if index == self._index:
            return []
        self._index = int(index)
        return [Branch(self._index)]

    def _read_choice(self, choice: Json, state: _Choice) -> list[Decoded]:
        if choice.get("error"):
            raise errors.reported({"error": choice["error"]})
        is_message = choice.get("delta") is None and "message" in choice
        is_restated = is_message and state.has_streamed
        state.has_streamed = state.has_streamed or not is_message
        reason = choice.get("finish_reason")
        delta = _read_delta(choice.get("message" if is_message else "delta") or {}, keep_empty=is_message)
        around = _other_fields(choice, _CHOICE_FIELDS, keep_empty=is_message)

        if is_restated:
            events = self._new_text(delta, state, NewText.feed_whole)
        else:
            events = self._new_text(delta, state, NewText.feed_closing if reason else NewText.feed)
        if delta.calls and not (is_restated and state.calls.has_any):
            for position, piece in enumerate(delta.calls):
                state.calls.add(piece, position)
            events.append(Pending(is_call=True))
        events += _passed_on(delta, {} if reason else around)
        if reason or is_message:
            events += _ending(state, reason, around)
        return events

    def _new_text(self, delta: _Delta, state: _Choice, feed: Callable[[NewText, str], str]) -> list[Decoded]:
        if delta.reasoning:
            state.reasoning_field = delta.reasoning_field
        reasoning = feed(state.reasoning, delta.reasoning)
        if delta.text and not delta.reasoning:  # the reasoning is over, and must go out ahead of the text
            reasoning += state.reasoning.settle()
        events = state.as_events(reasoning, feed(state.text, delta.text))
        if (delta.text and not state.text.is_incremental) or (
            delta.reasoning and not state.reasoning.is_incremental
        ):
            self.may_skip_alike = False
            return events or [Pending()]  # text that is held still shows that the model is at work
        return events


def _passed_on(delta: _Delta, around: Json) -> list[Decoded]:
    events: list[Decoded] = []
    if delta.other or around:
        answers = any(delta.other.get(name) for name in ("refusal", "audio", "images"))
        events.append(Passthrough({"delta": delta.other, **around}, answers))
    if delta.parts:
        events.append(Passthrough({"delta": {"content_parts": delta.parts}}, answers=True))
    return events


def _ending(state: _Choice, reason: str | None, around: Json) -> list[Decoded]:
    if state.end is None or (reason and not state.end.cut):
        state.end = End(reason or "stop", reason in _CUT, around)
    return [*state.calls.take(cut=state.end.cut), state.end]


def _read_delta(fields: Json, *, keep_empty: bool) -> _Delta:
    delta = _Delta(other=_other_fields(fields, _DELTA_FIELDS, keep_empty=keep_empty))
    for name in ("reasoning_content", "reasoning"):
        if delta.other.get(name) and isinstance(delta.other[name], str):
            delta.reasoning, delta.reasoning_field = delta.other.pop(name), name
            break
    content = fields.get("content")
    if isinstance(content, str):
        delta.text = content
    elif content:
        _read_parts(content, delta)
    legacy = fields.get("function_call")
    delta.calls = fields.get("tool_calls") or ([{"function": legacy}] if legacy else [])
    return delta


def _read_parts(content: Any, delta: _Delta) -> None:
    texts, thoughts = [], [delta.reasoning]
    for part in content:
        if part.get("type") == "text":
            texts.append(part["text"] or "")
        elif part.get("type") == "thinking":
            thinking = part["thinking"]
            thoughts += [thinking] if isinstance(thinking, str) else [piece["text"] for piece in thinking]
        else:
            delta.parts.append(part)
    delta.text, delta.reasoning = "".join(texts), "".join(thoughts)


def _other_fields(fields: Json, known: frozenset[str], *, keep_empty: bool) -> Json:
    if fields.keys() <= known:
        return {}
    return {
        name: value
        for name, value in fields.items()
        if name not in known and (keep_empty or value not in (None, "", [], {}))
    }
