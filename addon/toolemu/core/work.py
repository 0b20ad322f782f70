"""Work that may take long is a generator, which yields wherever other streams may have their turn."""

from collections.abc import Generator

type Work[T] = Generator[None, None, T]
