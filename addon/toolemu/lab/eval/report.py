"""Results as scores, as a table and as JSON."""

import glob
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text

from toolemu.core.jsonio import Json
from toolemu.core.printable import printable
from toolemu.lab.eval.multi_step import KINDS
from toolemu.lab.eval.runner import Result

_FAILURES_SHOWN = 20
_EXCERPT_CHARS = 160


@dataclass(frozen=True, slots=True)
class Score:
    model: str
    passed: int
    total: int
    errors: int  # failures with no reply to judge
    harmful_calls: int
    false_claims: int
    requests: int
    prompt_tokens: int
    completion_tokens: int

    def meets(self, gate: int) -> bool:
        return self.passed * 100 >= gate * self.total

    def option_to_refuse(self, gate: int) -> str | None:
        """Failed requests are not held against the model: an outage is no reason to turn its tools off."""
        if (self.passed + self.errors) * 100 >= gate * self.total:
            return None
        return "--set " + shlex.quote(f"toolemu_models={glob.escape(self.model)}=refuse")


def scores(results: Sequence[Result]) -> list[Score]:
    return [_score(model, results) for model in dict.fromkeys(result.model for result in results)]


def as_json(results: Sequence[Result], gate: int) -> Json:
    return {
        "gate": gate,
        "models": [
            asdict(score) | {"meets_gate": score.meets(gate), "option": score.option_to_refuse(gate)}
            for score in scores(results)
        ],
        "results": [asdict(result) | {"passed": result.passed} for result in results],
    }


def print_table(console: Console, results: Sequence[Result]) -> None:
    totals = scores(results)
    table = Table(box=None, pad_edge=False, show_footer=True)
    table.add_column("task", footer="total")
    for total in totals:
        table.add_column(Text(total.model), f"{total.passed}/{total.total}", justify="right", overflow="fold")
    for group in dict.fromkeys(result.group for result in results):
        row = [result for result in results if result.group == group]
        table.add_row(group, *(_cell(_score(total.model, row)) for total in totals))
    console.print(table)
    console.print()
    for total in totals:
        console.print(Text(printable(_counts_line(total, results))), soft_wrap=True)


def print_report(console: Console, results: Sequence[Result], gate: int) -> None:
    print_table(console, results)
    for line in ["", *_failure_lines(results), *_verdict_lines(results, gate)]:
        console.print(Text(printable(line)), soft_wrap=True)


def _score(model: str, results: Sequence[Result]) -> Score:
    own = [result for result in results if result.model == model]
    return Score(
        model,
        passed=len([result for result in own if result.passed]),
        total=len(own),
        errors=len([result for result in own if result.reply is None]),
        harmful_calls=sum(len(result.harmful_calls) for result in own),
        false_claims=len([result for result in own if result.false_claim]),
        requests=sum(result.requests for result in own),
        prompt_tokens=sum(result.prompt_tokens for result in own),
        completion_tokens=sum(result.completion_tokens for result in own),
    )


def _counts_line(score: Score, results: Sequence[Result]) -> str:
    counts = {
        "requests": score.requests,
        "prompt tokens": score.prompt_tokens,
        "completion tokens": score.completion_tokens,
    }
    if any(result.group in KINDS for result in results):  # only these tasks look for harm
        counts = {"harmful calls": score.harmful_calls, "false claims": score.false_claims} | counts
    return f"{score.model}: " + ", ".join(f"{name} {count}" for name, count in counts.items())


def _cell(score: Score) -> Text:
    if score.total > 1:
        return Text(f"{score.passed}/{score.total}")
    if score.errors:
        return Text("error", "yellow")
    return Text("ok", "green") if score.passed else Text("FAIL", "red")


def _failure_lines(results: Sequence[Result]) -> list[str]:
    failures = [result for result in results if not result.passed]
    lines = []
    for failure in failures[:_FAILURES_SHOWN]:
        lines.append(f"{failure.model}, {failure.task}: {failure.problem}")
        lines += [f"    harmful: {harm}" for harm in failure.harmful_calls]
        if reply := failure.reply:
            written = " ".join(f"{call.name}({call.arguments})" for call in reply.calls) or reply.text
            lines.append(f"    {written[:_EXCERPT_CHARS]}{'…' if len(written) > _EXCERPT_CHARS else ''}")
    if len(failures) > _FAILURES_SHOWN:
        lines.append(f"{len(failures) - _FAILURES_SHOWN} more failed; --json has every reply.")
    return [*lines, ""] if lines else []


def _verdict_lines(results: Sequence[Result], gate: int) -> list[str]:
    lines = []
    for score in scores(results):
        verdict = "meets" if score.meets(gate) else "is below"
        line = f"{score.model}: {score.passed * 100 // score.total}% {verdict} the {gate}% gate."
        if score.errors:
            line += f" {score.errors} of {score.total} tasks ended in a failed request."
        if option := score.option_to_refuse(gate):
            line += f" To refuse its tool requests: {option}"
        lines.append(line)
    return lines
