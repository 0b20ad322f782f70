"""What has been learnt, as a file in mitmproxy's confdir. docs/profiles.md describes the format.

It is only a cache: whatever goes wrong with it costs a probe, and never a request. A write replaces the
file whole, so a crash leaves the old one. It is made under a lock, and changes only the entries that this
process has changed, so two processes keep each other's.
"""

import logging
import time
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel

from toolemu.capture.flowfile import write_privately
from toolemu.core import jsonio
from toolemu.exchange.knowledge import MAX_ENTRIES, Key, Knowledge, Lesson
from toolemu.profile import Profile

NAME = "toolemu-profiles.json"
VERSION = 1
_LOCK_SECONDS = 0.5

type Entries = dict[Key, dict[str, Lesson]]

logger = logging.getLogger("toolemu")


class NewerFormatError(OSError):
    """A later toolemu wrote the file, and it must not be written over."""


class _Entry(BaseModel):
    scope: str
    url: str
    api: str
    model: str
    lessons: dict[str, Lesson]


class _File(BaseModel):
    version: Literal[1]
    profiles: list[_Entry]


def path_in(confdir: str) -> Path:
    return Path(confdir).expanduser() / NAME


def read(path: Path) -> Entries:
    """The lessons that still hold. Raises OSError, or ValueError for a damaged file."""
    try:
        document = jsonio.object_in(path.read_bytes()) or {}
    except FileNotFoundError:
        return {}
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise NewerFormatError(0, f"it has format {version}, and this toolemu reads {VERSION}")
    entries: Entries = {}
    for entry in _File.model_validate(document).profiles:
        now = time.time()
        if lessons := {
            name: _checked(name, each) for name, each in entry.lessons.items() if each.until > now
        }:
            entries[Key(entry.scope, entry.url, entry.api, entry.model)] = lessons
    return entries


def _checked(name: str, lesson: Lesson) -> Lesson:
    value: Any = lesson.value
    if name in Profile.model_fields:
        value = getattr(Profile.model_validate({name: value}), name)
    elif not isinstance(value, int):
        raise ValueError(f"{name} is not a number")
    return Lesson(value, lesson.why, lesson.until, lesson.is_sure)


def update(path: Path, changes: Entries, *, keeping: tuple[str, ...] = ()) -> None:
    """Replace these entries, but for the lessons to keep. One with no lessons is removed. Raises OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock"), _LOCK_SECONDS, mode=0o600):
        try:
            saved = read(path)
        except ValueError:
            saved = {}
        others = {key: lessons for key, lessons in saved.items() if key not in changes}
        changes = {key: jsonio.only(saved.get(key, {}), *keeping) | new for key, new in changes.items()}
        entries = [
            _Entry(**key._asdict(), lessons=lessons) for key, lessons in (others | changes).items() if lessons
        ]
        document = _File(version=1, profiles=entries[-MAX_ENTRIES:]).model_dump()
        write_privately(path, jsonio.encode(document))


class ProfileFile:
    """Keeps a running proxy's knowledge and the file in step."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._confdir = ""
        self._path = Path(NAME)
        self._stamp: tuple[int, int] | None = None  # of the file as it was last read
        self._unsaved: Entries = {}
        self._has_complained = False

    def current(self, confdir: str) -> Knowledge:
        """With whatever another process has learnt or forgotten since."""
        if confdir != self._confdir:
            self._confdir, self._path = confdir, path_in(confdir)
        try:
            status = self._path.stat()
            stamp = status.st_ino, status.st_mtime_ns
        except OSError:
            stamp = None
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self._knowledge.replace_all(read(self._path) | self._unsaved)
            except (OSError, ValueError) as error:
                self._complain("read", error)
        return self._knowledge

    def save(self) -> None:
        if changes := self._knowledge.take_changes():
            self._unsaved = dict(list((self._unsaved | changes).items())[-MAX_ENTRIES:])
            try:
                update(self._path, self._unsaved)
                self._unsaved = {}
            except OSError as error:
                self._complain("written", error)

    def _complain(self, verb: str, error: Exception) -> None:
        if not self._has_complained:
            self._has_complained = True
            logger.warning(
                "toolemu: %s cannot be %s: %s. It costs a probe.", self._path, verb, reason_for(error)
            )


def reason_for(error: Exception) -> str:
    if not isinstance(error, OSError):
        return "it is damaged"
    return error.strerror or "another process has it locked"
