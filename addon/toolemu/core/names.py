"""The words in the name of a tool or a parameter, in any of the usual cases."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
