"""Find a form of the prompt in which an emulated call reaches the model and comes back.

Each canary's reply shows what to try next:

    the call, in its tags                  nothing: this form works
    the call in escaped tags, twice        decode the replies
    the call without them, or no text      another tag, as this one is swallowed or renamed
    other text                             no system message, as the model may not have seen it
"""

import html
from enum import Enum, auto

from toolemu.core import tags
from toolemu.core.events import Call
from toolemu.exchange.canary import Canary, Echo, UnsureError
from toolemu.exchange.knowledge import Fact
from toolemu.exchange.learning import learn, note_unhealed
from toolemu.exchange.link import Link, Step
from toolemu.exchange.route import Route
from toolemu.parse import parse
from toolemu.parse.dialects import BARE

SPARE_TAGS = ("action_call", "[action_call]")


class _Seen(Enum):
    CALL = auto()
    ESCAPED = auto()
    MANGLED = auto()
    NOTHING = auto()
    OTHER_TEXT = auto()


_MEANS = {
    _Seen.ESCAPED: "came back escaped",
    _Seen.MANGLED: "came back without its tags",
    _Seen.NOTHING: "came back as no text at all",
    _Seen.OTHER_TEXT: "was not made",
}


def prove_round_trip(link: Link, canary: Canary, route: Route, first: Echo | None) -> Step[None]:
    """Learn the tag, and whatever else it takes. `first` is the route's echo, if there is one already."""
    echo = first or (yield from canary.offer_in_prompt(route))
    start = route = echo.route
    spares = [] if "tag" in route.chosen else [tag for tag in SPARE_TAGS if tag != route.profile.tag]
    failures: list[_Seen] = []
    escaped: list[Route] = []
    while (seen := _read(echo, canary)) is not _Seen.CALL:
        failures.append(seen)
        if seen is _Seen.ESCAPED:
            escaped.append(route)
            if (len(escaped) > 1 or not spares) and "unescape" not in route.chosen:
                route = escaped[0].trying(unescape=True)
                break
        may_lose_system = route.profile.system_role and "system_role" not in route.chosen
        if may_lose_system and (seen is _Seen.OTHER_TEXT or (seen is _Seen.NOTHING and len(failures) > 1)):
            route = route.trying(system_role=False)
        elif spares:
            route = route.trying(tag=spares.pop(0))
        else:
            return _give_up(link, start, route, failures)
        if not canary.requests_left:
            return _give_up(link, start, route, failures)
        echo = yield from canary.offer_in_prompt(route)
        route = echo.route
    changed_both = (
        route.profile.tag != start.profile.tag and route.profile.system_role != start.profile.system_role
    )
    if changed_both and canary.requests_left and _Seen.MANGLED not in failures:
        # A reply whose block is removed looks like one from a model that saw no tools.
        with_system = yield from canary.offer_in_prompt(route.trying(system_role=True))
        if _read(with_system, canary) is _Seen.CALL:
            route = with_system.route
    if set(failures) == {_Seen.OTHER_TEXT} and canary.requests_left:
        # A weak model may just have failed to call, so the first form gets a second chance.
        again = yield from canary.offer_in_prompt(start)
        route = start if _read(again, canary) is _Seen.CALL else route
    return _learn(link, start, route, failures)


def _read(echo: Echo, canary: Canary) -> _Seen:
    said, tag = echo.reply.first, echo.route.profile.tag
    if echo.failed and echo.status >= 500:
        raise UnsureError(f"the probe got HTTP {echo.status}")
    if echo.failed:  # a filter may refuse a prompt that holds the tag
        return _Seen.NOTHING
    is_escaped = _holds_call(html.unescape(said.text), canary, tag) and not _holds_call(
        said.text, canary, tag
    )
    if is_escaped:
        return _Seen.CALL if echo.route.profile.unescape else _Seen.ESCAPED
    only_reasoning = not said.text.strip() and _holds_call(said.reasoning, canary, tag)
    # A call in a fence or a sentence is the model's habit, and still shows that the tag gets through.
    has_tag = tags.opening(tag) in said.text and canary.word in said.text
    if canary.was_called(echo) or has_tag or _holds_call(said.text, canary, tag) or only_reasoning:
        return _Seen.CALL
    if said.was_cut:
        raise UnsureError("the probe's reply was cut off")
    if canary.word in said.text:
        return _Seen.MANGLED
    return _Seen.OTHER_TEXT if said.text.strip() else _Seen.NOTHING


def _holds_call(text: str, canary: Canary, tag: str) -> bool:
    """In any markers that are read. A bare object would be missed as soon as prose came before it."""
    calls = (event for event in parse(text, [canary.tool], tag=tag) if isinstance(event, Call))
    # A model that was never shown the tool may still invent a call, in the tag that the request names.
    return any(canary.word in call.name and call.dialect != BARE.name for call in calls)


def _learn(link: Link, start: Route, route: Route, failures: list[_Seen]) -> None:
    why = "the probe's call came back"
    if failures:
        why = f"the probe's call {', then '.join(_MEANS[seen] for seen in failures)}, and then came back"
    for name in ("system_role", "unescape"):
        if getattr(route.profile, name) != getattr(start.profile, name):
            learn(link, route, name, getattr(route.profile, name), why)
    learn(link, route, "tag", route.profile.tag, why)
    link.knowledge.forget(route.key, Fact.UNHEALED)


def _give_up(link: Link, start: Route, last: Route, failures: list[_Seen]) -> None:
    """Keep the first form, unless the model saw the tool only without the system message."""
    why = f"the probe's call {', then '.join(dict.fromkeys(_MEANS[seen] for seen in failures))}"
    if failures[0] is _Seen.OTHER_TEXT and _Seen.MANGLED in failures:
        learn(link, last, "system_role", last.profile.system_role, why)
    learn(link, start, "tag", start.profile.tag, "no other tag did better")
    note_unhealed(link, start, why)
