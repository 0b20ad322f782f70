"""What the model says and the gateway does. In each scenario the agent writes a file and reads it back."""

import struct
import time
import zlib
from pathlib import Path

from scripts.real_agents.call_forms import as_deepseek, as_instructed, as_qwen
from scripts.real_agents.recipes import ANSWER, PICTURE, Recipe
from scripts.real_agents.scripted_model import Scenario, error
from toolemu.core import tags
from toolemu.core.jsonio import Json
from toolemu.lab.gateway import Answer, Received
from toolemu.prompt.notes import IMAGE_LEFT_OUT


class Instructed(Scenario):
    def replies(self, tag: str) -> list[str]:
        write, read = as_instructed(tag, self.recipe.write), as_instructed(tag, self.recipe.read)
        return [f"I will write it.\n{write}", *self.between(tag), read, self.last_reply(tag)]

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
        return [malformed, as_deepseek(recipe.write), f"Now I read it.\n{as_qwen(recipe.read)}", finish]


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


SCENARIOS: dict[str, type[Scenario]] = {"instructed": Instructed, "drifted": Drifted, "awkward": Awkward}
