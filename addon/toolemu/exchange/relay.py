"""Pass a request on, and its reply back, byte for byte.

Nothing reaches the client until the reply is known not to be an error, so that an error can still be acted
on. A reply that is no stream goes on whole, as under bare mitmproxy, so that other addons see its body.
A watched stream may be held until it shows a call, when a reply without one would be no use.
"""

import re
from collections.abc import Callable
from enum import Enum, auto

from toolemu import wire
from toolemu.exchange.commands import Reply
from toolemu.exchange.link import Link, Step
from toolemu.exchange.route import Route
from toolemu.exchange.sending import accepted
from toolemu.exchange.watch import Watch, may_force_a_call
from toolemu.wire import Head, Request

_IS_NO_REPLY = re.compile(
    rb'\s*(?:event: ?error|(?:data: ?)?\{\s*"error"\s*:\s*(?!null|\s)|(?i:<!doctype html|<html))'
)


class Trust(Enum):
    FULL = auto()  # the reply is not looked at
    WATCHED = auto()  # a stream is held for a short while if it must be a call
    NONE = auto()  # it is held until it shows a call


class Relay:
    def __init__(self, link: Link, route: Route) -> None:
        self.route = route
        self.watch: Watch | None = None
        self._link = link
        self._head: Head
        self._is_whole = False
        self._held: list[bytes] = []
        self._held_bytes = 0

    @property
    def is_final(self) -> bool:
        """Whether the reply can no longer be dropped, or has shown a call and so need not be."""
        return self._link.head_sent or (self.watch is not None and self.watch.is_over)

    def read(self, trust: Trust, build: Callable[[Route], Request] = Route.own_request) -> Step[None]:
        """Read the reply to its end. Call `finish` after it, unless it is still held and is to be dropped."""
        link = self._link
        self.route, chunk = yield from accepted(
            link, self.route, lambda route: self._begin(route, build(route))
        )
        if trust is not Trust.FULL:
            self.watch = Watch(self.route, self.route.reader(self._head, link))
        self._is_whole = self._is_no_stream()
        hold_until = link.now + self._seconds_to_hold(trust)
        while chunk is not None:
            self._pass_on(chunk, may_hold=link.now < hold_until)
            link.allow(link.settings.timeout)
            chunk = yield from link.next_chunk()
        if self.watch and not self.watch.is_over:
            self.watch.feed(None)

    def finish(self) -> None:
        if self._is_whole and not self._link.head_sent:
            self._link.reply(Reply(self._head, b"".join(self._held)))
        else:
            self._release()
            self._link.end_stream()

    def _begin(self, route: Route, request: Request) -> Step[bytes | None]:
        """Send the request, and return the first chunk of a reply that is no error."""
        link = self._link
        head = self._head = yield from link.send(request)
        chunk: bytes | None = b""
        if head.status < 400:
            link.allow(link.settings.heartbeat)  # the longest that the client waits for its head
            try:
                chunk = yield from link.next_chunk()
            except TimeoutError:
                return b""
            if not (chunk and _IS_NO_REPLY.match(chunk)):
                return chunk
            link.allow(link.settings.timeout)
        raise route.rejection(request, (yield from link.read_body(head, chunk or b"")), link)

    def _is_no_stream(self) -> bool:
        """The request has the last word, since some gateways label their streams as JSON."""
        headers, route = self._head.headers, self.route
        if not wire.header(headers, b"content-type").startswith("application/json"):
            return False
        return bool(wire.header(headers, b"content-length")) or not route.client.streams(route.body)

    def _seconds_to_hold(self, trust: Trust) -> float:
        settings = self._link.settings
        if trust is Trust.NONE:
            return settings.timeout
        return settings.heartbeat if trust is Trust.WATCHED and may_force_a_call(self.route) else 0

    def _pass_on(self, chunk: bytes, *, may_hold: bool) -> None:
        link, watch = self._link, self.watch
        if watch and not watch.is_over:
            watch.feed(chunk)
        if link.head_sent:
            link.write(chunk)
            return
        self._held.append(chunk)
        self._held_bytes += len(chunk)
        is_awaited = self._is_whole or (may_hold and not self.is_final)
        if not is_awaited or self._held_bytes > link.settings.max_reply_bytes:
            self._release()

    def _release(self) -> None:
        if not self._link.head_sent:
            self._link.open_stream(self._head)
            if held := b"".join(self._held):
                self._link.write(held)
            self._held = []
