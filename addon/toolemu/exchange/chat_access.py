"""A translated request's headers and query: its key as a Bearer token, and nothing of the client's API."""

import string
from urllib.parse import quote, unquote

from toolemu import wire
from toolemu.apis.base import Api
from toolemu.wire import Headers


def for_chat(client: Api, headers: Headers, query: str) -> tuple[Headers, str]:
    key = wire.header(headers, client.key_header)
    kept_pairs = []
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name and name == client.key_parameter:
            key = key or quote(unquote(value), safe=string.punctuation, errors="replace")  # no line break
        elif name not in client.own_parameters:
            kept_pairs.append(pair)
    kept = tuple(
        (name, value)
        for name, value in headers
        if name.lower() != client.key_header and not name.lower().startswith(client.own_headers)
    )
    if key and not wire.header(kept, b"authorization"):
        kept += ((b"authorization", f"Bearer {key}".encode("latin-1")),)
    return kept, "&".join(kept_pairs)
