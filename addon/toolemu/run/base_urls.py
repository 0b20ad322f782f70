"""The gateways that base-URL variables name, and the addresses at which the proxy stands in for them.

A client may skip proxies for a gateway on loopback or in NO_PROXY. Its variable is therefore pointed at
the proxy's own port, which works whether the client then uses a proxy or not.
"""

import os
import re
from collections.abc import Sequence
from urllib.parse import SplitResult

from toolemu.apis.base_url import BadUrlError, BaseUrl, split_url
from toolemu.run.user_proxy import DEFAULT_PORTS, is_reached_directly

_VARIABLES = """
    OPENAI_BASE_URL OPENAI_API_BASE AZURE_OPENAI_ENDPOINT ANTHROPIC_BASE_URL ANTHROPIC_API_BASE
    GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GEMINI_API_BASE OLLAMA_HOST OLLAMA_API_BASE
""".split()
_OLLAMA_PORT = 11434
_NUMBERED = re.compile(r"/\.toolemu/(\d{1,2})(?=[/?]|$)")


class BaseUrls:
    def __init__(self, upstream: BaseUrl | None) -> None:
        """Raises BadUrlError, with the name of the variable."""
        chosen = variables_for(upstream) if upstream else {}
        given = {**chosen, **{name: os.environ.get(name, "") for name in _VARIABLES if name not in chosen}}
        urls = {name: url for name, text in given.items() if (url := _parse(name, text))}
        self._moved = {name: url for name, url in urls.items() if name in chosen or _may_skip_proxies(url)}
        self.hosts = sorted({url.hostname for url in urls.values() if url.hostname})
        self.stood_in_for = list(dict.fromkeys(map(_origin, self._moved.values())))

    def pointed_at(self, port: int) -> dict[str, str]:
        return {name: self._stand_in(url, port) for name, url in self._moved.items()}

    def _stand_in(self, url: SplitResult, port: int) -> str:
        number = self.stood_in_for.index(_origin(url))
        prefix = f"/.toolemu/{number}" if number else ""
        user, at, _ = url.netloc.rpartition("@")
        return SplitResult("http", f"{user}{at}127.0.0.1:{port}", prefix + url.path, url.query, "").geturl()


def real_url(target: str, stood_in_for: Sequence[str]) -> str:
    """Where a request to the proxy's own port is meant to go."""
    numbered = _NUMBERED.match(target)
    if numbered and int(numbered[1]) < len(stood_in_for):
        return stood_in_for[int(numbered[1])] + target[numbered.end() :]
    return stood_in_for[0] + target


def variables_for(upstream: BaseUrl) -> dict[str, str]:
    base = str(upstream)
    root = base.removesuffix("/v1")  # these clients add the version themselves
    return {
        "OPENAI_BASE_URL": base,
        "OPENAI_API_BASE": base,
        "ANTHROPIC_BASE_URL": root,
        "GOOGLE_GEMINI_BASE_URL": root.removesuffix("/v1beta"),
        "OLLAMA_HOST": root,
    }


def _parse(name: str, text: str) -> SplitResult | None:
    """None for a variable that names no gateway."""
    if not text:
        return None
    is_bare = name == "OLLAMA_HOST" and "://" not in text
    try:
        url = split_url(f"http://{text}" if is_bare else text)
    except BadUrlError as error:
        # Ollama's server reads forms such as ":11434", and its clients fall back on this machine.
        if name.startswith("OLLAMA_"):
            return None
        raise BadUrlError(f"{name} {error}") from None  # any other client may fall back on its vendor
    return url._replace(netloc=f"{url.netloc}:{_OLLAMA_PORT}") if is_bare and not url.port else url


def _may_skip_proxies(url: SplitResult) -> bool:
    return is_reached_directly(url.hostname or "", url.port or DEFAULT_PORTS[url.scheme])


def _origin(url: SplitResult) -> str:
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
