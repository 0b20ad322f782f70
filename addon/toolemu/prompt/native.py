"""How a model that has tools of its own is asked again.

Its faulty reply is shown as text. As a call with a result it would need the ids, signatures and reasoning
that each vendor demands back, and a call that is not valid JSON could not be shown at all.
"""

from dataclasses import replace

from toolemu.core.request import Prose, Turn
from toolemu.prompt.spelling import JsonSpelling
from toolemu.prompt.styles import Style

_NO_TEXT = "(No text.)"


class _OwnSpelling(JsonSpelling):
    def form(self, tag: str) -> str:
        return "a real call to one of your tools, and not text that describes one"


def for_own_tools(style: Style) -> Style:
    return replace(style, spelling=_OwnSpelling())


def without_blanks(follow_up: list[Turn]) -> list[Turn]:
    """Some vendors refuse an empty turn, and others a user's turn straight after a result."""
    return [Turn(turn.role, [Prose(_NO_TEXT)]) if turn.is_empty else turn for turn in follow_up]
