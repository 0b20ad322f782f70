"""What a glance at a flow tells, before or without parsing it."""

import re

from mitmproxy import http

from toolemu import wire
from toolemu.apis import api_at

JSON = "application/json"
_TYPES_SENT_FOR_JSON = (JSON, "", "text/plain", "application/x-www-form-urlencoded")  # the last is curl's
_OPENS_AN_OBJECT = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*\{")  # after a byte order mark, also in UTF-16
_MODEL_FIELD = re.compile(rb'"(?:model|messages|contents|input|tools)"\s*:')
_ASKS_FOR_A_STREAM = re.compile(rb'"stream"\s*:\s*true')
# The streams of Ollama, Gemini and Bedrock are not event streams, and are not asked for in the body.
_OLLAMA_PATH = re.compile(r"/api/(?:chat|generate|pull|push|create)$")
_STREAM_ONLY_PATH = re.compile(r":streamGenerateContent$|/(?:converse|invoke-with-response)-stream$")


def media_type(message: http.Message) -> str:
    return wire.header(message.headers.fields, b"content-type").partition(";")[0].strip().lower()


def may_be_model_body(request: http.Request, body: bytes, max_bytes: int) -> bool:
    """False for an upload to /forum/threads/7/messages, so that no limit or error of ours meets it.

    A body past the limit will never be parsed, so it has to show a model request's field as well.
    """
    if wire.content_encoding(request.headers.fields):
        return media_type(request) in _TYPES_SENT_FOR_JSON
    return bool(_OPENS_AN_OBJECT.match(body) and (len(body) <= max_bytes or _MODEL_FIELD.search(body)))


def is_live_stream(request: http.Request, response: http.Response) -> bool:
    """Whether the client is waiting for this reply piece by piece."""
    kind, path = media_type(response), wire.path_of(request.path)
    if kind == "text/event-stream" or _STREAM_ONLY_PATH.search(path):
        return True
    if kind == "application/x-ndjson" and _OLLAMA_PATH.search(path):
        return True
    # A gateway may label its stream as JSON or as text.
    return api_at(path) is not None and _ASKS_FOR_A_STREAM.search(request.raw_content or b"") is not None
