"""The text that a client has yet to get, when its reply took several attempts.

It has seen the first attempt's prose up to the first call. Nothing that goes with the final calls is lost,
and nothing is said twice.
"""

import re

from toolemu.core.events import Sign
from toolemu.core.request import Ask
from toolemu.policy.draft import Draft
from toolemu.policy.faults import Judged
from toolemu.policy.loop_guard import identity
from toolemu.prompt import corrections

_SAYS_NONE = re.compile(r".{0,80}\b(?:none|no (?:\w+ )?calls?)\b.{0,80}", re.IGNORECASE)
# What follows the calls of such a reply is a draft, or an invented result.
_NO_PROSE_AFTER = {Sign.MARKUP_AFTER, Sign.INVENTED_RESULT, Sign.ENCLOSED}


class ReplyProse:
    def __init__(self, ask: Ask, attempts: list[Judged]) -> None:
        """`attempts` is the review's own list, which grows."""
        self._ask = ask
        self._attempts = attempts

    def says_there_are_none(self, draft: Draft) -> bool:
        """Whether this is the answer "none", or an empty list, to the question which calls are meant."""
        if not self._doubted() or draft.calls or draft.malformed or draft.sign:
            return False
        is_empty_list = draft.is_empty and bool(draft.as_written) and not draft.has_reasoning
        return is_empty_list or bool(_SAYS_NONE.fullmatch(draft.prose.strip()))

    def _doubted(self) -> Judged | None:
        """The first attempt that was in doubt, if it can stand as an answer in text."""
        if not corrections.may_answer_in_text(self._ask):
            return None
        return next((attempt for attempt in self._attempts if attempt.findings.signs), None)

    def beside_calls(self) -> str:
        if self._ask.json:
            return ""
        last = self._attempts[-1].draft
        confirmed = self._confirmed()
        texts = [confirmed.held_prose, last.held_prose] if confirmed else [last.held_prose]
        prose = self._not_yet_said(texts, confirmed or last)
        is_first_text = not any(attempt.draft.shown for attempt in self._attempts)
        return prose.lstrip("\r\n") if is_first_text else prose

    def _confirmed(self) -> Draft | None:
        """The doubted draft whose calls have come back. The model was told to leave its prose out."""
        doubted = self._doubted()
        if (
            not doubted
            or doubted is self._attempts[-1]
            or _NO_PROSE_AFTER.intersection(doubted.findings.signs)
        ):
            return None
        calls_then, calls_now = (
            set(map(identity, each.draft.calls)) for each in (doubted, self._attempts[-1])
        )
        return doubted.draft if calls_then == calls_now else None

    def without_calls(self) -> str:
        last, doubted = self._attempts[-1], self._doubted()
        if doubted and doubted is not last:
            # The client may have seen half a sentence of it, so the doubted reply is finished first.
            adds_to_it = last.findings.is_clear and not self.says_there_are_none(last.draft)
            addition = last.draft.held_as_text if adds_to_it else ""
            return self._not_yet_said([doubted.draft.held_as_text, addition], doubted.draft)
        drafts = [attempt.draft for attempt in self._attempts]
        draft = next((draft for draft in reversed(drafts) if not draft.is_empty), last.draft)
        return self._not_yet_said([draft.held_as_text], draft)

    def _not_yet_said(self, texts: list[str], source: Draft) -> str:
        """These texts as one, less what would say a thing twice. The first of them is from `source`."""
        seen = "".join(text for attempt in self._attempts for text in attempt.draft.shown)
        unseen = ""
        for position, text in enumerate(texts):
            continues_seen = position == 0 and bool(source.shown)
            unseen += text if continues_seen else _after(seen + unseen, text)
        return unseen


def _after(earlier: str, text: str) -> str:
    """`text`, to follow `earlier`, which it may repeat."""
    if not earlier.strip() or not text.strip():
        return text
    if text.strip() in earlier:
        return ""
    before, _, after = text.partition(earlier.strip())
    rest = f"{before.strip()} {after.strip()}".strip()
    return rest if earlier[-1].isspace() else f"\n\n{rest}"
