"""Run a command so that, to a shell or a supervisor, our process behaves as the command's would."""

import os
import resource
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def run(command: Sequence[str], env: Mapping[str, str]) -> int:
    """The exit status, or minus the signal that ended the command."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)  # until there is a child to pass them to
    pid = os.posix_spawnp(command[0], list(command), env, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON)

    def pass_on(number: int, _frame: object) -> None:
        # The terminal has told the child already, and to many agents a second Ctrl-C means "quit".
        if not (number in _FROM_KEYBOARD and _is_in_foreground()):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    for number in _PASSED_ON:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = _wait(pid)
    for number in _PASSED_ON:
        signal.signal(number, signal.SIG_IGN)  # the outcome is settled, and only tidying is left
    return os.waitstatus_to_exitcode(status)


def exit_as(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our core would overwrite the child's
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)  # as process 1, we survive our own signal


def _wait(pid: int) -> int:
    """A full-screen program may suspend only itself. We stop with it, as the shell watches only us."""
    while True:
        _, status = os.waitpid(pid, os.WUNTRACED)
        if os.WIFSTOPPED(status) and _is_in_foreground():
            # After a Ctrl-Z, which stops us both, this is old news by the time we get here.
            has_changed, newer = os.waitpid(pid, os.WCONTINUED | os.WNOHANG)
            if has_changed:
                status = newer
            else:
                signal.raise_signal(signal.SIGTSTP)
                os.kill(pid, signal.SIGCONT)
        if os.WIFEXITED(status) or os.WIFSIGNALED(status):
            return status


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:  # there is no terminal
        return False
