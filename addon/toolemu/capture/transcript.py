"""A finished exchange as plain data: all that it takes to read it, or to run it again."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

from toolemu import wire
from toolemu.apis import address_of
from toolemu.core import jsonio
from toolemu.core.events import NATIVE
from toolemu.core.jsonio import Json
from toolemu.exchange.commands import Broken, Signal
from toolemu.exchange.outcome import Attempt, Outcome, Recording
from toolemu.profile import Profile
from toolemu.settings import MIB, Settings
from toolemu.wire import Head, Headers, Request, inflate

MAX_BODY_BYTES = 256 * MIB
# With the profile, these decide what becomes of a reply.
_DECISIVE_SETTINGS = set(
    "retries on_failure fallback_model max_rounds max_tools max_tool_bytes "
    "max_request_bytes max_reply_bytes".split()
)
_UNREADABLE = ("upstream_failed", "internal_error")


@dataclass(frozen=True, slots=True)
class Leg:
    """A request, and as much of its reply as came."""

    request: Request
    head: Head | None
    chunks: tuple[bytes, ...]
    ended: bool = True  # False when the reply broke, or nobody waited for the rest
    broken: str = ""  # the reason
    role: str = "attempt"  # or client, probe, or abandoned: the client's reply was not made from it

    @property
    def body(self) -> bytes:
        return b"".join(self.chunks)

    @property
    def request_json(self) -> Json | None:
        return jsonio.object_in(decoded(self.request.headers, self.request.body))


@dataclass(frozen=True, slots=True)
class Transcript:
    client: Leg
    upstream: tuple[Leg, ...]
    outcome: Outcome
    settings: Settings
    profile: Profile
    began: float

    @property
    def attempts(self) -> list[Leg]:
        """What the client's reply was made from."""
        return [leg for leg in self.upstream if leg.role == "attempt"]

    @property
    def was_relayed(self) -> bool:
        return self.outcome.mode == "native" and not self.outcome.translated


def asked_a_model(recording: Recording, outcome: Outcome) -> bool:
    return outcome.attempts > 0 and not address_of(recording.request.target).only_counts


def drift(recording: Recording, outcome: Outcome) -> str:
    """The gravest way in which the exchange strayed from the instructed form. Empty when it was clean."""
    got_a_head = any(isinstance(received, Head) for received in recording.attempts[-1].inputs[:1])
    if outcome.unhealed:
        return "unhealed"
    if outcome.malformed:
        return "malformed"
    if outcome.error in _UNREADABLE and got_a_head:
        return "unreadable"
    if outcome.doubts:
        return "doubt"
    if outcome.reasks:
        return "reask"
    if outcome.withheld:
        return "withheld"
    if outcome.repairs:
        return "repair"
    return next((dialect for dialect in outcome.dialects if dialect not in ("instructed", NATIVE)), "")


def transcribe(recording: Recording, outcome: Outcome, settings: Settings, began: float) -> Transcript:
    return Transcript(
        Leg(recording.request, recording.head, tuple(recording.chunks), role="client"),
        tuple(map(_leg, recording.attempts)),
        outcome,
        Settings(**decisive(settings)),
        recording.profile,
        began,
    )


def _leg(attempt: Attempt) -> Leg:
    inputs = attempt.inputs
    return Leg(
        attempt.request,
        next((received for received in inputs if isinstance(received, Head)), None),
        tuple(received for received in inputs if isinstance(received, bytes)),
        ended=Signal.UPSTREAM_END in inputs[-1:],
        broken=next((received.reason for received in inputs[-1:] if isinstance(received, Broken)), ""),
        role=attempt.role,
    )


def decisive(settings: Settings) -> Json:
    return settings.model_dump(include=_DECISIVE_SETTINGS)


def decoded(headers: Headers, body: bytes) -> bytes:
    """The body without its Content-Encoding, or as it is when that cannot be undone."""
    return inflate.decompress_or_keep(body, wire.content_encoding(headers), MAX_BODY_BYTES)


def cut(body: bytes, sizes: list[int]) -> tuple[bytes, ...]:
    """Pieces of these sizes. The last takes whatever is left, as a body may have been edited."""
    edges = [0, *accumulate(sizes[:-1]), len(body)]
    return tuple(piece for start, stop in pairwise(edges) if (piece := body[start:stop]))
