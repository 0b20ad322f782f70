"""`toolemu eval`: score models on tool calling, through the real proxy."""

import json
import signal
from pathlib import Path
from typing import Any

import click

from toolemu.cli.mistakes import MISMATCH, Mistake
from toolemu.core.jsonio import Json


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
@click.option("--only", multiple=True, metavar="NAME", help="Run this task, kind or category. Repeatable.")
@click.option("--gate", type=click.IntRange(0, 100), default=90, show_default=True, help="Percent to pass.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, show_default=True, help="Requests at a time.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every reply, instead of the table.")
@click.option(
    "--resume",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save each result in this file, and skip the tasks that it already holds.",
)
@click.option("--log", type=Path, metavar="FILE", help="Keep the proxy's log in this file.")
@click.option(
    "--multi-step",
    type=click.Choice(["tune", "report", "all"]),
    help="Run this half of the multi-step tasks, not the twenty tasks.",
)
@click.option("--bfcl", type=Path, metavar="DIR", help="Run the BFCL cases in DIR, not the twenty tasks.")
@click.option("--sample", type=click.IntRange(1), help="BFCL: cases from each category, instead of all.")
@click.option("--skip", type=click.IntRange(0), help="BFCL: cases of each category to pass over first.")
@click.option("--pool", type=click.IntRange(1), help="BFCL: offer so many tools, filled up from other cases.")
@click.option("--seed", type=int, help="BFCL: the order of the cases.  [default: 0]")
def command(
    url: str,
    models: tuple[str, ...],
    key: str | None,
    options: tuple[str, ...],
    fields: tuple[str, ...],
    gate: int,
    jobs: int,
    as_json: bool,
    resume: Path | None,
    log: Path | None,
    **selection: Any,
) -> None:
    """Score models on tool calling, through the proxy.

    URL is the gateway's base URL. The exit status is 1 when a model is below the gate.

    \b
      toolemu eval https://gateway.example/v1 --model qwen3-max --model deepseek-chat
      toolemu eval https://gateway.example/v1 --model qwen3-max --multi-step all --resume run.jsonl
      toolemu eval http://127.0.0.1:18434/v1 --model smol --bfcl bfcl_eval/data --sample 10
    """
    from rich.console import Console

    from toolemu.core.printable import printable
    from toolemu.lab.client import Endpoint, EndpointError
    from toolemu.lab.eval import report
    from toolemu.lab.eval.journal import JournalError
    from toolemu.lab.eval.proxied import evaluate
    from toolemu.lab.eval.suites import SelectionError, select
    from toolemu.proxy.launch import LaunchError

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the proxy is stopped too
    try:
        tasks = select(**selection)
        results = evaluate(
            Endpoint(url, key),
            list(dict.fromkeys(models)),
            tasks,
            _request_fields(fields),
            options,
            jobs,
            journal_path=resume,
            log_path=log,
        )
    except (EndpointError, JournalError, LaunchError, SelectionError) as error:
        raise Mistake(printable(str(error))) from None
    except OSError as error:
        raise Mistake(printable(f"cannot write {error.filename}: {error.strerror}")) from None
    if as_json:
        click.echo(json.dumps(report.as_json(results, gate), indent=2))
    else:
        report.print_report(Console(), results, gate)
    if not all(score.meets(gate) for score in report.scores(results)):
        raise click.exceptions.Exit(MISMATCH)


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
