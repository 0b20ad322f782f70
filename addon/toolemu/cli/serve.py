"""`toolemu serve`."""

import io
import sys
from pathlib import Path

import click

from toolemu.apis.base_url import BaseUrl
from toolemu.cli.mistakes import MISTAKE
from toolemu.cli.upstream import upstream_option

SCRIPT = Path(__file__).parent.parent / "script.py"


@click.command(context_settings={"ignore_unknown_options": True})
@upstream_option("Stand in for this gateway (reverse mode).")
@click.option("--web", is_flag=True, help="Run mitmweb in place of mitmdump.")
@click.argument("mitmdump_arguments", nargs=-1, type=click.UNPROCESSED)
def command(upstream: BaseUrl | None, web: bool, mitmdump_arguments: tuple[str, ...]) -> None:
    """Run mitmdump with the addon, on 127.0.0.1:8080.

    \b
    toolemu serve --upstream https://api.example.com/v1
    toolemu serve -p 9000 --set toolemu_hosts=gateway.example.com
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # else a log that goes to a file is written at exit
    arguments = ["--scripts", str(SCRIPT), *mitmdump_arguments]
    if not any("listen-host" in argument or "listen_host" in argument for argument in mitmdump_arguments):
        arguments += ["--listen-host", "127.0.0.1"]
    if upstream:
        origin = upstream.origin  # requests keep their own path
        arguments += ["--mode", f"reverse:{origin}"]
        click.echo(f"In your app's base URL, put the address below in place of {origin}, and keep the path.")

    from mitmproxy.tools.main import mitmdump, mitmweb

    sys.argv = ["toolemu serve", *arguments]
    try:
        (mitmweb if web else mitmdump)(arguments)
    except SystemExit as stopped:  # mitmproxy's status for a failure to start is 1
        sys.exit(MISTAKE if stopped.code else 0)
