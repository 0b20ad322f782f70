"""Whether a value in a call was given to the model, or is one that it made up to fill the place."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from toolemu.core import jsonio
from toolemu.core.events import Call
from toolemu.core.request import Ask, PastResult
from toolemu.core.work import Work, at_once

type Argument = tuple[str, str]  # a string or a number as text, and the nearest key above it

_WORD = re.compile(r"[^\W_\u2e80-\u9fff]+|[\u2e80-\u9fff]")  # Chinese has no spaces, so each character is one
_PIECE = re.compile(r".{1,100000}\S*", re.DOTALL)  # at most some 20 ms of work
_LONGEST_BY_CHANCE = 2  # bytes
_LONGEST_STAND_IN = 100
_RESULT = r"(?:results?|output|response|contents?|text|value)"
_STAND_IN = re.compile(
    "|".join(
        (
            r"^<(?:\w+[ _.-][\w .'-]+|\w{5,})>$",  # <the id>, but not <br>
            r"^\{\{?[\w. ]+\}?\}$|^\[[a-z]+ [\w. ]+\]$",  # {{user.id}}, [Your Name]
            r"[<\[{$][\w. ]*(?<![a-z])(?:result|output|response)(?![a-z])",  # Dear ${result.name}
            rf"(?<![a-z]){_RESULT}[ _](?:of|from|here|goes here)(?![a-z])",  # the content of VERSION
            rf"(?<![a-z])(?:previous|returned)[ _](?:{_RESULT}|call|step|by|from)(?![a-z])",
            r"placeholder|的(?:结果|内容|输出)$",
        )
    ),
    re.IGNORECASE,
)
# "owner@example.com", "/path/to/file", "YOUR_API_KEY" or "123-456-7890"
_SPECIMEN = re.compile(
    r"[\w.+-]+@example\.(?:com|org|net)|/?path/to/\S+|path_to_(?:your|the)_\S+|your[ _-][\w -]+"
    r"|\W?123\W{0,2}456\W?7890",
    re.IGNORECASE,
)
_WANTS_SPECIMEN = re.compile(
    r"\b(?:test|sample|example|dummy|fake|mock|demo|placeholder|template|fixture)|测试|示例|样例|模板",
    re.IGNORECASE,
)


class Given:
    """The words of everything that the model was shown and did not write itself."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._words: set[str] = set()
        self._tokens: set[str] = set()  # the text between spaces that those words came from

    def take_in(self) -> Work[None]:
        """Gather the conversation's words now, and not all at once when they are first needed."""
        for piece in self._pieces:
            new = set(piece[0].split()) - self._tokens
            self._tokens |= new
            self._words |= _words_among(new)
            if piece.end() < len(self._text):
                yield

    def holds(self, value: str) -> bool:
        return all(word in self._said or word in self._in_tools for word in _words_in(value))

    def mentions(self, text: str) -> bool:
        return text in self._text

    def spells_out(self, value: str) -> bool:
        """Whether it stands whole in the conversation or in a tool's definition, in any case."""
        return value.lower() in self._all_in_lower_case

    def is_source_of(self, value: str) -> bool:
        """Whether the conversation holds it, and not by chance."""
        words = _words_in(value)
        return len("".join(words).encode()) > _LONGEST_BY_CHANCE and words <= self._said

    @property
    def request(self) -> str:
        """What the user last said."""
        said = (turn.prose for turn in reversed(self._ask.turns) if turn.role == "user")
        return next(filter(None, said), "")

    @property
    def invites_specimens(self) -> bool:
        """As "Add a test user" does."""
        return bool(_WANTS_SPECIMEN.search(self.request))

    @cached_property
    def _text(self) -> str:
        turns = self._ask.turns
        texts = [turn.prose for turn in turns if turn.role != "assistant"]
        texts += (part.text for turn in turns for part in turn.parts if isinstance(part, PastResult))
        return "\n".join(texts)

    @cached_property
    def _pieces(self) -> Iterator[re.Match[str]]:
        return _PIECE.finditer(self._text)

    @cached_property
    def _said(self) -> set[str]:
        at_once(self.take_in())
        return self._words

    @cached_property
    def _in_tools(self) -> set[str]:
        return _words_in(self._definitions)

    @cached_property
    def _definitions(self) -> str:
        return jsonio.dumps([(tool.description, tool.schema) for tool in self._ask.tools])

    @cached_property
    def _all_in_lower_case(self) -> str:
        return f"{self._text}\n{self._definitions}".lower()


def _words_in(text: str) -> set[str]:
    return _words_among(set(text.split()))


def _words_among(tokens: set[str]) -> set[str]:
    """It takes distinct ones, as a long text repeats itself and the pattern is slow."""
    return set(_WORD.findall(" ".join(tokens).lower()))


def arguments_of(call: Call) -> list[Argument]:
    return list(_leaves("", jsonio.object_in(call.arguments)))


def _leaves(key: str, value: Any) -> Iterator[Argument]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(name, member)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(key, item)
    elif value is not None and not isinstance(value, bool) and _WORD.search(str(value)):
        yield key, str(value).strip()


def is_stand_in(value: str) -> bool:
    """Whether it describes a value in place of being one."""
    return len(value) <= _LONGEST_STAND_IN and bool(_STAND_IN.search(value))


def made_up_values(call: Call, given: Given) -> list[str]:
    """Values of the kind that a manual shows, which nobody gave."""
    values = (value for _, value in arguments_of(call) if len(value) <= _LONGEST_STAND_IN)
    return [value for value in values if _SPECIMEN.fullmatch(value) and not given.spells_out(value)]
