"""How long the commands take, start-up included."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import click

from scripts.benchmark.rig import MITMDUMP, row

_TOOLEMU = str(Path(sys.executable).with_name("toolemu"))
_COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "mitmdump --version": [MITMDUMP, "--version"],
    "toolemu --help": [_TOOLEMU, "--help"],
    "toolemu run -- true": [_TOOLEMU, "run", "--", "true"],
    "toolemu replay flows": [_TOOLEMU, "replay", "flows"],
}


@click.command()
@click.option("--rounds", default=7, show_default=True)
def commands(rounds: int) -> None:
    """Measure whole commands."""
    row("Wall time", "median ms")
    for name, command in _COMMANDS.items():
        seconds = []
        for _ in range(rounds):
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds.append(time.perf_counter() - began)
        row(name, statistics.median(seconds) * 1000)
