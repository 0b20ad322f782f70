"""Choose the tasks of a run, as the command line names them."""

from collections.abc import Sequence
from pathlib import Path

from toolemu.lab.eval import bfcl as leaderboard
from toolemu.lab.eval.bfcl_files import NotBfcl
from toolemu.lab.eval.bfcl_pool import among_others
from toolemu.lab.eval.dialogue import Playable
from toolemu.lab.eval.report_half import REPORT
from toolemu.lab.eval.tasks import TASKS
from toolemu.lab.eval.tune_half import TUNE

HALVES = {"tune": TUNE, "report": REPORT, "all": TUNE + REPORT}


class SelectionError(Exception):
    """The options name no tasks that can be run."""


def select(
    only: Sequence[str] = (), multi_step: str | None = None, bfcl: Path | None = None, **sampling: int | None
) -> list[Playable]:
    given = {name: value for name, value in sampling.items() if value is not None}
    if bfcl and multi_step:
        if given.keys() != {"pool"}:
            raise SelectionError("--bfcl and --multi-step are different suites; only --pool joins them")
        cases = _bfcl_cases(bfcl, ["simple_python"], {})
        return among_others(_named(HALVES[multi_step], only), cases, given["pool"])
    if bfcl:
        return _bfcl_cases(bfcl, only, given)
    if given:
        raise SelectionError(f"--{next(iter(given))} needs --bfcl")
    return [*_named(HALVES[multi_step], only)] if multi_step else [*_named(TASKS, only)]


def _named[T: Playable](tasks: Sequence[T], only: Sequence[str]) -> list[T]:
    _require_known(only, [*(task.group for task in tasks), *(task.name for task in tasks)])
    return [task for task in tasks if not only or task.name in only or task.group in only]


def _bfcl_cases(folder: Path, only: Sequence[str], sampling: dict[str, int]) -> list[Playable]:
    _require_known(only, leaderboard.CATEGORIES)
    categories = list(dict.fromkeys(only)) or leaderboard.DEFAULT_CATEGORIES
    try:
        tasks = leaderboard.load(folder, categories, **sampling)
    except NotBfcl as error:
        raise SelectionError(str(error)) from None
    if not tasks:
        raise SelectionError(f"no case in {folder} is left to run; lower --skip")
    return tasks


def _require_known(names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise SelectionError(f"--only {name} is not one of: {', '.join(dict.fromkeys(known))}")
