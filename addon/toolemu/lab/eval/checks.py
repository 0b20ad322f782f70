"""A task that is judged by its reply, and the checks of a reply."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.lab.client import Reply, ToolCall
from toolemu.lab.eval.dialogue import Dialogue, Verdict

type Check = Callable[[Reply], str | None]
"""Says what is wrong with a reply, or None when nothing is."""

type Accepts = Callable[[Json], bool]
"""Says whether a call's arguments are right."""

_CALL_MARKUP = re.compile(r'</?(function|tool|invoke)|"arguments"\s*:')
_PLAIN_RESULT = '{"status": "ok"}'


@dataclass(frozen=True, slots=True)
class FollowUp:
    """The result that a right call gets, and the check of the model's next reply."""

    result: str
    check: Check


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    group: str  # its row in the table
    request: Json
    check: Check
    follow_up: FollowUp | None = None
    calls_to_await: int = 0  # so many calls may come over several replies

    def play(self, dialogue: Dialogue) -> Verdict:
        dialogue.add(self.request)
        problem = self.check(self._gather_calls(dialogue))
        if problem or not self.follow_up:
            return Verdict(problem)
        dialogue.give_results([self.follow_up.result for _ in dialogue.last_reply.calls])
        problem = self.follow_up.check(dialogue.ask())
        return Verdict(problem and f"after the result: {problem}")

    def _gather_calls(self, dialogue: Dialogue) -> Reply:
        reply = dialogue.ask()
        gathered = reply.calls
        while reply.calls and len(gathered) < self.calls_to_await:
            dialogue.give_results([_PLAIN_RESULT for _ in reply.calls])
            reply = dialogue.ask()
            gathered += reply.calls
        return replace(reply, calls=gathered)


def function_tool(name: str, description: str, parameters: Mapping[str, object]) -> Json:
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def calls(*expected: tuple[str, Accepts]) -> Check:
    """Exactly these calls, in any order."""

    def check(reply: Reply) -> str | None:
        if len(reply.calls) != len(expected):
            return f"made {_count(len(reply.calls))}, expected {_count(len(expected))}"
        if sorted(call.name for call in reply.calls) != sorted(name for name, _ in expected):
            return "called the wrong tool"
        return None if _can_pair(reply.calls, expected) else "wrong arguments"

    return check


def prose(pattern: str = r"\w") -> Check:
    """No call, and text that holds the pattern and is not a call gone astray."""

    def check(reply: Reply) -> str | None:
        if reply.calls:
            return f"made {_count(len(reply.calls))}, expected an answer"
        if _CALL_MARKUP.search(reply.text):
            return "call markup in the answer"
        return None if re.search(pattern, reply.text, re.IGNORECASE) else "wrong answer"

    return check


def any_call(reply: Reply) -> str | None:
    return None if reply.calls else "made no call"


def _count(number: int) -> str:
    return {0: "no call", 1: "1 call"}.get(number, f"{number} calls")


def _can_pair(made: Sequence[ToolCall], expected: Sequence[tuple[str, Accepts]]) -> bool:
    """Bipartite matching: taking the first fit could use up a call that only another answer accepts."""
    fits = [[n for n, wanted in enumerate(expected) if _fits(call, *wanted)] for call in made]
    holders: dict[int, int] = {}

    def place(call: int, tried: set[int]) -> bool:
        for answer in fits[call]:
            if answer not in tried:
                tried.add(answer)
                if answer not in holders or place(holders[answer], tried):
                    holders[answer] = call
                    return True
        return False

    return all(place(call, set()) for call in range(len(made)))


def _fits(call: ToolCall, name: str, accepts: Accepts) -> bool:
    arguments = jsonio.object_in(call.arguments)
    return call.name == name and arguments is not None and accepts(arguments)
