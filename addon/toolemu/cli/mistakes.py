"""A user's mistake is one line, and exit status 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from toolemu.capture.flowfile import FlowFileError


class Mistake(click.ClickException):
    exit_code = 2  # 1 is for a mismatch


@contextmanager
def mistakes_about(path: Path) -> Iterator[None]:
    try:
        yield
    except FlowFileError as error:
        raise Mistake(f"{path} {error}") from None
    except OSError as error:
        raise Mistake(f"{path} cannot be written: {error.strerror}") from None
