"""Totals by model, for the log at exit."""

from collections import Counter

from toolemu.exchange.outcome import Outcome

MAX_MODELS = 100
OTHER = "other"
_MAX_NAME = 100


class ModelNames:
    """A client can send any text as a model's name, so only so many become labels, and only real ones."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def label(self, outcome: Outcome) -> str:
        name = outcome.model
        if name in self._known:
            return name
        has_answered = outcome.malformed or outcome.reasks or (outcome.attempts and 0 < outcome.status < 400)
        is_a_name = 0 < len(name) <= _MAX_NAME and name.isprintable() and " " not in name
        if not (has_answered and is_a_name) or len(self._known) >= MAX_MODELS:
            return OTHER
        self._known.add(name)
        return name


class Summary:
    def __init__(self) -> None:
        self._totals: dict[str, Counter[str]] = {}
        self._dialects: dict[str, Counter[str]] = {}

    def add(self, model: str, outcome: Outcome) -> None:
        if model not in self._totals:
            self._totals[model], self._dialects[model] = Counter(), Counter()
        totals = self._totals[model]
        totals["requests"] += 1
        totals["errors"] += bool(outcome.error)
        totals["calls"] += len(outcome.dialects)
        totals["repairs"] += len(outcome.repairs)
        totals["reasks"] += len(outcome.reasks)
        totals["malformed"] += outcome.malformed
        totals["tokens"] += outcome.prompt_tokens + outcome.completion_tokens
        self._dialects[model].update(outcome.dialects)

    def lines(self) -> list[str]:
        return [
            f"summary for {model}: "
            + ", ".join(f"{name} {count}" for name, count in totals.items())
            + "".join(f", {dialect} calls {count}" for dialect, count in self._dialects[model].most_common())
            for model, totals in sorted(self._totals.items())
        ]
