"""Spot a model that goes round in circles, from the request's own history. No session is kept."""

from dataclasses import dataclass, field

from toolemu.core import jsonio
from toolemu.core.events import Call
from toolemu.core.request import PastCall, PastResult, Turn

_MAX_QUOTED_RESULT = 2000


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


def repetition(turns: list[Turn], calls: list[Call]) -> str:
    """What to tell the model, if these calls repeat two rounds that both gave the same results."""
    rounds = rounds_since_user(turns)[-2:]
    if len(rounds) < 2 or not rounds[1].results:
        return ""
    before, last = ([(result.text, result.media) for result in round_.results] for round_ in rounds)
    if before != last or not _signature(calls) == _signature(rounds[0].calls) == _signature(rounds[1].calls):
        return ""
    results = "\n".join(text for text, _ in last)
    if len(results) > _MAX_QUOTED_RESULT:
        results = results[:_MAX_QUOTED_RESULT] + " … (the rest is above)"
    return (
        f"You have made this same call twice, and both times the result was: {jsonio.dumps(results)}\n"
        "It was not run again. Answer now, using that result."
    )


def identity(call: Call | PastCall) -> tuple[str, str]:
    """Equal for calls that differ only in spacing or the order of keys."""
    arguments = jsonio.object_in(call.arguments or "{}")
    return call.name, call.arguments if arguments is None else jsonio.canonical(arguments)


def _signature(calls: list[Call] | list[PastCall]) -> list[tuple[str, str]]:
    return sorted(map(identity, calls))
