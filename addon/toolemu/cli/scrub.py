"""`toolemu scrub`."""

from pathlib import Path

import click

from toolemu.capture import flowfile
from toolemu.capture.scrub import scrubbed
from toolemu.cli.flow_files import mistakes_about


@click.command("scrub")
@click.argument("file", type=Path)
@click.option("-o", "--output", type=Path, help="Where to write it.  [default: FILE.scrubbed.flow]")
def command(file: Path, output: Path | None) -> None:
    """Write a copy of a captured exchange without its conversation, for a bug report.

    The copy keeps the model's reply and the tools' names and schemas, and replays as the original does.
    """
    with mistakes_about(file):
        data = flowfile.to_bytes(map(scrubbed, flowfile.transcripts_in(flowfile.read_flows(file))))
    output = output or file.with_suffix(".scrubbed.flow")
    with mistakes_about(output):
        flowfile.write_privately(output, data)
    click.echo(f"Wrote {output}. A reply can quote its conversation, so read it first with `toolemu show`.")
