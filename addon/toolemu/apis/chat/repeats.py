"""Take out the text that a gateway sends more than once, and none that the model wrote more than once.

A gateway repeats in two ways. Its deltas may be cumulative ("Hel", "Hello", "Hello, world"), or its
closing chunk may hold the whole text again. But an honest stream can start alike: "ha", "ha", or "-",
"--". So nothing is dropped on the look of two deltas. They are held until it is known which they are:

    UNSURE       Each delta so far began with the one before. The first went out, and the rest are held.
                 The first delta that does not begin so proves the stream INCREMENTAL, and all that was
                 held goes out. Much evidence makes it CUMULATIVE, and at its end a little is enough.
    INCREMENTAL  Each delta is new text. Nearly every stream is here by its second delta.
    CUMULATIVE   Only the end of each delta is new.
"""

from enum import Enum, auto

from toolemu.core import errors, jsonio

# Evidence is counted in the different characters that were repeated, as "-----" says no more than "-".
_EVIDENCE_AT_END = 4  # "Hello", "Hello there" has it, and "1", "12" does not
_EVIDENCE_MIDWAY = 64  # some eight words of prose
_BEYOND_ONE_TOKEN = 12  # a single delta with so many different characters is no word that is said twice


class _State(Enum):
    UNSURE = auto()
    INCREMENTAL = auto()
    CUMULATIVE = auto()


class NewText:
    """Follows one field of one choice. Each method returns the text that can go out now."""

    def __init__(self) -> None:
        self._state = _State.UNSURE
        self._released: list[str] = []
        self._last = ""  # the last delta
        self._held: list[int] = []  # the deltas' lengths, as each is a prefix of the last
        self._evidence = 0

    @property
    def is_incremental(self) -> bool:
        return self._state is _State.INCREMENTAL

    def feed(self, delta: str) -> str:
        if not delta:
            return ""
        if self._state is _State.INCREMENTAL:
            return self._release(delta)
        if self._state is _State.CUMULATIVE:
            return self._feed_cumulative(delta)
        return self._feed_unsure(delta)

    def feed_closing(self, delta: str) -> str:
        """The delta that comes with the finish reason."""
        if delta and self._state is not _State.CUMULATIVE and not self._held:
            released = "".join(self._released)
            enough = _EVIDENCE_AT_END if len(self._released) > 1 else _BEYOND_ONE_TOKEN
            if delta.startswith(released) and len(set(released)) >= enough:
                return self._release(delta[len(released) :])
        return self.feed(delta) + self.settle()

    def feed_whole(self, text: str) -> str:
        """What is said to be the whole text. Where it differs from the deltas, they stand."""
        settled = self.settle()
        released = "".join(self._released)
        return settled + self._release(text[len(released) :] if text.startswith(released) else "")

    def settle(self) -> str:
        """The field has ended, so what is held must go out as one or the other."""
        if not self._held:
            return ""
        return self._as_cumulative() if self._evidence >= _EVIDENCE_AT_END else self._as_incremental()

    def _feed_unsure(self, delta: str) -> str:
        before = self._last
        if not delta.startswith(before):
            return self._as_incremental() + self._release(delta)
        self._last = delta
        if not before:
            return self._release(delta)
        self._held.append(len(delta))
        is_more_of_the_same = delta.startswith(delta[len(before) :])  # "ha", "haha"
        if not is_more_of_the_same:
            self._evidence += len(set(before))
        return self._as_cumulative() if self._evidence >= _EVIDENCE_MIDWAY else ""

    def _feed_cumulative(self, delta: str) -> str:
        before = self._last
        if before.startswith(delta):  # the same again, or with its end trimmed
            return ""
        if not delta.startswith(before):
            raise errors.bad_upstream("its stream repeats all the text in each delta, and then changed it")
        self._last = delta
        return self._release(delta[len(before) :])

    def _as_incremental(self) -> str:
        held, self._held, self._state = self._held, [], _State.INCREMENTAL
        return self._release("".join(self._last[:length] for length in held))

    def _as_cumulative(self) -> str:
        self._held, self._state = [], _State.CUMULATIVE
        return self._release(self._last[sum(map(len, self._released)) :])

    def _release(self, text: str) -> str:
        if text:
            self._released.append(text)
        return text


def whole_text(deltas: list[str]) -> str:
    """The text of a field whose deltas are all at hand."""
    text = NewText()
    *earlier, last = deltas or [""]
    return "".join(map(text.feed, earlier)) + text.feed_closing(last)


def whole_arguments(deltas: list[str]) -> str:
    """A call's arguments need no guess: the deltas are incremental whenever together they are an object."""
    joined = "".join(deltas)
    if len(deltas) < 2 or jsonio.object_in(joined) is not None:
        return joined
    *earlier, last = deltas
    is_repeat = last.startswith("".join(earlier)) or all(map(last.startswith, earlier))
    return last if is_repeat else joined
