"""Run the tasks that are not yet done, and show how far the run is."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import track

from toolemu.core.jsonio import Json
from toolemu.core.printable import printable
from toolemu.lab.eval.dialogue import Chat, Playable
from toolemu.lab.eval.journal import Journal
from toolemu.lab.eval.runner import Result, run


def run_remaining(
    chat: Chat,
    models: Sequence[str],
    tasks: Sequence[Playable],
    fields: Json,
    jobs: int = 1,
    journal: Journal | None = None,
) -> list[Result]:
    """A result for each model and task, in that order, whether from the journal or from `chat`."""
    done = {(result.model, result.task): result for result in journal.results} if journal else {}
    work = [(model, task) for model in models for task in tasks]
    remaining = [(model, task) for model, task in work if (model, task.name) not in done]
    for result in _shown(run(chat, remaining, fields, jobs), len(work) - len(remaining), len(work)):
        done[result.model, result.task] = result
        if journal:
            journal.save(result)
    return [done[model, task.name] for model, task in work]


def _shown(results: Iterable[Result], completed: int, total: int) -> Iterator[Result]:
    """A bar on a terminal, and a line for each task elsewhere."""
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(results, "Evaluating", total, completed, console=console, transient=True)
        return
    for number, result in enumerate(results, completed + 1):
        yield result
        ending = "ok" if result.passed else "FAIL" if result.reply else "error"
        line = f"{number}/{total} {result.model}, {result.task}: {ending} ({result.seconds:.0f} s)"
        console.out(printable(line), highlight=False)
