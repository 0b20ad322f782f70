"""The variables that send a program's requests through the proxy."""

from pathlib import Path

from toolemu.run import trust

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")


def client_variables(proxy_url: str, confdir: Path) -> dict[str, str]:
    authority = trust.proxy_authority(confdir)
    bundles = {
        name: str(trust.write_bundle(confdir, roots + authority))
        for name, roots in trust.roots_by_variable().items()
    }
    return {
        **dict.fromkeys(_PROXY_VARIABLES, proxy_url),
        "NODE_USE_ENV_PROXY": "1",  # else Node's own fetch ignores the four above
        **bundles,
    }
