"""`toolemu show`."""

import json
import sys
from pathlib import Path

import click

from toolemu.capture import flowfile
from toolemu.capture.fold import fold_leg
from toolemu.capture.redact import redacted
from toolemu.capture.render import Layout, Style
from toolemu.capture.transcript import Leg, Transcript
from toolemu.cli.flow_files import flow_files, mistakes_about
from toolemu.cli.mistakes import MISTAKE, Mistake
from toolemu.core.printable import printable

_COLOURS = {"heading": None, "label": "cyan", "marker": "yellow"}


@click.command("show")
@click.argument("path", type=Path)
@click.option("--full", is_flag=True, help="Leave out no message, and shorten none.")
@click.option("--raw", type=click.IntRange(1), metavar="N", help="Print only the model's text in attempt N.")
@click.option("--request", is_flag=True, help="Print only the client's request, as JSON.")
def command(path: Path, full: bool, raw: int | None, request: bool) -> None:
    """Lay out a captured exchange: the request, the prompt, the raw reply and what was delivered.

    PATH is a flow file, or a folder to search for *.flow.

    \b
    toolemu show drift.flow
    toolemu show drift.flow --raw 1 | toolemu parse --tools <(toolemu show drift.flow --request)
    """
    if not (raw or request):
        _lay_out(path, Layout(_paint, full=full))
        return
    transcripts = [transcript for file in flow_files(path) for transcript in _read(file)]
    if len(transcripts) > 1:
        raise Mistake(f"{path} holds {len(transcripts)} exchanges, and --raw and --request take one")
    transcript = redacted(transcripts[0])
    if raw and not request:
        _print_raw(path, transcript.attempts, raw)
    else:
        click.echo(json.dumps(transcript.client.request_json, indent=2))


def _read(file: Path) -> list[Transcript]:
    with mistakes_about(file):
        return flowfile.transcripts_in(flowfile.read_flows(file))


def _lay_out(path: Path, layout: Layout) -> None:
    """As in `replay`, an unusable file is named, and does not hide the others."""
    all_were_usable = True
    for file in flow_files(path):
        try:
            text = "\n\n\n".join(map(layout.text, _read(file)))
        except Mistake as mistake:
            mistake.show()
            all_were_usable = False
            continue
        if file != path:
            text = f"{_paint(f'══ {printable(str(file))}', 'heading')}\n{text}\n"
        click.echo(text)
    if not all_were_usable:
        raise click.exceptions.Exit(MISTAKE)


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
