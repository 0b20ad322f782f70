"""How long the commands take, start-up included."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import httpx2

from scripts.benchmark.proxy import Script
from scripts.benchmark.rig import MITMDUMP, row
from scripts.benchmark.workloads import Workload
from toolemu.lab.gateway import ScriptedGateway
from toolemu.proxy.launch import running_proxy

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
    with tempfile.TemporaryDirectory() as folder:
        large = _large_capture(folder)
        on_large = {f"toolemu {name} LARGE": [_TOOLEMU, name, large] for name in ("replay", "show")}
        for name, command in (_COMMANDS | on_large).items():
            row(name, statistics.median(_seconds(command) for _ in range(rounds)) * 1000)


def _seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def _large_capture(folder: str) -> str:
    work = Workload(file_size=100_000, tools=20, rounds=400)
    options = ("--set", f"toolemu_capture={folder}", "--set", "toolemu_capture_all")
    with ScriptedGateway(Script(work)) as gateway, running_proxy(*options, upstream=gateway.url) as proxy:
        httpx2.post(f"{proxy.url}/v1/chat/completions", json=work.request()).raise_for_status()
    return str(next(Path(folder).glob("*.flow")))
