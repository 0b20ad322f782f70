"""Run a command so that, to a shell or a supervisor, our process behaves as the command's would."""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def run(command: Sequence[str], env: Mapping[str, str]) -> int:
    """The exit status, or minus the signal that ended the command."""
    child = subprocess.Popen(command, env=env, close_fds=False)  # it may be given files, as by `<(...)`

    def pass_on(number: int, _frame: object) -> None:
        # The terminal has told the child already, and to many agents a second Ctrl-C means "quit".
        if child.returncode is None and not (number in _FROM_KEYBOARD and _is_in_foreground()):
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    for number in _PASSED_ON:
        signal.signal(number, pass_on)
    while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
        if _is_in_foreground():  # a full-screen program suspends itself, and the shell watches only us
            signal.raise_signal(signal.SIGTSTP)
            os.kill(child.pid, signal.SIGCONT)
    child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode


def exit_as(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our core would overwrite the child's
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)  # as process 1, we survive our own signal


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:  # there is no terminal
        return False
