"""The two sides of an exchange, as its steps see them.

A step is a generator, and reads like blocking code. It queues commands here, and each bare `yield`
waits for the next input. When `deadline` passes first, TimeoutError is raised at that `yield`.
"""

from collections.abc import Generator
from contextlib import suppress

from toolemu import wire
from toolemu.apis.base import Encoder
from toolemu.core import errors
from toolemu.exchange.commands import Action, Broken, Command, Input, Log, Reply, Signal
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.outcome import Attempt, Outcome, Recording
from toolemu.settings import Settings
from toolemu.wire import Head, Request, inflate

type Step[T] = Generator[None, Input, T]

NEVER = float("inf")


class Link:
    def __init__(self, settings: Settings, knowledge: Knowledge, outcome: Outcome) -> None:
        self.settings = settings
        self.knowledge = knowledge
        self.outcome = outcome
        self.recording: Recording | None = None
        self.commands: list[Command] = []
        self.now = 0.0  # on a monotonic clock, like every deadline
        self.wall_time = 0.0  # when the request came, in seconds since the epoch: only for a reply's date
        self.deadline = NEVER
        self.heartbeat_at = NEVER
        self.encoder: Encoder | None = None  # of the stream that we write
        self._head: Head
        self.upstream_open = False

    def send(self, request: Request, *, probe_until: float = 0) -> Step[Head]:
        self.stop_upstream()
        self.commands.append(request)
        self.upstream_open = True
        self.outcome.attempts += not probe_until
        if self.recording:
            attempt = Attempt(request, bool(probe_until), self.outcome.mode, self.outcome.translated)
            self.recording.attempts.append(attempt)
        self.deadline = probe_until or self.now + self.settings.timeout
        head = yield
        if not isinstance(head, Head):
            raise self.broken(head)
        return head

    def broken(self, received: Input) -> errors.ApiError:
        assert isinstance(received, Broken)
        return errors.bad_upstream(received.reason)

    def read_body(self, head: Head, start: bytes = b"") -> Step[Reply]:
        """The rest of a reply, as it came."""
        body = bytearray(start)
        while (received := (yield)) is not Signal.UPSTREAM_END:
            if not isinstance(received, bytes):
                raise self.broken(received)
            body += received
            if len(body) > self.settings.max_reply_bytes:
                raise errors.reply_too_large(self.settings.max_reply_bytes)
        return Reply(head, bytes(body))

    def plain(self, reply: Reply) -> bytes:
        encoding = wire.content_encoding(reply.head.headers)
        return inflate.decompress_or_keep(reply.body, encoding, self.settings.max_reply_bytes)

    def stop_upstream(self) -> None:
        if self.upstream_open:
            self.upstream_open = False
            self.commands.append(Action.STOP_UPSTREAM)

    def sleep(self, seconds: float) -> Step[None]:
        self.deadline = self.now + seconds
        with suppress(TimeoutError):
            yield

    def log(self, message: str) -> None:
        self.commands.append(Log(message))

    def reply(self, reply: Reply) -> None:
        self.outcome.status = reply.head.status
        self.commands.append(reply)

    def open_stream(self, head: Head) -> None:
        self.outcome.status = head.status
        self.commands.append(head)

    def write_with(self, encoder: Encoder, head: Head) -> None:
        """The head waits for the first bytes, so that until then a failure can have its own status."""
        self.encoder, self._head = encoder, head
        self.heartbeat_at = self.now + self.settings.heartbeat

    def flush(self) -> None:
        if self.encoder and (data := self.encoder.take()):
            if not self.outcome.status:
                self.open_stream(self._head)
            self.commands.append(data)
            self.heartbeat_at = self.now + self.settings.heartbeat
