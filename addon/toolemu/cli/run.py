"""`toolemu run`."""

import os
import shlex
import signal
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from toolemu import run as run_package
from toolemu.apis.base_url import BadUrlError, BaseUrl
from toolemu.cli.mistakes import Mistake
from toolemu.cli.upstream import upstream_option
from toolemu.proxy.launch import LaunchError, running_proxy
from toolemu.run import child, trust
from toolemu.run.base_urls import BaseUrls
from toolemu.run.summary import summarise
from toolemu.run.user_proxy import UnusableProxyError, proxy_for
from toolemu.run.variables import client_variables

_COMPANION = Path(run_package.__file__).with_name("companion.py")
_RESERVED_OPTIONS = ("mode", "listen_host", "listen_port", "scripts")


class _StartError(click.ClickException):
    """With the statuses of env(1), so that a script can tell our failure from the command's."""

    exit_code = 125


class _NotExecutableError(_StartError):
    exit_code = 126


class _NotFoundError(_StartError):
    exit_code = 127


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--set", "settings", metavar="OPTION=VALUE", multiple=True, help="Set a proxy option.")
@upstream_option("Point the usual base-URL variables at this gateway.")
@click.option("--model", help="Send every request to this model, whichever the command asks for.")
@click.option("-p", "--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option("--log", type=click.Path(path_type=Path), help="The proxy's log. Default: a temporary file.")
@click.option("-q", "--quiet", is_flag=True, help="Print no summary.")
@click.argument("words", metavar="[--] COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    settings: tuple[str, ...],
    upstream: BaseUrl | None,
    model: str | None,
    port: int,
    log: Path | None,
    quiet: bool,
    words: tuple[str, ...],
) -> None:
    """Run a command with its model requests sent through a proxy that lasts as long as it does.

    \b
    toolemu run -- opencode
    toolemu run --set toolemu_hosts=gateway.example.com -- codex
    toolemu run --upstream http://localhost:8000/v1 -- python agent.py
    """
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a Ctrl-C as we start is a signal too, not an error
    if model:
        settings = (f"toolemu_profile={shlex.quote(f'send_as={model}')}", *settings)
    confdir = _confdir(settings)
    try:
        base_urls = BaseUrls(upstream)
    except BadUrlError as error:
        raise Mistake(str(error)) from None
    try:
        arguments = _proxy_arguments(settings, port, base_urls)
        log = _log_path(log)
        with running_proxy(*arguments, log_path=log) as proxy:
            variables = client_variables(proxy.url, confdir) | base_urls.pointed_at(proxy.port)
            status = _run(words, variables)
            if proxy.process.poll() is not None:
                _say(f"toolemu: the proxy ended before the command did. See {log}")
            reports = proxy.reports()
    except LaunchError as error:
        raise _StartError(f"{error}\nLog: {log}") from error
    except (UnusableProxyError, OSError) as error:
        raise _StartError(str(error)) from error
    if not quiet:
        lines = summarise(reports, _repeatable(settings, upstream, port), words[0])
        _say("toolemu: " + "\n  ".join([*lines, f"Log: {log}"]))
    child.exit_as(status)


def _confdir(settings: Sequence[str]) -> Path:
    values = dict(setting.partition("=")[::2] for setting in settings)
    if reserved := next((name for name in _RESERVED_OPTIONS if name in values), None):
        advice = "Use --port, toolemu_mode, or `toolemu serve` with `toolemu env`."
        raise Mistake(f"--set {reserved}: run sets that itself. {advice}")
    return Path(values.get("confdir", trust.DEFAULT_CONFDIR)).expanduser()


def _proxy_arguments(settings: Sequence[str], port: int, base_urls: BaseUrls) -> list[str]:
    proxy_for("http")  # so that a bad one is reported here, in plain words
    chained = proxy_for("https")
    own = [f"run_hosts={host}" for host in base_urls.hosts]
    own += [f"run_stand_in={origin}" for origin in base_urls.stood_in_for]
    return [
        *("--scripts", str(_COMPANION), "--listen-port", str(port)),
        *("--mode", f"upstream:{chained.origin}" if chained else "regular"),
        *(word for setting in (*own, *settings) for word in ("--set", setting)),
    ]


def _log_path(chosen: Path | None) -> Path:
    if chosen is None:
        descriptor, name = tempfile.mkstemp(prefix="toolemu-", suffix=".log")
        os.close(descriptor)
        return Path(name)
    if chosen.exists() and not chosen.is_file():
        raise Mistake("--log must be a regular file")
    return chosen


def _run(words: Sequence[str], variables: dict[str, str]) -> int:
    try:
        return child.run(words, os.environ | variables)
    except (FileNotFoundError, ValueError) as error:  # the latter for an empty name
        raise _NotFoundError(f"{words[0]}: command not found") from error
    except OSError as error:
        raise _NotExecutableError(f"{words[0]}: {error.strerror}") from error


def _repeatable(settings: Sequence[str], upstream: BaseUrl | None, port: int) -> list[str]:
    given = [*(("--set", setting) for setting in settings), ("--upstream", upstream), ("--port", port)]
    return [word for name, value in given if value for word in (name, str(value))]


def _say(message: str) -> None:
    with suppress(OSError):  # a terminal that has gone must not change the exit status
        click.echo(message, err=True)
