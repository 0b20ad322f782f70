"""After each attempt: ask again, or settle on the one reply that the client gets.

    clear                      its calls go out, up to the first that needs another's result
    stalled                    it is asked once for its call. If none comes, it stands
    cut by a limit or filter   it is its prose, with its finish reason, unless a smaller call comes whole
    faulty or in doubt         it is asked for again. With no retries left, it is text or an error

Only the last attempt's calls are ever delivered. An earlier attempt contributes nothing but prose.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from toolemu.core.errors import ApiError
from toolemu.core.events import Call, End, Sign
from toolemu.core.request import Ask, Turn
from toolemu.core.work import Work
from toolemu.policy.batch import independent_calls
from toolemu.policy.cut import may_fit_in_parts
from toolemu.policy.draft import Draft
from toolemu.policy.faults import Examiner, Findings, Judged
from toolemu.policy.given import Given
from toolemu.policy.loop_guard import are_same_calls, repeated_round
from toolemu.policy.prose import ReplyProse
from toolemu.policy.stall import has_stalled, says_done
from toolemu.profile import Profile
from toolemu.prompt import corrections
from toolemu.prompt.freeform import with_freeform
from toolemu.prompt.native import for_own_tools
from toolemu.prompt.parts import in_smaller_parts
from toolemu.prompt.styles import style_of
from toolemu.settings import Settings

_MAX_DEFINITION_ROUNDS = 3  # they are not the model's fault, and so do not use up the retries


@dataclass(frozen=True, slots=True)
class Reask:
    cause: str  # a fault's, or "doubt", "cut", "loop" or "stalled"
    follow_up: list[Turn] = field(default_factory=list)  # none: the request goes again unchanged
    model: str = ""
    is_optional: bool = False  # the reply in hand stands if this request fails


@dataclass(frozen=True, slots=True)
class Settled:
    text: str  # what the client has yet to see of the prose
    calls: list[Call]
    end: End
    withheld: list[str]  # why the calls of the last attempt, or what may be calls, are not among them
    unchecked: int


class Review:
    """Follows one choice of a reply through its attempts."""

    def __init__(
        self, ask: Ask, settings: Settings, profile: Profile, *, may_reask: bool, token_limit: int = 0
    ) -> None:
        emulating = profile.mode == "emulate"
        self._ask = ask
        style = style_of(profile)
        self._style = with_freeform(style, ask.tools) if emulating else for_own_tools(style)
        self._token_limit = token_limit
        self._emulating = emulating
        self._is_checked = profile.mode != "native"
        self._fails_with_error = settings.on_failure == "error"
        self._retries = settings.retries if may_reask else 0
        self._definition_rounds = _MAX_DEFINITION_ROUNDS if may_reask else 0
        self._fallback = settings.fallback_model if may_reask else ""
        self._guards_loops = emulating and self._retries > 0 and ask.choice.mode == "auto"
        self._given = Given(ask)
        self._examiner = Examiner(ask, self._style, self._given, profile.mode)
        self._stalled: Judged | None = None
        self._attempts: list[Judged] = []
        self._prose = ReplyProse(ask, self._attempts)

    @property
    def signs(self) -> list[Sign]:
        """Of every attempt."""
        return [sign for attempt in self._attempts for sign in attempt.findings.signs]

    @property
    def final_draft(self) -> Draft:
        """The one that the client's reply is made from."""
        return self._final().draft

    def _final(self) -> Judged:
        last = self._attempts[-1]
        if not self._stalled:
            return last
        takes_a_step = last.has_sound_calls and not says_done(last.draft.prose)
        return last if takes_a_step else self._stalled

    def judge(self, draft: Draft, prompt: Sequence[Turn] = ()) -> Work[Reask | None]:
        is_moot = draft.was_cut or self._prose.says_there_are_none(draft)
        findings = Findings() if is_moot else (yield from self._examiner.examine(draft, prompt))
        attempt = Judged(draft, findings)
        self._attempts.append(attempt)
        may_be_split = self._emulating and self._ask.parallel and attempt.has_sound_calls
        if may_be_split and len({call.name for call in draft.calls}) > 1:
            yield from self._given.take_in()  # its words tell which of these calls may run together
        return self._reask_after(attempt, is_moot=is_moot)

    def _reask_after(self, attempt: Judged, *, is_moot: bool) -> Reask | None:
        draft = attempt.draft
        if draft.has_other_answer and not self._emulating:
            return None  # it may be a built-in tool's call, which has gone out
        if draft.lost_calls:
            return self._ask_in_parts(draft)
        if attempt.findings.is_clear:
            return None if is_moot else self._break_loop(draft) or self._ask_for_step(attempt)
        if self._stalled and not (draft.calls or draft.malformed):
            return None
        cause = attempt.causes[0]
        if self._ask.json and "".join(draft.shown).strip():
            return None  # nothing can be spliced onto half a JSON value
        if "unseen" in attempt.causes and self._definition_rounds:
            self._definition_rounds -= 1
            return Reask("unseen", self._follow_up(attempt))
        if self._retries:
            self._retries -= 1
            follow_up = [] if cause == "empty" else self._follow_up(attempt)
            return Reask(cause, follow_up, is_optional=bool(self._stalled))
        if draft.is_empty and self._fallback:
            model, self._fallback = self._fallback, ""
            return Reask(cause, model=model)
        return None

    def _ask_in_parts(self, draft: Draft) -> Reask | None:
        """Only once, as each reply that is cut bills the whole limit."""
        is_first = self._first_cut() == len(self._attempts) - 1
        chars = len(draft.as_written)
        if not (is_first and self._retries and may_fit_in_parts(draft.end, self._token_limit, chars)):
            return None
        self._retries -= 1
        return Reask("cut", in_smaller_parts(draft.prose, draft.lost_calls[-1].raw, chars), is_optional=True)

    def _first_cut(self) -> int | None:
        return next((index for index, each in enumerate(self._attempts) if each.draft.lost_calls), None)

    def _follow_up(self, attempt: Judged) -> list[Turn]:
        draft, findings = attempt.draft, attempt.findings
        problems = [fault.message for fault in findings.faults]
        if attempt.causes == ["unseen"]:  # shown its guess at the parameters, a model copies that
            request = corrections.call_as_defined(self._style, len(draft.calls))
            return corrections.follow_up(draft.prose, problems, request)
        if findings.signs:
            request = corrections.which_calls(self._ask, self._style, findings.signs)
        else:
            causes = [fault.cause for fault in findings.faults]
            calls = len(draft.calls) + len(draft.malformed)
            undeclared = causes.count("undeclared") + causes.count("substitute")
            request = corrections.try_again(self._ask, calls=calls, undeclared=undeclared)
            if "made_up" in causes:
                request = corrections.FIND_OUT
        return corrections.follow_up(draft.as_written, problems, request)

    def _break_loop(self, draft: Draft) -> Reask | None:
        if not self._guards_loops or not draft.calls:
            return None
        repeated = repeated_round(self._ask.turns)
        if not repeated or not are_same_calls(self._runnable(draft), repeated.calls):
            return None
        self._guards_loops = False
        results = "\n".join(result.text for result in repeated.results)
        return Reask("loop", corrections.follow_up(draft.as_written, [], corrections.loop(results)))

    def _ask_for_step(self, attempt: Judged) -> Reask | None:
        ask, draft = self._ask, attempt.draft
        may_ask = self._emulating and self._retries > 0 and len(self._attempts) == 1
        is_prose = not (draft.calls or draft.has_other_answer or ask.json or ask.prefilled)
        if not (may_ask and ask.can_call and is_prose and has_stalled(draft.prose, ask)):
            return None
        self._stalled = attempt
        self._retries -= 1
        follow_up = corrections.follow_up(draft.as_written, [], corrections.call_or_finish(self._style))
        return Reask("stalled", follow_up, is_optional=True)

    def _runnable(self, draft: Draft) -> list[Call]:
        if not self._ask.parallel:
            return draft.calls[:1]
        return independent_calls(draft.calls, self._given) if self._emulating else draft.calls

    def settle(self) -> Settled:
        """The rest of the reply, or the error that it ends in."""
        last = self._final()
        draft, findings = last.draft, last.findings
        end = draft.end or End()
        if last is self._stalled:
            return Settled(draft.held_prose, [], end, [], findings.unchecked)
        if last.has_sound_calls:
            calls = self._runnable(draft)
            was_split = self._ask.parallel and len(calls) < len(draft.calls)
            withheld = ["dependent"] if was_split else []
            return Settled(self._prose.beside_calls(), calls, end, withheld, findings.unchecked)
        if (cut := self._first_cut()) is not None:
            del self._attempts[cut + 1 :]  # their text may be the other half of the call
            return Settled(self._prose.without_calls(), [], self._attempts[cut].draft.end or end, ["cut"], 0)
        self._fail_if_due(findings)
        has_blocks = bool(draft.calls or draft.malformed or findings.signs)
        withheld = (["cut"] if draft.was_cut else last.causes) if has_blocks else []
        return Settled(self._prose.without_calls(), [], end, withheld, findings.unchecked)

    def _fail_if_due(self, findings: Findings) -> None:
        if findings.is_clear or not self._is_checked:
            return
        told = (
            f"It was told: {findings.faults[0].message}" if findings.faults else "Its calls stayed in doubt."
        )
        if self._ask.json and self._ask.choice.mode != "required":
            raise ApiError(502, "json_invalid", f"The model gave no valid JSON. {told}")
        if findings.faults and self._fails_with_error:
            raise ApiError(502, "invalid_model_output", f"The model's reply is faulty. {told}")
