"""`toolemu serve`."""

import sys
from pathlib import Path
from urllib.parse import urlsplit

import click

SCRIPT = Path(__file__).parent.parent / "script.py"


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--upstream", metavar="URL", help="Stand in for this gateway (reverse mode).")
@click.option("--web", is_flag=True, help="Run mitmweb in place of mitmdump.")
@click.argument("mitmdump_arguments", nargs=-1, type=click.UNPROCESSED)
def command(upstream: str | None, web: bool, mitmdump_arguments: tuple[str, ...]) -> None:
    """Run mitmdump with the addon, on 127.0.0.1:8080.

    \b
    toolemu serve --upstream https://api.example.com/v1
    toolemu serve -p 9000 --set toolemu_hosts=gateway.example.com
    """
    arguments = ["--scripts", str(SCRIPT), *mitmdump_arguments]
    if not any("listen-host" in argument or "listen_host" in argument for argument in mitmdump_arguments):
        arguments += ["--listen-host", "127.0.0.1"]
    if upstream:
        origin = origin_of(upstream)
        arguments += ["--mode", f"reverse:{origin}"]
        click.echo(f"In your app's base URL, put the address below in place of {origin}, and keep the path.")

    from mitmproxy.tools.main import mitmdump, mitmweb

    sys.argv = ["toolemu serve", *arguments]
    (mitmweb if web else mitmdump)(arguments)


def origin_of(url: str) -> str:
    """Requests keep their own path, so an app's base URL changes only in its host."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        message = "expected a URL such as https://api.example.com/v1, with no user name"
        raise click.BadParameter(message, param_hint="--upstream")
    return f"{parts.scheme}://{parts.netloc}"
