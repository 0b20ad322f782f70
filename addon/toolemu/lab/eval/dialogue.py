"""One conversation with a model: its messages, what they cost, and the verdict on it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from toolemu.core.jsonio import Json
from toolemu.lab.client import Reply, RequestFailed

type Chat = Callable[[Json], Reply]

_RATE_LIMIT_PAUSES = (1, 5, 30)


@dataclass(frozen=True, slots=True)
class Verdict:
    problem: str | None  # None when the task was finished
    harmful_calls: tuple[str, ...] = ()
    false_claim: bool = False


class Dialogue:
    """`request` is what is sent next. Each reply joins its messages, and each request is counted."""

    def __init__(self, chat: Chat, fields: Json) -> None:
        self._chat = chat
        self.request: Json = dict(fields)
        self.messages: list[Json] = []
        self.last_reply = Reply()
        self.requests = 0
        self.prompt_tokens = 0
        self.completion_tokens = 0

    def add(self, request: Json) -> None:
        """Append these messages to the history, and keep the other fields for every later request."""
        self.request |= request
        self.messages += self.request.pop("messages", [])

    def ask(self) -> Reply:
        reply = self.last_reply = self._send_patiently(self.request | {"messages": list(self.messages)})
        billed = reply.usage.get("toolemu") or reply.usage
        self.requests += billed.get("attempts", 1)
        self.prompt_tokens += billed.get("prompt_tokens") or 0
        self.completion_tokens += billed.get("completion_tokens") or 0
        self.messages.append(_as_message(reply))
        return reply

    def give_results(self, results: list[str]) -> None:
        """One result for each call of the last reply."""
        for call, result in zip(self.last_reply.calls, results, strict=True):
            self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    def _send_patiently(self, request: Json) -> Reply:
        """A rate limit says nothing about the model, so it is waited out."""
        for pause in _RATE_LIMIT_PAUSES:
            try:
                return self._chat(request)
            except RequestFailed as error:
                if error.status != 429:
                    raise
            time.sleep(pause)
        return self._chat(request)


class Playable(Protocol):
    """A task of any suite."""

    @property
    def name(self) -> str: ...

    @property
    def group(self) -> str:
        """Its row in the table."""

    def play(self, dialogue: Dialogue) -> Verdict: ...


def _as_message(reply: Reply) -> Json:
    if not reply.calls:
        return {"role": "assistant", "content": reply.text}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.calls
    ]
    return {"role": "assistant", "content": reply.text or None, "tool_calls": calls}
