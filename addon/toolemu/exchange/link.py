"""The two sides of an exchange, as its steps see them.

A step is a generator, and reads like blocking code. What it does is queued here as commands, and each
bare `yield` waits for the next input. When the deadline passes first, TimeoutError is raised at that `yield`.

The upstream side is open from `send` until the reply ends, breaks or is stopped. The client's side goes
from nothing sent, to its head sent, to ended; once the head is out, no failure can have its own status.
"""

from collections import deque
from collections.abc import Generator
from contextlib import suppress

from toolemu import wire
from toolemu.apis.base import Encoder
from toolemu.core import errors
from toolemu.core.errors import ApiError
from toolemu.core.work import Pauses, Work
from toolemu.exchange.commands import Action, Broken, Command, Input, Log, Reply, Signal
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.outcome import Attempt, Outcome, Recording
from toolemu.exchange.pace import Pace
from toolemu.settings import Settings
from toolemu.wire import Head, Request, inflate

type Step[T] = Generator[None, Input, T]

_NEVER = float("inf")
_MAX_EARLY_INPUTS = 16


class Link:
    def __init__(
        self, settings: Settings, knowledge: Knowledge, outcome: Outcome, now: float, wall_time: float
    ) -> None:
        self.settings = settings
        self.knowledge = knowledge
        self.outcome = outcome  # only ever written to: nothing is decided by it
        self.recording: Recording | None = None
        self.pace = Pace()
        self.now = now  # on a monotonic clock
        self.head_sent = False
        self.is_first_attempt = True
        self._epoch = wall_time - now
        self._commands: list[Command] = []
        self._deadline = _NEVER
        self._upstream_open = False
        self._early: deque[Input] = deque()  # the upstream's inputs that came while others had their turn
        self._encoder: Encoder | None = None  # of the stream that we write
        self._head: Head
        self._heartbeat_at = _NEVER

    # For the exchange that runs the steps.

    @property
    def wall_time(self) -> float:
        return self._epoch + self.now

    @property
    def wake_at(self) -> float:
        return min(self._deadline, self._heartbeat_at)

    @property
    def is_overdue(self) -> bool:
        return self.now >= self._deadline

    def note(self, received: Input, now: float) -> None:
        self.now = now
        if self.recording and self._upstream_open and received not in (Signal.TICK, Signal.CLIENT_LEFT):
            self.recording.attempts[-1].inputs.append(received)
        if received is Signal.UPSTREAM_END or type(received) is Broken:
            self._upstream_open = False

    def take_commands(self) -> list[Command]:
        commands, self._commands = self._commands, []
        return commands

    def log(self, message: str) -> None:
        self._commands.append(Log(message))

    # The upstream.

    def send(self, request: Request, *, probe_until: float | None = None) -> Step[Head]:
        """A probe has a deadline of its own, and is no attempt at the client's request."""
        self.stop_upstream()
        self._commands.append(request)
        self._upstream_open = True
        if probe_until is None:
            self.outcome.attempts += 1
            self.is_first_attempt = False
        if self.recording:
            self.recording.attempts.append(Attempt(request, "attempt" if probe_until is None else "probe"))
        self._deadline = self.now + self.settings.timeout if probe_until is None else probe_until
        head = yield
        if not isinstance(head, Head):
            raise _broken(head)
        return head

    def abandon_attempt(self) -> None:
        """The last attempt has no part in the client's reply, so a replay must not be given it."""
        if not self.head_sent:
            self._encoder, self._heartbeat_at = None, _NEVER
        if self.recording:
            for attempt in reversed(self.recording.attempts):
                if attempt.role == "attempt":
                    attempt.role = "abandoned"
                    return

    def allow(self, seconds: float) -> None:
        """Move the deadline to so long from now."""
        self._deadline = self.now + seconds

    def next_chunk(self) -> Step[bytes | None]:
        """More of the reply's body, or None at its end."""
        if self._early:
            received = self._early.popleft()
            yield from self.give_way()  # else the whole backlog would be read in one go
        else:
            received = yield
        if type(received) is bytes:
            return received
        if received is not Signal.UPSTREAM_END:
            raise _broken(received)
        return None

    def read_body(self, head: Head, start: bytes = b"") -> Step[Reply]:
        """The rest of a reply, as it came."""
        body = bytearray(start)
        while (chunk := (yield from self.next_chunk())) is not None:
            body += chunk
            if len(body) > self.settings.max_reply_bytes:
                raise errors.reply_too_large(self.settings.max_reply_bytes)
        return Reply(head, bytes(body))

    def plain(self, reply: Reply) -> bytes:
        encoding = wire.content_encoding(reply.head.headers)
        return inflate.decompress_or_keep(reply.body, encoding, self.settings.max_reply_bytes)

    def give_way(self) -> Step[None]:
        """Let the proxy's other streams run. Not if our own input piles up, as nothing would bound that."""
        if len(self._early) < _MAX_EARLY_INPUTS:
            seconds_left = self._deadline - self.now
            self.allow(0)
            with suppress(TimeoutError):
                self._early.append((yield))
            self.allow(seconds_left)

    def taking_turns[T](self, work: Work[T]) -> Step[T]:
        pauses = Pauses(work)
        for _ in pauses:
            yield from self.give_way()
        return pauses.result

    def stop_upstream(self) -> None:
        self._early.clear()
        if self._upstream_open:
            self._upstream_open = False
            self._commands.append(Action.STOP_UPSTREAM)

    def sleep(self, seconds: float) -> Step[None]:
        self.stop_upstream()
        self.allow(seconds)
        with suppress(TimeoutError):
            yield

    # The client.

    def reply(self, reply: Reply) -> None:
        self._note_head(reply.head)
        self._commands.append(reply)

    def open_stream(self, head: Head) -> None:
        self._note_head(head)
        self._commands.append(head)

    def _note_head(self, head: Head) -> None:
        self.head_sent = True
        self.outcome.status = head.status

    def write(self, data: bytes) -> None:
        self._commands.append(data)

    def write_with(self, encoder: Encoder, head: Head) -> None:
        """The head waits for the first bytes, so that until then a failure can have its own status."""
        self._encoder, self._head = encoder, head
        self._heartbeat_at = self.now + self.settings.heartbeat

    def flush(self) -> None:
        if self._encoder and (data := self._encoder.take()):
            if not self.head_sent:
                self.open_stream(self._head)
            self.write(data)
            self._heartbeat_at = self.now + self.settings.heartbeat

    def beat_if_due(self) -> None:
        if self._encoder and self.now >= self._heartbeat_at:
            self._encoder.heartbeat()
            self.flush()

    def end_stream(self) -> None:
        self.flush()
        self._commands.append(Action.END_STREAM)

    def fail_stream(self, error: ApiError) -> None:
        """Our own stream ends in an error event. A relayed one breaks, as its upstream's did."""
        if self._encoder:
            self._encoder.fail(error)
            self.end_stream()
        else:
            self._commands.append(Action.BREAK_STREAM)


def _broken(received: Input) -> ApiError:
    assert isinstance(received, Broken)
    return errors.bad_upstream(received.reason)
