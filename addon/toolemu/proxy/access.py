"""Who may use the proxy, and whose TLS it opens."""

import asyncio
import ipaddress
import logging

from mitmproxy import connection, ctx, http, tls

from toolemu.core.printable import printable
from toolemu.proxy.hosts import Hosts
from toolemu.proxy.internals import Opening

logger = logging.getLogger("toolemu")

_CAPTURE_MODES = ("transparent", "local", "wireguard", "tun")
_BYPASS_OPTIONS = ("ignore_hosts", "allow_hosts", "tcp_hosts")
_MAX_REMEMBERED = 1024


class Access:
    def __init__(self) -> None:
        self.hosts = Hosts()
        self._mentioned: set[str] = set()

    def check_peer(self, client: connection.Client) -> None:
        """Bare mitmdump listens on every interface, and would be an open proxy for the whole network."""
        mode = client.proxy_mode
        if (
            mode.type_name in _CAPTURE_MODES
            or mode.custom_listen_host
            or ctx.options.listen_host
            or ctx.options.proxyauth
        ):
            return
        address = ipaddress.ip_address(client.peername[0].partition("%")[0])
        if (getattr(address, "ipv4_mapped", None) or address).is_loopback:
            return
        client.error = "not on loopback"
        self._mention(
            logging.WARNING,
            f"turned away {address}, which is not on loopback. "
            "To allow other machines, choose an address with --listen-host or set --proxyauth.",
        )

    def choose_tunnel(self, hello: tls.ClientHelloData) -> None:
        address = hello.context.server.address
        # With no address yet, this TLS is to the proxy itself.
        if address is None or hello.context.client.proxy_mode.type_name == "reverse":
            return
        name = hello.client_hello.sni or address[0]
        if name not in self.hosts and address[0] not in self.hosts:
            hello.ignore_connection = True
            name = printable(name)
            self._mention(
                logging.INFO, f"tunnelled {name} untouched. If it serves models: --set toolemu_hosts={name}"
            )

    def watch_for_bypass(self, opening: Opening) -> None:
        """mitmproxy's own options can pass a model's host through, and then no HTTP hook tells of it."""
        flags = [f"--{name.replace('_', '-')}" for name in _BYPASS_OPTIONS if getattr(ctx.options, name)]
        if not flags or not opening.server.address:
            return
        host = opening.server.address[0]

        def mention_if_bypassed() -> None:
            if opening.is_passed_through():
                message = f"{printable(host)} gets no emulation, because of {' or '.join(flags)}."
                self._mention(logging.WARNING, message)

        if opening.client.proxy_mode.type_name == "reverse" or host in self.hosts:
            asyncio.get_running_loop().call_soon(mention_if_bypassed)  # mitmproxy chooses after our hook

    def covers(self, flow: http.HTTPFlow) -> bool:
        """False for HTTPS to a host that is not listed, which a client can send as a whole URL."""
        request = flow.request
        return (
            request.scheme == "http"
            or flow.is_replay == "request"
            or flow.client_conn.proxy_mode.type_name == "reverse"
            or any(host and host in self.hosts for host in (request.host, flow.client_conn.sni))
        )

    def _mention(self, level: int, message: str) -> None:
        if message not in self._mentioned and len(self._mentioned) < _MAX_REMEMBERED:
            self._mentioned.add(message)
            logger.log(level, "toolemu: %s", message)
