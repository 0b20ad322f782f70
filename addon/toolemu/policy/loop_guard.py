"""Spot a model that goes round in circles, from the request's own history. No session is kept."""

from collections.abc import Iterable, Iterator
from itertools import islice

from toolemu.core import jsonio
from toolemu.core.events import Call
from toolemu.core.request import PastCall, PastResult, Turn
from toolemu.core.rounds import Round

type Identity = tuple[str, str]


def rounds_since_user(turns: list[Turn]) -> Iterator[Round]:
    """The rounds of calls, from the last one back."""
    spoken: list[Turn] = []
    following: list[Turn] = []
    for turn in reversed(turns):
        has_results = any(isinstance(part, PastResult) for part in turn.parts)
        if turn.role == "user" and not has_results:
            break
        if has_results and spoken:
            yield Round(spoken[::-1], following[::-1])
            spoken, following = [], []
        if has_results:
            following.append(turn)
        elif any(isinstance(part, PastCall) for part in turn.parts):
            spoken.append(turn)
    if spoken:
        yield Round(spoken[::-1], following[::-1])


def repeated_round(turns: list[Turn]) -> Round | None:
    """The last round, if it has the very calls and results of the one before."""
    rounds = list(islice(rounds_since_user(turns), 2))
    if len(rounds) < 2 or not rounds[0].results:
        return None
    last, before = ([(result.text, result.media) for result in each.results] for each in rounds)
    return rounds[0] if last == before and are_same_calls(rounds[0].calls, rounds[1].calls) else None


def are_same_calls(some: Iterable[Call | PastCall], others: Iterable[Call | PastCall]) -> bool:
    return sorted(map(identity, some)) == sorted(map(identity, others))


def identity(call: Call | PastCall) -> Identity:
    """Equal for calls that differ only in spacing or the order of keys."""
    arguments = jsonio.object_in(call.arguments or "{}")
    return call.name, call.arguments if arguments is None else jsonio.canonical(arguments)
