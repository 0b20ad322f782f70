"""`toolemu env`."""

import shlex
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import click

from toolemu.cli.confdir import confdir_option
from toolemu.cli.mistakes import Mistake
from toolemu.run.variables import client_variables


@click.command()
@click.option("-p", "--port", type=click.IntRange(1, 65535), default=8080, show_default=True)
@confdir_option
def command(port: int, confdir: str) -> None:
    """Print the variables that point a shell at a proxy that is running on 127.0.0.1.

    \b
    eval "$(toolemu env)"
    """
    _check_proxy(port)
    try:
        variables = client_variables(f"http://127.0.0.1:{port}", Path(confdir).expanduser())
    except OSError as error:
        raise Mistake(f"{error}. Is --confdir the same as the proxy's?") from error
    for name, value in variables.items():
        click.echo(f"export {name}={shlex.quote(value)}")


def _check_proxy(port: int) -> None:
    """With the wrong thing on that port, the variables would cut the shell off from the network."""
    if _ask(port, "GET", "/.toolemu/health") != (200, b"ok"):
        raise Mistake(f"toolemu is not running on port {port}. Start it with `toolemu serve`.")
    if _ask(port, "CONNECT", f"127.0.0.1:{port}")[0] == 400:
        advice = f"Change the host in your base URL to http://127.0.0.1:{port}."
        raise Mistake(f"That proxy is in reverse mode. {advice}")


def _ask(port: int, method: str, target: str) -> tuple[int, bytes]:
    """The status, and how the body begins."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        try:
            connection.request(method, target)
            response = connection.getresponse()
            return response.status, response.read(2) if response.length else b""
        except (OSError, HTTPException):
            return 0, b""
