"""A small Chat Completions client whose every failure is one line that says what to do."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httpx2

from toolemu.core.jsonio import Json

_CHAT_PATH = "/chat/completions"
_EXCERPT_CHARS = 200


class EndpointError(Exception):
    """The endpoint cannot be used as given: a wrong URL, key or model."""


class RequestFailed(EndpointError):
    """One request was refused or broke off. Another may yet work."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    finish_reason: str | None = None
    usage: Json = field(default_factory=dict)


class Endpoint:
    """An OpenAI-compatible base URL, such as `https://host/v1`, and its key."""

    def __init__(self, url: str, key: str | None = None, *, timeout: float = 300) -> None:
        self.origin, self._path = _split(url)
        self.url = self.origin + self._path
        self._key = key.strip() if key else None
        if self._key and not (self._key.isascii() and self._key.isprintable()):
            raise EndpointError("the key holds characters that an HTTP header cannot carry")
        self._timeout = timeout
        self._relay: str | None = None

    def through(self, reverse_proxy: str) -> "Endpoint":
        """The same endpoint, reached through a reverse proxy to its origin."""
        relayed = Endpoint(self.url, self._key, timeout=self._timeout)
        relayed._relay = reverse_proxy.rstrip("/")
        return relayed

    def chat(self, body: Json) -> Reply:
        """Send one request, streamed or not, and return its first choice."""
        response = self.post(body)
        if not response.is_success:
            raise self._refusal(response)
        try:
            if response.headers.get("content-type", "").startswith("text/event-stream"):
                return _assemble(_chunks(response.content), "delta")
            return _assemble([response.json()], "message")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise EndpointError(
                f"{self.url} did not answer with a chat completion; a base URL usually ends in /v1"
            ) from None

    def post(self, body: Json) -> httpx2.Response:
        """The reply as it came, whatever its status."""
        try:
            return httpx2.post(
                (self._relay or self.origin) + self._path + _CHAT_PATH,
                json=body,
                headers={"authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=httpx2.Timeout(self._timeout, connect=10),
                trust_env=False,  # an HTTPS_PROXY may well be toolemu, and would change what is measured
            )
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL) as error:
            raise EndpointError(f"cannot reach {self.url}: {_excerpt(str(error))}") from None
        except httpx2.TimeoutException:
            raise RequestFailed(f"{self.url} sent nothing for {self._timeout:g} s") from None
        except httpx2.HTTPError as error:
            raise RequestFailed(f"{self.url} broke off: {_excerpt(str(error))}") from None

    def _refusal(self, response: httpx2.Response) -> EndpointError:
        status = response.status_code
        try:
            detail = _error_message(response.json())
        except ValueError:
            detail = response.text
        # Some gateways quote the key that they refuse.
        detail = _excerpt(detail.replace(self._key, "***") if self._key else detail)
        answer = f"HTTP {status}: {detail}" if detail else f"HTTP {status}"
        if status in (401, 403):
            problem = "refused the key" if self._key else "needs a key"
            return EndpointError(f"{self.url} {problem} ({answer}); pass --key or set OPENAI_API_KEY")
        if status in (404, 405) or response.is_redirect:
            return EndpointError(f"{self.url} answered {answer}; check the base URL and the model's name")
        return RequestFailed(answer, status)


def _split(url: str) -> tuple[str, str]:
    """The origin and the base path. The URL is not quoted back, as it may hold a secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query or "@" in parts.netloc:
        raise EndpointError("the URL must look like https://host/v1, with no query or password")
    return f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/").removesuffix(_CHAT_PATH)


def _excerpt(text: str) -> str:
    return " ".join(text.split())[:_EXCERPT_CHARS]


def _error_message(body: object) -> str:
    for key in ("error", "message"):
        if isinstance(body, dict) and key in body:
            body = body[key]
    return str(body)


def _chunks(stream: bytes) -> list[Json]:
    payloads = (line[5:].strip() for line in stream.splitlines() if line.startswith(b"data:"))
    return [json.loads(payload) for payload in payloads if payload not in (b"", b"[DONE]")]


def _assemble(chunks: Iterable[Json], part: str) -> Reply:
    """Join the `part` of every chunk. A whole reply is a stream of one chunk."""
    text = reasoning = ""
    finish_reason = None
    usage: Json = {}
    calls: dict[int, ToolCall] = {}
    for chunk in chunks:
        if chunk.get("error"):
            raise RequestFailed(_excerpt(_error_message(chunk)))
        usage = chunk.get("usage") or usage
        for choice in chunk["choices"][:1]:
            message = choice.get(part) or {}
            finish_reason = choice.get("finish_reason") or finish_reason
            text += message.get("content") or ""
            reasoning += message.get("reasoning_content") or message.get("reasoning") or ""
            for position, call in enumerate(message.get("tool_calls") or ()):
                index = call.get("index", position) if part == "delta" else position
                calls[index] = _extended(calls.get(index, ToolCall("", "")), call)
    return Reply(text, tuple(calls.values()), reasoning, finish_reason, usage)


def _extended(call: ToolCall, fragment: Json) -> ToolCall:
    function = fragment.get("function") or {}
    return ToolCall(
        name=call.name or function.get("name") or "",
        arguments=call.arguments + (function.get("arguments") or ""),
        id=call.id or fragment.get("id") or "",
    )
