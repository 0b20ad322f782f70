"""The turns that show a model its reply, and ask for another."""

from collections.abc import Sequence

from toolemu.core.request import Ask, Prose, Turn

_REPLY_AGAIN = "Write your reply again, corrected, with no apology."
_CALLS_AGAIN = "No call was run. Write every call that you still need again, corrected, and nothing else."
_LEAVE_OUT = "Leave out a call that no function fits."
_UNLESS_ONE_FITS = "No call was run. Unless one of them does the same thing, reply {}."
_IN_TEXT = "in plain text: give your own answer, or say that the query cannot be answered with these tools"


def correction(ask: Ask, reply: str, problems: Sequence[str], *, calls: int, undeclared: int) -> list[Turn]:
    return reminder(reply, "\n".join([*problems, _closing(ask, calls, undeclared)]))


def reminder(reply: str, problem: str) -> list[Turn]:
    return [Turn("assistant", [Prose(reply)]), Turn("user", [Prose(problem)])]


def _closing(ask: Ask, calls: int, undeclared: int) -> str:
    """Told only to correct a function that it invented, a model calls a real one that does something else."""
    if not calls:
        return _REPLY_AGAIN
    if 0 < undeclared < calls:
        return f"{_CALLS_AGAIN} {_LEAVE_OUT}"
    if undeclared and ask.choice.mode != "required":
        return _UNLESS_ONE_FITS.format("with the JSON, and no call" if ask.json else _IN_TEXT)
    return _CALLS_AGAIN
