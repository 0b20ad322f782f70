"""A client's request, with the profile that says where it goes and in what form."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from toolemu import wire
from toolemu.apis import CHAT, address_of
from toolemu.apis.base import OUR_MARK, Api
from toolemu.apis.chat.as_upstream import BridgeDecoder
from toolemu.apis.stream import ReplyReader
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.exchange.adapt import adapted, needs_adapting
from toolemu.exchange.chat_access import for_chat
from toolemu.exchange.commands import Reply
from toolemu.exchange.knowledge import Key
from toolemu.exchange.link import Link
from toolemu.exchange.rejections import RejectedError
from toolemu.profile import Profile
from toolemu.wire import Head, Request

ROUTING_FIELDS = ("upstream_api", "base_path")  # these say where a request goes, and the others how

_DEFAULT_PROFILE = Profile()
_NATIVE_VENDORS = re.compile(
    r"https?://(?:(?:[\w-]+\.)?api\.openai\.com|api\.anthropic\.com|[\w-]+\.openai\.azure\.com):\d+"
)
_NOT_SENT_ON = wire.BODY_HEADERS | {b"accept-encoding", b"expect"}
# With the client's key for it, an upstream would answer a second request from its record of the first.
_FIRST_ONLY = frozenset({b"idempotency-key", b"x-idempotency-key"})


def is_native_vendor(origin: str) -> bool:
    """Whether the host is known to have working tools, so that nothing need be found out about it."""
    return bool(_NATIVE_VENDORS.fullmatch(origin.lower()))


def _profile_with(chosen: dict[str, Any]) -> Profile:
    return _DEFAULT_PROFILE.model_copy(update=chosen) if chosen else _DEFAULT_PROFILE


class Incoming:
    """The client's request. It is parsed on first use, as one that is only relayed need never be."""

    def __init__(self, request: Request, api: Api, parsed: Json | None = None) -> None:
        address = address_of(request.target)
        self.request = request
        self.api = api
        self.base_path = address.base_path
        self.only_counts = address.only_counts
        self._in_url = address.fields
        self._parsed = parsed
        self.as_sent: Json | None = None  # the client's own body, if this one is rewritten

    @cached_property
    def model(self) -> str:
        """Empty if it has none, or if finding it would take a parse that has not been made."""
        name = self._in_url.get("model") or (
            jsonio.model_in(self.request.body) if self._parsed is None else self._parsed.get("model")
        )
        return name if isinstance(name, str) else ""

    @cached_property
    def body(self) -> Json:
        parsed = self._parsed or jsonio.object_in(self.request.body) or {}
        return {**self.api.respelt(parsed), **self._in_url}

    @cached_property
    def needs_emulation(self) -> bool:
        return self.api.recognises(self.body) and self.api.needs_emulation(self.body)

    @property
    def may_hold_ours(self) -> bool:
        """A glance for an id or a signature that we made up."""
        return OUR_MARK.encode() in self.request.body or bool(wire.content_encoding(self.request.headers))

    def rewritten(self, body: Json) -> Incoming:
        _, sent = self.api.outbound(self.base_path, body, counting=self.only_counts)
        content = jsonio.encode(sent)
        headers = (
            *wire.headers_without(self.request.headers, wire.BODY_HEADERS),
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(content)),
        )
        other = Incoming(replace(self.request, headers=headers, body=content), self.api, body)
        other.as_sent = self.as_sent or self.body
        return other


@dataclass(frozen=True)
class Route:
    incoming: Incoming
    chosen: dict[str, Any]  # the fields that the user has set, which nothing overrides
    profile: Profile = _DEFAULT_PROFILE

    @classmethod
    def of(cls, incoming: Incoming, link: Link) -> Route:
        """With the user's settings, and then all that has been learnt."""
        given = link.settings.chosen_for(incoming.request.origin, incoming.model)
        chosen = {
            name: value
            for name, value in given.items()
            if not (name in ("mode", "upstream_api") and value == "auto")
        }
        route = cls(incoming, chosen, _profile_with(chosen))
        lessons = link.knowledge.lessons(route.client_key, link.wall_time)
        return route.rerouted(
            link, **{name: lessons[name].value for name in ROUTING_FIELDS if name in lessons}
        )

    def rerouted(self, link: Link, **routing: Any) -> Route:
        """To another API or path, with what has been learnt of the endpoint there and of no other."""
        unlearnt = _profile_with(self.chosen)
        route = (self if self.profile == unlearnt else replace(self, profile=unlearnt)).trying(**routing)
        lessons = link.knowledge.lessons(route.key, link.wall_time)
        learnt = (name for name in lessons if name in Profile.model_fields and name not in ROUTING_FIELDS)
        return route.trying(**{name: lessons[name].value for name in learnt})

    def trying(self, **fields: Any) -> Route:
        changes = {name: value for name, value in fields.items() if name not in self.chosen}
        return replace(self, profile=self.profile.model_copy(update=changes)) if changes else self

    def rewritten(self, body: Json) -> Route:
        """As if the client had sent this body."""
        return replace(self, incoming=self.incoming.rewritten(body))

    def in_mode(self, mode: str) -> Route:
        """Unlike `trying`, this also overrides the user's mode, as for a request that has no tools."""
        return (
            self
            if mode == self.profile.mode
            else replace(self, profile=self.profile.model_copy(update={"mode": mode}))
        )

    @property
    def request(self) -> Request:
        return self.incoming.request

    @property
    def body(self) -> Json:
        return self.incoming.body

    @property
    def client(self) -> Api:
        return self.incoming.api

    @property
    def has_one_choice(self) -> bool:
        return self.client.choices(self.body) in (None, 1)

    @property
    def translated(self) -> bool:
        return self.profile.upstream_api == "chat" and self.client.translation is not None

    @property
    def upstream(self) -> Api:
        return CHAT if self.translated else self.client

    @property
    def model(self) -> str:
        return self.profile.send_as or self.incoming.model

    @property
    def base_path(self) -> str:
        given = self.incoming.base_path
        if self.translated:
            given = self.client.chat_base(given)
        if self.profile.base_path == "add_v1":
            return f"{given}/v1"
        return given.removesuffix("/v1") if self.profile.base_path == "drop_v1" else given

    @cached_property
    def client_key(self) -> Key:
        """Of the lessons that say where the client's request goes."""
        return Key.of(self.request, self.incoming.base_path, self.client.name, self.model)

    @cached_property
    def key(self) -> Key:
        """Of the lessons about the endpoint that it goes to."""
        if not self.translated and self.profile.base_path == "keep":
            return self.client_key
        return Key.of(self.request, self.base_path, self.upstream.name, self.model)

    def own_request(self) -> Request:
        """The client's request with its tools: byte for byte, unless the profile changes something in it."""
        if self.incoming.may_hold_ours and (body := self.client.without_ours(self.body)) != self.body:
            return self.rewritten(body).own_request()
        if needs_adapting(self.profile) and adapted(self.body, self.client, self.profile) != self.body:
            return self.build_request(self.body, first=True, counting=self.incoming.only_counts)
        if self.profile.base_path == "keep":
            return self.request
        return replace(
            self.request, target=self.base_path + self.request.target[len(self.incoming.base_path) :]
        )

    def build_request(self, body: Json, *, first: bool = False, counting: bool = False) -> Request:
        """A request to the model. Only the `first` attempt keeps the client's Idempotency-Key header."""
        headers = wire.headers_without(
            self.request.headers, _NOT_SENT_ON if first else _NOT_SENT_ON | _FIRST_ONLY
        )
        query = self.request.query
        if self.translated:
            headers, query = for_chat(self.client, headers, query)
        if needs_adapting(self.profile):
            body = adapted(body, self.upstream, self.profile)
        target, body = self.upstream.outbound(self.base_path, body, counting=counting)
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

    def rejection(self, request: Request, reply: Reply, link: Link) -> RejectedError:
        return RejectedError(request, reply, link.plain(reply), translated=self.translated)
