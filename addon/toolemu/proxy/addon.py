"""The addon: mitmproxy's hooks, each handed on to the part whose job it is."""

import logging
import time

from mitmproxy import addonmanager, connection, ctx, exceptions, http, tls, version
from mitmproxy.proxy import server_hooks

from toolemu import wire
from toolemu.apis import api_at
from toolemu.capture import flowfile
from toolemu.exchange import Exchange, concerns, open_exchange
from toolemu.exchange.commands import Reply
from toolemu.exchange.exchange import error_reply
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.limits import request_too_large
from toolemu.proxy import internals, options
from toolemu.proxy.access import Access
from toolemu.proxy.hosts import Hosts
from toolemu.proxy.observers import Observers
from toolemu.settings import Settings

HEALTH_PATH = "/.toolemu/health"

logger = logging.getLogger("toolemu")


class ToolEmu:
    def __init__(self) -> None:
        self._settings = Settings()
        self._knowledge = Knowledge()
        self._access = Access()
        self._observers = Observers()
        self._installed = False

    def load(self, loader: addonmanager.Loader) -> None:
        options.declare(loader)
        try:
            if missing := internals.missing_names():
                message = (
                    f"mitmproxy {version.VERSION} lacks {', '.join(missing)}. Use mitmproxy>=12.2.3,<12.3."
                )
                raise exceptions.OptionsError(message)
            options.take_given()
            self._apply(options.read())
        except exceptions.OptionsError as error:
            logger.error("toolemu: %s", error)  # mitmproxy exits on an error that is logged as it starts
            return
        options.apply_safer_defaults()
        if not self._installed:
            self._installed = True
            internals.install(self)

    def configure(self, updated: set[str]) -> None:
        if self._installed:
            self._apply(options.read())

    def _apply(self, settings: Settings) -> None:
        self._observers.configure(settings)
        self._access.hosts = Hosts(settings.hosts)
        self._settings = settings

    def running(self) -> None:
        if self._installed:
            self.log(f"ready, in mode {self._settings.mode}")

    def done(self) -> None:
        if ctx.master.should_exit.is_set():  # else the script is only being reloaded
            self._observers.shut_down()

    def client_connected(self, client: connection.Client) -> None:
        self._access.check_peer(client)
        internals.allow_many_connections(client)

    def client_disconnected(self, client: connection.Client) -> None:
        internals.close_socket(client, client)

    def server_disconnected(self, ended: server_hooks.ServerConnectionHookData) -> None:
        internals.close_socket(ended.client, ended.server)

    def tls_clienthello(self, hello: tls.ClientHelloData) -> None:
        self._access.choose_tunnel(hello)

    def request(self, flow: http.HTTPFlow) -> None:
        if flow.live and flow.request.path == HEALTH_PATH:
            flow.response = http.Response.make(200, "ok\n")

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        # mitmproxy would hold a stream back until its end.
        response = flow.response
        if flow.live and response and response.raw_content is None and not response.stream:
            response.stream = response.status_code != 101 and "toolemu" not in flow.metadata

    # What the virtual upstream asks of its host.

    def claim(self, flow: http.HTTPFlow) -> Exchange | None:
        request = flow.request
        if not concerns(request.path) or request.raw_content is None or not self._access.covers(flow):
            return None
        exchange = open_exchange(
            flowfile.plain_request(request), self._settings, self._knowledge, time.time()
        )
        if exchange:
            flow.metadata["toolemu"] = {}
            if self._observers.want_recordings:
                exchange.record()
        return exchange

    def refuse_size(self, flow: http.HTTPFlow, received: int) -> Reply | None:
        declared = "" if received else wire.header(flow.request.headers.fields, b"content-length")
        if (int(declared) if declared.isdecimal() else received) <= self._settings.max_request_bytes:
            return None
        api = api_at(wire.path_of(flow.request.path))
        if api is None or self._settings.is_off:
            return None
        self.log(f"api={api.name} status=413 error=too_large")
        reply = error_reply(api, request_too_large(self._settings))
        return Reply(wire.Head(413, (*reply.head.headers, (b"connection", b"close"))), reply.body)

    def log(self, message: str) -> None:
        logger.info("toolemu: %s", message)

    def finished(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        try:
            self._observers.finished(flow, exchange)
        except Exception as error:  # an exception that left the layer would hang the client
            logger.warning("toolemu: could not record an exchange: %s", type(error).__name__)


# Kept here and not in the script, so that what has been learnt outlasts a reload.
ADDON = ToolEmu()
