"""An upstream's reply, from bytes as they arrive to events.

Call `feed` and then `check` for each piece of the body, and `finish` at its end. However the body is
split, the events add up to the same reply. Every fault is an ApiError. A reader is in one of these states:

    reading  Each payload goes to the decoder.
    done     The API's last frame has come, and what follows is ignored.
    failed   A payload was an error, or could not be read. The events before it are still returned, and
             `check` raises the fault.

A stream that stops with no sign of its end is a fault too, as its last words may be half a command.

Most frames of a stream differ only in a few characters of text. Once one such frame has been
decoded, its like are recognised by their two ends and read together, with one JSON parse.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from toolemu.apis.base import Decoder
from toolemu.core import errors, jsonio
from toolemu.core.events import Decoded, Envelope, Reasoning, Text, Usage
from toolemu.wire.inflate import CorruptError, Decompressor
from toolemu.wire.sse import DONE, ErrorLine, ErrorPayload, PayloadSplitter

FRAMING_ALLOWANCE = 16  # how many times larger than its text a reply may be
_TEXT_FIELD = re.compile(rb'"(?:content|text|reasoning_content|reasoning|thinking)": ?"((?:[^"\\]+|\\.)++)"')


@dataclass(frozen=True, slots=True)
class _Template:
    before: bytes
    after: bytes
    event: Text | Reasoning


class ReplyReader:
    def __init__(self, decoder: Decoder, encoding: str, max_bytes: int, *, json_lines: bool = False) -> None:
        self._decoder = decoder
        self._encoding = encoding
        self._decompressor: Decompressor | None = None
        self._splitter = PayloadSplitter(json_lines=json_lines)
        self._max_bytes = max_bytes
        self._wire_bytes = 0
        self._text_size = 0
        self._template: _Template | None = None
        self._any_frame = False
        self._failure: errors.ApiError | None = None

    @property
    def done(self) -> bool:
        return self._decoder.done

    def feed(self, data: bytes) -> list[Decoded]:
        if not self._encoding:
            return self._feed_plain(data)
        try:
            self._decompressor = self._decompressor or Decompressor(self._encoding)
            return [event for piece in self._decompressor.feed(data) for event in self._feed_plain(piece)]
        except CorruptError as error:
            raise errors.bad_upstream(str(error)) from error

    def finish(self) -> list[Decoded]:
        try:
            if self._decompressor and not self.done:
                self._decompressor.finish()
        except CorruptError as error:
            raise errors.bad_upstream(str(error)) from error
        events = self._read(self._splitter.finish())
        self.check()
        if not self._any_frame:
            raise errors.bad_upstream("its answer is not a model's reply")
        if not (self._decoder.is_complete or self._splitter.is_one_document):
            raise errors.bad_upstream("its stream stopped before the end of the reply")
        return events + self._decoder.finish()

    def check(self) -> None:
        """Raise the fault, if any, that came right after the events that `feed` last returned."""
        if self._failure:
            raise self._failure

    def _feed_plain(self, data: bytes) -> list[Decoded]:
        self._wire_bytes += len(data)
        events = self._read(self._splitter.feed(data))
        limit = self._max_bytes
        if (
            self._text_size > limit
            or self._splitter.held > limit
            or self._wire_bytes > limit * FRAMING_ALLOWANCE
        ):
            raise errors.reply_too_large(limit)
        return events

    def _read(self, payloads: list[bytes]) -> list[Decoded]:
        events: list[Decoded] = []
        alike: list[bytes] = []
        if self._failure:
            return events
        try:
            for payload in payloads:
                template = self._template
                if template and payload.startswith(template.before) and payload.endswith(template.after):
                    alike.append(payload)
                    continue
                if alike:
                    self._read_alike(alike, events)
                    alike = []
                self._read_one(payload, events)
            if alike:
                self._read_alike(alike, events)
        except errors.ApiError as error:
            self._failure = error
        return _joined(events) if len(events) > 1 else events

    def _read_alike(self, payloads: list[bytes], events: list[Decoded]) -> None:
        template = self._template
        assert template
        start, stop = len(template.before), -len(template.after)
        try:
            text = jsonio.string_from(b"".join([payload[start:stop] for payload in payloads]))
        except ValueError:  # more than the text differed
            for payload in payloads:
                self._read_one(payload, events)
            return
        self._text_size += len(text)
        if text:
            like = template.event
            event = Text(text) if isinstance(like, Text) else Reasoning(text, like.field)
            self._decoder.skipped(event)
            events.append(event)

    def _read_one(self, payload: bytes, events: list[Decoded]) -> None:
        self._template = None
        if self._decoder.done:
            return
        if payload == DONE:
            self._decoder.done = self._any_frame = True
            return
        decoded = self._decode(payload)
        self._any_frame = self._any_frame or bool(decoded)
        for event in decoded:
            if isinstance(event, Text | Reasoning):
                if not isinstance(event.text, str):
                    raise errors.bad_upstream("a frame of its reply has text that is no string")
                self._text_size += len(event.text)
                if len(decoded) == 1 and self._decoder.may_skip_alike and not self._decoder.done:
                    self._template = _template_of(payload, event)
        events += decoded

    def _decode(self, payload: bytes) -> list[Decoded]:
        if isinstance(payload, ErrorLine):
            raise errors.bad_upstream(f"its stream broke off with {errors.message_in(payload)!r}")
        try:
            frame = jsonio.loads(payload)
        except (ValueError, RecursionError) as error:
            if isinstance(payload, ErrorPayload):
                raise errors.reported(payload.decode(errors="replace")) from error
            raise errors.bad_upstream("a frame of its reply is cut short, too deep or not JSON") from error
        if isinstance(payload, ErrorPayload):
            raise errors.reported(frame)
        frames = frame if isinstance(frame, list) and self._decoder.takes_arrays else [frame]
        return [event for each in frames for event in self._decode_frame(each)]

    def _decode_frame(self, frame: Any) -> list[Decoded]:
        try:
            if isinstance(frame, list) or frame.get("error"):
                raise errors.reported(frame)
            return self._decoder.decode(frame)
        except (AttributeError, LookupError, TypeError) as error:
            raise errors.bad_upstream("a frame of its reply has an unknown shape") from error


def _template_of(payload: bytes, event: Text | Reasoning) -> _Template | None:
    match = _TEXT_FIELD.search(payload)
    if not match or jsonio.string_from(match[1]) != event.text:
        return None
    return _Template(payload[: match.start(1)], payload[match.end(1) :], event)


def _joined(events: list[Decoded]) -> list[Decoded]:
    """Neighbouring texts as one, so that each read is parsed and written once."""
    joined: list[Decoded] = []
    run: list[str] = []
    like: Text | Reasoning | None = None
    for event in [*events, None]:
        if isinstance(event, Envelope | Usage):  # each is of the whole reply, so it need not break a run
            joined.append(event)
            continue
        if like and (
            type(event) is not type(like) or getattr(event, "field", "") != getattr(like, "field", "")
        ):
            joined.append(like if len(run) == 1 else replace(like, text="".join(run)))
            run, like = [], None
        if isinstance(event, Text | Reasoning):
            run.append(event.text)
            like = event
        elif event:
            joined.append(event)
    return joined
