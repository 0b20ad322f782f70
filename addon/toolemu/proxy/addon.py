"""The addon: mitmproxy's hooks, each handed on to the part whose job it is.

A reload of the script keeps this object. If the reload fails, the hooks are gone but requests are still
emulated, so that no tools go upstream. Once the script is taken out of `scripts`, nothing is touched.
"""

import asyncio
import logging
import sys

from mitmproxy import addonmanager, connection, ctx, exceptions, http, tls, version
from mitmproxy.proxy import server_hooks

from toolemu.proxy import internals, options, sniff
from toolemu.proxy.access import Access
from toolemu.proxy.gate import Gate
from toolemu.proxy.hosts import Hosts
from toolemu.proxy.name_check import missing_names
from toolemu.proxy.observers import Observers
from toolemu.proxy.pages import PageGuard
from toolemu.proxy.warm_up import warm_up
from toolemu.settings import Settings

HEALTH_PATH = "/.toolemu/health"

logger = logging.getLogger("toolemu")


class ToolEmu:
    def __init__(self) -> None:
        self._access = Access()
        self._pages = PageGuard()
        self._observers = Observers()
        self._gate = Gate(self._access, self._observers)
        self._is_installed = False
        self._is_loaded = False

    # The life of the addon.

    def load(self, loader: addonmanager.Loader) -> None:
        if not self._is_installed:
            options.read_command_line(sys.argv[1:])
        options.declare(loader)
        try:
            _check_mitmproxy()
            options.take_given()
            self._apply(options.read())
        except exceptions.OptionsError as error:
            _stop_the_start(error)
            return
        options.keep_keys_out_of_log(wanted=True)
        self._is_loaded = True
        if not self._is_installed:
            self._is_installed = True
            internals.install(self._gate)
            warm_up()
            ctx.options.subscribe(self._scripts_changed, ["scripts"])

    def configure(self, updated: set[str]) -> None:
        if self._is_loaded:
            self._apply(options.read())

    def _apply(self, settings: Settings) -> None:
        self._observers.configure(settings)
        self._access.hosts = Hosts(settings.hosts)
        self._pages.listed_names = settings.hosts
        options.connect_lazily(wanted=not settings.is_off)
        self._gate.settings = settings

    def running(self) -> None:
        if not self._is_loaded:
            return
        try:
            options.check_spelling()
        except exceptions.OptionsError as error:
            _stop_the_start(error)
        else:
            logger.info("toolemu: ready, in mode %s", self._gate.settings.mode)

    def done(self) -> None:
        self._is_loaded = False
        if ctx.master.should_exit.is_set():  # else the script is being reloaded or removed
            self._observers.shut_down()

    def _scripts_changed(self, *_: object) -> None:
        asyncio.get_running_loop().call_soon(self._stand_down_if_removed)  # it is unloaded after this call

    def _stand_down_if_removed(self) -> None:
        if not self._is_loaded:
            self._apply(Settings(mode="off"))
            options.keep_keys_out_of_log(wanted=False)

    # Connections.

    def client_connected(self, client: connection.Client) -> None:
        self._access.check_peer(client)

    def next_layer(self, choice: object) -> None:
        opening = internals.Opening(choice)
        self._pages.note_opening(opening.client, opening.first_bytes)
        self._access.watch_for_bypass(opening)

    def tls_clienthello(self, hello: tls.ClientHelloData) -> None:
        self._access.choose_tunnel(hello)

    def client_disconnected(self, client: connection.Client) -> None:
        if client in self._gate.served:
            internals.close_socket(client, client)

    def server_disconnected(self, ended: server_hooks.ServerConnectionHookData) -> None:
        if ended.client in self._gate.served:
            internals.close_socket(ended.client, ended.server)

    # Flows.

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.live and not flow.is_replay and (error := self._pages.check_name(flow)):
            reply = self._gate.refusal(flow, error)
            flow.response = http.Response.make(reply.head.status, reply.body, reply.head.headers)

    def request(self, flow: http.HTTPFlow) -> None:
        if flow.live and flow.request.path == HEALTH_PATH:
            flow.response = http.Response.make(200, "ok\n")

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        """mitmproxy would hold a stream back until its end."""
        response, is_ours = flow.response, "toolemu" in flow.metadata
        if response is None or is_ours or self._gate.settings.is_off:
            return
        is_yet_to_come = flow.live and response.raw_content is None
        if is_yet_to_come and not response.stream and sniff.is_live_stream(flow.request, response):
            response.stream = True


def _check_mitmproxy() -> None:
    if missing := missing_names(internals.PRIVATE_NAMES):
        message = f"mitmproxy {version.VERSION} lacks {', '.join(missing)}. Use mitmproxy>=12.2.3,<12.3."
        raise exceptions.OptionsError(message)


def _stop_the_start(error: exceptions.OptionsError) -> None:
    logger.error("toolemu: %s", error)  # mitmproxy exits on an error that is logged as it starts


# Kept here and not in the script, so that what has been learnt outlasts a reload.
ADDON = ToolEmu()
