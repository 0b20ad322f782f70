"""What a proxy tells the toolemu command that started it. The log is for people, and this is for programs.

The parent opens a file with no name, and puts its descriptor in VARIABLE. The proxy appends one JSON line
for each report: `{"kind": "Ready", "fields": {"port": 8080}}`. No report holds a key or any content.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args

from pydantic import TypeAdapter

from toolemu.exchange.outcome import Outcome

VARIABLE = "TOOLEMU_REPORT_FD"

type TlsEvent = Literal["tunnelled", "client refused our certificate", "we refused its certificate"]


@dataclass(frozen=True, slots=True)
class Ready:
    port: int


@dataclass(frozen=True, slots=True)
class StartFailed:
    message: str


@dataclass(frozen=True, slots=True)
class Unhandled:
    """A model request with no exchange: toolemu had nothing to do for it, or refused it unread."""

    status: int  # 0 when no reply came
    error: str = ""


@dataclass(frozen=True, slots=True)
class Unknown:
    """A request that is in none of toolemu's APIs, and passed untouched."""

    method: str
    path: str  # with only the segments that are known to be harmless
    status: int


@dataclass(frozen=True, slots=True)
class TlsNote:
    """Why a host's requests may have gone unseen."""

    host: str
    what: TlsEvent


@dataclass(frozen=True, slots=True)
class TurnedAway:
    """A connection was closed because it was not known to be this user's."""


type Report = Ready | StartFailed | Outcome | Unhandled | Unknown | TlsNote | TurnedAway

_KINDS = {kind.__name__: kind for kind in get_args(Report.__value__)}


def are_wanted() -> bool:
    return VARIABLE in os.environ


def send(report: Report) -> None:
    if not are_wanted():
        return
    kind = type(report).__name__
    line = json.dumps({"kind": kind, "fields": _adapter(kind).dump_python(report)}, default=list)
    with suppress(OSError):  # a full disk must fail no request
        os.write(int(os.environ[VARIABLE]), f"{line}\n".encode())


def read(descriptor: int) -> list[Report]:
    """Every report so far."""
    reports = []
    for line in os.pread(descriptor, os.fstat(descriptor).st_size, 0).splitlines():
        with suppress(json.JSONDecodeError):  # it is still being written, or the disk was full
            record = json.loads(line)
            reports.append(_adapter(record["kind"]).validate_python(record["fields"]))
    return reports


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_KINDS[kind])
