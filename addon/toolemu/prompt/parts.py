"""What a model is told when the length limit has cut off its call."""

from toolemu.core import jsonio
from toolemu.core.request import Turn
from toolemu.prompt.corrections import follow_up

_QUOTED_CHARS = 120

# The client keeps only the reply that it gets, so the model's own sentence is all that recalls the rest.
_IN_PARTS = (
    "Do not continue it. Do the work in smaller parts: make one new, complete call now, "
    "of less than half that length, and the next part after its result. "
    "Change an existing file by small edits, and never replace it with a part of its text. "
    "Before the call, say in one sentence which parts are still to come."
)


def in_smaller_parts(prose: str, call: str, reply_chars: int) -> list[Turn]:
    """Only the call's start is quoted. The rest would be billed again, and would invite a continuation."""
    problem = (
        f"The length limit cut your reply off after {reply_chars} characters, so no call was run. "
        f"The last call began: {jsonio.dumps(call[:_QUOTED_CHARS])}"
    )
    return follow_up(prose, [problem], _IN_PARTS)
