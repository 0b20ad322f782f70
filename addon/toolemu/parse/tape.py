"""The reply as a tape that readers walk along, unaware of chunks.

A reader is a generator. Each primitive here suspends it until the answer can no longer change,
so every split of a reply reads alike. Only an undecided marker is carried from chunk to chunk.
"""

import re
from collections.abc import Generator
from io import SEEK_END, StringIO

from toolemu.core.events import Parsed, Reasoning, Text
from toolemu.parse.markers import Found, Markers

type Live = type[Text] | type[Reasoning]
# What a suspended reader waits for, and as what the text before that streams. None: any text.
type Waiting = tuple[re.Pattern[str], Live | None] | None
type Reading[T] = Generator[Waiting, None, T]

SPACE = re.compile(r"\s*")
BLANKS = re.compile(r"[ \t]*")
QUOTES = frozenset("\"'`")
DEPTH_CHANGE = {**dict.fromkeys("{[(", 1), **dict.fromkeys("}])", -1)}
_AFTER_WORD = re.compile(r"[\w,] +\(?\Z")
_LOOK_BEHIND = 120
_LOOKS_AT_A_TIME = 2000  # some 10 ms


class Tape:
    def __init__(self) -> None:
        self.events: list[Parsed] = []
        self.ended = False
        self._whole = StringIO(newline="")
        self._window = ""  # the end of `_whole`, from offset `_base` on
        self._base = 0
        self._at = 0
        self._furthest = 0
        self._reread = 0
        self._looks_since_end = 0

    def extend(self, passed: str, text: str) -> None:
        """Add `text`, after `passed`, which the waiting reader had no need to see."""
        self._whole.seek(0, SEEK_END)
        self._whole.write(passed + text)
        self._base += self._at + len(passed)
        self._window = self._window[self._at :] + text
        self._at = 0

    @property
    def offset(self) -> int:
        return self._base + self._at

    @property
    def over_reread_budget(self) -> bool:
        """Whether going back has cost so much that more of it would not be linear."""
        return self._reread > 8 * self._furthest + 4096

    def seek(self, offset: int) -> None:
        if offset < self.offset:
            self._furthest = max(self._furthest, self.offset)
            self._reread += self.offset - offset
        if offset < self._base:
            self._whole.seek(offset)
            self._window, self._base = self._whole.read(), offset
        self._at = offset - self._base

    def step(self, live: Live | None = None) -> None:
        if live:
            self.events.append(live(self._window[self._at]))
        self._at += 1

    def slice(self, start: int, end: int) -> str:
        if start >= self._base:
            return self._window[start - self._base : end - self._base]
        self._whole.seek(start)
        return self._whole.read(end - start)

    def since(self, start: int) -> str:
        return self.slice(start, self.offset)

    def before(self, offset: int) -> str:
        """A bounded stretch of the text that ends at `offset`. The reply begins after a newline."""
        return (
            self.slice(offset - _LOOK_BEHIND, offset)
            if offset > _LOOK_BEHIND
            else "\n" + self.slice(0, offset)
        )

    def line_before(self, offset: int) -> str:
        return self.before(offset).rpartition("\n")[2]

    def starts_line(self, offset: int) -> bool:
        return not self.line_before(offset).strip(" \t")

    def in_sentence(self, offset: int) -> bool:
        return bool(_AFTER_WORD.search(self.before(offset)[-8:]))

    def emit(self, kind: Live, start: int) -> None:
        if start < self.offset:
            self.events.append(kind(self.since(start)))

    def skip_buffered(self, pattern: re.Pattern[str]) -> None:
        """Pass what `pattern` matches in the text at hand. A short cut: it must decide nothing."""
        if match := pattern.match(self._window, self._at):
            self._at = match.end()

    def peek(self) -> Reading[str]:
        """The next character, or "" at the end of the reply."""
        while self._at == len(self._window) and not self.ended:
            yield None
        return self._window[self._at : self._at + 1]

    def peek_at(self, offset: int, skipping: re.Pattern[str] | None = None) -> Reading[str]:
        here = self.offset
        self.seek(offset)
        if skipping:
            yield from self.run(skipping)
        char = yield from self.peek()
        self.seek(here)
        return char

    def run(self, characters: re.Pattern[str]) -> Reading[str]:
        """Consume a run of characters of one class."""
        start = self.offset
        self.skip_buffered(characters)
        while self._at == len(self._window) and not self.ended:
            yield None
            self.skip_buffered(characters)
        return self.since(start)

    def skip_to(self, stop: re.Pattern[str], live: Live | None = None) -> Reading[str]:
        """Move to the next match of `stop` and return its first character, or "" at the end."""
        while True:
            match = stop.search(self._window, self._at)
            end = match.start() if match else len(self._window)
            if live and end > self._at:
                self.events.append(live(self._window[self._at : end]))
            self._at = end
            if match or self.ended:
                return self._window[end : end + 1]
            yield stop, live

    def look[T](self, markers: Markers[T]) -> Reading[Found[T] | None]:
        """The marker that begins here, if any."""
        if self.ended:  # no chunk divides the work any more, and a reader may go back over the whole reply
            self._looks_since_end += 1
            if self._looks_since_end % _LOOKS_AT_A_TIME == 0:
                yield None
        while match := markers.pattern.match(self._window, self._at, partial=True):
            if not match.partial:
                return markers.found(match, self._base)
            if self.ended:
                break
            yield None
        return None

    def take[T](self, markers: Markers[T]) -> Reading[Found[T] | None]:
        if found := (yield from self.look(markers)):
            self.seek(found.end)
        return found

    def find[T](self, markers: Markers[T], live: Live | None = None) -> Reading[Found[T] | None]:
        """Move to the next of these markers, none of which may begin with a hole."""
        while (yield from self.skip_to(markers.initials, live)):
            if found := (yield from self.look(markers)):
                return found
            self.step(live)
        return None

    def take_cut[T](self, markers: Markers[T]) -> Reading[str]:
        """Consume a marker that the end of the reply cut short."""
        start = self.offset
        whole = yield from self.look(markers)
        if not whole and markers.pattern.match(self._window, self._at, partial=True):
            self._at = len(self._window)
        return self.since(start)
