"""What is wrong with a finished draft, and what is in doubt.

A fault is known: the model is told what to correct. A doubt is not: the model is asked what it meant.
A draft with neither is clear.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from toolemu.core import tags
from toolemu.core.events import NATIVE, Call, Sign
from toolemu.core.request import Ask, Tool, Turn
from toolemu.core.work import Work
from toolemu.policy.draft import Draft
from toolemu.policy.given import Given, arguments_of, made_up_values
from toolemu.policy.json_mode import check_json
from toolemu.policy.loop_guard import Identity, identity
from toolemu.policy.names import is_another_change, tool_meant_by
from toolemu.policy.origin import Origins, origins_of
from toolemu.policy.validate import Budget, check
from toolemu.profile import Mode
from toolemu.prompt import corrections
from toolemu.prompt.declarations import introduction
from toolemu.prompt.on_demand import is_defined_in
from toolemu.prompt.styles import Style

type Cause = Literal[
    "malformed",
    "unseen",
    "schema",
    "unchecked",
    "undeclared",
    "misnamed",
    "substitute",
    "made_up",
    "overescaped",
    "result_tag",
    "choice",
    "planted",
    "empty",
    "reasoning",
    "json",
]

_NEVER_CALLED_BY_NAME = ("web_", "file_search", "code_", "image_generation", "mcp", "tool_search")
# Valid JSON that is seldom meant: "\\bword", "\\frac", "C:\\temp", and "..." in place of a value.
# Each alternative begins with a plain character, which makes the search five times as fast.
_ODD_VALUE = re.compile(r'''\\(?<!\\\\)(?:\\\\)*+[bf]|"(?<!\\")[A-Za-z]:\\[nrt]|:\s*"(?:\.\.\.|…)"''')


@dataclass(frozen=True, slots=True)
class Fault:
    cause: Cause
    message: str  # for the model


@dataclass(slots=True)
class Findings:
    faults: list[Fault] = field(default_factory=list)
    signs: list[Sign] = field(default_factory=list)
    unchecked: int = 0  # values whose schema could not be evaluated in full

    @property
    def is_clear(self) -> bool:
        return not (self.faults or self.signs)


@dataclass(frozen=True, slots=True)
class Judged:
    draft: Draft
    findings: Findings

    @property
    def has_sound_calls(self) -> bool:
        return bool(self.draft.calls) and self.findings.is_clear and not self.draft.was_cut

    @property
    def causes(self) -> list[str]:
        doubt = ["doubt"] if self.findings.signs else []
        return list(dict.fromkeys([*(fault.cause for fault in self.findings.faults), *doubt]))


class Examiner:
    """Examines the attempts at one reply, in order, since an answer can settle an earlier doubt."""

    def __init__(self, ask: Ask, style: Style, given: Given, mode: Mode) -> None:
        self._ask = ask
        self._style = style
        self._given = given
        self._mode = mode
        self._tools = {tool.name: tool for tool in ask.tools}
        self._planted: set[Identity] = set()  # remembered, so that another spelling does not free one
        self._asked_about: list[Sign] = []  # in the attempt before
        self._repeated_before: dict[Identity, int] = {}
        self._questioned: set[Identity] = set()  # for a made-up value
        self._invented: dict[frozenset[str], str] = {}  # undeclared tools' names, by their calls' values
        self._most_backslashes = 0  # in a row, in the first attempt whose escapes were questioned
        self._prompt: Sequence[Turn] = ()
        self._defined: set[str] = set()  # the tools whose definitions have been found in it
        self._findings = Findings()
        self._budget = Budget()

    def examine(self, draft: Draft, prompt: Sequence[Turn] = ()) -> Work[Findings]:
        """`prompt` is what the model was sent, if its tools were emulated. It may lack a definition."""
        self._prompt = prompt
        self._findings = findings = Findings()
        self._budget = Budget()
        if draft.copies_result and self._mode == "emulate" and not (draft.calls or draft.malformed):
            self._fault("result_tag", corrections.COPIED_RESULT)
            return findings
        for block in draft.malformed:
            self._fault("malformed", corrections.unreadable(block.reason, self._style))
        for call in draft.calls:
            if not self._is_vendors_business(call):
                self._check_call(call)
        calls = [call for call in draft.calls if self._mode == "emulate" or call.dialect != NATIVE]
        if not draft.calls and not draft.malformed:
            self._check_answer(draft)
        # Valid JSON that quotes a call is an answer, and the vendor's own calls need no confirming.
        is_json_answer = self._ask.json and not draft.calls and not findings.faults
        if draft.sign and not is_json_answer and (calls or not draft.calls):
            findings.signs.append(draft.sign)
        if calls:
            self._check_values(calls)
            self._check_result_tags(calls)
            origins = yield from origins_of(calls, self._ask.turns, self._style.tag)
            self._weigh_calls(calls, origins, is_alone=not draft.prose.strip())
        self._check_escaping(draft, calls)
        self._asked_about = findings.signs
        return findings

    def _is_vendors_business(self, call: Call) -> bool:
        """In repair mode that is a call to a tool that the vendor defines, such as Anthropic's `bash`."""
        if call.dialect != NATIVE or self._mode == "emulate":
            return False
        has_vendors_tools = any(not kind.startswith(_NEVER_CALLED_BY_NAME) for kind in self._ask.hosted)
        return self._mode == "native" or (has_vendors_tools and call.name not in self._tools)

    def _fault(self, cause: Cause, message: str) -> None:
        self._findings.faults.append(Fault(cause, message))

    def _check_call(self, call: Call) -> None:
        tool = self._tools.get(call.name)
        if not self._ask.choice.allows(call.name):
            return self._fault("choice", corrections.not_allowed(call.name, self._ask.choice))
        if tool is None:
            return self._check_name(call)
        if invented := self._stands_in_for(call):
            return self._fault("substitute", corrections.substitute(call.name, invented))
        if self._prompt and tool.name not in self._defined:
            if not is_defined_in(self._prompt, tool):  # so its arguments are a guess, even if they fit
                return self._fault("unseen", introduction(tool))
            self._defined.add(tool.name)
        checked = check(call.arguments, tool.schema, self._budget)
        if not checked.is_complete:
            self._findings.unchecked += 1
        if checked.problems:
            self._fault("schema", corrections.off_schema(call.name, checked.problems))
        elif tool.strict and not checked.is_complete:
            self._fault("unchecked", corrections.unchecked(call.name))
        return None

    def _check_name(self, call: Call) -> None:
        """Another tool is suggested only if its name says the same, and it takes these very arguments."""
        will_be_told = len(self._findings.faults) < corrections.MAX_PROBLEMS
        meant = tool_meant_by(call.name, self._ask.tools) if will_be_told else None
        if meant and self._takes(meant, call):
            self._fault("misnamed", corrections.misnamed(call.name, meant.name))
        else:
            self._invented[_values_of(call)] = call.name
            self._fault("undeclared", corrections.undeclared(call.name, self._ask.tools))

    def _stands_in_for(self, call: Call) -> str:
        """Told that there is no `append_file`, a model gives the same values to `write_file`."""
        invented = self._invented.get(_values_of(call), "") if self._invented else ""
        return invented if is_another_change(invented, call.name) else ""

    def _takes(self, tool: Tool, call: Call) -> bool:
        closed_schema = {"additionalProperties": False} | tool.schema
        return not check(call.arguments, closed_schema, self._budget).problems

    def _check_values(self, calls: list[Call]) -> None:
        """A weak model repeats anything. So a call that comes back is meant only if the user invited it."""
        suspects = {identity(call): values for call in calls if (values := made_up_values(call, self._given))}
        for suspect, values in suspects.items():
            if not (suspect in self._questioned and self._given.invites_specimens):
                self._fault("made_up", corrections.made_up(values[0]))
        self._questioned.update(suspects)

    def _check_result_tags(self, calls: list[Call]) -> None:
        """Told to copy a file, a model may write `<function_result>4.17</function_result>` into the copy."""
        start = tags.result_start(self._style.tag)
        suspects = (call for call in calls if start in call.arguments)
        is_wrapped = any(value.startswith(start) for call in suspects for _, value in arguments_of(call))
        if is_wrapped and not self._given.mentions(start):
            self._fault("result_tag", corrections.RESULT_TAG)

    def _check_escaping(self, draft: Draft, calls: list[Call]) -> None:
        """Asked to escape `\\d`, a model may write four backslashes. Escaping can only double them."""
        if self._most_backslashes:
            if _longest_backslashes(call.raw for call in calls) > 2 * self._most_backslashes + 1:
                self._fault("overescaped", corrections.OVERESCAPED)
        elif draft.malformed or Sign.ODD_VALUE in self._findings.signs:
            self._most_backslashes = _longest_backslashes([draft.as_written])

    def _check_answer(self, draft: Draft) -> None:
        if draft.has_other_answer:
            return
        if draft.is_empty and (draft.has_reasoning or draft.as_written):
            self._fault("reasoning", corrections.NO_REPLY)
        elif draft.is_empty:
            self._fault("empty", corrections.EMPTY)
        elif self._ask.choice.mode == "required":
            self._fault("choice", corrections.no_call(self._ask.choice))
        elif self._ask.json:
            checked = check_json(draft.prose, self._ask.json, self._budget)
            if not checked.is_complete:
                self._findings.unchecked += 1
            if checked.problems:
                self._fault("json", checked.problems)

    def _weigh_calls(self, calls: list[Call], origins: Origins, *, is_alone: bool) -> None:
        signs = self._findings.signs
        self._planted |= origins.planted
        if self._planted and not self._planted.isdisjoint(map(identity, calls)):
            self._fault("planted", corrections.PLANTED)
        if origins.quoted and not (self._asked_about and is_alone):
            signs.append(Sign.QUOTED)
        if Sign.ODD_VALUE not in self._asked_about and any(
            _ODD_VALUE.search(call.arguments) for call in calls
        ):
            signs.append(Sign.ODD_VALUE)
        repeated = _repeated(calls) if self._ask.parallel else {}
        if repeated and repeated != self._repeated_before:
            signs.append(Sign.REPEATED)
        self._repeated_before = repeated


def _values_of(call: Call) -> frozenset[str]:
    return frozenset(value for _, value in arguments_of(call))


def _longest_backslashes(texts: Iterable[str]) -> int:
    return max((len(run) for text in texts for run in re.findall(r"\\+", text)), default=0)


def _repeated(calls: list[Call]) -> dict[Identity, int]:
    counts = Counter(map(identity, calls)) if len(calls) > 1 else Counter()
    return {call: count for call, count in counts.items() if count > 1}
