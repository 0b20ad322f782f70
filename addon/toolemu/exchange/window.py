"""Notice a prompt that the gateway cut without a word, and make that the API's error for a full context.

A token count far below the prompt's length is the sign, but cached tokens may be left out of a count too.
So the prompt is sent once more, padded and with its start changed so that no cache holds it, for one token.
If the count does not grow with the padding, the gateway reads only so much.
"""

import math
from dataclasses import replace

from toolemu.apis.fold import fold_body
from toolemu.core import errors
from toolemu.core.errors import ApiError
from toolemu.core.jsonio import Json
from toolemu.core.request import Prose, Turn
from toolemu.exchange.adapt import with_token_limit
from toolemu.exchange.knowledge import Fact
from toolemu.exchange.learning import learn, lesson_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.outgoing import Outgoing
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.remedies import smaller_tool_budget
from toolemu.exchange.route import Route
from toolemu.exchange.sending import accepted, send
from toolemu.prompt import notes

_MOST_CHARS_PER_TOKEN = 6
_USUAL_CHARS_PER_TOKEN = 4
_SMALLEST_WINDOW = 1000  # a lower count is a gateway's placeholder
_RESERVED_TOKENS = 8  # by which a cut prompt may differ from the window
_FEW_TOKENS = 16  # the least that every API lets a request ask for
# Long enough for an agent's retry, which then gets a real 400, and short since the user may raise the window.
_REFUSE_SECONDS = 120


def refuse_if_known_too_long(link: Link, route: Route, chars: int) -> None:
    cut = lesson_of(link, route, Fact.CUTS_CHARS)
    if cut and chars >= cut.value:
        raise _overflow(chars, cut.value // _MOST_CHARS_PER_TOKEN)


def check_prompt_was_read(link: Link, route: Route, outgoing: Outgoing, usage: Json) -> Step[None]:
    count, chars = route.upstream.most_prompt_tokens(usage), outgoing.prompt_chars
    if not _looks_cut(count, chars):
        return
    read_whole = lesson_of(link, route, Fact.READS_CHARS)
    if read_whole and chars < 2 * read_whole.value:
        return
    recount = yield from _recount(link, route, outgoing)
    if recount is None:
        return
    if recount - count > notes.PADDING_WORDS / 2:
        learn(link, route, Fact.READS_CHARS, chars, "its count grew with the prompt")
        return
    why = f"it counted {count:,} tokens in {chars:,} characters, and no more in a longer prompt"
    link.log(f"{route.model[:100]!r} at {route.key.url} cuts prompts: {why}")
    learn(link, route, Fact.CUTS_CHARS, chars, why, seconds=_REFUSE_SECONDS)
    if budget := smaller_tool_budget(route, count):
        learn(link, route, "tool_budget", budget, why)
    raise _overflow(chars, count)


def _looks_cut(count: int, chars: int) -> bool:
    """A slight cut shows only as a count that is the size of a window, which is a power of two."""
    if count < _SMALLEST_WINDOW:
        return False
    is_a_window = abs(count - 2 ** round(math.log2(count))) <= _RESERVED_TOKENS
    return chars > count * (_USUAL_CHARS_PER_TOKEN if is_a_window else _MOST_CHARS_PER_TOKEN)


def _recount(link: Link, route: Route, outgoing: Outgoing) -> Step[int | None]:
    turns, deadline = _padded(outgoing.turns), link.now + link.settings.timeout

    def begin(route: Route) -> Step[bytes]:
        body = with_token_limit(outgoing.with_turns(route, turns), route.upstream, _FEW_TOKENS)
        body.pop("thinking", None)  # its budget would not fit
        head = yield from send(link, route, route.build_request(body), probe_until=deadline)
        return link.plain((yield from link.read_body(head)))

    try:
        _, body = yield from accepted(link, route, begin, probe_until=deadline)
    except RejectedError, ApiError, TimeoutError:
        return None
    return route.upstream.most_prompt_tokens(fold_body(route.upstream, body).usage) or None


def _padded(turns: list[Turn]) -> list[Turn]:
    """The padding goes in the oldest message, which is the first that a gateway drops."""
    padded = list(turns)
    oldest = next((position for position, turn in enumerate(turns) if turn.role == "user"), 0)
    for position, text in ((oldest, notes.PADDING), (0, notes.uncached(""))):
        padded[position] = replace(padded[position], parts=[Prose(text), *padded[position].parts])
    return padded


def _overflow(chars: int, read: int) -> ApiError:
    return errors.context_overflow(chars // _USUAL_CHARS_PER_TOKEN, read)
