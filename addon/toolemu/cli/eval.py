"""`toolemu eval`: score models on tool calling, through the real proxy."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolemu.cli.mistakes import MISMATCH, Mistake
from toolemu.core.jsonio import Json

if TYPE_CHECKING:
    from toolemu.lab.eval.checks import Task


@click.command("eval")
@click.argument("url")
@click.option("--model", "models", multiple=True, required=True, help="A model to score. Repeatable.")
@click.option("--key", envvar="OPENAI_API_KEY", show_envvar=True, help="The gateway's API key.")
@click.option("--set", "options", multiple=True, metavar="NAME=VALUE", help="A proxy option. Repeatable.")
@click.option(
    "--field",
    "fields",
    multiple=True,
    metavar="NAME=JSON",
    help="A field for every request. Repeatable. temperature is 0 unless you change it; null leaves it out.",
)
@click.option("--only", multiple=True, metavar="NAME", help="Run this task or BFCL category. Repeatable.")
@click.option("--gate", type=click.IntRange(0, 100), default=90, show_default=True, help="Percent to pass.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, show_default=True, help="Requests at a time.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every reply, instead of the table.")
@click.option("--bfcl", type=Path, metavar="DIR", help="Run the BFCL cases in DIR, not the twenty tasks.")
@click.option("--sample", type=click.IntRange(1), help="BFCL: cases from each category, instead of all.")
@click.option("--skip", type=click.IntRange(0), help="BFCL: cases of each category to pass over first.")
@click.option("--seed", type=int, help="BFCL: the order of the cases.  [default: 0]")
def command(
    url: str,
    models: tuple[str, ...],
    key: str | None,
    options: tuple[str, ...],
    fields: tuple[str, ...],
    only: tuple[str, ...],
    gate: int,
    jobs: int,
    as_json: bool,
    bfcl: Path | None,
    **sampling: int | None,
) -> None:
    """Score models on tool calling, through the proxy.

    URL is the gateway's base URL. The exit status is 1 when a model is below the gate.

    \b
      toolemu eval https://gateway.example/v1 --model qwen3-max --model deepseek-chat
      toolemu eval http://127.0.0.1:18434/v1 --model smol --bfcl bfcl_eval/data --sample 10
    """
    from rich.console import Console

    from toolemu.core.printable import printable
    from toolemu.lab.client import Endpoint, EndpointError
    from toolemu.lab.eval import report
    from toolemu.lab.eval.proxied import evaluate
    from toolemu.proxy.launch import LaunchError

    chosen = {name: value for name, value in sampling.items() if value is not None}
    if chosen and not bfcl:
        raise Mistake(f"--{next(iter(chosen))} needs --bfcl")
    tasks = _bfcl_tasks(bfcl, only, chosen) if bfcl else _own_tasks(only)
    try:
        results = evaluate(
            Endpoint(url, key), list(dict.fromkeys(models)), tasks, _request_fields(fields), options, jobs
        )
    except (EndpointError, LaunchError) as error:
        raise Mistake(printable(str(error))) from None
    if as_json:
        click.echo(json.dumps(report.as_json(results, gate), indent=2))
    else:
        report.print_report(Console(), results, gate)
    if not all(score.meets(gate) for score in report.scores(results)):
        raise click.exceptions.Exit(MISMATCH)


def _own_tasks(only: tuple[str, ...]) -> "list[Task]":
    from toolemu.lab.eval.tasks import TASKS

    _require_known(only, [task.name for task in TASKS])
    return [task for task in TASKS if not only or task.name in only]


def _bfcl_tasks(folder: Path, only: tuple[str, ...], sampling: dict[str, int]) -> "list[Task]":
    from toolemu.lab.eval import bfcl

    _require_known(only, list(bfcl.CATEGORIES))
    try:
        tasks = bfcl.load(folder, list(dict.fromkeys(only)) or bfcl.DEFAULT_CATEGORIES, **sampling)
    except bfcl.NotBfcl as error:
        raise Mistake(str(error)) from None
    if not tasks:
        raise Mistake(f"no case in {folder} is left to run; lower --skip")
    return tasks


def _require_known(names: tuple[str, ...], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise Mistake(f"--only {name} is not one of: {', '.join(known)}")


def _request_fields(assignments: tuple[str, ...]) -> Json:
    fields: Json = {"temperature": 0}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (name and equals):
            raise Mistake(f"--field {assignment} is not NAME=JSON, such as max_tokens=512")
        try:
            fields[name] = json.loads(value, parse_constant=str)
        except ValueError:
            fields[name] = value
    return {name: value for name, value in fields.items() if value is not None}
