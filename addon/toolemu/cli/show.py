"""`toolemu show`."""

import json
import sys
from pathlib import Path

import click

from toolemu.capture import flowfile
from toolemu.capture.fold import fold_leg
from toolemu.capture.render import Layout, Style
from toolemu.capture.transcript import Leg
from toolemu.cli.mistakes import Mistake, mistakes_about
from toolemu.core.printable import printable

_COLOURS = {"heading": None, "label": "cyan", "marker": "yellow"}


@click.command("show")
@click.argument("file", type=Path)
@click.option("--full", is_flag=True, help="Leave out no message, and shorten none.")
@click.option("--raw", type=click.IntRange(1), metavar="N", help="Print only the model's text in attempt N.")
@click.option("--request", is_flag=True, help="Print only the client's request, as JSON.")
def command(file: Path, full: bool, raw: int | None, request: bool) -> None:
    """Lay out a captured exchange: the request, the prompt, the raw reply and what was delivered.

    \b
    toolemu show drift.flow
    toolemu show drift.flow --raw 1 | toolemu parse --tools <(toolemu show drift.flow --request)
    """
    with mistakes_about(file):
        transcripts = flowfile.transcripts_in(flowfile.read_flows(file))
    if (raw or request) and len(transcripts) > 1:
        raise Mistake(f"{file} holds {len(transcripts)} exchanges, and --raw and --request take one")
    if request:
        click.echo(json.dumps(transcripts[0].client.request_json, indent=2))
    elif raw:
        _print_raw(file, transcripts[0].attempts, raw)
    else:
        click.echo("\n\n\n".join(map(Layout(_paint, full=full).text, transcripts)))


def _print_raw(file: Path, attempts: list[Leg], raw: int) -> None:
    if raw > len(attempts):
        raise Mistake(f"{file} has no attempt {raw}: its last is {len(attempts)}")
    text = "".join(said.text for said in fold_leg(attempts[raw - 1]).choices[:1])
    if sys.stdout.isatty():
        click.echo("\n".join(map(printable, text.split("\n"))))
    else:
        click.echo(text.encode(errors="replace"), nl=False)


def _paint(text: str, style: Style) -> str:
    return click.style(text, fg=_COLOURS[style], bold=style != "label")
