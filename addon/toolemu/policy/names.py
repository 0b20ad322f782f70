"""What a tool's name says: whether it looks or changes, and which declared tool a wrong name stands for."""

from collections.abc import Sequence
from enum import IntEnum

from toolemu.core.names import words_of
from toolemu.core.request import Tool


class Effect(IntEnum):
    """In the order of how likely a call is to change something."""

    LOOKS = 0
    UNKNOWN = 1
    CHANGES = 2


_LOOKING = frozenset(
    "browse cat check describe fetch find get glob grep inspect list load look lookup ls query read "
    "retrieve search show stat view".split()
)
_CHANGING = frozenset(
    "add append apply book buy cancel commit copy create delete deploy edit insert move patch pay post push "
    "put remove rename replace save send set submit transfer update upload write".split()
)
_SYNONYMS = {
    word: group[0]
    for group in map(
        str.split,
        (
            "get fetch retrieve read view show open load check lookup",
            "write create save make",
            "edit modify replace update",
            "search find",
            "run execute exec",
            "delete remove",
            "shell bash command cmd terminal",
            "directory dir folder",
            "email mail",
        ),
    )
    for word in group
}
_FILLERS = frozenset({"a", "the", "to", "current", "tool", "function"})
_SHORTEST_MISSPELT = 5  # among shorter words, one letter makes another word


def effect_of(name: str) -> Effect:
    """By the first verb that is known: `get_post` looks, and `add_list` changes."""
    for word in words_of(name.rpartition("__")[2]):
        if word in _LOOKING:
            return Effect.LOOKS
        if word in _CHANGING:
            return Effect.CHANGES
    return Effect.UNKNOWN


def tool_meant_by(name: str, tools: Sequence[Tool]) -> Tool | None:
    """The one tool whose name says the same, as `write_file` does for `create_file`.

    A name with any other word in it, such as `append_file` or `get_weather_history`, is an invented tool.
    """
    said = _meaning(name)
    matches = [tool for tool in tools if _say_the_same(said, _meaning(tool.name))]
    return matches[0] if len(matches) == 1 else None


def is_another_change(invented: str, declared: str) -> bool:
    """As `write_file` is to `append_file`, and `send_email` to `send_sms`. Not so `Edit` to `modify`."""
    if not effect_of(invented) is effect_of(declared) is Effect.CHANGES:
        return False
    one, other = (_meaning(name.rpartition("__")[2]) for name in (invented, declared))
    if (one & other).isdisjoint(_CHANGING):
        return True
    objects, other_objects = one - _CHANGING, other - _CHANGING
    return bool(objects and other_objects) and objects.isdisjoint(other_objects)


def _meaning(name: str) -> set[str]:
    words = (word.removesuffix("s") for word in words_of(name) if word not in _FILLERS)
    return {_SYNONYMS.get(word, word) for word in words}


def _say_the_same(said: set[str], declared: set[str]) -> bool:
    extra, missing = said - declared, declared - said
    if len(extra) == len(missing) == 1:
        return _is_misspelling(*extra, *missing)
    return bool(said & declared) and extra | missing <= {"get", "run"}  # `weather`, for `get_weather`


def _is_misspelling(one: str, other: str) -> bool:
    """A letter is dropped or added within the word, or two are swapped. `upload` is not `unload`."""
    shorter, longer = sorted((one, other), key=len)
    if len(longer) < _SHORTEST_MISSPELT or one[:1] != other[:1] or not (one + other).isalpha():
        return False
    at = next((i for i, letter in enumerate(shorter) if letter != longer[i]), len(shorter))
    start, pair, end = longer[:at], longer[at : at + 2], longer[at + 2 :]
    return shorter in (start + pair[1:] + end, start + pair[::-1] + end)
