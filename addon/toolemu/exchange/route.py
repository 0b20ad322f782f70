"""Where a client's request goes: to the same API upstream, or to Chat Completions beside it."""

from dataclasses import dataclass, replace
from functools import cached_property

from toolemu import wire
from toolemu.apis import CHAT, COUNT_TOKENS
from toolemu.apis.base import Api
from toolemu.apis.chat.as_upstream import BridgeDecoder
from toolemu.apis.stream import ReplyReader
from toolemu.core import errors, jsonio
from toolemu.core.jsonio import Json
from toolemu.exchange.commands import Reply
from toolemu.exchange.knowledge import Key
from toolemu.exchange.link import Link
from toolemu.exchange.rejections import NoRouteError, RejectedError, is_missing_route
from toolemu.wire import Head, Headers, Request

_NOT_SENT_ON = wire.BODY_HEADERS | {b"accept-encoding", b"expect"}
# With the client's key for it, an upstream would answer a second request from its record of the first.
_FIRST_ONLY = frozenset({b"idempotency-key", b"x-idempotency-key"})
_MAX_ERROR_CHARS = 2000


@dataclass(frozen=True)
class Route:
    request: Request
    body: Json
    client: Api
    translated: bool = False

    @property
    def upstream(self) -> Api:
        return CHAT if self.translated else self.client

    @property
    def model(self) -> str:
        model = self.body.get("model")
        return model if isinstance(model, str) else ""

    @property
    def only_counts(self) -> bool:
        return self.request.path.endswith(COUNT_TOKENS)

    @cached_property
    def _prefix(self) -> str:
        return self.request.path.removesuffix(COUNT_TOKENS).removesuffix(self.client.suffix)

    @cached_property
    def key(self) -> Key:
        endpoint = self.request.origin + self._prefix
        return Key(endpoint, self.request.credential_hash(), self.upstream.name, self.model[:256])

    def via_chat(self) -> "Route":
        return replace(self, translated=True)

    def build_request(self, body: Json, *, first: bool = False, counting: bool = False) -> Request:
        """A request to the model. Only the first may pass for the client's own."""
        headers = wire.headers_without(
            self.request.headers, _NOT_SENT_ON if first else _NOT_SENT_ON | _FIRST_ONLY
        )
        query = self.request.query
        if self.translated:
            headers = _as_chat_headers(headers)
            query = "&".join(pair for pair in query.split("&") if pair != "beta=true")
        target = self._prefix + self.upstream.suffix + (COUNT_TOKENS if counting else "")
        content = jsonio.encode(body)
        headers += (
            (b"content-type", b"application/json"),
            (b"accept-encoding", b"identity"),  # some servers hold a compressed stream back
            (b"content-length", b"%d" % len(content)),
        )
        return Request(
            "POST", self.request.origin, f"{target}?{query}" if query else target, headers, content
        )

    def reader(self, head: Head, link: Link) -> ReplyReader:
        decoder = BridgeDecoder() if self.translated else self.client.decoder()
        encoding = wire.content_encoding(head.headers)
        return ReplyReader(
            decoder, encoding, link.settings.max_reply_bytes, json_lines=self.upstream.json_lines
        )

    def rejection(self, reply: Reply, link: Link) -> RejectedError:
        status, body = reply.head.status, link.plain(reply)
        error = errors.reported(
            jsonio.object_in(body) or errors.message_in(body)[:_MAX_ERROR_CHARS], max(status, 400)
        )
        if self.translated:
            error.original = None
        may_lack_route = self.client.translation and not self.translated
        lacks_route = may_lack_route and is_missing_route(status, body, self.model, self.client.suffix)
        kind = NoRouteError if lacks_route else RejectedError
        return kind(reply, error, as_it_is=not self.translated and status >= 300)


def _as_chat_headers(headers: Headers) -> Headers:
    key = wire.header(headers, b"x-api-key")
    kept = tuple(field for field in headers if not field[0].lower().startswith((b"anthropic-", b"x-api-key")))
    if key and not wire.header(kept, b"authorization"):
        return (*kept, (b"authorization", f"Bearer {key}".encode("latin-1")))
    return kept
