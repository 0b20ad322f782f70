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
from toolemu.exchange.knowledge import MAX_ENTRIES, Key, Lesson
from toolemu.lab.gateway import ScriptedGateway
from toolemu.proxy import profile_file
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
        on_large = {f"toolemu {name} LARGE": [_TOOLEMU, name, large] for name in ("replay", "show", "scrub")}
        on_profiles = {
            f"toolemu profiles, of {count:,}": [_TOOLEMU, "profiles", "--confdir", _confdir(folder, count)]
            for count in (1, MAX_ENTRIES)
        }
        for name, command in (_COMMANDS | on_large | on_profiles).items():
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


def _confdir(folder: str, profiles: int) -> str:
    confdir = f"{folder}/{profiles}"
    lessons = {"mode": Lesson("emulate", "the model did not call the probe's tool", time.time() + 3600)}
    keys = (Key("scope", "https://gateway.example/v1", "chat", f"model-{n}") for n in range(profiles))
    profile_file.update(profile_file.path_in(confdir), dict.fromkeys(keys, lessons))
    return confdir
