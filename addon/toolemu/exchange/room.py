"""Keep an agent going that would stop at a full context.

Its request goes again with fewer old results, until it fits. If the agent compacts its history at a high
prompt count, the reply then has such a count.
"""

from dataclasses import replace

from toolemu.core.errors import ApiError
from toolemu.core.request import Ask
from toolemu.exchange.agents import habits_of
from toolemu.exchange.conversation import Conversation
from toolemu.exchange.link import Link, Step
from toolemu.exchange.overflow import is_overflow
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.route import Route
from toolemu.prompt.old_results import without_old_results


def converse_within_window(
    link: Link, route: Route, ask: Ask, *, holds_all: bool = False
) -> Step[Conversation]:
    """The conversation, which is still to be delivered."""
    conversation = Conversation(link, route, ask, holds_all=holds_all)
    while True:
        try:
            yield from conversation.converse()
            return conversation
        except (ApiError, RejectedError) as failure:
            habits = habits_of(route.request, ask.turns)
            writes_history = route.translated or route.profile.mode == "emulate"
            may_shorten = habits.stops_at_overflow and writes_history and not link.head_sent
            if not (may_shorten and is_overflow(failure) and (turns := without_old_results(ask.turns))):
                raise
        link.abandon_attempt()
        link.outcome.reasks.append("overflow")
        ask = replace(ask, turns=turns)
        conversation = Conversation(link, route, ask, holds_all=holds_all)
        if ask.can_call:  # else it may be the request for the summary
            conversation.usage.least_prompt_tokens = habits.compacts_at_tokens
