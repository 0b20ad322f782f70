"""Put tasks to models, and collect the results."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass

from toolemu.core.jsonio import Json
from toolemu.lab.client import EndpointError, Reply
from toolemu.lab.eval.dialogue import Chat, Dialogue, Playable, Verdict


@dataclass(frozen=True, slots=True)
class Result:
    model: str
    task: str
    group: str
    problem: str | None
    reply: Reply | None  # the last one; None when a request failed
    seconds: float
    harmful_calls: Sequence[str]
    false_claim: bool
    requests: int  # these three are as billed, with the proxy's re-asks
    prompt_tokens: int
    completion_tokens: int
    messages: list[Json]

    @property
    def passed(self) -> bool:
        return self.problem is None


def run(chat: Chat, work: Sequence[tuple[str, Playable]], fields: Json, jobs: int = 1) -> Iterator[Result]:
    """Yield a result for each model and task, as it comes. `fields` are added to every request."""
    pool = ThreadPoolExecutor(jobs)
    try:
        pending = [pool.submit(attempt, chat, model, task, fields) for model, task in work]
        yield from (future.result() for future in as_completed(pending))
    finally:
        # After Ctrl-C the queued requests, which cost money, must not go out.
        pool.shutdown(wait=False, cancel_futures=True)


def attempt(chat: Chat, model: str, task: Playable, fields: Json) -> Result:
    started = time.monotonic()
    dialogue = Dialogue(chat, fields | {"model": model})
    reply: Reply | None
    try:
        verdict, reply = task.play(dialogue), dialogue.last_reply
    except EndpointError as error:
        verdict, reply = Verdict(str(error)), None
    problem = verdict.problem
    if problem and reply and reply.finish_reason == "length":
        problem += " (cut off at the token limit)"
    return Result(
        model=model,
        task=task.name,
        group=task.group,
        problem=problem,
        reply=reply,
        seconds=round(time.monotonic() - started, 2),
        harmful_calls=list(verdict.harmful_calls),
        false_claim=verdict.false_claim,
        requests=dialogue.requests,
        prompt_tokens=dialogue.prompt_tokens,
        completion_tokens=dialogue.completion_tokens,
        messages=dialogue.messages,
    )
