"""A Responses request in Chat's terms. docs/apis.md lists what is mapped, dropped and refused."""

from toolemu.apis.base import count_in
from toolemu.apis.chat.as_upstream import cache_write_tokens, cached_tokens, chat_part
from toolemu.apis.fields import objects
from toolemu.apis.responses.ids import is_reference
from toolemu.apis.responses.request import ITEM, updated
from toolemu.core import jsonio
from toolemu.core.errors import item_not_found, response_not_found, untranslatable
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Part, Prose, Turn

_SERVER_STATE = ("conversation", "prompt")
_HOSTED_ITEMS = ("web_search", "file_search", "code_interpreter", "image_generation", "tool_search", "mcp_")


def options(body: Json) -> Json:
    mapped = jsonio.only(body, "model", "stream", "temperature", "top_p", "user")
    if body.get("max_output_tokens"):
        mapped["max_tokens"] = body["max_output_tokens"]
    if effort := updated(body, "reasoning").get("effort"):
        mapped["reasoning_effort"] = effort
    return mapped


def turns(body: Json, ask: Ask) -> list[Turn]:
    if body.get("previous_response_id"):  # one that we gave out has been resolved by now
        raise response_not_found(body["previous_response_id"])
    for name in _SERVER_STATE:
        if body.get(name):
            raise untranslatable(name)
    translated: list[Turn] = []
    thought = ""
    for turn in ask.turns:
        if turn.role == ITEM:
            thought += _thought_in(turn.fields)
            continue
        fields = {"reasoning_content": thought} if thought and turn.role == "assistant" else {}
        translated.append(Turn(turn.role, [_part(part) for part in turn.parts], fields))
        thought = ""
    return translated


def _thought_in(item: Json) -> str:
    if is_reference(item):
        raise item_not_found(item["id"])
    kind = str(item.get("type"))
    if kind == "reasoning":
        parts = objects(item.get("content") or item.get("summary"), "input.summary")
        return "".join(str(part.get("text", "")) for part, _ in parts)
    if kind.startswith(_HOSTED_ITEMS):
        return ""
    raise untranslatable("input", f"an item of type {kind!r}")


def _part(part: Part) -> Part:
    if isinstance(part, dict) and part.get("type") == "refusal":
        return Prose(str(part.get("refusal")))
    return chat_part(part, _media)


def _media(part: Json) -> Json:
    kind = part.get("type")
    if kind == "input_image" and part.get("image_url"):
        detail = {"detail": part["detail"]} if part.get("detail") in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": part["image_url"], **detail}}
    if kind == "input_file" and part.get("file_data"):
        return {"type": "file", "file": jsonio.only(part, "filename", "file_data")}
    if kind == "input_audio":
        return part
    source = "".join(f" with a {name}" for name in jsonio.only(part, "file_id", "file_url"))
    raise untranslatable("input", f"a part of type {kind!r}{source}")


def usage(chat: Json) -> Json:
    prompt, completion = count_in(chat, "prompt_tokens"), count_in(chat, "completion_tokens")
    reasoning = count_in(chat, "completion_tokens_details", "reasoning_tokens")
    return {
        "input_tokens": prompt,
        "input_tokens_details": {
            "cached_tokens": cached_tokens(chat),
            "cache_write_tokens": cache_write_tokens(chat),
        },
        "output_tokens": completion,
        "output_tokens_details": {"reasoning_tokens": reasoning},
        "total_tokens": prompt + completion,
    }
