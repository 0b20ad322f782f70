"""The proxy that the user already has, and the hosts that are exempt from it."""

import base64
import ipaddress
import os
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote_to_bytes, urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443}


class UnusableProxyError(Exception):
    """The message never quotes the variable's value, which may hold a password."""


@dataclass(frozen=True, slots=True)
class UserProxy:
    scheme: Literal["http", "https"]
    address: tuple[str, int]
    origin: str
    authorization: str = field(repr=False)


def proxy_for(scheme: str) -> UserProxy | None:
    name = _first_set(f"{scheme}_proxy", "all_proxy")
    if name is None or "*" in exemptions():
        return None
    url = os.environ[name]
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        port = parts.port
    except ValueError:
        raise UnusableProxyError(f"{name} is not a valid URL.") from None
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
        raise UnusableProxyError(f"{name} is not an http:// or https:// proxy. No other kind can be chained.")
    credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return UserProxy(
        "https" if parts.scheme == "https" else "http",
        (parts.hostname, port or DEFAULT_PORTS[parts.scheme]),
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        f"Basic {base64.b64encode(credentials).decode()}" if parts.username else "",
    )


def exemptions() -> list[str]:
    name = _first_set("no_proxy")
    return os.environ[name].lower().replace(",", " ").split() if name else []


def is_reached_directly(host: str, port: int) -> bool:
    """Clients differ in how they read NO_PROXY. This is true if any usual reading exempts the host."""
    entries = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", *exemptions()]
    return any(_covers(entry.removesuffix(f":{port}").strip("[]"), host.lower()) for entry in entries)


def _covers(entry: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")


def _first_set(*names: str) -> str | None:
    return next((case for name in names for case in (name, name.upper()) if os.environ.get(case)), None)
