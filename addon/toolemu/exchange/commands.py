"""What goes into an exchange, and what comes out."""

from dataclasses import dataclass
from enum import Enum, auto

from toolemu.wire import Head, Request


class Signal(Enum):
    START = auto()
    TICK = auto()  # `wake_at` has come
    UPSTREAM_END = auto()
    CLIENT_LEFT = auto()


@dataclass(frozen=True, slots=True)
class Broken:
    """The upstream could not be reached, or its connection failed."""

    reason: str


type Input = Signal | Head | bytes | Broken  # a head and bytes are the upstream's


class Action(Enum):
    STOP_UPSTREAM = auto()
    END_STREAM = auto()
    BREAK_STREAM = auto()  # so that the client sees a relayed body fail as it did


@dataclass(frozen=True, slots=True)
class Reply:
    head: Head
    body: bytes


@dataclass(frozen=True, slots=True)
class Log:
    message: str


# A request goes upstream. A head opens the client's stream, and bytes go into it.
type Command = Action | Request | Reply | Head | bytes | Log
