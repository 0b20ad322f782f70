"""Make room in a full context by leaving out the oldest results, which the model can fetch again."""

from dataclasses import replace

from toolemu.core.request import PastResult, Turn
from toolemu.core.rounds import rounds

LEFT_OUT = "(This old result is left out, as the context is full. Do not guess what it said.)"
_SHORTEST = 400  # characters. A shorter result saves little, and may be all that tells of a change made


def without_old_results(turns: list[Turn]) -> list[Turn] | None:
    """Less the older half of their text. The last round's results stay. None if nothing can go."""
    *earlier, _ = rounds(turns)
    old = [result for each in earlier for result in each.results if len(result.text) >= _SHORTEST]
    to_save = sum(len(result.text) for result in old) / 2
    dropped: set[int] = set()
    for result in old:
        if to_save > 0:
            dropped.add(id(result))
            to_save -= len(result.text)
    return [_without(turn, dropped) for turn in turns] if dropped else None


def _without(turn: Turn, dropped: set[int]) -> Turn:
    parts = [
        replace(part, text=LEFT_OUT) if isinstance(part, PastResult) and id(part) in dropped else part
        for part in turn.parts
    ]
    return Turn(turn.role, parts, turn.fields)
