"""An Ollama request in Chat's terms. docs/ollama.md lists what is mapped, dropped and refused."""

from toolemu.apis.base import count_in
from toolemu.apis.chat.as_upstream import chat_part
from toolemu.apis.fields import expect, optional
from toolemu.core import jsonio
from toolemu.core.errors import untranslatable
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Turn

_SAME_NAME = ("temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty")
# Ollama's images have no type, and a data URL needs one. This is how each begins in base64.
_IMAGE_TYPES = {"/9j/": "jpeg", "R0lGOD": "gif", "UklGR": "webp"}


def options(body: Json) -> Json:
    given = optional(body.get("options"), dict, "options")
    mapped = {name: value for name, value in jsonio.only(given, *_SAME_NAME).items() if value != []}
    if count_in(given, "num_predict") > 0:  # -1 and -2 stand for no limit
        mapped["max_tokens"] = given["num_predict"]
    if isinstance(body.get("think"), str):
        mapped["reasoning_effort"] = body["think"]
    return {"model": body["model"], "stream": body.get("stream") is not False, **mapped}


def turns(body: Json, ask: Ask) -> list[Turn]:
    if ask.prefilled:
        raise untranslatable("messages", "a last assistant turn for the model to continue")
    return [
        Turn(turn.role, [chat_part(part, _image) for part in turn.parts], _reasoning(turn))
        for turn in ask.turns
    ]


def _reasoning(turn: Turn) -> Json:
    return {"reasoning_content": turn.fields["thinking"]} if turn.fields.get("thinking") else {}


def _image(part: Json) -> Json:
    data = expect(part["image"], str, "messages.images")
    kind = next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), "png")
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{data}"}}


def usage(chat: Json) -> Json:
    return {
        "prompt_eval_count": count_in(chat, "prompt_tokens"),
        "eval_count": count_in(chat, "completion_tokens"),
    }
