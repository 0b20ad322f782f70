"""Quoted strings as models write them: where one ends, and what its backslashes mean."""

import re
from functools import partial

from toolemu.parse.values import Repair, Unreadable, shown

BODY = {quote: re.compile(rf"[^{quote}\\]*+(?:\\.[^{quote}\\]*+)*+", re.S) for quote in "\"'"}

_KEY = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\w$-]++)\s*+[:=]"""
_CLOSERS = r"(?:(?:,\s*+)?[\]})]\s*+)++(?:,|\Z)"
_AFTER_MEMBER = re.compile(rf"\s*+(?:,\s*+{_KEY}|{_CLOSERS}|,?\s*+\Z)")
_AFTER_ITEM = re.compile(rf"\s*+(?:,|{_CLOSERS}|\Z)")
_OPENS_QUOTATION = re.compile(r"(?<=[\s(\[{=:,>\"'])[\"']|(?<=\b[frbu])[\"'][\w{^]|(?<=\\[nt])[\"']\w")
_INCHES = re.compile(r'(?<=\d)" [^\W\d]')
_GLUE = re.compile(r"\s*+(?:[,;]\s*+|[+%](?:.*\+)?\s*+|//.*|#.*\n\s*)?", re.S)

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
_FILE = re.compile(r"[^ ]*\.\w{1,5}(?: [^\\]*)?")
_CONTROL = re.compile(r"\\[nrt]")


def ends_value(text: str, at: int, *, in_list: bool) -> bool:
    """Whether the text from `at` on can follow a value."""
    return bool((_AFTER_ITEM if in_list else _AFTER_MEMBER).match(text, at))


def string_end(text: str, start: int, *, in_list: bool) -> tuple[int, bool]:
    """Find the quote that ends the value opened at `start`, and tell whether others lie within.

    Inner quotes must come in pairs that look like quotations. A pair that could also be read as the
    end of this value and the start of the next passes only between brackets that the string closes.
    """
    quote = text[start]
    may_end = partial(ends_value, in_list=in_list)
    two_readings = Unreadable(f"the string {shown(text[start + 1 : start + 40])} has unescaped quotes")
    at, depth, doubtful = start, 0, False
    while True:
        opening = next_quote(text, at, quote)
        between = text[at + 1 : opening]
        depth += sum(map(between.count, "([{")) - sum(map(between.count, ")]}"))
        if may_end(text, opening + 1):
            if doubtful and depth:
                raise two_readings
            return opening, at > start
        if at == start and _INCHES.match(text, opening):
            end = next_quote(text, opening, quote)
            if may_end(text, end + 1):
                return end, True
        if not _OPENS_QUOTATION.match(text, opening):
            raise two_readings
        at = next_quote(text, opening, quote)
        is_key = text.startswith(":", at + 1) and between.rstrip().endswith(",")
        is_glue = at > opening + 1 and _GLUE.fullmatch(text, opening + 1, at)
        if is_key or is_glue or may_end(text, at + 1):
            if depth <= 0:
                raise two_readings
            doubtful = True


def next_quote(text: str, after: int, quote: str) -> int:
    body = BODY[quote].match(text, after + 1)
    if not body or not text.startswith(quote, body.end()):
        raise Unreadable("a string is not closed, or has an unescaped quote")
    return body.end()


def triple_quote_end(text: str, start: int, quotes: str) -> int:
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
    if _WHOLE_PATH.fullmatch(body):
        if not _CONTROL.search(body) or _FILE.fullmatch(body) or (_PATH.match(body) and ". " not in body):
            return True
        doubtful = [body]
    else:
        doubtful = [path for path in _PATH.findall(body) if _CONTROL.search(path)]
        if doubtful and all(map(_FILE.fullmatch, doubtful)) and "\\" not in _PATH.sub("", body):
            return True
    if doubtful:
        raise Unreadable(
            f"the backslashes in {shown(doubtful[0])} have two readings: double each literal one"
        )
    return False
