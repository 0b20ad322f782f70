"""A scripted gateway that has only Chat Completions and drops tools. Its model knows only its prompt."""

import re
import threading
from abc import ABC, abstractmethod
from pathlib import Path

from scripts.real_agents.call_forms import as_instructed
from scripts.real_agents.recipes import ANSWER, Recipe
from toolemu.core import tags
from toolemu.core.jsonio import Json
from toolemu.exchange import canary
from toolemu.exchange.round_trip import SPARE_TAGS
from toolemu.lab.gateway import Answer, Received, chat_answer, json_answer
from toolemu.prompt.corrections import NOT_YET_RUN
from toolemu.prompt.notes import CANARY_REQUEST


class Scenario(ABC):
    """It gives `replies` in order, one to each prompt that offers the agent's tools."""

    base_path = "/v1"

    def __init__(self, recipe: Recipe, project: Path) -> None:
        self.recipe = recipe
        self.prompts: list[str] = []  # for the record
        self.results: list[str] = []  # in the last prompt that got one of the replies
        self.said = 0
        self.right_status = 0
        self._asides_left = 10  # given prose, Cline would ask again for ever
        self._lock = threading.Lock()

    @classmethod
    def suits(cls, recipe: Recipe) -> bool:
        return True

    @abstractmethod
    def replies(self, tag: str) -> list[str]: ...

    def checks(self) -> dict[str, bool]:
        """Each problem that this scenario can show, and whether the run was free of it."""
        return {}

    def refusal(self, request: Received) -> Answer | None:
        if request.target != f"{self.base_path}/chat/completions":
            return Answer(b"404 page not found", 404, {"content-type": "text/plain"})
        if request.headers.get("authorization") != "Bearer dummy":
            return error(401, "Wrong key.")
        if self.has_ended or not self._asides_left:
            return error(400, "The script has ended.")
        return None

    @property
    def has_ended(self) -> bool:
        return self.said == len(self.replies(tags.DEFAULT_TAG))

    def __call__(self, request: Received) -> Answer:
        with self._lock:
            if refusal := self.refusal(request):
                return refusal
            body = request.json
            return chat_answer(body, self.reply_to(body["messages"]))

    def reply_to(self, messages: list[Json]) -> str:
        prompt = prompt_of(messages)
        self.prompts.append(prompt)
        tag = tag_in(prompt)
        if CANARY_REQUEST in prompt:
            tool = canary.TOOL_NAME.search(prompt)
            return as_instructed(tag, (tool[0], {})) if tag and tool else "No."
        if not tag:  # a request for a title, say
            self._asides_left -= 1
            return "No."
        self.results = _results_in(prompt, tag)
        if NOT_YET_RUN not in prompt_of(messages[-1:]):  # else the same call is wanted, after its definition
            self.said += 1
        return self.replies(tag)[self.said - 1]

    def first_replies(self, tag: str) -> list[str]:
        return [as_instructed(tag, self.recipe.search)] if self.recipe.search else []

    def last_reply(self, tag: str) -> str:
        return as_instructed(tag, self.recipe.finish) if self.recipe.finish else ANSWER


def error(status: int, message: str) -> Answer:
    return json_answer({"error": {"message": message}}, status)


def prompt_of(messages: list[Json]) -> str:
    contents = (message["content"] for message in messages)
    return "\n".join(
        content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        for content in contents
    )


def tag_in(prompt: str) -> str:
    """The tag that the prompt shows around a call, if it shows one."""
    return next((tag for tag in (tags.DEFAULT_TAG, *SPARE_TAGS) if tags.closing(tag) in prompt), "")


def _results_in(prompt: str, call_tag: str) -> list[str]:
    tag = tags.result_tag(call_tag)
    opening = tags.opening(tag, " name=")[:-1]
    return re.findall(f"{re.escape(opening)}(.*?){re.escape(tags.closing(tag))}", prompt, re.DOTALL)
