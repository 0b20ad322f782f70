"""Which parts of a message may hold a credential.

A gateway can take its key in any header, query parameter or path segment, so only those that are known to
be harmless are kept. A body is mostly the conversation, so there a field's name has to give it away.
"""

import re
from typing import Any
from urllib.parse import unquote, unquote_plus

from toolemu.apis import address_of
from toolemu.wire import Headers, is_harmless_segment

REMOVED = "removed"

_HARMLESS_HEADER = re.compile(
    rb"""accept(-encoding|-language)? | cache-control | connection | content-(encoding|length|type) | date
    | host | keep-alive | server | transfer-encoding | user-agent | vary
    | anthropic-(beta|version) | openai-(beta|processing-ms|version)
    | (x-)?request-id | retry-after(-ms)? | x-should-retry | (x|anthropic)-ratelimit-[a-z-]+
    | x-goog-api-client
    | x-stainless-(arch|async|lang|os|package-version|retry-count|runtime|runtime-version|timeout)""",
    re.VERBOSE | re.IGNORECASE,
)
_HARMLESS_PARAMETERS = ("alt", "api-version", "beta")
_CREDENTIAL_NAME = re.compile(
    r"auth(?!ors?$)|bearer|cookie|credential|jwt|key(?!word)|passw|secret|token(?!s|iz)|headers$|^env$",
    re.IGNORECASE,
)
_URL_NAME = re.compile(r"(url|uri|base|endpoint)$", re.IGNORECASE)
_URL = re.compile(r"(?P<scheme>\w+://)(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<target>.*)", re.DOTALL)
_PARAMETER_NAME = re.compile(r"[A-Za-z_.\[\]-]{1,32}")
# Inside these, names are the user's or the model's own: a tool may well have a parameter named `api_key`.
_CONVERSATION = ("content", "output", "arguments")
_SCHEMAS = """
    input_schema schema format responseSchema response_schema responseJsonSchema response_json_schema
""".split()
_BESIDE_A_NAME = ("parameters", "parametersJsonSchema", "parameters_json_schema", "args", "response")


class Remover:
    """Puts REMOVED in place of what may be a credential, and remembers it, as it may be quoted elsewhere."""

    def __init__(self) -> None:
        self.credentials: set[str] = set()  # their names said so
        self.unknowns: set[str] = set()  # they were only not known to be harmless

    def headers(self, headers: Headers) -> Headers:
        return tuple(
            (name, value if _HARMLESS_HEADER.fullmatch(name) else self._header(name, value))
            for name, value in headers
        )

    def _header(self, name: bytes, value: bytes) -> bytes:
        return self._remove(value.decode("latin-1"), name.decode("latin-1")).encode()

    def target(self, target: str) -> str:
        """`/t/KEY/v1/messages?beta=true&code=KEY` gives `/t/removed/v1/messages?beta=true&code=removed`."""
        path, mark, query = target.partition("?")
        parameters = query.split("&") if query else []
        base = address_of(path).base_path  # an API's own route stays, and may hold the model's name
        kept_path = "/".join(map(self._segment, base.split("/"))) + path[len(base) :]
        return kept_path + mark + "&".join(map(self._parameter, parameters))

    def _segment(self, segment: str) -> str:
        if is_harmless_segment(segment):
            return segment
        self._remove(unquote(segment))
        return self._remove(segment)

    def _parameter(self, pair: str) -> str:
        name, _, value = pair.partition("=")
        if name in _HARMLESS_PARAMETERS:
            return pair
        if not (_PARAMETER_NAME.fullmatch(name) and value.strip("=")):  # a bare key, as in `?c2VjcmV0==`
            name, value = "", pair
        self._remove(unquote_plus(value), name)
        self._remove(value, name)
        return f"{name}={REMOVED}" if name else REMOVED

    def fields(self, value: Any) -> Any:
        """A JSON value without such fields as `api_key`, or an MCP server's `authorization` and `headers`."""
        if isinstance(value, list):
            return [self.fields(item) for item in value]
        if not isinstance(value, dict):
            return value
        verbatim = (*_CONVERSATION, *_SCHEMAS, *(_BESIDE_A_NAME if "name" in value else ()))
        return {
            name: inner if name in verbatim else self._field(name, inner) for name, inner in value.items()
        }

    def _field(self, name: str, value: Any) -> Any:
        if _CREDENTIAL_NAME.search(name):
            return self._emptied(value, name)
        if isinstance(value, str) and _URL_NAME.search(name) and (url := _URL.fullmatch(value)):
            user = f"{self._remove(url['user'])}@" if url["user"] else ""
            return url["scheme"] + user + url["host"] + self.target(url["target"])
        return self.fields(value)

    def _emptied(self, value: Any, name: str) -> Any:
        """With its shape and its numbers, which an API may check."""
        if isinstance(value, dict):
            return {key: self._emptied(inner, key) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._emptied(item, name) for item in value]
        return self._remove(value, name) if isinstance(value, str) and value else value

    def _remove(self, value: str, name: str = "") -> str:
        if not value.startswith(REMOVED):  # else this transcript has been through here before
            (self.credentials if _CREDENTIAL_NAME.search(name) else self.unknowns).add(value)
        return REMOVED
