"""A Messages request in Chat's terms. docs/apis.md lists what is mapped, dropped and refused."""

from toolemu.apis.base import count_in
from toolemu.apis.chat.as_upstream import cache_write_tokens, cached_tokens, chat_part
from toolemu.apis.fields import optional
from toolemu.core import jsonio
from toolemu.core.errors import untranslatable
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Part, Prose, Turn

# Claude Code's first system block. It differs by session, and so would spoil any other vendor's cache.
_BILLING_LINE = "x-anthropic-billing-header:"


def options(body: Json) -> Json:
    stop = {"stop": body["stop_sequences"]} if body.get("stop_sequences") else {}
    return {**jsonio.only(body, "model", "stream", "max_tokens", "temperature", "top_p"), **stop}


def turns(body: Json, ask: Ask) -> list[Turn]:
    if body.get("container"):
        raise untranslatable("container")
    if ask.prefilled:
        raise untranslatable("messages", "a last assistant turn for the model to continue")
    system, *others = ask.turns
    parts = [part for part in system.parts if not _is_billing_line(part)]
    return [chat_turn(turn) for turn in (Turn(system.role, parts), *others)]


def _is_billing_line(part: Part) -> bool:
    return isinstance(part, Prose) and part.text.startswith(_BILLING_LINE) and "\n" not in part.text.strip()


def chat_turn(turn: Turn) -> Turn:
    parts: list[Part] = []
    thoughts = []
    for part in turn.parts:
        if not isinstance(part, dict):
            parts.append(chat_part(part, _media))
        elif part.get("type") == "thinking":
            thoughts.append(str(part.get("thinking")))
        elif not str(part.get("type")).endswith(("_thinking", "_tool_use", "_tool_result")):
            media = _media(part)
            parts.append(Prose(media["text"]) if media["type"] == "text" else media)
    return Turn(turn.role, parts, {"reasoning_content": "".join(thoughts)} if thoughts else {})


def _media(block: Json) -> Json:
    kind = block.get("type")
    source = block["source"] if isinstance(block.get("source"), dict) else {}
    data_url = f"data:{source.get('media_type')};base64,{source.get('data')}"
    match kind, source.get("type"):
        case "image_url", _:  # Chat's own, in a request that mixes the shapes
            return block
        case "image", "base64":
            return {"type": "image_url", "image_url": {"url": data_url}}
        case "image", "url":
            return {"type": "image_url", "image_url": {"url": source.get("url")}}
        case "document", "base64":
            return {
                "type": "file",
                "file": {"filename": block.get("title") or "document.pdf", "file_data": data_url},
            }
        case "document", "text":
            return {"type": "text", "text": optional(source.get("data"), str, "source.data")}
    origin = f" with a {source.get('type')} source" if source else ""
    raise untranslatable("messages", f"a block of type {kind!r}{origin}")


def usage(chat: Json) -> Json:
    cached, written = cached_tokens(chat), cache_write_tokens(chat)
    return {
        "input_tokens": max(count_in(chat, "prompt_tokens") - cached - written, 0),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": cached,
        "output_tokens": count_in(chat, "completion_tokens"),
    }
