"""One usage record for a reply that may have taken several attempts."""

from toolemu.core.jsonio import Json
from toolemu.exchange.outcome import Outcome
from toolemu.exchange.route import Route


class UsageTotals:
    def __init__(self, route: Route, outcome: Outcome) -> None:
        self.least_prompt_tokens = 0  # that the client is told of, so that it compacts its history
        self._route = route
        self._outcome = outcome
        self._attempts: list[Json] = []

    @property
    def of_last_attempt(self) -> Json:
        return self._attempts[-1]

    def next_attempt(self) -> None:
        self._attempts.append({})

    def add(self, usage: Json) -> None:
        """Counts within an attempt are running totals, so the last one stands."""
        present = self._attempts[-1]
        present |= {name: value for name, value in usage.items() if value or name not in present}
        self._outcome.prompt_tokens, self._outcome.completion_tokens = self._totals()

    def _totals(self) -> tuple[int, int]:
        counts = [self._route.upstream.tokens(attempt) for attempt in self._attempts]
        return sum(prompt for prompt, _ in counts), sum(completion for _, completion in counts)

    def usage(self) -> Json:
        """Agents size their context from the prompt's count, so it stays the first attempt's."""
        api, translation = self._route.upstream, self._route.client.translation
        usage = dict(next(filter(None, self._attempts), {}))
        prompt, completion = self._totals()
        differs_from_bill = bool(self.least_prompt_tokens or (len(self._attempts) > 1 and usage))
        if self.least_prompt_tokens:
            usage[api.prompt_tokens[0]] = max(self.least_prompt_tokens, prompt)
        if differs_from_bill:
            usage[api.completion_tokens] = completion
            if "total_tokens" in usage:
                usage["total_tokens"] = api.tokens(usage)[0] + completion
        if self._route.translated and translation:
            usage = translation.usage(usage)
        if differs_from_bill:
            usage["toolemu"] = {
                "attempts": len(self._attempts),
                "prompt_tokens": prompt,
                "completion_tokens": completion,
                "total_tokens": prompt + completion,
            }
        return usage
