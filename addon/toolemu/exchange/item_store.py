"""Lists of items, kept in memory under an id, within a bound on their bytes and their age.

Each turn of a conversation repeats the items of the turn before, so an item is held once, under its digest,
and a list holds only digests. What has gone longest unused makes room. A list that has lost an item is
gone too, so that none comes back with a gap.
"""

import hashlib
from collections import OrderedDict
from typing import Any, NamedTuple

from toolemu.core import jsonio

_DIGEST_BYTES = 16
_BOOKKEEPING_BYTES = 400  # what Python spends on an entry, besides its content

type _Key = tuple[str, str | bytes]  # a scope, and a list's id or an item's digest


class _Entry(NamedTuple):
    content: bytes
    used_at: float


class ItemStore:
    def __init__(self) -> None:
        self.size = 0
        self._entries: OrderedDict[_Key, _Entry] = OrderedDict()

    def keep(self, scope: str, list_id: str, items: list[Any], now: float, max_bytes: int) -> None:
        """A list that could never fit is not kept, and so pushes nothing else out."""
        contents = [jsonio.encode(item) for item in items]
        digests = [hashlib.sha256(content).digest()[:_DIGEST_BYTES] for content in contents]
        entries: dict[str | bytes, bytes] = dict(zip(digests, contents, strict=True))
        entries[list_id] = b"".join(digests)
        if sum(map(_cost, entries.values())) > max_bytes:
            return
        for name, content in entries.items():
            self._remove((scope, name))
            self._entries[scope, name] = _Entry(content, now)
            self.size += _cost(content)
        while self.size > max_bytes:
            self._remove(next(iter(self._entries)))

    def recall(self, scope: str, list_id: str, now: float) -> list[bytes] | None:
        """Each item as JSON."""
        digests = self._use((scope, list_id), now)
        if digests is None:
            return None
        contents = []
        for start in range(0, len(digests), _DIGEST_BYTES):
            content = self._use((scope, digests[start : start + _DIGEST_BYTES]), now)
            if content is None:
                return None
            contents.append(content)
        return contents

    def forget(self, scope: str, list_id: str) -> None:
        """Other lists may hold its items, so those are left to expire."""
        self._remove((scope, list_id))

    def forget_unused_since(self, moment: float) -> None:
        while self._entries and next(iter(self._entries.values())).used_at <= moment:
            self._remove(next(iter(self._entries)))

    def _use(self, key: _Key, now: float) -> bytes | None:
        entry = self._entries.pop(key, None)
        if entry is None:
            return None
        self._entries[key] = _Entry(entry.content, now)
        return entry.content

    def _remove(self, key: _Key) -> None:
        if entry := self._entries.pop(key, None):
            self.size -= _cost(entry.content)


def _cost(content: bytes) -> int:
    return len(content) + _BOOKKEEPING_BYTES
