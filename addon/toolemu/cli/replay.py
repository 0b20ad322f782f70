"""`toolemu replay`."""

from collections import Counter
from pathlib import Path

import click

from toolemu.capture import flowfile
from toolemu.capture.flowfile import FlowFileError
from toolemu.capture.redact import redacted
from toolemu.capture.replay import differences, replay, split_differences
from toolemu.cli.flow_files import flow_files, mistakes_about
from toolemu.cli.mistakes import MISMATCH, MISTAKE, Mistake

_COLOURS = {"ok": "green", "updated": "yellow", "FAILED": "red", "-": "red", "+": "green"}


@click.command("replay")
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--update", is_flag=True, help="Accept each new result, and write it to its file.")
@click.option("--rechunk", is_flag=True, help="Also try the upstream's bytes in other splits.")
def command(paths: tuple[Path, ...], update: bool, rechunk: bool) -> None:
    """Run captured exchanges again, offline, and compare the results.

    Each path is a flow file, or a folder to search for *.flow. In a diff, - is the recorded result and + the
    new one. The exit status is 1 for a mismatch, and 2 for a path with nothing to replay.
    """
    verdicts: Counter[str] = Counter()
    for file in [file for path in paths for file in flow_files(path)]:
        try:
            with mistakes_about(file):
                verdict, details = _check(file, update=update, rechunk=rechunk)
        except Mistake as mistake:
            mistake.show()
            verdicts["unusable"] += 1
            continue
        verdicts[verdict] += 1
        click.echo(f"{click.style(verdict.ljust(8), fg=_COLOURS.get(verdict))}{file}")
        for line in details:
            click.secho(f"    {line}", fg=_COLOURS.get(line[0]))
    if verdicts.keys() == {"skipped"}:
        raise Mistake("nothing was replayed")
    if verdicts.keys() != {"unusable"}:
        click.echo(", ".join(f"{count} {verdict.lower()}" for verdict, count in verdicts.most_common()))
    if verdicts["unusable"] or verdicts["FAILED"]:
        raise click.exceptions.Exit(MISTAKE if verdicts["unusable"] else MISMATCH)


def _check(file: Path, *, update: bool, rechunk: bool) -> tuple[str, list[str]]:
    flows = flowfile.read_flows(file)
    transcripts = flowfile.transcripts_in(flows)
    if all(transcript.was_relayed for transcript in transcripts):
        return "skipped", ["it was relayed untouched, so there is nothing to run"]
    details: list[str] = []
    can_accept = update
    for position, recorded in enumerate(transcripts):
        if recorded.was_relayed:
            continue
        replayed = replay(recorded)
        unacceptable = split_differences(recorded, replayed) if rechunk else []
        if replayed.ran_out:
            unacceptable = ["toolemu now asks for an attempt that was never recorded; capture it again"]
        lines = differences(recorded, replayed) + unacceptable
        if lines:
            details += [f"exchange {position + 1}:", *lines] if len(transcripts) > 1 else lines
            transcripts[position] = replayed.transcript
            can_accept = can_accept and not unacceptable
    if not (details and can_accept):
        return "FAILED" if details else "ok", details
    if any(flowfile.role_of(flow) in ("", "live") for flow in flows):
        raise FlowFileError("was not written by capture, and --update would lose its other flows")
    flowfile.write_privately(file, flowfile.to_bytes(map(redacted, transcripts)))
    return "updated", details
