"""What the measurements share: the programs under test, their CPU time, and the check of a reply."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from toolemu.apis import APIS
from toolemu.apis.fold import fold_body
from toolemu.core.events import Call
from toolemu.core.jsonio import Json

MITMDUMP = str(Path(sys.executable).with_name("mitmdump"))
_START_SECONDS = 120


@contextmanager
def serving(command: Sequence[str], port: int, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server, from when its port answers."""
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while socket.socket().connect_ex(("127.0.0.1", port)):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def meaning(api_name: str, body: bytes) -> tuple[str, list[tuple[str, Json]]]:
    """The prose and the calls of a reply."""
    reply = fold_body(APIS[api_name], body)
    if reply.error:
        raise SystemExit(f"a reply cannot be read: {reply.error}")
    calls = [(call.name, json.loads(call.arguments)) for call in reply.first.calls if isinstance(call, Call)]
    return reply.first.text, calls


def row(*cells: object) -> None:
    first, *rest = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"{first:<34}", *(f"{cell:>12}" for cell in rest), flush=True)
