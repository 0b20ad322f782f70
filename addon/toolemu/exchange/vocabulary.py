"""What goes into an exchange, and what comes out."""

from dataclasses import dataclass, field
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


@dataclass(slots=True)
class Outcome:
    """What logs, metrics and capture know of an exchange. It holds no content."""

    api: str
    model: str = ""
    mode: str = "native"  # or emulate, repair, refuse
    translated: bool = False
    status: int = 0
    error: str = ""  # one of our codes
    attempts: int = 0
    dialects: list[str] = field(default_factory=list)  # one for each call delivered
    repairs: list[str] = field(default_factory=list)
    reasks: list[str] = field(default_factory=list)  # the cause of each
    malformed: int = 0
    unchecked: int = 0  # values whose schema could not be evaluated
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    added_seconds: float = 0.0  # our own work, and the wait for a probe


@dataclass(slots=True)
class Attempt:
    request: Request
    is_probe: bool
    mode: str
    translated: bool
    inputs: list[Input] = field(default_factory=list)  # the vendor's own bytes, cut as they arrived


@dataclass(slots=True)
class Recording:
    """Everything that crossed an exchange. It is kept only when someone will read it."""

    request: Request
    attempts: list[Attempt] = field(default_factory=list)
    conceded: frozenset[str] = frozenset()  # what the upstream was already known to refuse
    head: Head | None = None
    chunks: list[bytes] = field(default_factory=list)
