"""Run a recorded upstream's bytes through the production exchange, and compare what comes out."""

import difflib
import random
import re
import shlex
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from toolemu.apis import api_at
from toolemu.capture.flowfile import FlowFileError
from toolemu.capture.fold import fold_leg
from toolemu.capture.transcript import Leg, Transcript, decisive
from toolemu.core import jsonio
from toolemu.core.printable import printable
from toolemu.exchange import Exchange, open_exchange
from toolemu.exchange.commands import Broken, Input, Signal
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.learning import setting
from toolemu.exchange.offline import drive
from toolemu.settings import Settings
from toolemu.wire import Request

type Split = Callable[[bytes], list[bytes]]

_MAX_PIECES = 200_000
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(-?\d++(?=[.eE])(?:\.\d++)?(?:[eE][-+]?\d++)?)')


def _evenly(size: int) -> Split:
    def split(body: bytes) -> list[bytes]:
        step = max(size, len(body) // _MAX_PIECES)
        return [body[start : start + step] for start in range(0, len(body), step)]

    return split


def _unevenly(body: bytes) -> list[bytes]:
    edges = sorted(random.Random(0).sample(range(len(body)), min(len(body) // 100, _MAX_PIECES)))
    return [body[start:stop] for start, stop in zip([0, *edges], [*edges, len(body)], strict=True)]


SPLITS: dict[str, Split] = {
    "in one piece": lambda body: [body],
    "line by line": lambda body: body.splitlines(keepends=True),
    "byte by byte": _evenly(1),
    "7 bytes at a time": _evenly(7),
    "at uneven places": _unevenly,
}


@dataclass(frozen=True, slots=True)
class Replayed:
    transcript: Transcript  # with the new result, and only the attempts that it asked for
    asked: int
    left_bytes_unread: bool

    @property
    def ran_out(self) -> bool:
        return self.asked > len(self.transcript.attempts)

    @property
    def lines(self) -> list[str]:
        return list(_result_lines(self.transcript, self.asked))


def replay(recorded: Transcript, split: Split | None = None) -> Replayed:
    """Attempts are fed in order, whatever is asked, so the prompt's wording does not matter."""
    exchange = _reopen(recorded)
    exchange.record()
    attempts = recorded.attempts
    answers: list[Iterator[Input]] = []

    def upstream(request: Request) -> Iterator[Input]:
        if api_at(request.path) is None:  # a look-up that shapes only the prompt
            return iter([Broken("not recorded")])
        number = len(answers)
        inputs: list[Input] = [Broken("not recorded")]
        if number < len(attempts):
            inputs = _inputs(attempts[number], split)
        if recorded.outcome.error == "client_left" and number == len(attempts) - 1:
            inputs.append(Signal.CLIENT_LEFT)
        answers.append(iter(inputs))
        return answers[-1]

    deque(drive(exchange, upstream, recorded.began), maxlen=0)
    asked = len(answers)
    left_bytes_unread = any(isinstance(unread, bytes) for inputs in answers for unread in inputs)
    recording = exchange.recording
    assert recording
    unused = {id(leg) for leg in attempts[asked:]}
    result = replace(
        recorded,
        client=replace(recorded.client, head=recording.head, chunks=tuple(recording.chunks)),
        upstream=tuple(leg for leg in recorded.upstream if id(leg) not in unused),
        outcome=replace(exchange.outcome, seconds=recorded.outcome.seconds),
    )
    return Replayed(result, asked, left_bytes_unread)


def _reopen(recorded: Transcript) -> Exchange:
    """With the profile as it was settled, so that nothing is probed."""
    outcome, request, knowledge = recorded.outcome, recorded.client.request, Knowledge()
    settled = {
        "mode": outcome.mode,
        "upstream_api": "chat" if outcome.translated else "same",
        "base_path": "keep",
    }
    fields = recorded.profile.model_dump(exclude_defaults=True) | settled
    rule = shlex.join(setting(name, value) for name, value in fields.items())
    settings = Settings(**decisive(recorded.settings), profile=(rule,))
    exchange = open_exchange(request, settings, knowledge, recorded.began, recorded.began)
    if exchange is None:
        raise FlowFileError("holds a request that toolemu would now pass on untouched")
    return exchange


def _inputs(attempt: Leg, split: Split | None) -> list[Input]:
    chunks = filter(None, split(attempt.body) if split else attempt.chunks)
    ending = [Broken(attempt.broken)] if attempt.broken else [Signal.UPSTREAM_END] * attempt.ended
    return [*([attempt.head] if attempt.head else []), *chunks, *ending]


def differences(recorded: Transcript, replayed: Replayed) -> list[str]:
    """The lines of a diff. None when the client would see no difference."""
    return _diff(list(_result_lines(recorded, len(recorded.attempts))), replayed.lines)


def split_differences(recorded: Transcript, expected: Replayed) -> list[str]:
    """The diff for the first split that changes the result."""
    for name, split in SPLITS.items():
        other = replay(recorded, split)
        # Reading stops at an invented result, so the split decides whether the last frames are seen.
        ignored = ("usage:", "finish:") if other.left_bytes_unread else ()
        before, after = (
            [line for line in run.lines if not line.startswith(ignored)] for run in (expected, other)
        )
        if diff := _diff(before, after):
            return [f" with the upstream's bytes {name}:", *diff]
    return []


def _diff(before: list[str], after: list[str]) -> list[str]:
    if before == after:
        return []
    lines = list(difflib.unified_diff(before, after, lineterm=""))[3:]
    return [" …" if line.startswith("@@") else printable(line) for line in lines]


def _result_lines(transcript: Transcript, attempts: int) -> Iterator[str]:
    client = transcript.client
    meaning = fold_leg(client)
    yield f"attempts: {attempts}"
    yield f"status: {client.head.status if client.head else 'none'}"
    # An error's message may quote the prompt's wording, so only its code counts.
    if transcript.outcome.error or meaning.error:
        yield f"error: {transcript.outcome.error or 'the reply cannot be read'}"
    for index, said in enumerate(meaning.choices):
        if len(meaning.choices) > 1:
            yield f"choice: {index}"
        for label, text in (("reasoning", said.reasoning), ("text", said.text)):
            yield from (f"{label}: {jsonio.dumps(line)}" for line in text.splitlines(keepends=True))
        yield from (f"call: {call.raw}" for call in said.calls)
        if said.finish:
            yield f"finish: {said.finish}"
    # Where an API gives arguments as an object, reading them has made 1.1 of 1.10.
    if any(said.calls for said in meaning.choices):
        numbers = (number.decode() for number in _STRING_OR_NUMBER.findall(client.body) if number)
        yield from (f"number: {number}" for number in numbers if number != repr(float(number)))
    if meaning.usage:
        yield f"usage: {jsonio.canonical(meaning.usage)}"
