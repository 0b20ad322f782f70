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
    at, depth, doubtful = start, 0, False
    while True:
        opening = next_quote(text, at, quote)
        depth += _bracket_balance(text[at:opening])
        if may_end(opening + 1):
            if doubtful and depth:
                raise _stray_quote(text, opening)
            return opening, at > start
        closing = next_quote(text, opening, quote, required=False)
        if at == start and _INCHES.match(text, opening) and closing and may_end(closing + 1):
            return closing, True
        if not closing or _CONCATENATION.fullmatch(text, opening + 1, closing):
            raise _stray_quote(text, opening)
        is_key = text.startswith(":", closing + 1) and text[at:opening].rstrip().endswith(",")
        is_odd = (
            is_key or not _OPENS_QUOTATION.match(text, opening) or _GLUE.fullmatch(text, opening + 1, closing)
        )
        outer_depth, depth = depth, depth + _bracket_balance(text[opening:closing])
        if (is_odd and outer_depth <= 0) or (depth <= 0 and may_end(closing + 1)):
            raise _stray_quote(text, opening)
        doubtful |= bool(is_odd) or may_end(closing + 1)
        at = closing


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
