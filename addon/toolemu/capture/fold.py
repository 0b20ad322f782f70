"""What a reply says, whatever its API, its ids and its frame boundaries."""

from collections import defaultdict
from dataclasses import dataclass, field

from toolemu import wire
from toolemu.apis import CHAT, api_at
from toolemu.apis.chat.decoder import ChatDecoder
from toolemu.apis.responses.decoder import ITEM_DONE
from toolemu.apis.stream import ReplyReader
from toolemu.capture.transcript import MAX_BODY_BYTES, Leg, decoded
from toolemu.core.errors import ApiError
from toolemu.core.events import Branch, Call, Decoded, End, Malformed, Passthrough, Reasoning, Text, Usage
from toolemu.core.jsonio import Json


@dataclass(slots=True)
class FoldedChoice:
    """One choice of a reply."""

    text: str
    reasoning: str
    calls: list[str]  # each as name(arguments)
    finish: str


@dataclass(slots=True)
class FoldedReply:
    choices: list[FoldedChoice] = field(default_factory=list)
    usage: Json = field(default_factory=dict)
    error: str = ""  # its message


class _CustomCallsToo(ChatDecoder):
    """The exchange never reads a call to a custom tool, but it does deliver them."""

    def decode(self, frame: Json) -> list[Decoded]:
        for choice in frame.get("choices") or ():
            for call in (choice.get("delta") or choice.get("message") or {}).get("tool_calls") or ():
                if custom := call.get("custom"):
                    call["function"] = {"name": custom.get("name"), "arguments": custom.get("input")}
        return super().decode(frame)


def fold_leg(leg: Leg) -> FoldedReply:
    api = api_at(leg.request.path)
    if leg.head is None or api is None:
        return FoldedReply()
    if leg.head.status >= 300:
        return FoldedReply(error=decoded(leg.head.headers, leg.body).decode(errors="replace"))
    encoding = wire.content_encoding(leg.head.headers)
    decoder = _CustomCallsToo() if api is CHAT else api.decoder()
    reader = ReplyReader(decoder, encoding, MAX_BODY_BYTES, json_lines=api.json_lines)
    events: list[Decoded] = []
    meaning = FoldedReply()
    try:
        events += reader.feed(leg.body)
        reader.check()
        events += reader.finish() if leg.ended else []
    except ApiError as error:
        meaning.error = error.message
    by_choice: defaultdict[int, list[Decoded]] = defaultdict(list)
    index = 0
    for event in events:
        if isinstance(event, Branch):
            index = event.index
        elif isinstance(event, Usage):
            meaning.usage |= event.fields
        else:
            by_choice[index].append(event)
    meaning.choices = [_fold_choice(by_choice[index]) for index in sorted(by_choice)]
    return meaning


def _fold_choice(events: list[Decoded]) -> FoldedChoice:
    return FoldedChoice(
        _whole("".join(event.text for event in events if isinstance(event, Text))),
        _whole("".join(map(_reasoning_in, events))),
        [event.raw for event in events if isinstance(event, Call | Malformed)],
        next((str(event.reason) for event in reversed(events) if isinstance(event, End)), ""),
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
