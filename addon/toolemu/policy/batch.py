"""How many of a reply's calls may run before the model has seen a result.

A batch is cut before the first call that shows a sign of depending on an earlier one. A needless cut
costs one turn: the history then holds just the calls that ran, and the model goes on from their results.

    a stand-in for a result       read_file(VERSION), write_file(copy, "<result of read_file>")
    a change to what was read     read_file(a.py), edit_file(a.py, …)
    a change with a new value     read_file(OWNERS), send_email(to="kim@corp.io"), which nobody gave
    a change on a condition       get_balance(), pay(50), after "if it is over 100"
    an id that nobody gave        find_user("Kim"), get_orders(user_id=123)
"""

import re
from collections.abc import Sequence
from functools import cached_property

from toolemu.core.events import Call
from toolemu.core.names import words_of
from toolemu.policy.given import Argument, Given, arguments_of, is_stand_in
from toolemu.policy.names import Effect, effect_of

_CONDITION = re.compile(
    r"\b(?:if|unless|when|once|depending|whichever|otherwise)\b|如果|若|除非|否则", re.IGNORECASE
)


def independent_calls(calls: Sequence[Call], given: Given) -> list[Call]:
    """The calls before the first that depends on another."""
    if len(calls) < 2:
        return list(calls)
    batch = [(call, arguments_of(call)) for call in calls]
    earlier = _Earlier(given, [value for _, arguments in batch for _, value in arguments])
    for position, (call, arguments) in enumerate(batch):
        if position and earlier.are_needed_by(call, arguments):
            return list(calls[:position])
        earlier.add(call, arguments)
    return list(calls)


class _Earlier:
    """The calls so far in one batch."""

    def __init__(self, given: Given, values: list[str]) -> None:
        """`values` are those of the whole batch."""
        self._given = given
        self._values = values
        self._is_conditional = bool(_CONDITION.search(given.request))
        self._names: set[str] = set()
        self._subjects: dict[Effect, set[str]] = {}  # their values, by what the call does

    def add(self, call: Call, arguments: list[Argument]) -> None:
        self._names.add(call.name)
        subjects = self._subjects.setdefault(effect_of(call.name), set())
        subjects.update(value for _, value in arguments if not value.isdigit())

    def are_needed_by(self, call: Call, arguments: list[Argument]) -> bool:
        if any(is_stand_in(value) and not self._given.spells_out(value) for _, value in arguments):
            return True
        ids = [value for key, value in arguments if words_of(key)[-1:] in (["id"], ["ids"])]
        if call.name not in self._names and self._has_guess(ids):
            return True
        effect = effect_of(call.name)
        looked_at = [subjects for other, subjects in self._subjects.items() if other < effect]
        if not looked_at:
            return False
        values = [value for _, value in arguments]
        is_same_subject = any(not subjects.isdisjoint(values) for subjects in looked_at)
        return is_same_subject or self._is_conditional or self._has_guess(values)

    def _has_guess(self, values: list[str]) -> bool:
        return not all(map(self._given.holds, values)) and self._draws_on_given

    @cached_property
    def _draws_on_given(self) -> bool:
        """A new value stands out as a guess only where the model takes others from the conversation."""
        return any(map(self._given.is_source_of, self._values))
