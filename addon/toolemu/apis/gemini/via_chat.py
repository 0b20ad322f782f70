"""A Gemini request in Chat's terms. docs/gemini.md lists what is mapped, dropped and refused."""

import re
from dataclasses import replace

from toolemu.apis.base import count_in
from toolemu.apis.chat.as_upstream import cached_tokens, chat_part
from toolemu.apis.gemini.paths import VERTEX_SCOPE
from toolemu.apis.gemini.request import JSON_TYPE, SIGNATURE, generation_config, media_in
from toolemu.core import jsonio
from toolemu.core.errors import untranslatable
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Part, PastCall, Turn

_OPTIONS = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxOutputTokens": "max_tokens",
    "stopSequences": "stop",
    "seed": "seed",
    "presencePenalty": "presence_penalty",
    "frequencyPenalty": "frequency_penalty",
}
_ADDED_BY_SDK = re.compile(rf"(?:/v1(?:alpha|beta)?\d?)?{VERTEX_SCOPE}$")
_HOSTED_TRAFFIC = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}
_STANDARD_BASE64 = str.maketrans("-_", "+/")  # the Python SDK writes the URL-safe alphabet


def root_of(base_path: str) -> str:
    return _ADDED_BY_SDK.sub("", base_path, count=1)


def options(body: Json) -> Json:
    config = generation_config(body)
    mapped = {_OPTIONS[name]: value for name, value in jsonio.only(config, *_OPTIONS).items() if value != []}
    if config.get("candidateCount") not in (None, 1):
        mapped["n"] = config["candidateCount"]
    return {**jsonio.only(body, "model", "stream"), **mapped}


def turns(body: Json, ask: Ask) -> list[Turn]:
    config = generation_config(body)
    if body.get("cachedContent"):
        raise untranslatable("cachedContent")
    if config.get("responseMimeType") not in (None, "", "text/plain", JSON_TYPE):
        raise untranslatable("generationConfig.responseMimeType")
    if config.get("responseModalities") not in (None, [], ["TEXT"], ["Text"], ["text"]):
        raise untranslatable("generationConfig.responseModalities", "a reply that is not text")
    if ask.prefilled:
        raise untranslatable("contents", "a last turn of the model's, for it to continue")
    return [_turn(turn) for turn in ask.turns]


def _turn(turn: Turn) -> Turn:
    parts: list[Part] = []
    thoughts = []
    for part in turn.parts:
        if isinstance(part, PastCall) and part.fields:
            parts.append(replace(part, fields=None, signature=part.fields[SIGNATURE]))
        elif not isinstance(part, dict):
            parts.append(chat_part(part, _media))
        elif part.get("thought"):
            thoughts.append(str(part.get("text") or ""))
        elif jsonio.without(jsonio.only(part, *part), SIGNATURE, "thought", *_HOSTED_TRAFFIC):
            parts.append(_media(part))
    return Turn(turn.role, parts, {"reasoning_content": "".join(thoughts)} if any(thoughts) else {})


def _media(part: Json) -> Json:
    media = media_in(part)
    if not media:
        raise untranslatable("contents", f"a part with the fields {sorted(part)}")
    kind, uri = str(media.get("mimeType")), str(media.get("fileUri"))
    if "data" not in media:
        is_public = uri.startswith(("http://", "https://")) and "//generativelanguage." not in uri
        if not (kind.startswith("image/") and is_public):
            raise untranslatable("contents", "a file by URI, other than an image on the web")
        return {"type": "image_url", "image_url": {"url": uri}}
    data = str(media["data"]).translate(_STANDARD_BASE64)
    if kind.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
    if kind in _AUDIO_FORMATS:
        return {"type": "input_audio", "input_audio": {"data": data, "format": _AUDIO_FORMATS[kind]}}
    if kind == "application/pdf":
        name = media.get("displayName") or "document.pdf"
        return {"type": "file", "file": {"filename": name, "file_data": f"data:{kind};base64,{data}"}}
    raise untranslatable("contents", f"data of the type {kind[:100]!r}")


def usage(chat: Json) -> Json:
    """Gemini counts thoughts beside the reply, and Chat counts them in it."""
    thoughts = count_in(chat, "completion_tokens_details", "reasoning_tokens")
    counts = {
        "promptTokenCount": count_in(chat, "prompt_tokens"),
        "cachedContentTokenCount": cached_tokens(chat),
        "candidatesTokenCount": max(count_in(chat, "completion_tokens") - thoughts, 0),
        "thoughtsTokenCount": thoughts,
    }
    return {name: count for name, count in counts.items() if count}
