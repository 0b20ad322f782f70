"""The Driver runs the exchanges of one client connection, over mitmproxy's own server connections.

Its contract, for each exchange that it adopts:
- The exchange gets START once, then the inputs of its newest attempt only, and a TICK by its `wake_at`.
  Every time is read from the monotonic clock.
- Its commands are carried out in order. The client's side goes through mitmproxy's stream, so other
  addons see an ordinary flow.
- When it finishes, the observers are told once, before the last of the reply goes to the client.

A job is an exchange with its client's stream. It lives from `adopt` until the exchange finishes, and has
at most one attempt, which is one request upstream:

    QUEUED -> CONNECTING -> SENT -> ANSWERING -> gone
       ^                     |
       +---------------------+  once, if a kept-alive connection turns out to have been closed

An attempt is gone when its reply ends, its connection fails, or the exchange stops it, in any state.
Starting and cancelling wait in a queue, because a connection cannot be reused or reset from inside the
code that is reading from it.
"""

import itertools
import logging
import time
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from mitmproxy import connection, ctx, http

from toolemu.exchange import Exchange
from toolemu.exchange.commands import Action, Broken, Command, Input, Log, Reply, Signal
from toolemu.proxy import flows
from toolemu.proxy.backlog import Backlog
from toolemu.proxy.internals import Alarm, ClientStream, Commands, VirtualServer
from toolemu.proxy.observers import Observers
from toolemu.proxy.profile_file import ProfileFile
from toolemu.wire import Head, Request

_NEVER = float("inf")
# A close that crossed our request arrives within a round trip. After a later one, the model may have run.
_CROSSING_SECONDS = 2

logger = logging.getLogger("toolemu")


class _State(Enum):
    QUEUED = auto()
    CONNECTING = auto()
    SENT = auto()
    ANSWERING = auto()


@dataclass(slots=True, eq=False)
class _Job:
    client: ClientStream
    exchange: Exchange
    backlog: Backlog
    attempt_id: int = 0  # of the newest attempt
    response: http.Response | None = None


@dataclass(slots=True, eq=False)
class _Attempt:
    job: _Job
    request: http.Request
    is_resent: bool
    state: _State = _State.QUEUED
    may_resend_until: float = -_NEVER


class Driver(VirtualServer):
    def __init__(self, first: ClientStream, observers: Observers, profiles: ProfileFile) -> None:
        super().__init__(first)
        self._observers = observers
        self._profiles = profiles
        self._jobs: dict[int, _Job] = {}
        self._attempts: dict[int, _Attempt] = {}
        self._attempt_ids = itertools.count(-1, -1)  # negative, so never a client's
        self._queue: deque[int] = deque()  # attempts to start, or to cancel if they are gone
        self._alarm: Alarm | None = None
        self._alarm_at = _NEVER
        self._longest_sleep = ctx.options.tcp_timeout / 2  # a wake-up counts as activity

    def adopt(self, client: ClientStream, exchange: Exchange, backlog: Backlog) -> None:
        self._jobs[client.id] = _Job(client, exchange, backlog)

    def on_client(self, stream_id: int, signal: Signal) -> Commands:
        if job := self._jobs.get(stream_id):
            yield from self._advance(job, signal)
            yield from self._run_queue()

    def on_connected(self, attempt_id: int, server: connection.Server, *, is_reused: bool) -> Commands:
        if attempt := self._attempts.get(attempt_id):
            attempt.state = _State.SENT
            attempt.job.client.flow.server_conn = server
            if is_reused and not attempt.is_resent:
                attempt.may_resend_until = time.monotonic() + _CROSSING_SECONDS
            yield from self.send(attempt_id, attempt.request, server)

    def on_upstream(self, attempt_id: int, received: Input) -> Commands:
        if attempt := self._attempts.get(attempt_id):
            if isinstance(received, (bytes, Head)):
                attempt.state = _State.ANSWERING
            else:
                del self._attempts[attempt_id]
            yield from self._advance(attempt.job, received)
            if self._queue:
                yield self.alarm_in(0)

    def on_unanswered(self, attempt_id: int, broken: Broken) -> Commands:
        attempt = self._attempts.get(attempt_id)
        if attempt and attempt.state is _State.SENT and time.monotonic() < attempt.may_resend_until:
            del self._attempts[attempt_id]
            self._begin_attempt(attempt.job, attempt.request, is_resent=True)
            yield self.alarm_in(0)
        else:
            yield from self.on_upstream(attempt_id, broken)

    def on_alarm(self, alarm: Alarm) -> Commands:
        if alarm is self._alarm:
            self._alarm, self._alarm_at = None, _NEVER
            for job in list(self._jobs.values()):
                if not job.exchange.finished:
                    yield from self._advance(job, Signal.TICK)
        yield from self._run_queue()

    def _advance(self, job: _Job, received: Input) -> Commands:
        client, exchange, now = job.client, job.exchange, time.monotonic()
        # A flow is not live if the user killed it, or if its client left during a hook.
        is_lost = not client.flow.live or job.backlog.is_hopeless(now)
        todo = exchange.handle(Signal.CLIENT_LEFT if is_lost else received, now)
        self._profiles.save()
        exchange.outcome.added_seconds += time.monotonic() - now
        if exchange.finished:
            del self._jobs[client.id]
            self._report(job)
        for command in todo:
            yield from self._carry_out(job, command)
        if is_lost:
            yield client.break_off("the client left or stopped reading")
        # A wake-up cannot be cancelled, so all the streams of a connection share one.
        if exchange.wake_at < self._alarm_at and not exchange.finished:
            self._alarm_at = min(exchange.wake_at, now + self._longest_sleep)
            self._alarm = self.alarm_in(max(self._alarm_at - now, 0))
            yield self._alarm

    def _report(self, job: _Job) -> None:
        try:
            self._observers.finished(job.client.flow, job.exchange)
        except Exception as error:  # an exception that left the layer would hang the client
            logger.warning("toolemu: could not record an exchange: %s", type(error).__name__)

    def _carry_out(self, job: _Job, command: Command) -> Commands:
        client, exchange = job.client, job.exchange
        match command:
            case bytes():
                job.backlog.add(len(command))
                yield client.send_data(command)
            case Request():
                original = client.flow.request
                request = original if command is exchange.request else flows.readdressed(original, command)
                self._begin_attempt(job, request, is_resent=False)
            case Action.STOP_UPSTREAM:
                if self._attempts.pop(job.attempt_id, None):
                    self._queue.append(job.attempt_id)
            case Head():
                job.response = flows.streamed_response(command, client.flow.request)
                yield client.send_head(job.response)
            case Reply():
                yield client.send_head(flows.whole_response(command))
                yield client.send_data(command.body)
                yield client.end()
            case Action.END_STREAM:
                if job.response and exchange.recording:
                    job.response.raw_content = b"".join(exchange.recording.chunks)
                yield client.end()
            case Action.BREAK_STREAM:
                yield client.break_off(exchange.outcome.error)
            case Log():
                logger.info("toolemu: %s", command.message)

    def _begin_attempt(self, job: _Job, request: http.Request, *, is_resent: bool) -> None:
        job.attempt_id = next(self._attempt_ids)
        self._attempts[job.attempt_id] = _Attempt(job, request, is_resent)
        self._queue.append(job.attempt_id)

    def _run_queue(self) -> Commands:
        while self._queue:
            attempt_id = self._queue.popleft()
            if attempt := self._attempts.get(attempt_id):
                attempt.state = _State.CONNECTING
                yield self.connect(attempt_id, attempt.request, like=attempt.job.client.flow.server_conn)
            else:
                yield from self.cancel(attempt_id)
