"""What becomes of each request that mitmproxy offers: it passes untouched, is refused, or gets a Driver."""

import time
from weakref import WeakSet

from mitmproxy import connection, ctx, http

from toolemu import wire
from toolemu.apis import CHAT, api_at
from toolemu.capture import flowfile
from toolemu.core.errors import ApiError
from toolemu.exchange import Exchange, concerns, open_exchange
from toolemu.exchange.commands import Reply
from toolemu.exchange.exchange import error_reply
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.limits import request_too_large
from toolemu.proxy import internals, pages, sniff
from toolemu.proxy.access import Access
from toolemu.proxy.backlog import Backlog
from toolemu.proxy.driver import Driver
from toolemu.proxy.observers import Observers
from toolemu.proxy.profile_file import ProfileFile
from toolemu.settings import Settings

_CONNECTIONS_PER_HOST = 256  # mitmproxy's 5 would queue the streams of an HTTP/2 client


class Gate:
    def __init__(self, access: Access, observers: Observers) -> None:
        self.settings = Settings()
        self.served: WeakSet[connection.Client] = WeakSet()  # the clients that have had an exchange
        self._access = access
        self._observers = observers
        self._profiles = ProfileFile(Knowledge())

    def claim(self, stream: internals.ClientStream) -> Driver | Reply | None:
        flow, request = stream.flow, stream.flow.request
        if request.raw_content is None or not self._may_be_ours(flow, request.raw_content):
            return None
        internals.raise_connection_limit(flow, _CONNECTIONS_PER_HOST)
        plain = flowfile.plain_request(request)
        knowledge = self._profiles.current(ctx.options.confdir)
        exchange = open_exchange(plain, self.settings, knowledge, time.monotonic(), time.time())
        if exchange is None:
            return None
        if error := pages.check_type(request):
            return self.refusal(flow, error)
        return self._drive(stream, exchange)

    def _drive(self, stream: internals.ClientStream, exchange: Exchange) -> Driver:
        stream.flow.metadata["toolemu"] = {}
        self.served.add(stream.flow.client_conn)
        if self._observers.want_recordings:
            exchange.record()
        driver = stream.virtual_server
        if not isinstance(driver, Driver):
            driver = Driver(stream, self._observers, self._profiles)
        max_bytes, max_seconds = self.settings.max_reply_bytes, self.settings.timeout
        driver.adopt(stream, exchange, Backlog(stream.unsent_bytes, max_bytes, max_seconds, time.monotonic()))
        return driver

    @property
    def max_request_bytes(self) -> int:
        return self.settings.max_request_bytes

    def judge_large(self, flow: http.HTTPFlow, body_so_far: bytes) -> Reply | None:
        request = flowfile.plain_request(flow.request)
        is_for_a_model = request.method == "POST" and api_at(request.path) and not request.is_sealed()
        if is_for_a_model and self._may_be_ours(flow, body_so_far):
            return self.refusal(flow, request_too_large(self.settings))
        return None

    def _may_be_ours(self, flow: http.HTTPFlow, body: bytes) -> bool:
        request = flow.request
        return (
            not self.settings.is_off
            and concerns(request.path)
            and self._access.covers(flow)
            and (not body or sniff.may_be_model_body(request, body, self.max_request_bytes))
        )

    def refusal(self, flow: http.HTTPFlow, error: ApiError) -> Reply:
        api = api_at(wire.path_of(flow.request.path)) or CHAT
        flow.metadata["toolemu"] = {}
        self._observers.refused(api.name, error.status, error.code)
        reply = error_reply(api, error)
        closing = ((b"connection", b"close"),) if flow.request.is_http11 else ()
        return Reply(wire.Head(error.status, reply.head.headers + closing), reply.body)
