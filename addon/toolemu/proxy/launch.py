"""Run a real mitmdump with the addon, as a child process on a free loopback port."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolemu.proxy import reports
from toolemu.proxy.reports import Ready, Report, StartFailed

SERVE = (sys.executable, "-P", "-m", "toolemu", "serve")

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
    _channel: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def reports(self) -> list[Report]:
        return reports.read(self._channel)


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
        channel = stack.enter_context(tempfile.TemporaryFile()).fileno()
        variables = {"PYTHONUNBUFFERED": "1", reports.VARIABLE: str(channel)}
        with log_path.open("wb") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,  # never written to: its end tells an addon that we are gone
                stdout=log,
                stderr=log,
                env={**(os.environ if env is None else env), **variables},
                pass_fds=[channel],
                start_new_session=True,  # so that a Ctrl-C meant for another child does not reach it
            )
        stack.enter_context(process)
        stack.callback(_stop, process)
        yield RunningProxy(process, _port_of(process, channel, log_path), log_path, channel)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def _port_of(process: subprocess.Popen[bytes], channel: int, log_path: Path) -> int:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        has_exited = process.poll() is not None
        so_far = reports.read(channel)
        failures = [report.message for report in so_far if isinstance(report, StartFailed)]
        if has_exited:
            raise LaunchError(_one_line(failures) or _last_words(log_path))
        if not failures and (ports := [report.port for report in so_far if isinstance(report, Ready)]):
            return ports[0]
        time.sleep(0.01)
    raise LaunchError(f"The proxy did not start in {_START_SECONDS} seconds.")


def _one_line(failures: list[str]) -> str:
    """What follows a message's first line is advice about mitmproxy's own command line."""
    return " ".join(failure.partition("\n")[0].removeprefix("toolemu: ") for failure in failures)


def _last_words(log_path: Path) -> str:
    """For a proxy that ended before it could report, as it does over a config.yaml that is not YAML."""
    return "".join(log_path.read_text(errors="replace").strip().splitlines()[-1:])
