"""What Ollama says of itself and its models, made from a Chat gateway's list of models.

Typed clients, such as Zed, refuse an answer that lacks a field, so what is not known is there and empty.
"""

import hashlib
from datetime import UTC, datetime

from toolemu.apis.base import count_in
from toolemu.core.jsonio import Json

TAGS, SHOW, VERSION, RUNNING = "/api/tags", "/api/show", "/api/version", "/api/ps"
LIKE_VERSION = "0.24.0"  # the release whose API this is. Some clients refuse an older one

_ARCHITECTURE = "unknown"
_WINDOW_FIELDS = ("context_length", "context_window", "max_context_length", "max_model_len")
_LAST_SECOND = 2**32  # a larger time is in milliseconds, or is none
_DETAILS = {
    **dict.fromkeys(("parent_model", "format", "family", "parameter_size", "quantization_level"), ""),
    "families": [],
}


def tag(model: Json) -> Json:
    """A model's entry in /api/tags. Apps tell models apart by their digests."""
    name = model["id"]
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    return {"name": name, "model": name, "size": 0, "digest": digest, **_common(model)}


def shown(model: Json) -> Json:
    info: Json = {"general.architecture": _ARCHITECTURE, "general.basename": model["id"]}
    if window := max(count_in(model, name) for name in _WINDOW_FIELDS):
        info[f"{_ARCHITECTURE}.context_length"] = window
    return {"modelfile": "", "parameters": "", "template": "", "model_info": info, **_common(model)}


def _common(model: Json) -> Json:
    created = count_in(model, "created")
    modified = datetime.fromtimestamp(created if 0 < created < _LAST_SECOND else 0, UTC)
    match model:
        case {"architecture": {"input_modalities": list(kinds)}} if "image" in kinds:
            capabilities = ["completion", "vision"]
        case _:
            capabilities = ["completion"]
    return {"modified_at": modified.isoformat(), "details": _DETAILS, "capabilities": capabilities}
