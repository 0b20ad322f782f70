"""JSON mode: take a wrapping fence off a reply as it streams, and check what is left."""

import re

from toolemu.core import jsonio
from toolemu.core.request import JsonFormat
from toolemu.policy.validate import Budget, Check, check
from toolemu.prompt import corrections

_MAY_OPEN = re.compile(r"`{0,2}|`{3,9}[a-zA-Z]{0,9}\s{0,99}")
_OPENS = re.compile(r"`{3,9}[a-zA-Z]{0,9}\s*")


class Unfence:
    def __init__(self) -> None:
        self._opening: str | None = ""  # None once it is known whether there is a fence
        self._fenced = False
        self._tail: list[str] = []  # what may yet prove to be the closing fence

    def feed(self, text: str) -> str:
        if self._opening is not None:
            text = (self._opening + text).lstrip()
            if _MAY_OPEN.fullmatch(text):
                self._opening = text
                return ""
            self._opening = None
            if fence := _OPENS.match(text):
                self._fenced, text = True, text[fence.end() :]
        if not self._fenced:
            return text
        body = text.rstrip("` \t\r\n")
        if not body:
            self._tail.append(text)
            return ""
        released, self._tail = "".join(self._tail) + body, [text[len(body) :]]
        return released

    def finish(self) -> str:
        return self._opening or ""


def check_json(text: str, wanted: JsonFormat, budget: Budget) -> Check:
    try:
        value = jsonio.loads_strictly(text)
    except ValueError as error:
        return Check(corrections.not_json(str(error)), is_complete=True)
    except RecursionError:
        return Check(corrections.not_json("it is nested too deeply"), is_complete=True)
    if wanted.schema is None:
        return Check("" if isinstance(value, dict) else corrections.NOT_AN_OBJECT, is_complete=True)
    checked = check(text, wanted.schema, budget)
    problems = checked.problems and corrections.json_off_schema(checked.problems)
    return Check(problems, checked.is_complete)
