"""What is known of an exchange once it is over, for the log, the metrics and capture."""

from dataclasses import dataclass, field

from toolemu.exchange.commands import Input
from toolemu.profile import Profile
from toolemu.wire import Head, Request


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
    doubts: list[str] = field(default_factory=list)  # the signs, of every attempt
    withheld: list[str] = field(default_factory=list)  # why the last attempt's calls were not delivered
    unhealed: bool = False  # it has no call, from a gateway that is known to lose them
    malformed: int = 0
    unchecked: int = 0  # values whose schema could not be evaluated
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    added_seconds: float = 0.0  # our own work, and the wait for a probe


@dataclass(slots=True)
class Attempt:
    request: Request
    role: str  # attempt, probe, or abandoned: the client's reply was not made from it
    inputs: list[Input] = field(default_factory=list)  # the vendor's own bytes, cut as they arrived


@dataclass(slots=True)
class Recording:
    """Everything that crossed an exchange. It is kept only when someone will read it."""

    request: Request
    attempts: list[Attempt] = field(default_factory=list)
    profile: Profile = field(default_factory=Profile)  # under which the reply was made
    head: Head | None = None
    chunks: list[bytes] = field(default_factory=list)
