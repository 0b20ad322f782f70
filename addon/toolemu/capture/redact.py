"""Take the credentials out of a transcript."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote_plus

from toolemu import wire
from toolemu.capture.transcript import Leg, Transcript, cut, decoded
from toolemu.core import jsonio
from toolemu.wire import Head, Headers, Request

REMOVED = "removed"
_COOKIES = (b"cookie", b"set-cookie")
_CODING = frozenset({b"content-encoding", b"content-length"})
# Local servers take any key, and masking a word such as "placeholder" would change a request's meaning.
_SHORTEST_IN_ERROR = 6
_SHORTEST_IN_REQUEST = 20


def redacted(transcript: Transcript) -> Transcript:
    keys = sorted(set(_keys_of(transcript.client.request)), key=len, reverse=True)

    def clean(leg: Leg) -> Leg:
        # An error can also come inside a 200. A sound reply stays as it is: it is what replay runs.
        may_be_error = bool(transcript.outcome.error) or leg.role in ("probe", "abandoned")
        return _clean_leg(leg, keys, may_be_error or (leg.head is not None and leg.head.status >= 300))

    return replace(
        transcript, client=clean(transcript.client), upstream=tuple(map(clean, transcript.upstream))
    )


def _keys_of(request: Request) -> Iterator[bytes]:
    """Each credential, in every spelling in which it might be quoted."""
    values: list[str] = []
    for name, value in request.headers:
        text = value.decode("latin-1")
        if name.lower() in _COOKIES:
            values += [cookie.partition("=")[2].strip() for cookie in text.split(";")]
        elif _is_secret(name):
            values += text.split()[-1:]  # without a scheme such as Bearer
    for pair in request.query.split("&"):
        field, _, text = pair.partition("=")
        if wire.is_credential(unquote_plus(field)):
            values += [text, unquote_plus(text)]
    for text in values:
        if len(text) >= _SHORTEST_IN_ERROR:
            quoted = jsonio.encode(text)[1:-1]
            yield from (text.encode("latin-1", "replace"), quoted, quoted.replace(b"/", rb"\/"))


def _is_secret(name: bytes) -> bool:
    return name.lower() in _COOKIES or wire.is_credential(name.decode("latin-1"))


def _clean_leg(leg: Leg, keys: list[bytes], may_be_error: bool) -> Leg:
    request, head, chunks = leg.request, leg.head, leg.chunks
    long_keys = [key for key in keys if len(key) >= _SHORTEST_IN_REQUEST]
    headers, body = _masked_body(_clean_headers(request.headers, long_keys), request.body, long_keys)
    request = replace(request, target=_clean_target(request.target, long_keys), headers=headers, body=body)
    if head:
        headers = _clean_headers(head.headers, keys if may_be_error else long_keys)
        if may_be_error:
            headers, body = _masked_body(headers, leg.body, keys)
            chunks = cut(body, [len(chunk) for chunk in chunks])
        head = Head(head.status, headers)
    return replace(leg, request=request, head=head, chunks=chunks, broken=_masked_text(leg.broken, keys))


def _clean_headers(headers: Headers, keys: list[bytes]) -> Headers:
    return tuple(
        (name, REMOVED.encode() if _is_secret(name) else _masked(value, keys)) for name, value in headers
    )


def _clean_target(target: str, keys: list[bytes]) -> str:
    path, mark, query = _masked_text(target, keys).partition("?")
    pairs = ((pair.partition("=")[0], pair) for pair in query.split("&"))
    kept = (f"{name}={REMOVED}" if wire.is_credential(unquote_plus(name)) else pair for name, pair in pairs)
    return path + mark + "&".join(kept)


def _masked_body(headers: Headers, body: bytes, keys: list[bytes]) -> tuple[Headers, bytes]:
    plain = decoded(headers, body) if keys else body
    if not any(key in plain for key in keys):
        return headers, body
    return headers if plain is body else wire.headers_without(headers, _CODING), _masked(plain, keys)


def _masked_text(text: str, keys: list[bytes]) -> str:
    return _masked(text.encode(errors="backslashreplace"), keys).decode(errors="replace")


def _masked(data: bytes, keys: list[bytes]) -> bytes:
    """As long as before, so that the chunk boundaries hold."""
    for key in keys:
        data = data.replace(key, b"*" * len(key))
    return data
