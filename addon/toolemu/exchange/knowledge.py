"""What has been learnt about endpoints. It is bounded, and expires.

No other state outlives a request but the stored Responses, which ride along here and are never saved.

A lesson is named after the field of `Profile` that it sets. The others are each a `Fact`.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple

from toolemu import wire
from toolemu.exchange.item_store import ItemStore

MAX_ENTRIES = 4096
_FIRST_BACK_OFF_SECONDS = 60
_BACK_OFF_FACTOR = 4
_MAX_BACK_OFF_STEPS = 6  # nearly three days


class Fact(StrEnum):
    COUNTS_TOOLS = auto()  # native tools show in the endpoint's token counts
    IS_OLLAMA = auto()  # so its model may have a system prompt of its own
    UNHEALED = auto()  # no emulated call made the round trip
    READS_CHARS = auto()  # a prompt of so many characters was read whole
    CUTS_CHARS = auto()  # and one of so many was cut


class Key(NamedTuple):
    scope: str  # stands for the URL and the credentials, and reveals neither
    url: str  # for people: the base URL, less any segment that may be a key
    api: str
    model: str

    @classmethod
    def of(cls, request: wire.Request, base_path: str, api: str, model: str) -> Key:
        parts = [f"{request.origin}{base_path}".encode(errors="replace"), *request.credentials]
        scope = hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]
        segments = (segment if wire.is_harmless_segment(segment) else "…" for segment in base_path.split("/"))
        return cls(scope, request.origin + "/".join(segments), api, model[:256])


@dataclass(frozen=True, slots=True)
class Lesson:
    value: Any
    why: str  # the evidence, in our own words, so that it holds no key or content
    until: float  # in seconds since the epoch
    is_sure: bool = True  # else it only holds until the next probe


class Knowledge:
    def __init__(self) -> None:
        self.probes: dict[Key, float] = {}  # those in flight, with their deadlines
        self.suspects: set[Key] = set()  # endpoints that were native, and then seemed to drop tools
        self.has_met_native = False
        self.items = ItemStore()
        self._entries: dict[Key, dict[str, Lesson]] = {}
        self._changed: set[Key] = set()
        self._back_offs: Counter[Key] = Counter()
        self._next_checks: dict[Key, float] = {}
        self._answered: dict[Key, None] = {}

    def lessons(self, key: Key, now: float) -> dict[str, Lesson]:
        return {name: lesson for name, lesson in self._entries.get(key, {}).items() if now < lesson.until}

    def in_scope(self, scope: str, now: float) -> dict[Key, dict[str, Lesson]]:
        return {key: self.lessons(key, now) for key in self._entries if key.scope == scope}

    def learn(self, key: Key, name: str, lesson: Lesson) -> None:
        self._put(key, {**self._entries.get(key, {}), name: lesson})
        self._changed.add(key)

    def forget(self, key: Key, *names: str) -> None:
        lessons = self._entries.get(key, {})
        if not lessons.keys().isdisjoint(names):
            self._put(key, {name: lesson for name, lesson in lessons.items() if name not in names})
            self._changed.add(key)

    def _put(self, key: Key, lessons: dict[str, Lesson]) -> None:
        _put_bounded(self._entries, key, lessons)
        self.has_met_native |= "mode" in lessons and lessons["mode"].value == "native"

    def back_off(self, key: Key) -> float:
        """How long to wait before the endpoint is examined again. It grows each time that it is asked."""
        steps = self._back_offs[key]
        _put_bounded(self._back_offs, key, min(steps + 1, _MAX_BACK_OFF_STEPS))
        return float(_FIRST_BACK_OFF_SECONDS * _BACK_OFF_FACTOR**steps)

    def may_check_again(self, key: Key, now: float) -> bool:
        """Whether a sure lesson may be put to the test now. After a yes, the next waits for a back-off."""
        if now < self._next_checks.get(key, now):
            return False
        _put_bounded(self._next_checks, key, now + self.back_off(key))
        return True

    def note_answer(self, key: Key) -> None:
        _put_bounded(self._answered, key, None)

    def has_answered(self, key: Key) -> bool:
        """Whether this route has ever served a request, and so cannot be missing."""
        return key in self._answered

    def take_changes(self) -> dict[Key, dict[str, Lesson]]:
        if not self._changed:
            return {}
        changed, self._changed = self._changed, set()
        return {key: self._entries.get(key, {}) for key in changed}

    def replace_all(self, entries: dict[Key, dict[str, Lesson]]) -> None:
        self._entries = {}
        for key, lessons in entries.items():
            self._put(key, lessons)


def _put_bounded[T](entries: dict[Key, T], key: Key, value: T) -> None:
    """The entry that has gone longest unchanged makes room."""
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > MAX_ENTRIES:
        del entries[next(iter(entries))]
