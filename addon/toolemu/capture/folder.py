"""The capture folder. One thread writes to it, so a slow or full disk never holds up a request."""

import logging
import queue
import re
import secrets
import tempfile
import threading
from datetime import UTC, datetime
from pathlib import Path

from toolemu.capture import flowfile
from toolemu.capture.redact import redacted
from toolemu.capture.transcript import Transcript
from toolemu.settings import MIB

logger = logging.getLogger("toolemu")

_MAX_WAITING_BYTES = 64 * MIB
_OVERHEAD_OF_A_LEG, _OVERHEAD_OF_A_CHUNK = 4096, 48  # about what Python's objects take
_FLUSH_SECONDS = 8
_TRIM_TO = 0.9  # of the cap, so that the folder is not listed again for every file
# Only files named like this are counted and deleted. Such names sort by age.
_OWN_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z_[A-Za-z0-9.-]*_[a-z0-9-]+_[0-9a-f]{6}\.flow")


class CaptureFolder:
    def __init__(self, path: Path, max_bytes: int) -> None:
        """Raises OSError when nothing can be written there."""
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        self.path = path
        self.max_bytes = max_bytes
        self._used = sum(size for _, size in self._own_files())
        self._last_problem = ""
        self._waiting: queue.Queue[tuple[Transcript, str] | None] = queue.Queue()
        self._waiting_bytes = 0  # with the transcript that is being written
        self._counting = threading.Lock()
        self._writer = threading.Thread(target=self._write_all, name="toolemu capture", daemon=True)
        self._writer.start()

    def save(self, transcript: Transcript, cause: str) -> None:
        size = _size_in_memory(transcript)
        with self._counting:
            # An exchange of any size may wait alone.
            has_room = self._waiting_bytes == 0 or self._waiting_bytes + size <= _MAX_WAITING_BYTES
            if has_room:
                self._waiting_bytes += size
        if has_room:
            self._waiting.put((transcript, cause))
        else:
            self._complain("the disk is not keeping up")

    def close(self) -> None:
        """Write what is waiting, unless the disk hangs."""
        self._waiting.put(None)
        self._writer.join(_FLUSH_SECONDS)

    def _write_all(self) -> None:
        for transcript, cause in iter(self._waiting.get, None):
            try:
                self._write(_name(transcript, cause), flowfile.to_bytes([redacted(transcript)]))
            except OSError as error:
                self._complain(error.strerror or type(error).__name__)
            except Exception as error:  # its text may quote the conversation
                self._complain(type(error).__name__)
            with self._counting:
                self._waiting_bytes -= _size_in_memory(transcript)

    def _write(self, name: str, data: bytes) -> None:
        if len(data) > self.max_bytes:
            self._complain("it is larger than toolemu_capture_max_bytes")
            return
        self.path.mkdir(mode=0o700, exist_ok=True)  # clearing out captures by deleting the folder is fine
        if self._used + len(data) > self.max_bytes:
            self._trim(int(self.max_bytes * _TRIM_TO) - len(data))
        flowfile.write_privately(self.path / name, data)
        self._used += len(data)
        self._last_problem = ""
        logger.info("toolemu: captured %s", self.path / name)

    def _trim(self, size_wanted: int) -> None:
        files = self._own_files()
        self._used = sum(size for _, size in files)
        for path, size in files:
            if self._used <= size_wanted:
                break
            path.unlink(missing_ok=True)
            self._used -= size

    def _own_files(self) -> list[tuple[Path, int]]:
        """Oldest first, with their sizes."""
        paths = sorted(path for path in self.path.iterdir() if _OWN_NAME.fullmatch(path.name))
        return [(path, path.stat().st_size) for path in paths if path.is_file()]

    def _complain(self, problem: str) -> None:
        if problem != self._last_problem:
            self._last_problem = problem
            logger.warning("toolemu: an exchange was not captured: %s", problem)


def _size_in_memory(transcript: Transcript) -> int:
    size = 0
    for leg in (transcript.client, *transcript.upstream):
        size += _OVERHEAD_OF_A_LEG + len(leg.request.body)
        size += sum(_OVERHEAD_OF_A_CHUNK + len(chunk) for chunk in leg.chunks)
    return size


def _name(transcript: Transcript, cause: str) -> str:
    finished = datetime.fromtimestamp(transcript.began + transcript.outcome.seconds, UTC)
    stamp = f"{finished:%Y%m%dT%H%M%S}.{finished.microsecond // 1000:03}Z"
    model = re.sub(r"[^A-Za-z0-9.]+", "-", transcript.outcome.model[:40])
    return f"{stamp}_{model}_{cause}_{secrets.token_hex(3)}.flow"
