"""Take the credentials out of a transcript, in two steps.

1. Whatever may be a credential is removed from the place where it was sent. credentials.py finds those.
2. The same values are masked where they are quoted: in an error, in a request, or in a reply's echo of it.

The model's words, and all that a call is checked against, stay as they are, as they are what replay runs.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from toolemu import wire
from toolemu.capture.credentials import Remover
from toolemu.capture.transcript import Leg, Transcript, cut, decoded
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.wire import Head, Headers, Request

# Local servers take any key, and masking a word such as "placeholder" would change a request's meaning.
_SHORTEST_IN_ERROR = 6
_SHORTEST_IN_REQUEST = 20
_SEPARATORS = re.compile(r"""[\s,;:=&"']+""")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z_]{0,14}")
# An error may also quote a key that the client never sent, such as the gateway's own.
_EVIDENT_KEY = re.compile(rb"\b(?:sk-|eyJ)[\w.-]{16,}|(?<=Bearer )[\w.~+/-]{16,}|(?<=[?&]key=)[\w.%-]+")
_DECIDES_A_CALL = ("model", "name", "enum", "const")
_MODELS_WORDS = """
    candidates choices content content_block delta input item message output part text arguments
""".split()
_REPLY_FIELDS = frozenset({"candidates", "choices", "content", "done", "output", "type"})
_LINE = re.compile(rb"^(?!event:)(data: ?)?([^\r\n]+)", re.MULTILINE)
_CODING = frozenset({b"content-encoding", b"content-length"})


def redacted(transcript: Transcript) -> Transcript:
    remover = Remover()
    legs = [
        replace(leg, request=_without_credentials(leg.request, remover))
        for leg in (transcript.client, *transcript.upstream)
    ]
    client, *upstream = map(_Masker(remover).leg, legs)
    return replace(transcript, client=client, upstream=tuple(upstream))


def _without_credentials(request: Request, remover: Remover) -> Request:
    request = replace(
        request, target=remover.target(request.target), headers=remover.headers(request.headers)
    )
    return _with_json_edited(request, remover.fields)


class _Masker:
    def __init__(self, remover: Remover) -> None:
        keys = sorted(set(_keys_in(remover)), key=len, reverse=True)
        self._in_errors = [spelling for key in keys for spelling in _spellings(key)]
        self._in_requests = [key for key in keys if len(key) >= _SHORTEST_IN_REQUEST]

    def leg(self, leg: Leg) -> Leg:
        request = _with_json_edited(leg.request, self._request_value)
        request = replace(request, headers=self._headers(request.headers))
        broken = self._error(leg.broken.encode(errors="backslashreplace")).decode(errors="replace")
        if leg.head is None:
            return replace(leg, request=request, broken=broken)
        headers = self._headers(Remover().headers(leg.head.headers))
        edit = self._refusal if leg.head.status >= 300 else self._reply
        headers, body = _with_body_edited(headers, leg.body, edit)
        chunks = cut(body, [len(chunk) for chunk in leg.chunks])
        return replace(
            leg, request=request, head=Head(leg.head.status, headers), chunks=chunks, broken=broken
        )

    def _headers(self, headers: Headers) -> Headers:
        return tuple((name, self._text(value.decode("latin-1")).encode("latin-1")) for name, value in headers)

    def _request_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                name: inner if name in _DECIDES_A_CALL else self._request_value(inner)
                for name, inner in value.items()
            }
        if isinstance(value, list):
            return [self._request_value(item) for item in value]
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        for key in self._in_requests:
            text = text.replace(key, "*" * len(key))
        return text

    def _error(self, data: bytes) -> bytes:
        """As long as before, so that the chunk boundaries hold."""
        for key in self._in_errors:
            data = data.replace(key, b"*" * len(key))
        return _EVIDENT_KEY.sub(lambda key: b"*" * len(key[0]), data)

    def _refusal(self, body: bytes) -> bytes:
        return self._error(_json_edited(body, Remover().fields))

    def _reply(self, body: bytes) -> bytes:
        if jsonio.object_in(body) is not None:
            return self._frame(body)
        return _LINE.sub(lambda line: (line[1] or b"") + self._frame(line[2]), body)

    def _frame(self, data: bytes) -> bytes:
        """An error can also come inside a 200, so only what is plainly part of a reply is spared."""
        data = _json_edited(data, self._without_echoes)
        frame = jsonio.object_in(data)
        return data if frame is not None and _is_sound(frame) else self._error(data)

    def _without_echoes(self, frame: Json) -> Json:
        """A reply may repeat its request: that of Responses has its tools, instructions and metadata."""
        envelope = jsonio.without(frame, "response", *_MODELS_WORDS)
        cleaned = {**frame, **self._request_value(Remover().fields(envelope))}
        if isinstance(frame.get("response"), dict):
            cleaned["response"] = self._without_echoes(frame["response"])
        return cleaned


def _keys_in(remover: Remover) -> Iterator[str]:
    """What was removed, whole and in parts: `Bearer KEY` and `session=KEY; theme=dark` both give KEY."""
    keys = [word for value in remover.credentials for word in value.split()[-1:]]
    for value in remover.credentials | remover.unknowns:
        keys += [part for part in (value, *_SEPARATORS.split(value)) if not _PLAIN_WORD.fullmatch(part)]
    return (key for key in keys if len(key) >= _SHORTEST_IN_ERROR)


def _spellings(key: str) -> Iterator[bytes]:
    plain = key.encode(errors="replace")
    in_json = jsonio.canonical(key)[1:-1].encode()
    return iter(
        dict.fromkeys([plain, in_json, in_json.replace(b"/", rb"\/"), quote(plain, safe="").encode()])
    )


def _is_sound(frame: Json) -> bool:
    choices = frame.get("choices")
    parts = [frame, frame.get("response"), *(choices if isinstance(choices, list) else ())]
    has_error = any(isinstance(part, dict) and part.get("error") for part in parts)
    has_content = any(frame.get(name) not in (None, "error") for name in _REPLY_FIELDS)
    return has_content and not has_error


def _with_json_edited(request: Request, edit: Callable[[Json], Json]) -> Request:
    headers, body = _with_body_edited(request.headers, request.body, lambda data: _json_edited(data, edit))
    return replace(request, headers=headers, body=body)


def _with_body_edited(headers: Headers, body: bytes, edit: Callable[[bytes], bytes]) -> tuple[Headers, bytes]:
    plain = decoded(headers, body)
    edited = edit(plain)
    return (headers, body) if edited == plain else (wire.headers_without(headers, _CODING), edited)


def _json_edited(data: bytes, edit: Callable[[Json], Json]) -> bytes:
    """The very same bytes, unless the edit changes something."""
    document = jsonio.object_in(data)
    if document is None:
        return data
    try:
        edited = edit(document)
        return data if edited == document else jsonio.encode(edited)
    except RecursionError:  # what cannot be searched cannot be kept
        return b"{}"
