"""After each attempt: ask again, or settle on the one coherent reply that the client gets."""

from dataclasses import dataclass, field

from toolemu.core.errors import ApiError
from toolemu.core.events import Call, End
from toolemu.core.request import Ask, Turn
from toolemu.policy.draft import Block, Cause, Draft, Fault
from toolemu.policy.loop_guard import identity, repetition
from toolemu.prompt.corrections import correction, reminder
from toolemu.settings import Settings

_MAX_FAULTS_TOLD = 8


@dataclass(frozen=True, slots=True)
class Reask:
    cause: Cause
    follow_up: list[Turn] = field(default_factory=list)  # none: the request goes again unchanged
    model: str = ""


@dataclass(frozen=True, slots=True)
class Settled:
    text: str  # what the client has yet to see of the prose
    calls: list[Call]
    end: End
    unchecked: int


class Review:
    """Follows one choice of a reply through its attempts."""

    def __init__(self, ask: Ask, settings: Settings, *, may_reask: bool) -> None:
        self._ask = ask
        self._settings = settings
        self._retries = settings.retries if may_reask else 0
        self._fallback = settings.fallback_model if may_reask else ""
        self._guards_loops = self._retries > 0 and ask.choice.mode == "auto"
        self._drafts: list[Draft] = []
        self._faults: list[Fault] = []

    def judge(self, draft: Draft) -> Reask | None:
        self._drafts.append(draft)
        self._faults = [] if draft.was_cut else draft.faults()
        if not self._faults:
            return self._break_loop(draft)
        cause = self._faults[0].cause
        if self._ask.json and "".join(draft.shown).strip():
            return None  # nothing can be spliced onto half a JSON value
        if self._retries:
            self._retries -= 1
            return Reask(cause, [] if cause == "empty" else self._correction(draft))
        if cause == "reasoning":
            draft.adopt_calls_in_reasoning()
            self._faults = draft.faults()
        if draft.is_empty and self._fallback:
            model, self._fallback = self._fallback, ""
            return Reask(cause, model=model)
        return None

    def _correction(self, draft: Draft) -> list[Turn]:
        problems = [fault.message for fault in self._faults[:_MAX_FAULTS_TOLD]]
        undeclared = sum(fault.cause == "undeclared" for fault in self._faults)
        return correction(
            self._ask, _as_written(draft), problems, calls=len(draft.blocks), undeclared=undeclared
        )

    def _break_loop(self, draft: Draft) -> Reask | None:
        calls = [block.call for block in draft.blocks if block.call]
        if not self._guards_loops or not calls or draft.was_cut:
            return None
        problem = repetition(self._ask.turns, calls)
        if not problem:
            return None
        self._guards_loops = False
        return Reask("loop", reminder(_as_written(draft), problem))

    def settle(self, *, enforce: bool = True) -> Settled:
        """The rest of the reply, or the error that it ends in."""
        draft = next((draft for draft in reversed(self._drafts) if not draft.is_empty), self._drafts[-1])
        blocks = self._with_kept(draft)
        calls = [block.call for block in blocks if block.call]
        if self._faults and enforce:
            problem = self._faults[0].message
            if self._ask.json and not calls and self._ask.choice.mode != "required":
                raise ApiError(502, "json_invalid", f"The model gave no valid JSON. It was told: {problem}")
            if self._settings.on_failure == "error":
                raise ApiError(
                    502, "invalid_model_output", f"The model's reply is faulty. It was told: {problem}"
                )
        text = "" if calls and self._ask.json and enforce else self._unseen_text(draft)
        return Settled(text, calls, draft.end or End(), draft.unchecked)

    def _unseen_text(self, draft: Draft) -> str:
        earlier = self._drafts[: self._drafts.index(draft)]
        is_correction = any(not before.is_empty for before in earlier)
        # Prose beside a corrected call is an apology, or says again what the client has seen.
        keeps_prose = not (is_correction and draft.blocks)
        text = "".join(
            (item if keeps_prose else "") if isinstance(item, str) else ("" if item.call else item.raw)
            for item in draft.held
        )
        seen = "".join(text for before in earlier for text in before.shown)
        if not seen.strip() or not text.strip():
            return text
        rest = text.lstrip().removeprefix(seen.strip()).lstrip()
        return rest if seen[-1].isspace() or not rest else f"\n\n{rest}"

    def _with_kept(self, draft: Draft) -> list[Block]:
        """Asked for all its calls again, a model may write only the faulty ones. The sound ones stand."""
        blocks: list[Block] = []
        for attempt in self._drafts[: self._drafts.index(draft) + 1]:
            if not attempt.is_empty:
                blocks = _merged(blocks, attempt.blocks) if self._ask.parallel else attempt.blocks
        return blocks


def _merged(old: list[Block], new: list[Block]) -> list[Block]:
    sound = [block.call for block in old if block.call and not block.fault]
    faulty = [block for block in old if block.fault]
    if not sound or not faulty or len(new) != len(faulty):
        return new
    # A new call to a sound call's tool may be that call reworded, unless the faulty one named that tool too.
    for was, now in zip(faulty, new, strict=True):
        rivals = [call for call in sound if now.call and call.name == now.call.name]
        if (
            now.call
            and rivals
            and (now.call.name not in was.raw or identity(now.call) in map(identity, rivals))
        ):
            return new
    mended = iter(new)
    return [next(mended) if block.fault else block for block in old]


def _as_written(draft: Draft) -> str:
    return "".join(draft.written).strip() or "\n".join(block.raw for block in draft.blocks)
