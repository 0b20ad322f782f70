"""Runs an exchange's steps: feeds them inputs, keeps time, and turns every failure into an API error."""

import traceback
from pathlib import PurePath

from toolemu import wire
from toolemu.apis.base import Api
from toolemu.apis.stream import FRAMING_ALLOWANCE
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.exchange.commands import Command, Input, Reply, Signal
from toolemu.exchange.link import Link, Step
from toolemu.exchange.outcome import Outcome, Recording
from toolemu.exchange.rejections import RejectedError
from toolemu.wire import Head, Headers, Request


def error_reply(api: Api, error: ApiError, headers: Headers = ()) -> Reply:
    if error.is_final:  # without this, the SDKs retry any 5xx
        headers = (*headers, (b"x-should-retry", b"false"))
    return Reply(
        Head(api.error_status(error), wire.for_new_body(headers)), jsonio.encode(api.error_body(error))
    )


class Exchange:
    def __init__(self, api: Api, request: Request, link: Link, steps: Step[None]) -> None:
        self.request = request
        self.finished = False
        self._api = api
        self._link = link
        self._steps = steps
        self._began = 0.0
        self._recorded_bytes = 0

    @property
    def outcome(self) -> Outcome:
        return self._link.outcome

    @property
    def recording(self) -> Recording | None:
        return self._link.recording

    @property
    def wake_at(self) -> float:
        """When the next Signal.TICK is due."""
        return self._link.wake_at

    def record(self) -> None:
        self._link.recording = Recording(self.request)

    def handle(self, received: Input, now: float) -> list[Command]:
        """`now` is in seconds on a monotonic clock."""
        link = self._link
        link.note(received, now)
        try:
            if type(received) is bytes:
                if link.recording:
                    self._count_recorded(received)
                self._steps.send(received)
            else:
                self._handle_other(received)
        except StopIteration:
            self._finish()
        except Exception as error:
            self._fail(error)
            self._finish()
        commands = link.take_commands()
        if link.recording:
            _record_output(link.recording, commands)
        return commands

    def _count_recorded(self, data: bytes) -> None:
        self._recorded_bytes += len(data)
        if self._recorded_bytes > self._link.settings.max_reply_bytes * FRAMING_ALLOWANCE:
            self._link.recording = None  # a relayed reply has no limit of its own

    def _handle_other(self, received: Input) -> None:
        link = self._link
        if received is Signal.START:
            self._began = link.now
            next(self._steps)
        elif received is Signal.CLIENT_LEFT:
            self._steps.close()
            link.outcome.error = "client_left"
            self._finish()
        elif received is not Signal.TICK:
            self._steps.send(received)
        elif link.is_overdue:
            self._steps.throw(TimeoutError())
        else:
            link.beat_if_due()

    def _finish(self) -> None:
        self.finished = True
        self._link.stop_upstream()
        self.outcome.seconds = self._link.now - self._began

    def _fail(self, cause: Exception) -> None:
        link = self._link
        error = self._as_api_error(cause)
        link.outcome.error = error.code
        if link.head_sent:
            link.fail_stream(error)
        elif not isinstance(cause, RejectedError):
            link.reply(error_reply(self._api, error))
        elif cause.client_can_read:
            link.reply(cause.reply)
        else:
            link.reply(error_reply(self._api, error, cause.reply.head.headers))

    def _as_api_error(self, cause: Exception) -> ApiError:
        if isinstance(cause, ApiError):
            return cause
        if isinstance(cause, RejectedError):
            return cause.error
        if isinstance(cause, TimeoutError):
            message = (
                f"The upstream sent nothing for {self._link.settings.timeout:g} seconds (toolemu_timeout)."
            )
            return ApiError(504, "upstream_timeout", message)
        # The exception's own text may quote the conversation, so only its kind and place are told.
        frames = traceback.extract_tb(cause.__traceback__)
        places = " < ".join(
            f"{PurePath(frame.filename).name}:{frame.lineno}" for frame in reversed(frames[-6:])
        )
        message = f"toolemu failed with {type(cause).__name__} at {places}."
        self._link.log(message)
        return ApiError(500, "internal_error", message)


def _record_output(recording: Recording, commands: list[Command]) -> None:
    for command in commands:
        if isinstance(command, Reply):
            recording.head, recording.chunks = command.head, [command.body]
        elif isinstance(command, Head):
            recording.head = command
        elif isinstance(command, bytes):
            recording.chunks.append(command)
