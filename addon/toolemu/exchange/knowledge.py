"""What has been learnt about endpoints. No other state outlives a request; it is bounded, and expires."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

MAX_FACTS = 4096


class Key(NamedTuple):
    endpoint: str  # the URL, less the API's own ending
    credential: bytes  # a hash
    api: str
    model: str


@dataclass(frozen=True, slots=True)
class Verdict:
    support: Literal["native", "refused", "dropped", "unparsed", "unclear", "unknown", "no route"]
    why: str

    @property
    def needs_emulation(self) -> bool:
        return self.support in ("refused", "dropped", "unparsed")


@dataclass(slots=True)
class Probe:
    """A probe in flight, which other requests wait for."""

    deadline: float
    verdict: Verdict | None = None


class Memory[T]:
    def __init__(self) -> None:
        self._facts: dict[Key, tuple[T, float]] = {}

    def get(self, key: Key, now: float) -> T | None:
        fact = self._facts.get(key)
        return fact[0] if fact and now < fact[1] else None

    def put(self, key: Key, fact: T, until: float) -> None:
        self._facts.pop(key, None)
        self._facts[key] = fact, until
        if len(self._facts) > MAX_FACTS:
            del self._facts[next(iter(self._facts))]

    def at(self, endpoint: str, credential: bytes, now: float) -> list[tuple[Key, T]]:
        return [
            (key, fact)
            for key, (fact, until) in self._facts.items()
            if key.endpoint == endpoint and key.credential == credential and now < until
        ]


class Knowledge:
    def __init__(self) -> None:
        self.verdicts: Memory[Verdict] = Memory()
        self.chat_only: Memory[bool] = Memory()
        self.concessions: Memory[frozenset[str]] = Memory()
        self.has_met_native = False
        self.probes: dict[Key, Probe] = {}
