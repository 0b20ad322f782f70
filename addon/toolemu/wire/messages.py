"""HTTP messages as plain data, and what their headers say."""

import hashlib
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
_CREDENTIAL = re.compile(r"auth|key|token(?!s)|secret|passw|credential|signature|^sig$")
_NOT_A_CREDENTIAL = re.compile(r"idempotency|websocket")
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

    def credential_hash(self) -> bytes:
        secrets = [value for name, value in self.headers if is_credential(name.decode("latin-1"))]
        if self.query:
            secrets += [
                value.encode(errors="replace") for name, value in parse_qsl(self.query) if is_credential(name)
            ]
        return hashlib.sha256(b"\0".join(sorted(secrets))).digest()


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
def is_credential(name: str) -> bool:
    """Whether a header or query parameter of this name may hold a key."""
    name = name.lower()
    return bool(_CREDENTIAL.search(name)) and not _NOT_A_CREDENTIAL.search(name)
