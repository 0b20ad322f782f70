"""Note a lesson about the endpoint of a route, and log it with its evidence the first time."""

import shlex
from typing import Any

from toolemu.core.events import Sign
from toolemu.core.printable import printable
from toolemu.exchange.knowledge import Fact, Key, Lesson
from toolemu.exchange.link import Link
from toolemu.exchange.route import ROUTING_FIELDS, Route
from toolemu.parse.dialects import BARE
from toolemu.policy.draft import Draft
from toolemu.policy.review import Settled
from toolemu.profile import Profile


def learn(link: Link, route: Route, name: str, value: Any, why: str, *, seconds: float | None = None) -> None:
    """With `seconds` the lesson is unsure, and holds only until the endpoint may be examined again."""
    known = lesson_of(link, route, name)
    lasts = link.settings.verdict_ttl if seconds is None else min(seconds, link.settings.verdict_ttl)
    lesson = Lesson(value, why, link.wall_time + lasts, is_sure=seconds is None)
    link.knowledge.learn(_key_for(route, name), name, lesson)
    is_news = not known or (known.value, known.is_sure) != (value, lesson.is_sure)
    if is_news and name in Profile.model_fields:
        verb = "learnt" if lesson.is_sure else "assumed"
        link.log(f"{verb} for {_described(route)}: {setting(name, value)} ({why})")


def lesson_of(link: Link, route: Route, name: str) -> Lesson | None:
    return link.knowledge.lessons(_key_for(route, name), link.wall_time).get(name)


def _key_for(route: Route, name: str) -> Key:
    return route.client_key if name in ROUTING_FIELDS else route.key


def note_unhealed(link: Link, route: Route, why: str) -> None:
    """No emulated call comes back from this endpoint, and nothing that was tried has helped."""
    if not lesson_of(link, route, Fact.UNHEALED):
        command = shlex.join(["toolemu", "probe", route.key.url, "--model", printable(route.model[:100])])
        link.log(f"cannot heal {_described(route)}: {why}. To examine it: {command}")
        learn(link, route, Fact.UNHEALED, True, why)


def note_round_trip(link: Link, route: Route, draft: Draft, settled: Settled) -> None:
    """An emulated reply is evidence too: of a round trip that works, or of one that no longer does."""
    lessons = link.knowledge.lessons(route.key, link.wall_time)
    tag = lessons.get("tag")
    if any(call.dialect != BARE.name for call in settled.calls):
        link.knowledge.forget(route.key, Fact.UNHEALED)
        if tag and not tag.is_sure:
            learn(link, route, "tag", tag.value, "a call of the client's came back")
    elif draft.sign is Sign.UNREAD or (draft.is_empty and not draft.has_reasoning and not draft.was_cut):
        link.outcome.unhealed = True
        note_unhealed(link, route, "a reply stayed empty, or its call unread, however often it was asked for")
        if tag and link.knowledge.may_check_again(route.key, link.wall_time):
            link.knowledge.forget(route.key, "tag")  # so that the next request is probed
    elif not settled.calls:
        link.outcome.unhealed = Fact.UNHEALED in lessons


def setting(name: str, value: Any) -> str:
    """As a rule of toolemu_profile would give it."""
    if isinstance(value, bool):
        return f"{name}={str(value).lower()}"
    return f"{name}={','.join(value) if isinstance(value, tuple) else value}"


def _described(route: Route) -> str:
    return f"{route.model[:100]!r} at {route.key.url}"
