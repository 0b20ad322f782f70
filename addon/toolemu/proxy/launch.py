"""Run a real mitmdump with the addon, as a child process on a free loopback port."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

SERVE = (sys.executable, "-P", "-m", "toolemu", "serve")

_LISTENING = re.compile(r"listening at \S*?:(\d+)")
_COMPLAINT = re.compile(r"(?<=toolemu: ).*|failed to listen .*")
_START_SECONDS = 60
_STOP_SECONDS = 10
_PRIVATE = 0o600


class LaunchError(Exception):
    """The proxy did not start. The message is its own."""


@dataclass(frozen=True, slots=True)
class RunningProxy:
    process: subprocess.Popen[bytes]
    port: int
    log_path: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")


@contextmanager
def running_proxy(
    *arguments: str,
    upstream: str | None = None,
    log_path: Path | None = None,
    program: Sequence[str] = SERVE,
    env: Mapping[str, str] | None = None,
) -> Iterator[RunningProxy]:
    command = [*program, "--listen-port", "0", *(["--upstream", upstream] if upstream else []), *arguments]
    with ExitStack() as stack:
        if log_path is None:
            log_path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="toolemu-"))) / "proxy.log"
        log_path.touch(_PRIVATE)
        log_path.chmod(_PRIVATE)
        with log_path.open("wb") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,  # never written to: its end tells an addon that we are gone
                stdout=log,
                stderr=log,
                env={**(os.environ if env is None else env), "PYTHONUNBUFFERED": "1"},
                start_new_session=True,  # so that a Ctrl-C meant for another child does not reach it
            )
        stack.enter_context(process)
        stack.callback(_stop, process)
        yield RunningProxy(process, _port_of(process, log_path), log_path)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def _port_of(process: subprocess.Popen[bytes], log_path: Path) -> int:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        has_exited = process.poll() is not None
        log = log_path.read_text(errors="replace")
        if has_exited:
            raise LaunchError(_complaint_in(log))
        if "toolemu: ready" in log and (listening := _LISTENING.search(log)):
            return int(listening[1])
        time.sleep(0.01)
    raise LaunchError(f"The proxy did not start in {_START_SECONDS} seconds.")


def _complaint_in(log: str) -> str:
    return " ".join(_COMPLAINT.findall(log) or log.strip().splitlines()[-1:])
