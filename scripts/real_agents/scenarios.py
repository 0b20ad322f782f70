"""What the model says and the gateway does. In each scenario the agent writes a file and reads it back."""

import re
import struct
import time
import zlib
from pathlib import Path

from scripts.real_agents.call_forms import as_deepseek, as_instructed, as_qwen
from scripts.real_agents.recipes import ANSWER, PICTURE, Recipe
from scripts.real_agents.scripted_model import Scenario, error, prompt_of, tag_in
from toolemu.core import tags
from toolemu.core.jsonio import Json
from toolemu.lab.gateway import Answer, Received
from toolemu.prompt.notes import IMAGE_LEFT_OUT

_FULL = "the request exceeds the available context size, try increasing it"  # llama.cpp's
_SUMMARY = "hello.txt is written, and is still to be read."
_SUMMARY_REPLY = f"<summary><state_snapshot>{_SUMMARY}</state_snapshot></summary>"  # as two agents want it


class Instructed(Scenario):
    def replies(self, tag: str) -> list[str]:
        write, read = as_instructed(tag, self.recipe.write), as_instructed(tag, self.recipe.read)
        return [
            *self.first_replies(tag),
            f"I will write it.\n{write}",
            *self.between(tag),
            read,
            self.last_reply(tag),
        ]

    def between(self, tag: str) -> list[str]:
        """The replies after the file is written, and before it is read."""
        return []


class Drifted(Scenario):
    """A call that breaks off inside a string, and then two vendors' own formats."""

    def replies(self, tag: str) -> list[str]:
        recipe = self.recipe
        whole = as_instructed(tag, recipe.write)
        malformed = whole[: whole.index("quoted")]
        finish = as_qwen(recipe.finish) if recipe.finish else ANSWER
        read = f"Now I read it.\n{as_qwen(recipe.read)}"
        return [*self.first_replies(tag), malformed, as_deepseek(recipe.write), read, finish]


class Parallel(Instructed):
    """Two calls in one reply, of which the first takes longer."""

    @classmethod
    def suits(cls, recipe: Recipe) -> bool:
        return recipe.shell is not None

    def between(self, tag: str) -> list[str]:
        assert self.recipe.shell
        # Arithmetic, so that each number is in a result and in no call.
        slow, fast = (
            self.recipe.shell("sleep 1; expr 1110000 + 111"),
            self.recipe.shell("expr 2220000 + 222"),
        )
        return [as_instructed(tag, slow, fast)]

    def checks(self) -> dict[str, bool]:
        slow, fast, _ = ["", "", "", *self.results][-3:]
        return {"the results are not in the order of the calls": "1110111" in slow and "2220222" in fast}


class Overflow(Instructed):
    """Once the file is written, the context is full until the agent has asked for a summary."""

    _FILLER = "Let me think about it. "

    def __init__(self, recipe: Recipe, project: Path) -> None:
        super().__init__(recipe, project)
        self.right_status = recipe.status_after_overflow
        self._has_refused = False
        self._has_summarised = False

    @classmethod
    def suits(cls, recipe: Recipe) -> bool:
        return recipe.compacts_at_error

    def between(self, tag: str) -> list[str]:
        """Enough for a summary to save something."""
        return [self._FILLER * 1000 + "\n" + as_instructed(tag, self.recipe.read)]

    @property
    def _is_full(self) -> bool:
        return self.said == len(self.first_replies(tags.DEFAULT_TAG)) + 2 and not self._has_summarised

    def refusal(self, request: Received) -> Answer | None:
        if refusal := super().refusal(request):
            return refusal
        if self._is_full and not (self._has_refused and _asks_for_summary(request.json["messages"])):
            self._has_refused = True
            self.prompts.append(prompt_of(request.json["messages"]))
            return error(400, _FULL)
        return None

    def reply_to(self, messages: list[Json]) -> str:
        if not self._is_full:
            return super().reply_to(messages)
        self.prompts.append(prompt_of(messages))
        self._has_summarised = True
        return _SUMMARY_REPLY

    def checks(self) -> dict[str, bool]:
        return {"the agent went on without a summary": _SUMMARY in "".join(self.prompts[-1:])}


class Crowded(Instructed):
    """The window holds only one of two long results. It is for the agents that no error makes compact."""

    _LINES = 400

    def __init__(self, recipe: Recipe, project: Path) -> None:
        super().__init__(recipe, project)
        self._has_refused = False

    @classmethod
    def suits(cls, recipe: Recipe) -> bool:
        return not recipe.compacts_at_error

    def between(self, tag: str) -> list[str]:
        assert self.recipe.shell
        commands = [f"seq --format 'crowded line {part}.%g' {self._LINES}" for part in (1, 2)]
        return [as_instructed(tag, self.recipe.shell(command)) for command in [*commands, "true"]]

    def refusal(self, request: Received) -> Answer | None:
        if request.body.count(b"crowded line") > 1.5 * self._LINES:
            self._has_refused = True
            return error(400, _FULL)
        return super().refusal(request)

    def reply_to(self, messages: list[Json]) -> str:
        offers_tools = f'{{"name": "{self.recipe.read[0]}", "description"' in prompt_of(messages)
        if self._has_refused and not offers_tools:
            self.prompts.append(prompt_of(messages))
            return _SUMMARY_REPLY
        return super().reply_to(messages)

    def checks(self) -> dict[str, bool]:
        has_summary = _SUMMARY in "".join(self.prompts[-1:])
        return {
            "the window was never full": self._has_refused,
            "the agent went on without a summary": has_summary or not self.recipe.compacts_by_count,
        }


class SmallWindow(Instructed):
    """The prompt and the output that is asked for must fit in 16,000 tokens, of four bytes each."""

    _TOKENS = 16_000

    def refusal(self, request: Received) -> Answer | None:
        if refusal := super().refusal(request):
            return refusal
        body = request.json
        tokens = len(prompt_of(body["messages"]).encode()) // 4 + (body.get("max_tokens") or 0)
        if tokens <= self._TOKENS:
            return None
        limit = f"This model's maximum context length is {self._TOKENS} tokens."  # vLLM's
        return error(400, f"{limit} However, you requested {tokens} tokens.")


def _asks_for_summary(messages: list[Json]) -> bool:
    is_asked = re.search("summar|snapshot", prompt_of(messages[-1:]), re.IGNORECASE)
    return bool(is_asked) or not tag_in(prompt_of(messages))


class Awkward(Instructed):
    """A rate limit, swallowed tags, no system role, an output cap, text only, and an odd base path."""

    base_path = "/api/paas/v4"
    _SECONDS_BETWEEN = 1
    _MAX_TOKENS = 8192

    def __init__(self, recipe: Recipe, project: Path) -> None:
        super().__init__(recipe, project)
        (project / PICTURE).write_bytes(_black_png(32))
        self._free_at = 0.0
        self._was_limited = False

    @classmethod
    def suits(cls, recipe: Recipe) -> bool:
        return recipe.look is not None

    def between(self, tag: str) -> list[str]:
        assert self.recipe.look
        return [as_instructed(tag, self.recipe.look)]

    def refusal(self, request: Received) -> Answer | None:
        if time.monotonic() < self._free_at:
            self._was_limited = True
            return error(429, "Too many requests")
        self._free_at = time.monotonic() + self._SECONDS_BETWEEN
        if refusal := super().refusal(request):
            return refusal
        if (request.json.get("max_tokens") or 0) > self._MAX_TOKENS:
            return error(400, f"Invalid max_tokens value, the valid range is [1, {self._MAX_TOKENS}]")
        if b'"image_url"' in request.body:
            return error(400, "Failed to deserialize: unknown variant `image_url`, expected `text`")
        return None

    def reply_to(self, messages: list[Json]) -> str:
        reply = super().reply_to([message for message in messages if message["role"] != "system"])
        return reply.replace(tags.opening(tags.DEFAULT_TAG), "").replace(tags.closing(tags.DEFAULT_TAG), "")

    def checks(self) -> dict[str, bool]:
        return {
            "the rate limit was never met": self._was_limited,
            "no note stood in for the image": any(IMAGE_LEFT_OUT in prompt for prompt in self.prompts),
        }


def _black_png(side: int) -> bytes:
    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)  # 8 bits of grey
    rows = zlib.compress(bytes((1 + side) * side))
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


SCENARIOS: dict[str, type[Scenario]] = {
    "instructed": Instructed,
    "drifted": Drifted,
    "parallel": Parallel,
    "overflow": Overflow,
    "crowded": Crowded,
    "small-window": SmallWindow,
    "awkward": Awkward,
}
