"""Results saved as they come, so that an interrupted run can go on.

The file is JSON Lines: a digest of the run's settings, and then one result a line.
"""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

from toolemu.core.jsonio import Json
from toolemu.lab.client import Reply, ToolCall
from toolemu.lab.eval.runner import Result


class JournalError(Exception):
    """The file cannot hold this run's results."""


class Journal:
    def __init__(self, path: Path, settings: Json) -> None:
        self._path = path
        # A digest, since an option may hold a secret.
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
        header = json.dumps({"toolemu_eval": digest}).encode() + b"\n"
        try:
            with path.open("a+b") as file:
                file.seek(0)
                lines = file.readlines()
                if not lines:
                    file.write(header)
                elif lines[0] != header:
                    raise JournalError(f"{path} is not from a run with this URL, --set and --field")
                elif not lines[-1].endswith(b"\n"):  # the interruption came in the middle of a line
                    file.truncate(file.tell() - len(lines.pop()))
            self.results = [_result(json.loads(line)) for line in lines[1:]]
        except OSError as error:
            raise JournalError(f"cannot use {path}: {error.strerror}") from None
        except ValueError, LookupError, TypeError:
            raise JournalError(f"{path} holds a line that is not a result") from None

    def save(self, result: Result) -> None:
        """A failed request is not saved, so that the next run tries its task again."""
        if result.reply is not None:
            with self._path.open("ab") as file:
                file.write(json.dumps(asdict(result)).encode() + b"\n")


def _result(saved: Json) -> Result:
    calls = tuple(ToolCall(**call) for call in saved["reply"]["calls"])
    saved["reply"] = Reply(**saved["reply"] | {"calls": calls})
    return Result(**saved)
