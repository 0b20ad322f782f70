"""The variables that send a program's requests through the proxy."""

from pathlib import Path

from toolemu.run import trust

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")


def client_variables(proxy_url: str, confdir: Path) -> dict[str, str]:
    bundle = trust.write_bundle(confdir, [*trust.present_roots(), *trust.proxy_authority(confdir)])
    return {
        **dict.fromkeys(_PROXY_VARIABLES, proxy_url),
        "NODE_USE_ENV_PROXY": "1",  # else Node's own fetch ignores the four above
        **dict.fromkeys(trust.VARIABLES, str(bundle)),
    }
