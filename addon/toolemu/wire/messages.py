"""HTTP messages as plain data, and what their headers say."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import parse_qsl

type Headers = tuple[tuple[bytes, bytes], ...]

# Headers that describe one body on one connection, and are wrong for any other.
BODY_HEADERS = frozenset(
    b"content-length content-encoding content-type transfer-encoding connection keep-alive trailer "
    b"content-md5 content-digest digest etag".split()
)
# Narrow on purpose: a header that changes with each request would make each request a stranger's.
_CREDENTIAL = re.compile(r"(?:authorization|key|token|secret|^sig|-vk)$")
_NOT_A_CREDENTIAL = re.compile(
    r"idempotency|websocket|trace|span|request|session|correlation|nonce|cache|proxy"
)
_HARMLESS_SEGMENT = re.compile(
    r"""| v\d{1,2}((alpha|beta)\d?)? | api | chat | completions | count_tokens | messages | responses
    | anthropic | coding | compatible-mode | deployments | inference | mcp | models | openai | paas""",
    re.VERBOSE,
)
_SIGNED = re.compile(rb"\S*(?:hmac|aws4)|signature ", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    method: str
    origin: str  # scheme://host:port
    target: str  # the path and the query
    headers: Headers
    body: bytes

    @cached_property
    def path(self) -> str:
        return path_of(self.target)

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    def is_sealed(self) -> bool:
        """Whether the body is signed or encrypted, so that any change would break it."""
        return any(
            (name == b"authorization" and _SIGNED.match(value))
            or (name == b"x-is-encrypted" and value.lower() == b"true")
            or name == b"x-dashscope-encryptionkey"
            for name, value in ((name.lower(), value) for name, value in self.headers)
        )

    @cached_property
    def credentials(self) -> tuple[bytes, ...]:
        """The keys that it carries, wherever it carries them, and without a scheme such as Bearer."""
        found = {
            value.rpartition(b" ")[2]
            for name, value in self.headers
            if _is_credential(name.decode("latin-1"))
        }
        if self.query:
            found |= {
                value.encode(errors="replace")
                for name, value in parse_qsl(self.query)
                if _is_credential(name)
            }
        return tuple(sorted(found))


@dataclass(frozen=True, slots=True)
class Head:
    status: int
    headers: Headers


def path_of(target: str) -> str:
    return target.partition("?")[0].rstrip("/")


def header(headers: Headers, name: bytes) -> str:
    for key, value in headers:
        if key.lower() == name:
            return value.decode("latin-1")
    return ""


def content_encoding(headers: Headers) -> str:
    encoding = header(headers, b"content-encoding").strip().lower()
    return "" if encoding in ("identity", "none", "utf-8") else encoding


def headers_without(headers: Headers, names: frozenset[bytes]) -> Headers:
    return tuple(field for field in headers if field[0].lower() not in names)


def for_new_body(headers: Headers, content_type: bytes = b"application/json") -> Headers:
    return (*headers_without(headers, BODY_HEADERS), (b"content-type", content_type))


@lru_cache(maxsize=1024)
def _is_credential(name: str) -> bool:
    """Whether a header or query parameter of this name may hold a key."""
    name = name.lower()
    return bool(_CREDENTIAL.search(name)) and not _NOT_A_CREDENTIAL.search(name)


def is_harmless_segment(segment: str) -> bool:
    """A gateway can take its key in any segment of a path, so only these may be logged or saved."""
    return bool(_HARMLESS_SEGMENT.fullmatch(segment))
