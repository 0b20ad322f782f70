"""Where a quoted string ends, when the model did not escape the quotes within it."""

import re
from functools import partial

from toolemu.parse.values import Unreadable, shown

BODY = {quote: re.compile(rf"[^{quote}\\]*+(?:\\.[^{quote}\\]*+)*+", re.S) for quote in "\"'"}

_KEY = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\w$-]++)\s*+[:=]"""
_CLOSERS = r"(?:(?:,\s*+)?[\]})]\s*+)++(?:,|\Z)"
_AFTER_MEMBER = re.compile(rf"\s*+(?:,\s*+{_KEY}|{_CLOSERS}|,?\s*+\Z)")
_AFTER_ITEM = re.compile(rf"\s*+(?:,|{_CLOSERS}|\Z)")
# A quotation opens after a space or an operator, before a word, or after the prefix of a Python string.
_OPENS_QUOTATION = re.compile(r"""(?<=[\s(\[{=:,>"'])["']|["'][\w$]|(?<=\b[frbu])["'][{^\\]""")
_INCHES = re.compile(r'(?<=\d)" [^\W\d]')
# Between two quotes, these more likely join two strings than make a quotation.
_CONCATENATION = re.compile(r"\s++\+(?:.*\+)?\s*+|\+[^+]++\+", re.S)
_GLUE = re.compile(r"\s*+(?:[,;]\s*+[\w-]*+|[+%]|//.*|#[^\n]*+\n|(?<=\s))\s*+", re.S)


def ends_value(text: str, at: int, *, in_list: bool) -> bool:
    """Whether the text from `at` on can follow a value."""
    return bool((_AFTER_ITEM if in_list else _AFTER_MEMBER).match(text, at))


def string_end(text: str, start: int, *, in_list: bool) -> tuple[int, bool]:
    """Find the quote that ends the value opened at `start`, and tell whether others lie within.

    Inner quotes must come in pairs that look like quotations. A pair that could also be read as the
    end of this value and the start of the next passes only between brackets that the string closes.
    """
    quote = text[start]
    may_end = partial(ends_value, text, in_list=in_list)
    at = start
    depth = 0  # of the brackets within the string
    rests_on_brackets = False
    while True:
        opening = next_quote(text, at, quote)
        depth += _bracket_balance(text[at:opening])
        if may_end(opening + 1):
            if rests_on_brackets and depth:  # "f({"a": 1, "b": 2" never closes them
                raise _stray_quote(text, opening)
            return opening, at > start
        closing = next_quote(text, opening, quote, required=False)
        if not closing or _CONCATENATION.fullmatch(text, opening + 1, closing):  # "a " + x + " b"
            raise _stray_quote(text, opening)
        pair_may_end = may_end(closing + 1)
        if at == start and pair_may_end and _INCHES.match(text, opening):  # "a 5" nail"
            return closing, True
        is_odd = not _looks_like_quotation(text, at, opening, closing)
        if is_odd and depth <= 0:  # "a" "timeout": 5
            raise _stray_quote(text, opening)
        depth += _bracket_balance(text[opening:closing])
        if pair_may_end and depth <= 0:  # "echo "hi", "timeout": 5
            raise _stray_quote(text, opening)
        rests_on_brackets |= is_odd or pair_may_end
        at = closing


def _looks_like_quotation(text: str, previous: int, opening: int, closing: int) -> bool:
    """As in `-m "tidy"`, and not as the next key or as the gap between two strings."""
    is_key = text.startswith(":", closing + 1) and text[previous:opening].rstrip().endswith(",")
    if is_key or _GLUE.fullmatch(text, opening + 1, closing):
        return False
    return bool(_OPENS_QUOTATION.match(text, opening))


def _bracket_balance(text: str) -> int:
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def _stray_quote(text: str, at: int) -> Unreadable:
    return Unreadable(f"an unescaped quote, or a missing comma, in {shown(text[max(at - 12, 0) : at + 20])}")


def next_quote(text: str, after: int, quote: str, *, required: bool = True) -> int:
    body = BODY[quote].match(text, after + 1)
    if body and text.startswith(quote, body.end()):
        return body.end()
    if required:
        raise Unreadable("a string is not closed, or has an unescaped quote")
    return 0


def triple_quote_end(text: str, start: int, quotes: str) -> int:
    if text.startswith(quotes[0], start):
        raise _stray_quote(text, start)
    at = start - 1
    while not text.startswith(quotes, at := next_quote(text, at, quotes[0])):
        pass
    return at
