"""Keep web pages from using the proxy against a local server.

A local server with no key has two defences against the pages in its user's browser, and standing in for
it would undo both:

- It checks Host, as a page can point its own site's name at 127.0.0.1 (DNS rebinding). Reverse mode
  rewrites that header.
- It wants `application/json`, which a page may not send to another site without leave. The requests that
  toolemu writes carry that type, whatever the client's did.
"""

import ipaddress
import re
from collections.abc import Collection
from weakref import WeakKeyDictionary

from mitmproxy import connection, ctx, http
from mitmproxy.net.http import url
from mitmproxy.proxy.mode_specs import ReverseMode

from toolemu.core.errors import ApiError
from toolemu.core.printable import printable
from toolemu.proxy import sniff

_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")  # nobody can register these
_ASKS_US_DIRECTLY = re.compile(rb"[A-Z]+ /")  # a client that knows of a proxy sends CONNECT or a whole URL
_HOST = re.compile(rb"\nhost:[ \t]*(\S*)[ \t]*\r?\n", re.IGNORECASE)
_LESS_THAN_A_PACKET = 512


class PageGuard:
    def __init__(self) -> None:
        self.listed_names: Collection[str] = ()
        self._dialled: WeakKeyDictionary[connection.Client, str] = WeakKeyDictionary()

    def note_opening(self, client: connection.Client, first_bytes: bytes) -> None:
        """No hook sees Host before it is rewritten. A browser keeps a connection to one name."""
        if first_bytes and client not in self._dialled:
            self._dialled[client] = _name_in(first_bytes)

    def check_name(self, flow: http.HTTPFlow) -> ApiError | None:
        name = self._name_dialled(flow).lower().rstrip(".")
        if not _is_public_name(name) or name in self.listed_names or _needs_password():
            return None
        if _invites_other_machines(flow.client_conn) and not _is_from_browser(flow.request):
            return None
        name = printable(name[:100])
        message = (
            f"The proxy was reached as {name}, which is how a web page would reach it. "
            f"If that name is yours: --set toolemu_hosts={name}"
        )
        return ApiError(403, "foreign_host", message)

    def _name_dialled(self, flow: http.HTTPFlow) -> str:
        """The name by which the client reached our own port. Empty if a server's check will still see it."""
        client = flow.client_conn
        mode, name = client.proxy_mode, self._dialled.get(client, "")
        if isinstance(mode, ReverseMode):
            name = client.sni or name
            return "" if ctx.options.keep_host_header or name == mode.address[0] else name
        is_proxy = mode.type_name in ("regular", "upstream")
        return name if is_proxy and flow.request.port == client.sockname[1] else ""


def check_type(request: http.Request) -> ApiError | None:
    """A browser puts Origin on every POST. `curl -d` does not, and may call its JSON a form."""
    if request.method != "POST" or "origin" not in request.headers or sniff.media_type(request) == sniff.JSON:
        return None
    message = f"A request from a web page (it has an Origin header) needs the content type {sniff.JSON}."
    return ApiError(415, "unsupported_media_type", message)


def _name_in(first_bytes: bytes) -> str:
    if not _ASKS_US_DIRECTLY.match(first_bytes):
        return ""
    if host := _HOST.search(first_bytes):
        return url.parse_authority(host[1], check=False)[0]
    # A page can push Host out of the first read with a very long URL.
    return "" if len(first_bytes) < _LESS_THAN_A_PACKET else "unknown.invalid"


def _is_public_name(name: str) -> bool:
    """False for 192.168.1.5, for a container's name such as `toolemu`, and for host.docker.internal."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "." in name and not name.endswith(_PRIVATE_ENDINGS)
    return False


def _needs_password() -> bool:
    return ctx.options.proxyauth not in (None, "", "any")


def _invites_other_machines(client: connection.Client) -> bool:
    address = client.proxy_mode.custom_listen_host or ctx.options.listen_host
    return bool(address) and address not in ("localhost", "::1") and not address.startswith("127.")


def _is_from_browser(request: http.Request) -> bool:
    if request.method in ("GET", "HEAD") and request.headers.get("user-agent", "").startswith("Mozilla/"):
        return True  # these have no Origin when they go to the page's own site
    return "origin" in request.headers
