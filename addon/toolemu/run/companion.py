"""A second addon, which only `toolemu run` loads. It takes each request where the client would have."""

import asyncio
import gc
import logging
import os
import signal
import threading
from collections.abc import Sequence
from pathlib import Path

from mitmproxy import addonmanager, connection, ctx, http, tls
from mitmproxy.net.http.url import hostport

from toolemu import wire
from toolemu.apis import api_at
from toolemu.proxy import reports
from toolemu.run import peers, trust
from toolemu.run.base_urls import real_url
from toolemu.run.unknown_paths import unknown
from toolemu.run.user_proxy import UserProxy, is_reached_directly, proxy_for

logger = logging.getLogger("toolemu")


class Setup:
    """Adds to the options, where a command line would replace them or lose to config.yaml."""

    def load(self, loader: addonmanager.Loader) -> None:
        loader.add_option("run_hosts", Sequence[str], [], "Hosts to add to toolemu_hosts.")
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        ctx.options.update(confdir=ctx.options.confdir)  # makes the authority now, before we say "ready"

    def running(self) -> None:
        options = ctx.options
        options.update(toolemu_hosts=[*options.toolemu_hosts, *options.run_hosts])
        if not (options.ssl_verify_upstream_trusted_ca or options.ssl_verify_upstream_trusted_confdir):
            confdir = Path(options.confdir).expanduser()
            # OpenSSL refuses an empty bundle, and our own authority vouches for no real server.
            roots = trust.upstream_roots() or trust.proxy_authority(confdir)
            options.update(ssl_verify_upstream_trusted_ca=str(trust.write_bundle(confdir, roots)))
        gc.freeze()  # the user waits for our exit, most of which would go on collecting modules


class StandIn:
    def load(self, loader: addonmanager.Loader) -> None:
        loader.add_option("run_stand_in", Sequence[str], [], "Origins to serve at the proxy's own port.")

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request, origins = flow.request, ctx.options.run_stand_in
        is_to_us = request.host in ("127.0.0.1", "localhost") and request.port == flow.client_conn.sockname[1]
        if origins and is_to_us and request.path.startswith("/"):
            request.url = real_url(request.path, origins)


class Chain:
    """mitmproxy's own upstream_auth would show in the process list, and knows one proxy and no NO_PROXY."""

    def __init__(self) -> None:
        self._proxies = {scheme: proxy for scheme in ("http", "https") if (proxy := proxy_for(scheme))}
        self._in_tunnel: set[str] = set()

    async def client_connected(self, client: connection.Client) -> None:
        """Any user of the machine can connect to loopback, and would go on with this user's password."""
        if self._proxies and not await asyncio.to_thread(peers.is_own, client.peername, client.sockname):
            client.error = "not this user's"
            logger.warning("toolemu: turned away a connection that is not known to be this user's")
            reports.send(reports.TurnedAway())

    def http_connect(self, flow: http.HTTPFlow) -> None:
        self._in_tunnel.add(flow.client_conn.id)

    def client_disconnected(self, client: connection.Client) -> None:
        self._in_tunnel.discard(client.id)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        for proxy in self._proxies.values():
            if proxy.address == flow.server_conn.address:
                _authorize(flow.request, proxy)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not self._proxies:
            return
        request, client = flow.request, flow.client_conn
        proxy = None if is_reached_directly(request.host, request.port) else self._proxies.get(request.scheme)
        via = (proxy.scheme, proxy.address) if proxy else None
        if flow.server_conn.via != via:
            flow.server_conn = connection.Server(address=(request.host, request.port), via=via)
        if client.proxy_mode.type_name != "upstream" or client.id in self._in_tunnel:
            return
        # Plain HTTP is the one case with no CONNECT: the user's proxy reads the request itself.
        request.authority = ""
        if proxy and request.scheme == "http":
            request.authority = hostport(request.scheme, request.host, request.port)
            _authorize(request, proxy)


class Tally:
    """Reports what the summary needs and no exchange covers."""

    def __init__(self) -> None:
        self._noted: set[reports.TlsNote | reports.Unknown] = set()

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if "toolemu" in flow.metadata:
            return
        request, reply = flow.request, flow.response
        api = api_at(wire.path_of(request.path))
        if api and request.method == "POST":
            report = reports.Unhandled(reply.status_code) if reply else reports.Unhandled(0, "no_reply")
            ending = f"error={report.error}" if report.error else f"status={report.status}"
            logger.info("toolemu: api=%s mode=untouched %s", api.name, ending)
            reports.send(report)
        elif reply and (other := unknown(request.method, request.path, reply.status_code)):
            self._send_once(other)

    def error(self, flow: http.HTTPFlow) -> None:
        if flow.response is None:
            self.responseheaders(flow)

    def tls_clienthello(self, hello: tls.ClientHelloData) -> None:
        if hello.ignore_connection:
            self._note(hello.client_hello.sni, hello.context.server, "tunnelled")

    def tls_failed_client(self, failed: tls.TlsData) -> None:
        self._note(failed.conn.sni, failed.context.server, "client refused our certificate")

    def tls_failed_server(self, failed: tls.TlsData) -> None:
        if "certificate verify failed" in (failed.conn.error or "").lower():
            self._note(failed.conn.sni, failed.context.server, "we refused its certificate")

    def _note(self, name: str | None, server: connection.Server, what: reports.TlsEvent) -> None:
        note = reports.TlsNote(name or (server.address[0] if server.address else ""), what)
        if note.host:
            self._send_once(note)

    def _send_once(self, report: reports.TlsNote | reports.Unknown) -> None:
        if report not in self._noted:
            self._noted.add(report)
            reports.send(report)


def _authorize(request: http.Request, proxy: UserProxy) -> None:
    if proxy.authorization:
        request.headers["Proxy-Authorization"] = proxy.authorization


def _exit_with_parent() -> None:
    """Our input is a pipe from the parent, and closes however the parent ends."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


addons = [Setup(), StandIn(), Chain(), Tally()]
