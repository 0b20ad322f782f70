"""What `show`, `replay` and `scrub` share: finding flow files, and naming the one that is unusable."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolemu.capture.flowfile import FlowFileError
from toolemu.cli.mistakes import Mistake


def flow_files(path: Path) -> list[Path]:
    """The file itself, or every *.flow under a folder."""
    files = sorted(path.rglob("*.flow")) if path.is_dir() else [path]
    if not files:
        raise Mistake(f"{path} holds no .flow file")
    return files


@contextmanager
def mistakes_about(path: Path) -> Iterator[None]:
    try:
        yield
    except FlowFileError as error:
        raise Mistake(f"{path} {error}") from None
    except OSError as error:
        raise Mistake(f"{path} cannot be written: {error.strerror}") from None
