"""The script of a gateway that has only Chat Completions, drops tools and answers in text."""

import json
import re
from collections.abc import Callable

from scripts.real_agents.recipes import ANSWER, Call, Recipe
from toolemu.lab.gateway import Answer, Received, chat_answer, json_answer

_RESULT = re.compile(r"<function_result[^>]*>(.*?)</function_result>", re.DOTALL)


def instructed(recipe: Recipe) -> list[str]:
    finish = _as_instructed(recipe.finish) if recipe.finish else ANSWER
    return [f"I will write it.\n{_as_instructed(recipe.write)}", _as_instructed(recipe.read), finish]


def drifted(recipe: Recipe) -> list[str]:
    """A call that breaks off inside a string, and then two vendors' own formats."""
    whole = _as_instructed(recipe.write)
    malformed = whole[: whole.index("quoted")]
    finish = _as_qwen(recipe.finish) if recipe.finish else ANSWER
    return [malformed, _as_deepseek(recipe.write), f"Now I read it.\n{_as_qwen(recipe.read)}", finish]


FORMS: dict[str, Callable[[Recipe], list[str]]] = {"instructed": instructed, "drifted": drifted}


class ScriptedModel:
    def __init__(self, replies: list[str]) -> None:
        self.unsaid = list(replies)
        self.last_result = ""
        self._asides_left = 10  # given prose, Cline would ask again for ever

    def __call__(self, request: Received) -> Answer:
        if request.target != "/v1/chat/completions":
            return Answer(b"404 page not found", 404, {"content-type": "text/plain"})
        if request.headers.get("authorization") != "Bearer dummy":
            return json_answer({"error": {"message": "Wrong key."}}, 401)
        messages = request.json["messages"]
        if not self.unsaid or not self._asides_left:
            return json_answer({"error": {"message": "The script has ended."}}, 400)
        if "<function_call>" not in _text_of(messages[0]["content"]):  # a probe, or a request for a title
            self._asides_left -= 1
            return chat_answer(request.json, "No.")
        self.last_result = "".join(_RESULT.findall(_text_of(messages[-1]["content"]))[-1:])
        return chat_answer(request.json, self.unsaid.pop(0))


def _text_of(content: str | list[dict[str, str]]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _as_instructed(call: Call) -> str:
    return f"<function_call>{json.dumps({'name': call[0], 'arguments': call[1]})}</function_call>"


def _as_qwen(call: Call) -> str:
    parameters = "".join(
        f"<parameter={key}>\n{_bare(value)}\n</parameter>\n" for key, value in call[1].items()
    )
    return f"<tool_call>\n<function={call[0]}>\n{parameters}</function>\n</tool_call>"


def _as_deepseek(call: Call) -> str:
    parameters = "".join(
        f'<｜DSML｜parameter name="{key}" string="true">{value}</｜DSML｜parameter>\n'
        for key, value in call[1].items()
    )
    invoke = f'<｜DSML｜invoke name="{call[0]}">\n{parameters}</｜DSML｜invoke>'
    return f"<｜DSML｜tool_calls>\n{invoke}\n</｜DSML｜tool_calls>"


def _bare(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
