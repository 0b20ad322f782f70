"""A schema's patterns, which are ECMAScript's, run by the `regex` package because it has a time limit."""

from functools import lru_cache

import regex

MATCH_SECONDS = 0.05
_MAX_CHARS = 10_000
_MAX_UNROLLED = 100_000  # the regex package writes out each counted repeat as it compiles

_ESCAPE = r"\\(?:[upP]\{[^}]*\}|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|k<\w+>|c[A-Za-z]|.)"
_TOKEN = regex.compile(rf"(?s){_ESCAPE}|\[(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\{{\d*,?\d*\}}|.")
# The hyphens are taken too: in `[\w-.]` one is a character, and no range.
_IN_CLASS = regex.compile(rf"(?s)(-?)(\\[dDwW])(-?)|{_ESCAPE}")
_REPEAT = regex.compile(r"\{(\d+),?\d*\}")
_LEADING_FLAGS = regex.compile(r"\(\?([a-z]+)\)")

# These are ASCII in ECMAScript. The ASCII flag would narrow `\p{L}` as well.
_RANGES = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-/:-@\[-\^`{-\U0010ffff",
}
_RESPELLED = {
    **{escape: f"[{ranges}]" for escape, ranges in _RANGES.items()},
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "$": r"\Z",  # Python's also matches before a last newline
    ".": r"[^\n\r\u2028\u2029]",
    "[^]": "(?s:.)",
    "[]": "(?!)",
    "{": r"\{",  # `/users/{id}` would ask for a fuzzy match
}


def matches(pattern: str, text: str) -> bool:
    """Raises when the pattern is invalid, too large or too slow."""
    return _compiled(pattern).search(text, timeout=MATCH_SECONDS) is not None


@lru_cache(maxsize=128)
def _compiled(pattern: str) -> regex.Pattern[str]:
    if len(pattern) > _MAX_CHARS:
        raise OverflowError("the pattern is too long")
    tokens = _TOKEN.findall(pattern, timeout=MATCH_SECONDS)
    if _unrolled_size(tokens) > _MAX_UNROLLED:
        raise OverflowError("the pattern is too large to compile")
    flags = leading[1] if (leading := _LEADING_FLAGS.match(pattern)) else ""
    # `(?s)^a.b$` says for itself what a dot means.
    kept = [token for flag, token in (("s", "."), ("m", "$")) if flag in flags]
    return regex.compile("".join(token if token in kept else _respelled(token) for token in tokens))


def _unrolled_size(tokens: list[str]) -> int:
    """About 1,000 for `(a{100}){10}`, and 110 for `a{100}b{10}`."""
    groups = [0]  # the size so far of each group that is open
    last = 0  # the size of what a repeat would apply to
    for token in tokens:
        if token == "(":
            groups.append(0)
        elif repeat := _REPEAT.fullmatch(token):
            repeated = last * max(int(repeat[1]), 1)
            groups[-1] += repeated - last
            last = repeated
        else:
            last = groups.pop() if token == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


def _respelled(token: str) -> str:
    if token in _RESPELLED:
        return _RESPELLED[token]
    if token.startswith("["):
        return _IN_CLASS.sub(_respelled_in_class, token)
    return _respelled_escape(token)


def _respelled_in_class(match: regex.Match[str]) -> str:
    if not match[2]:
        return _respelled_escape(match[0])
    hyphen = r"\-" if match[1] or match[3] else ""
    return _RANGES[match[2]] + hyphen


def _respelled_escape(token: str) -> str:
    if token.startswith(r"\k<"):
        return rf"\g{token[2:]}"
    if token.startswith(r"\c") and token[2:]:  # \cJ is a newline
        return rf"\x{ord(token[2]) % 32:02x}"
    if token.startswith(r"\u{"):
        return rf"\U{int(token[3:-1], 16):08x}"
    if token.startswith(r"\u") and token[2:]:  # \uD83D\uDE00 is one character
        return bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be")
    return token
