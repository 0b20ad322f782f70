"""Work that may take long is a generator, which yields wherever other streams may have their turn."""

from collections.abc import Generator, Iterable, Iterator
from itertools import batched

type Work[T] = Generator[None, None, T]

_TURNS_AT_A_TIME = 2000  # some 10 ms


class Pauses[T]:
    """Iterate over it to do the work. Its `result` is then there."""

    def __init__(self, work: Work[T]) -> None:
        self._work = work
        self.result: T

    def __iter__(self) -> Iterator[None]:
        self.result = yield from self._work


def at_once[T](work: Work[T]) -> T:
    """For a caller that cannot pause."""
    pauses = Pauses(work)
    for _ in pauses:
        pass
    return pauses.result


def gathered[T](items: Iterable[T]) -> Work[list[T]]:
    """A list of them, for a pass over a history's turns."""
    done: list[T] = []
    for batch in batched(items, _TURNS_AT_A_TIME, strict=False):
        if done:
            yield
        done += batch
    return done
