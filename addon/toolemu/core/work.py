"""Work that may take long is a generator, which yields wherever other streams may have their turn."""

from collections.abc import Generator, Iterable
from itertools import batched

type Work[T] = Generator[None, None, T]

_TURNS_AT_A_TIME = 2000  # some 10 ms


def at_once[T](work: Work[T]) -> T:
    """For a caller that cannot pause."""
    while True:
        try:
            next(work)
        except StopIteration as finished:
            result: T = finished.value
            return result


def gathered[T](items: Iterable[T]) -> Work[list[T]]:
    """A list of them, for a pass over a history's turns."""
    done: list[T] = []
    for batch in batched(items, _TURNS_AT_A_TIME, strict=False):
        if done:
            yield
        done += batch
    return done
