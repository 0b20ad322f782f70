"""What a reply says, whatever its API, its ids and its frame boundaries."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from toolemu.apis.base import Api
from toolemu.apis.responses.decoder import ITEM_DONE
from toolemu.apis.stream import ReplyReader
from toolemu.core.errors import ApiError
from toolemu.core.events import Branch, Call, Decoded, End, Malformed, Passthrough, Reasoning, Text, Usage
from toolemu.core.jsonio import Json

_MAX_BYTES = 1 << 30  # the body is in memory already, so this only bounds what it inflates to


@dataclass(slots=True)
class FoldedChoice:
    text: str = ""
    reasoning: str = ""
    calls: list[Call | Malformed] = field(default_factory=list)
    finish: str = ""  # empty when the reply gave no reason
    was_cut: bool = False


@dataclass(slots=True)
class FoldedReply:
    choices: list[FoldedChoice] = field(default_factory=list)
    usage: Json = field(default_factory=dict)
    error: str = ""  # the message of the fault that it ends in
    error_code: str = ""

    @property
    def first(self) -> FoldedChoice:
        return self.choices[0] if self.choices else FoldedChoice()


def fold(events: Iterable[Decoded]) -> FoldedReply:
    usage: Json = {}
    by_choice: defaultdict[int, list[Decoded]] = defaultdict(list)
    index = 0
    for event in events:
        if isinstance(event, Branch):
            index = event.index
        elif isinstance(event, Usage):  # a last frame may give 0 for what the first one counted
            usage |= {name: count for name, count in event.fields.items() if count or name not in usage}
        else:
            by_choice[index].append(event)
    return FoldedReply([_fold_choice(by_choice[index]) for index in sorted(by_choice)], usage)


def fold_body(
    api: Api, body: bytes, *, encoding: str = "", has_ended: bool = True, max_bytes: int = _MAX_BYTES
) -> FoldedReply:
    """A reply's body, streamed or not. A fault is not raised, so that what came before it is kept."""
    reader = ReplyReader(api.decoder(), encoding, max_bytes, json_lines=api.json_lines)
    events: list[Decoded] = []
    try:
        events += reader.feed(body)
        reader.check()
        if has_ended:
            events += reader.finish()
    except ApiError as error:
        reply = fold(events)
        reply.error, reply.error_code = error.message, error.code
        return reply
    return fold(events)


def _fold_choice(events: list[Decoded]) -> FoldedChoice:
    end = next((event for event in reversed(events) if isinstance(event, End)), End(""))
    return FoldedChoice(
        _whole("".join(event.text for event in events if isinstance(event, Text))),
        _whole("".join(map(_reasoning_in, events))),
        [event for event in events if isinstance(event, Call | Malformed)],
        str(end.reason),
        end.cut,
    )


def _reasoning_in(event: Decoded) -> str:
    """The decoders of Messages and Responses pass reasoning on as it came."""
    match event:
        case Reasoning(text):
            return text
        case Passthrough({"content_block": {"thinking": str(text)}} | {"delta": {"thinking": str(text)}}):
            return text
        case Passthrough({"type": kind, "item": {"type": "reasoning"} as item}) if kind == ITEM_DONE:
            parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
            return "".join(str(part.get("text", "")) for part in parts if isinstance(part, dict))
    return ""


def _whole(text: str) -> str:
    """Joins the halves of an emoji that came in two deltas."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
