"""A small Chat Completions client whose every failure is one line that says what to do."""

import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httpx2

from toolemu.apis import CHAT
from toolemu.apis.base_url import BadUrlError, read_base_url
from toolemu.apis.fold import fold_body
from toolemu.core import jsonio
from toolemu.core.errors import message_in
from toolemu.core.events import Call, Malformed
from toolemu.core.jsonio import Json
from toolemu.exchange.pace import Pace, seconds_in
from toolemu.wire import Request

_EXCERPT_CHARS = 200


class EndpointError(Exception):
    """The endpoint cannot be used as given: a wrong URL, key or model."""


class RequestFailed(EndpointError):
    """One request was refused or broke off. Another may yet work."""

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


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

    def through(self, reverse_proxy: str) -> Endpoint:
        """The same endpoint, reached through a reverse proxy to its origin."""
        relayed = Endpoint(self.url, self._key, timeout=self._timeout)
        relayed._relay = reverse_proxy.rstrip("/")
        return relayed

    def chat(self, body: Json) -> Reply:
        """Send one request, streamed or not, and return its first choice."""
        response = self.post_to(self._path + CHAT.suffix, jsonio.encode(body))
        if not response.is_success:
            raise self._refusal(response)
        reply = fold_body(CHAT, response.content)
        if reply.error_code == "upstream_error" or (reply.error and reply.choices):
            raise RequestFailed(self._quoted(reply.error))
        if reply.error:
            raise EndpointError(
                f"{self.url} did not answer with a chat completion; a base URL usually ends in /v1"
            )
        said = reply.first
        calls = tuple(map(_tool_call, said.calls))
        return Reply(said.text, calls, said.reasoning, said.finish or None, reply.usage)

    def chat_patiently(self, body: Json) -> Reply:
        """A rate limit says nothing about the gateway or the model, so it is waited out."""
        pace = Pace(has_spent_quota=True)
        while True:
            try:
                return self.chat(body)
            except RequestFailed as failure:
                wait = pace.wait_after_limit(failure.retry_after, is_probe=False)
                if failure.status != 429 or wait is None:
                    raise
            time.sleep(wait)

    def as_request(self, body: Json) -> Request:
        """As a proxy would receive it from an app that has this base URL and key."""
        url = urlsplit(self.origin)
        origin = f"{url.scheme}://{url.hostname}:{url.port or (443 if url.scheme == 'https' else 80)}"
        headers = tuple((name.encode(), value.encode()) for name, value in self._headers.items())
        return Request("POST", origin, self._path + CHAT.suffix, headers, jsonio.encode(body))

    @property
    def _headers(self) -> dict[str, str]:
        credential = {"authorization": f"Bearer {self._key}"} if self._key else {}
        return {"content-type": "application/json", **credential}

    def post_to(self, target: str, body: bytes) -> httpx2.Response:
        """The reply as it came, whatever its status."""
        try:
            return httpx2.post(
                (self._relay or self.origin) + target,
                content=body,
                headers=self._headers,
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
        detail = self._quoted(message_in(response.content))
        answer = f"HTTP {status}: {detail}" if detail else f"HTTP {status}"
        if status in (401, 403):
            problem = "refused the key" if self._key else "needs a key"
            return EndpointError(f"{self.url} {problem} ({answer}); pass --key or set OPENAI_API_KEY")
        if status in (404, 405) or response.is_redirect:
            return EndpointError(f"{self.url} answered {answer}; check the base URL and the model's name")
        return RequestFailed(answer, status, seconds_in(response.headers.get("retry-after", "")))

    def _quoted(self, message: str) -> str:
        # Some gateways quote the key that they refuse.
        return _excerpt(message.replace(self._key, "***") if self._key else message)


def _split(url: str) -> tuple[str, str]:
    """The origin and the base path."""
    try:
        base = read_base_url(url)
    except BadUrlError as error:
        raise EndpointError(f"the URL {error}") from None
    return base.origin, base.path


def _excerpt(text: str) -> str:
    return " ".join(text.split())[:_EXCERPT_CHARS]


def _tool_call(call: Call | Malformed) -> ToolCall:
    if isinstance(call, Call):
        return ToolCall(call.name, call.arguments, call.id)
    name, _, arguments = call.raw.partition("(")  # as native_call wrote it
    return ToolCall(name, arguments)
