"""Spot a model that goes round in circles, from the request's own history. No session is kept."""

from dataclasses import dataclass, field

from toolemu.core import jsonio
from toolemu.core.events import Call
from toolemu.core.request import PastCall, PastResult, Turn

type Identity = tuple[str, str]


@dataclass(slots=True)
class Round:
    calls: list[PastCall] = field(default_factory=list)
    results: list[PastResult] = field(default_factory=list)


def rounds_since_user(turns: list[Turn]) -> list[Round]:
    rounds: list[Round] = []
    for turn in turns:
        results = [part for part in turn.parts if isinstance(part, PastResult)]
        calls = [part for part in turn.parts if isinstance(part, PastCall)]
        if turn.role == "user" and not results:
            rounds = []
        elif calls:
            if not rounds or rounds[-1].results:
                rounds.append(Round())
            rounds[-1].calls += calls
        elif rounds:
            rounds[-1].results += results
    return rounds


def repeated_results(turns: list[Turn], calls: list[Call]) -> str | None:
    """The text of the results, if these calls repeat two rounds that both gave the same ones."""
    rounds = rounds_since_user(turns)[-2:]
    if len(rounds) < 2 or not rounds[1].results:
        return None
    before, last = ([(result.text, result.media) for result in round_.results] for round_ in rounds)
    if before != last or not _signature(calls) == _signature(rounds[0].calls) == _signature(rounds[1].calls):
        return None
    return "\n".join(text for text, _ in last)


def identity(call: Call | PastCall) -> Identity:
    """Equal for calls that differ only in spacing or the order of keys."""
    arguments = jsonio.object_in(call.arguments or "{}")
    return call.name, call.arguments if arguments is None else jsonio.canonical(arguments)


def _signature(calls: list[Call] | list[PastCall]) -> list[Identity]:
    return sorted(map(identity, calls))
