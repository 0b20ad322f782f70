"""Name a request that toolemu does not handle, by a path that can hold no key and no content."""

from toolemu import wire
from toolemu.proxy.reports import Unknown

_HIDDEN = "…"
_MAX_SEGMENTS = 12
# The words in the routes of model APIs that toolemu lacks.
_ROUTE_WORDS = frozenset(
    """
    assistants audio batches cachedContents compact complete conversations converse converse-stream embed
    embeddings files generate generations images input_tokens invoke invoke-with-response-stream locations
    model moderations projects publishers pull realtime rerank runs show speech tags threads tokenize
    transcriptions tunedModels interactions v1internal batchEmbedContents countTokens embedContent
    generateContent loadCodeAssist predict rawPredict streamGenerateContent streamRawPredict
    """.split()
)


def unknown(method: str, target: str, status: int) -> Unknown | None:
    """None for what cannot be a request to a model's server, such as an agent's fetch of a web page."""
    segments = wire.path_of(target).split("/")[-_MAX_SEGMENTS:]
    path = "/".join(":".join(map(_shown, segment.rsplit(":", 1))) for segment in segments) or "/"
    is_missed_route = method == "GET" and status >= 400 and not path.endswith((_HIDDEN, "/"))
    return Unknown(method, path, status) if method == "POST" or is_missed_route else None


def _shown(word: str) -> str:
    return word if word in _ROUTE_WORDS or wire.is_harmless_segment(word) else _HIDDEN
