"""The check of a base URL that a user typed. No message quotes the URL, as it may hold a secret."""

import re
from dataclasses import dataclass
from urllib.parse import SplitResult, urlsplit

from toolemu.apis import address_of

_AUTHORITY = re.compile(r"(?:.*@)?(?P<host>\[[^\]]*\]|[^:]*)(?P<port>.*)")
_HOST = re.compile(r"\[.+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?")
_PORT = re.compile(r":[0-9]{1,5}")
_PORTS = range(1, 65536)


class BadUrlError(ValueError):
    """The message names the mistake, and follows a subject such as "--upstream"."""


@dataclass(frozen=True, slots=True)
class BaseUrl:
    origin: str
    path: str

    def __str__(self) -> str:
        return self.origin + self.path


def read_base_url(text: str) -> BaseUrl:
    """A URL given with its route, such as `https://host/v1/messages`, means its base."""
    url = split_url(text)
    if "@" in url.netloc:
        raise BadUrlError("must have no user name or password")
    if url.query or url.fragment:
        raise BadUrlError("must have no query or fragment")
    return BaseUrl(f"{url.scheme}://{url.netloc}", address_of(url.path).base_path)


def split_url(text: str) -> SplitResult:
    """Any HTTP URL with a usable host and port."""
    text = text.strip()
    if not text.lower().startswith(("http://", "https://")):
        raise BadUrlError("must look like https://host/v1")
    if " " in text or not text.isprintable():
        raise BadUrlError("has a space or a control character in it")
    try:
        url = urlsplit(text)
    except ValueError:
        raise BadUrlError("has a broken host; an IPv6 address looks like http://[::1]:8000/v1") from None
    authority = _AUTHORITY.fullmatch(url.netloc)
    if not (authority and _HOST.fullmatch(authority["host"])):
        raise BadUrlError("has no valid host name")
    port = authority["port"]
    if port and not (_PORT.fullmatch(port) and int(port[1:]) in _PORTS):
        raise BadUrlError("has a port that is not a number from 1 to 65535")
    return url
