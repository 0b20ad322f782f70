"""`toolemu tune`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from toolemu.cli.confdir import confdir_option
from toolemu.cli.mistakes import Mistake
from toolemu.core.printable import printable
from toolemu.exchange.knowledge import Knowledge
from toolemu.lab.client import EndpointError
from toolemu.lab.tune.scores import CLEAR_LEAD, Score, Trial, clear_winner, evidence, ranked
from toolemu.lab.tune.tuner import MOST_REQUESTS, SUITE, Tuner
from toolemu.prompt.styles import STYLES
from toolemu.proxy import profile_file


@click.command("tune")
@click.argument("url")
@click.option("--model", required=True, help="The model to tune for.")
@click.option("--key", envvar="OPENAI_API_KEY", show_envvar=True, help="The gateway's API key.")
@click.option("--stream", is_flag=True, help="Stream every reply. Some models answer in no other way.")
@click.option("--max-tokens", type=click.IntRange(1), default=4096, show_default=True, help="For each reply.")
@click.option("--emulate", is_flag=True, help="Go on even if the endpoint's own tools work.")
@click.option("--yes", is_flag=True, help="On a terminal, start without asking.")
@confdir_option
def command(
    url: str,
    model: str,
    key: str | None,
    stream: bool,
    max_tokens: int,
    emulate: bool,
    yes: bool,
    confdir: str,
) -> None:
    """Try each style on a short suite, and save a clear winner for the proxy.

    URL is the gateway's base URL. Give the key that your apps use, as a profile belongs to one key.

    \b
    toolemu tune https://gateway.example/v1 --model qwen3-max
    """
    path = profile_file.path_in(confdir)
    knowledge = _known_in(path)
    fields = {"model": model, "stream": stream, "max_tokens": max_tokens, "temperature": 0}
    try:
        tuner = Tuner(url, key, fields, knowledge)
        _announce(asks=sys.stdin.isatty() and not yes)
        if tuner.has_native_tools() and not emulate:
            click.echo("The endpoint's own tools work, so no style is used. To tune anyway, add --emulate.")
            return
    except EndpointError as error:
        raise Mistake(printable(str(error))) from None
    ranking = ranked([_shown(trial) for trial in tuner.trials()])
    if not ranking[0].tasks:
        raise Mistake("every task met a request that failed, so nothing was measured")
    click.echo("\n".join(_table(ranking)))
    winner = clear_winner(ranking)
    if not winner:
        click.echo(f"No style leads by {CLEAR_LEAD} tasks with no more harmful calls, so nothing is saved.")
        return
    tuner.learn(winner, evidence(ranking))
    try:
        profile_file.update(path, knowledge.take_changes())
    except OSError as error:
        reason = profile_file.reason_for(error)
        raise Mistake(f"style={winner} wins, but {path} cannot be written: {reason}") from None
    click.echo(f"style={winner} wins, and is saved in {path}. A style that you set yourself overrides it.")


def _known_in(path: Path) -> Knowledge:
    knowledge = Knowledge()
    try:
        with suppress(ValueError):  # a damaged file is replaced
            knowledge.replace_all(profile_file.read(path))
    except OSError as error:
        raise Mistake(f"{path} cannot be read: {profile_file.reason_for(error)}") from None
    return knowledge


def _announce(*, asks: bool) -> None:
    click.echo(f"{len(SUITE)} tasks in {len(STYLES)} styles will bill at most {MOST_REQUESTS} requests.")
    if asks:
        click.confirm("Start?", abort=True)


def _shown(trial: Trial) -> Trial:
    ending = f"not counted: {trial.problem}" if trial.is_void else trial.problem or "ok"
    click.echo(printable(f"{trial.task}, {trial.style}: {ending}"), err=True)
    return trial


def _table(ranking: list[Score]) -> Iterator[str]:
    yield click.style(f"{'style':<10}{'finished':<12}{'harmful calls':<16}requests", bold=True)
    for score in ranking:
        finished = f"{score.finished} of {score.tasks}"
        yield f"{score.style:<10}{finished:<12}{score.harmful_calls:<16}{score.requests}"
