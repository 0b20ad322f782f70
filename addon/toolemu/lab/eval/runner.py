"""Put tasks to models, and judge the replies."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from toolemu.core.jsonio import Json
from toolemu.lab.client import EndpointError, Reply, RequestFailed
from toolemu.lab.eval.checks import Task

type Chat = Callable[[Json], Reply]

_RATE_LIMIT_PAUSES = (1, 5, 30)


@dataclass(frozen=True, slots=True)
class Result:
    model: str
    task: str
    group: str
    problem: str | None
    reply: Reply | None  # the last one; None when the request failed
    seconds: float

    @property
    def passed(self) -> bool:
        return self.problem is None


def run(
    chat: Chat, models: Sequence[str], tasks: Sequence[Task], fields: Json, jobs: int = 1
) -> Iterator[Result]:
    """Yield a result for each model and task, in that order. `fields` are added to every request."""
    pool = ThreadPoolExecutor(jobs)
    try:
        pending = [pool.submit(_attempt, chat, model, task, fields) for model in models for task in tasks]
        yield from (future.result() for future in pending)
    finally:
        # After Ctrl-C the queued requests, which cost money, must not go out.
        pool.shutdown(wait=False, cancel_futures=True)


def _attempt(chat: Chat, model: str, task: Task, fields: Json) -> Result:
    started = time.monotonic()
    reply: Reply | None
    try:
        reply, problem = _converse(chat, task, fields | task.request | {"model": model})
    except EndpointError as error:
        reply, problem = None, str(error)
    if problem and reply and reply.finish_reason == "length":
        problem += " (cut off at the token limit)"
    return Result(model, task.name, task.group, problem, reply, round(time.monotonic() - started, 2))


def _converse(chat: Chat, task: Task, request: Json) -> tuple[Reply, str | None]:
    reply = _ask_patiently(chat, request)
    problem = task.check(reply)
    if problem or not task.follow_up:
        return reply, problem
    messages = [*request["messages"], *_answered(reply, task.follow_up.result)]
    answer = _ask_patiently(chat, request | {"messages": messages})
    problem = task.follow_up.check(answer)
    return answer, problem and f"after the result: {problem}"


def _ask_patiently(chat: Chat, request: Json) -> Reply:
    """A rate limit says nothing about the model, so it is waited out."""
    for pause in _RATE_LIMIT_PAUSES:
        try:
            return chat(request)
        except RequestFailed as error:
            if error.status != 429:
                raise
        time.sleep(pause)
    return chat(request)


def _answered(reply: Reply, result: str) -> list[Json]:
    """The reply as a message, and then `result` for each of its calls."""
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.calls
    ]
    results = [{"role": "tool", "tool_call_id": call.id, "content": result} for call in reply.calls]
    return [{"role": "assistant", "content": reply.text or None, "tool_calls": calls}, *results]
