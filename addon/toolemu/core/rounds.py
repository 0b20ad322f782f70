"""Which call each result of a history answers.

Clients send results in the order that they finished. Some give every call the same id, or none, and
some use an id again in the next round. A result is matched by its id, then by its tool's name, and
last by its order.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from toolemu.core.request import PastCall, PastResult, Turn

type _Key = tuple[str, str]  # an id and a tool's name; an empty one stands for any


@dataclass(slots=True)
class Round:
    """What the assistant says in one go, and all that follows until it speaks again."""

    spoken: list[Turn] = field(default_factory=list)
    following: list[Turn] = field(default_factory=list)

    @property
    def calls(self) -> list[PastCall]:
        return [part for turn in self.spoken for part in turn.parts if isinstance(part, PastCall)]

    @property
    def results(self) -> list[PastResult]:
        return [part for turn in self.following for part in turn.parts if isinstance(part, PastResult)]


def rounds(turns: Iterable[Turn]) -> Iterator[Round]:
    """Every turn, in order. One that says nothing, such as a reasoning item, ends no round."""
    present, was_answered = Round(), False
    for turn in turns:
        if turn.role != "assistant" or turn.is_empty:
            present.following.append(turn)
            was_answered = was_answered or not turn.is_empty
        elif was_answered:
            yield present
            present, was_answered = Round([turn]), False
        else:
            present.spoken += [*present.following, turn]
            present.following = []
    yield present


def link_results(turns: Iterable[Turn]) -> None:
    """Number the calls, and give each result its call and that call's name."""
    index = _CallIndex()
    for each in rounds(turns):
        calls, results = each.calls, each.results
        index.add_round(calls)
        are_in_order = len(calls) == len(results) and all(map(_fits, results, calls, strict=True))
        if are_in_order:  # as in nearly every round
            for result, call in zip(results, calls, strict=True):
                index.link(result, call)
            continue
        # A result that says nothing of its call gets one that the others have left.
        for result in sorted(results, key=lambda result: (not result.call_id, not result.name)):
            if found := index.find(result):
                index.link(result, found)


def _fits(result: PastResult, call: PastCall) -> bool:
    return result.call_id == call.id and result.name in ("", call.name)


class _CallIndex:
    """It is built only when a result has to be looked up."""

    def __init__(self) -> None:
        self._answered: set[int] = set()
        self._count = 0
        self._unindexed: deque[list[PastCall]] = deque()  # each round's
        self._waiting: dict[_Key, deque[PastCall]] = {}  # of the last round that has such calls
        self._latest: dict[_Key, PastCall] = {}

    def add_round(self, calls: list[PastCall]) -> None:
        for call in calls:
            call.number = self._count
            self._count += 1
        self._unindexed.append(calls)

    def link(self, result: PastResult, call: PastCall) -> None:
        self._answered.add(call.number)
        result.call, result.name = call, call.name

    def _catch_up(self) -> None:
        while self._unindexed:
            waiting: dict[_Key, deque[PastCall]] = {}
            for call in self._unindexed.popleft():
                for key in {(call.id, call.name), (call.id, ""), ("", call.name), ("", "")}:
                    waiting.setdefault(key, deque()).append(call)
                    self._latest[key] = call
            self._waiting.update(waiting)

    def find(self, result: PastResult) -> PastCall | None:
        """The first call that fits and has no result yet. Failing that, this is a second result."""
        self._catch_up()
        keys = [(result.call_id, result.name)]
        if result.call_id:
            keys.append((result.call_id, ""))  # an id counts for more than a name
        for key in keys:
            waiting = self._waiting.get(key)
            while waiting:
                call = waiting.popleft()
                if call.number not in self._answered:
                    return call
            if key in self._latest:
                return self._latest[key]
        return None
