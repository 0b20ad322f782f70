"""Check a value against a JSON Schema that a client wrote, which may be sloppy or hostile.

No schema can make this fetch a URL, read a file, or hold the event loop for long. A rule that cannot
be evaluated within those bounds is skipped, and the check is then incomplete.
"""

import time
from dataclasses import dataclass
from typing import Any

from jsonschema import ValidationError

from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.policy.schema.keywords import Skipped, Undecided, findings
from toolemu.policy.schema.prepare import prepared

CALL_SECONDS = 1.0  # of CPU, for one value
REPLY_SECONDS = 3.0  # of CPU, for all the values of one reply
_MAX_PROBLEM_CHARS = 300


@dataclass(frozen=True, slots=True)
class Check:
    problems: str  # in words for the model; empty when none was found
    is_complete: bool  # False when a rule that could have changed the answer was skipped


class Budget:
    """What the checks of one reply share: their time, and the work of preparing each schema."""

    def __init__(self) -> None:
        self.seconds_left = REPLY_SECONDS
        self._schemas: dict[int, tuple[Json, Any]] = {}  # the original is kept so that its id stays its own

    def prepared(self, schema: Json) -> Any:
        if id(schema) not in self._schemas:
            self._schemas[id(schema)] = schema, prepared(schema)
        return self._schemas[id(schema)][1]


def check(text: str, schema: Json, budget: Budget) -> Check:
    began = time.thread_time()
    deadline = began + min(CALL_SECONDS, budget.seconds_left)
    try:
        found = findings(jsonio.loads(text), budget.prepared(schema), deadline)
    except Exception:  # out of time, too deep, or no schema at all
        return Check("", is_complete=False)
    finally:
        budget.seconds_left -= time.thread_time() - began
    problems = "; ".join(_describe(finding) for finding in found if not isinstance(finding, Undecided))
    return Check(problems, is_complete=not any(isinstance(finding, Skipped) for finding in found))


def _describe(error: ValidationError) -> str:
    message = error.message
    if len(message) > _MAX_PROBLEM_CHARS:  # it quotes the whole value, and ends with the fault
        message = f"{message[: _MAX_PROBLEM_CHARS // 3]} … {message[-_MAX_PROBLEM_CHARS // 2 :]}"
    return f"at {error.json_path[:_MAX_PROBLEM_CHARS]}: {message}" if error.absolute_path else message
