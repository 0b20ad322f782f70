"""The agents that need more than an API's own errors, known by how they introduce themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolemu import wire
from toolemu.core.request import Turn


@dataclass(frozen=True, slots=True)
class Habits:
    gives_up_at_limit: bool = False  # it ends its run at the first 429, where others wait and try again
    stops_at_overflow: bool = False  # no error makes it compact its history and go on
    compacts_at_tokens: int = 0  # a prompt's count does, if it is this high


_USUAL = Habits()
_BY_USER_AGENT = {
    "codex": Habits(gives_up_at_limit=True, stops_at_overflow=True, compacts_at_tokens=1_000_000),
    # Half of the window that it assumes is enough, and at all of it the CLI would send nothing more.
    "geminicli": Habits(stops_at_overflow=True, compacts_at_tokens=600_000),
}
# Its User-Agent is a minified class name, which changes from build to build.
_BY_FIRST_WORDS = {"You are an agent in the Continue CLI": Habits(stops_at_overflow=True)}


def habits_of(request: wire.Request, turns: Sequence[Turn] = ()) -> Habits:
    agent = wire.header(request.headers, b"user-agent").lower()
    first_words = turns[0].prose if turns else ""
    return _starting(agent, _BY_USER_AGENT) or _starting(first_words, _BY_FIRST_WORDS) or _USUAL


def _starting(text: str, known: dict[str, Habits]) -> Habits | None:
    return next((habits for start, habits in known.items() if text.startswith(start)), None)
