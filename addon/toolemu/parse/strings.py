"""Quoted strings as models write them: where one ends, and what its backslashes mean."""

import re
from functools import partial

from toolemu.parse.values import Repair, Unreadable, shown

BODY = {quote: re.compile(rf"[^{quote}\\]*+(?:\\.[^{quote}\\]*+)*+", re.S) for quote in "\"'"}

_KEY = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\w$-]++)\s*+[:=]"""
_CLOSERS = r"(?:(?:,\s*+)?[\]})]\s*+)++(?:,|\Z)"
_AFTER_MEMBER = re.compile(rf"\s*+(?:,\s*+{_KEY}|{_CLOSERS}|,?\s*+\Z)")
_AFTER_ITEM = re.compile(rf"\s*+(?:,|{_CLOSERS}|\Z)")
_OPENS_QUOTATION = re.compile(r"""(?<=[\s(\[{=:,>"'])["']|["'][\w$]|(?<=\b[frbu])["'][{^\\]""")
_INCHES = re.compile(r'(?<=\d)" [^\W\d]')
# Between two quotes, these more likely join two strings than make a quotation.
_CONCATENATION = re.compile(r"\s++\+(?:.*\+)?\s*+|\+[^+]++\+", re.S)
_GLUE = re.compile(r"\s*+(?:[,;]\s*+[\w-]*+|[+%]|//.*|#.*\n|(?<=\s))\s*+", re.S)

_ESCAPE = re.compile(
    r"\\(u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u\w{4}|x\w\w|U00(?:0\w|10)\w{4}|.)".replace(
        r"\w", "[0-9a-fA-F]"
    ),
    re.S,
)
_SIMPLE = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_SEGMENTS = r"(?:\\[\w.$~*(][\w.$~*()@+ -]*+)++"
_WHOLE_PATH = re.compile(rf"(?:[A-Za-z]:|\.\.?|%\w+%|\\){_SEGMENTS}(?:\\\\)?|[\w.-]*+{_SEGMENTS}(?<=\w)")
_PATH = re.compile(rf"(?:\b[A-Z]:|\b[a-z]:(?!\\[nrt])|(?<![^\s\"'])\.\.?(?!\\[nrt])|%\w+%){_SEGMENTS}")
_EXTENSION = re.compile(r"\w\.\w{1,5}(?: [^\\]*+)?\Z")
_CONTROL = re.compile(r"\\[nrt]")
# A control escape that reads well as one: before a capital or nothing, or after a file's extension.
_LINE_BREAK = re.compile(r"\\[nrt](?:[A-Z\s\\]|\Z)|\w\.[a-z]{1,4}\\[nr]|\. ")
_RUNS_ON = re.compile(r"\\[nrt][^\\ ]*+ ++\w[^\\]*+\Z")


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


def unescape(body: str, repairs: set[Repair], *, python: bool) -> str:
    """Decode valid escapes. An invalid one keeps its backslash, and casts doubt on its neighbours."""
    if not python and re.search(r"[\x00-\x1f]", body):
        repairs.add(Repair.CONTROL_CHARACTER)
    escapes = set(_ESCAPE.findall(body))
    invalid = {escape for escape in escapes if _decode(escape, python) is None}
    if invalid:
        repairs.add(Repair.INVALID_ESCAPE)
        if _is_windows_path(body):
            return body
        if unclear := invalid & set("01234567av\n" if python else "'"):
            raise Unreadable(f"the escape \\{min(unclear)} has two readings: double the backslash or drop it")
        # Beside \d or \alpha, \b and \f are a word boundary and \frac, not control characters.
        invalid |= {"b", "f"}
    return _ESCAPE.sub(lambda m: m[0] if m[1] in invalid else _decode(m[1], python) or "", body)


def _decode(escape: str, python: bool) -> str | None:
    if len(escape) == 11:
        pair = chr(int(escape[1:5], 16)) + chr(int(escape[7:], 16))
        return pair.encode("utf-16", "surrogatepass").decode("utf-16")
    if len(escape) > 1:
        return chr(int(escape[1:], 16)) if python or escape[0] == "u" else None
    return "'" if python and escape == "'" else _SIMPLE.get(escape)


def _is_windows_path(body: str) -> bool:
    """Whether every backslash is a separator, as in `D:\\Work\\notes`. Refuse if only some may be."""
    whole = _WHOLE_PATH.fullmatch(body)
    paths = [path for path in ([body] if whole else _PATH.findall(body)) if _CONTROL.search(path)]
    if not paths:
        return bool(whole)
    stands_alone = whole or "\\" not in _PATH.sub("", body)
    for path in paths:
        is_rooted = _PATH.match(path) and (whole or not _RUNS_ON.search(path))
        if not stands_alone or _LINE_BREAK.search(path) or not (is_rooted or _EXTENSION.search(path[-200:])):
            raise Unreadable(f"the backslashes in {shown(path)} have two readings: double each literal one")
    return True
