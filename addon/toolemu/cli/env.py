"""`toolemu env`."""

import shlex
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import click

from toolemu.apis.base_url import BaseUrl
from toolemu.cli.confdir import confdir_option
from toolemu.cli.mistakes import Mistake
from toolemu.cli.upstream import upstream_option
from toolemu.run.base_urls import variables_for
from toolemu.run.variables import client_variables


@click.command()
@click.option("-p", "--port", type=click.IntRange(1, 65535), default=8080, show_default=True)
@upstream_option("Also set the base-URL variables, for this gateway.")
@confdir_option
def command(port: int, upstream: BaseUrl | None, confdir: str) -> None:
    """Print the variables that point a shell at a proxy that is running on 127.0.0.1.

    \b
    eval "$(toolemu env)"
    eval "$(toolemu env --upstream https://api.example.com/v1)"
    """
    # With the wrong thing on that port, the variables would cut the shell off from the network.
    if _ask(port, "GET", "/.toolemu/health") != (200, b"ok"):
        raise Mistake(f"toolemu is not running on port {port}. Start it with `toolemu serve`.")
    proxy_url = f"http://127.0.0.1:{port}"
    is_reverse = _ask(port, "CONNECT", f"127.0.0.1:{port}")[0] == 400
    if not is_reverse:
        variables = _proxy_variables(proxy_url, confdir) | (variables_for(upstream) if upstream else {})
    elif upstream:
        variables = variables_for(BaseUrl(proxy_url, upstream.path))
    else:
        advice = f"Give --upstream too, or change the host in your base URL to {proxy_url}."
        raise Mistake(f"That proxy is in reverse mode. {advice}")
    for name, value in variables.items():
        click.echo(f"export {name}={shlex.quote(value)}")


def _proxy_variables(proxy_url: str, confdir: str) -> dict[str, str]:
    try:
        return client_variables(proxy_url, Path(confdir).expanduser())
    except OSError as error:
        raise Mistake(f"{error}. Is --confdir the same as the proxy's?") from error


def _ask(port: int, method: str, target: str) -> tuple[int, bytes]:
    """The status, and how the body begins."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        try:
            connection.request(method, target)
            response = connection.getresponse()
            return response.status, response.read(2) if response.length else b""
        except OSError, HTTPException:
            return 0, b""
