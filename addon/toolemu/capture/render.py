"""A transcript as text: what the client asked, what the model was sent and wrote, and what was delivered."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

import regex

from toolemu.apis import api_at
from toolemu.apis.fold import FoldedReply
from toolemu.capture.fold import fold_leg
from toolemu.capture.redact import redacted
from toolemu.capture.transcript import Leg, Transcript, decoded
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.printable import printable
from toolemu.core.request import Ask, Part, PastCall, PastResult, Prose, Turn
from toolemu.core.tags import DEFAULT_TAG
from toolemu.parse import find_markers

type Style = Literal["heading", "label", "marker"]
type Paint = Callable[[str, Style], str]

_GUTTER = "  │ "  # before every line that someone else wrote, so that none can pass for ours
_MAX_TURNS = 6
_MAX_CHARS = 2400
_MAX_ODD = 20
# What hides, and what looks like ASCII punctuation but is not.
_ODD = regex.compile(
    r"[[\p{C}\p{Z}\p{Pi}\p{Pf}\p{Block=Halfwidth_and_Fullwidth_Forms}▁〈〉⟨⟩\ufffd]--[ \t\n]]", regex.VERSION1
)
_LOOKS_LIKE_A_TAG = re.compile(r"<[^<>\s]{1,60}>")


class Layout:
    def __init__(self, paint: Paint = lambda text, _: text, *, full: bool = False) -> None:
        self._paint = paint
        self._full = full  # else long messages and long histories are shortened; a reply never is

    def text(self, transcript: Transcript) -> str:
        """With no credential, even if the file that it came from has one."""
        return "\n".join(self._lines(redacted(transcript)))

    def _lines(self, transcript: Transcript) -> Iterator[str]:
        client, tag = transcript.client, transcript.profile.tag
        yield from self._summary(transcript)
        yield from self._heading("The client's request")
        yield from self._request(client, tag)
        number, sent = 0, list[Turn]()
        for leg in transcript.upstream:
            if leg.role != "attempt":
                yield from self._heading(f"{leg.role.capitalize()} request: {_arrival(leg)}")
                continue
            number += 1
            yield from self._heading(f"Attempt {number}: the prompt as sent")
            yield from self._request(leg, tag, sent)
            sent = ask.turns if (ask := _ask_of(leg)) else []
            yield from self._heading(f"Attempt {number}: the raw reply ({_arrival(leg)})")
            yield from self._raw_reply(leg, tag)
        yield from self._heading(f"Delivered ({f'HTTP {client.head.status}' if client.head else 'nothing'})")
        yield from self._reply(fold_leg(client), None)

    def _summary(self, transcript: Transcript) -> Iterator[str]:
        outcome, request = transcript.outcome, transcript.client.request
        route = outcome.api + (" translated to chat" if outcome.translated else "")
        facts = {
            "request": f"{request.origin}{request.path}",
            "model": f"{outcome.model} ({route}, mode {outcome.mode})",
            "tag": "" if transcript.profile.tag == DEFAULT_TAG else transcript.profile.tag,
            "dialects": ", ".join(outcome.dialects),
            "repairs": ", ".join(outcome.repairs),
            "malformed": str(outcome.malformed or ""),
            "re-asks": ", ".join(outcome.reasks),
            "error": outcome.error,
        }
        return (self._fact(name, value) for name, value in facts.items() if value)

    def _request(self, leg: Leg, tag: str, already_shown: list[Turn] | None = None) -> Iterator[str]:
        ask = _ask_of(leg)
        if ask is None:
            body = decoded(leg.request.headers, leg.request.body).decode(errors="replace")
            yield from self._block("body", self._shortened(body) or "(removed)", None)
            return
        if ask.tools:
            choice = " ".join([ask.choice.mode, *ask.choice.names])
            yield self._fact("tools", f"{', '.join(tool.name for tool in ask.tools)} (choice: {choice})")
        if ask.json:
            yield self._fact("format", self._shortened(jsonio.dumps(ask.json.schema or "any JSON object")))
        turns = ask.turns
        if already_shown and turns[: len(already_shown)] == already_shown:
            turns = turns[len(already_shown) :]
            yield "  (as before, and then)" if turns else "  (as before)"
        turns = [turn for turn in turns if turn.parts or turn.fields]
        left_out = 0 if self._full else max(len(turns) - _MAX_TURNS, 0)
        for position, turn in enumerate(turns):
            if position == 0 or position > left_out:
                text = "\n".join(map(_part_as_text, turn.parts or [turn.fields]))
                yield from self._block(turn.role, self._shortened(text), tag)
            elif position == 1:
                yield f"  ({left_out:,} left out)"

    def _raw_reply(self, leg: Leg, tag: str) -> Iterator[str]:
        meaning = fold_leg(leg)
        yield from self._reply(meaning, tag)
        if leg.head and leg.head.status < 300 and meaning.error:  # the fault may be in the framing
            body = decoded(leg.head.headers, leg.body).decode(errors="replace")
            yield from self._block("bytes", self._shortened(body), None)
        written = "".join(said.reasoning + said.text for said in meaning.choices)
        for character, count in _odd_characters(written).most_common(_MAX_ODD):
            name = unicodedata.name(character, "(unnamed)")
            yield self._fact("odd", f"U+{ord(character):04X} {name} ×{count}")

    def _reply(self, meaning: FoldedReply, tag: str | None) -> Iterator[str]:
        for index, said in enumerate(meaning.choices):
            if len(meaning.choices) > 1:
                yield self._fact("choice", str(index))
            yield from self._block("reasoning", said.reasoning, tag)
            yield from self._block("text", said.text, tag)
            for call in said.calls:
                yield from self._block("call", call.raw, None)
            yield self._fact("finish", said.finish or "none given")
        yield from self._block("error", self._shortened(meaning.error), None)

    def _heading(self, title: str) -> Iterator[str]:
        yield ""
        yield self._paint(f"── {printable(title)} ".ljust(78, "─"), "heading")

    def _fact(self, name: str, value: str) -> str:
        return f"{self._paint(name.ljust(10), 'label')}{printable(value)}"

    def _block(self, label: str, text: str, tag: str | None) -> Iterator[str]:
        """With a tag, the markers are set off."""
        if not text:
            return
        pieces, position = [], 0
        for start, stop in find_markers(text, tag) if tag else ():
            marker = text[start:stop].rstrip()
            pieces += [_quoted(text[position:start]), self._paint(f"⟦{printable(marker)}⟧", "marker")]
            position = start + len(marker)
        yield self._paint(printable(label), "label")
        yield _GUTTER + "".join(pieces) + _quoted(text[position:])

    def _shortened(self, text: str) -> str:
        if self._full or len(text) <= _MAX_CHARS:
            return text
        half = _MAX_CHARS // 2
        return f"{text[:half]}\n… ({len(text) - _MAX_CHARS:,} characters left out) …\n{text[-half:]}"


def _quoted(text: str) -> str:
    return f"\n{_GUTTER}".join(map(printable, text.split("\n")))


def _ask_of(leg: Leg) -> Ask | None:
    api = api_at(leg.request.path)
    body = api.respelt(leg.request_json or {}) if api else {}
    try:
        return api.read(body) if api and api.recognises(body) else None
    except ApiError:
        return None


def _part_as_text(part: Part) -> str:
    match part:
        case Prose():
            return part.text
        case PastCall():
            return f"[call] {part.name}({part.arguments})"
        case PastResult():
            return f"[result of {part.name}] {part.text}"
    return f"[{part.get('type') or json.dumps(list(part))}]"


def _arrival(leg: Leg) -> str:
    facts = [f"HTTP {leg.head.status}", f"{len(leg.chunks):,} chunk(s)"] if leg.head else ["no answer"]
    if not leg.ended:
        facts.append(f"broke: {leg.broken}" if leg.broken else "not read to its end")
    return ", ".join(facts)


def _odd_characters(text: str) -> Counter[str]:
    in_tags = {character for tag in _LOOKS_LIKE_A_TAG.findall(text) for character in tag}
    odd = {*_ODD.findall(text), *(character for character in in_tags if not character.isascii())}
    return Counter(character for character in text if character in odd) if odd else Counter()
