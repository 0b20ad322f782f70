"""One reader for JSON, Python literals, keyword arguments and Gemma's objects.

Nothing is completed but brackets, and those only where the call is seen to be over: its closing tag was
written, or it ends in as many closing brackets as it needs.
"""

import json
import math
import re
from contextlib import suppress
from typing import NoReturn

from toolemu.core import jsonio
from toolemu.parse import quotes
from toolemu.parse.dialects import RAW_QUOTES
from toolemu.parse.escapes import is_verbatim, refuse_mixed_escaping, unescape
from toolemu.parse.values import (
    CUT_OFF,
    MAX_DEPTH,
    TOO_DEEP,
    Members,
    Number,
    Repair,
    Unreadable,
    Value,
    members,
    shown,
)

# Objects under these keys are read member by member, so that the arguments within keep their text.
WRAPPER_KEYS = ("function", "function_call", "tool_call", "tool_calls")

_SPACE = re.compile(r"[ \t\r\n]*")
_CLOSING_BRACKETS = re.compile(r"[\s\]}]++")
_SCALAR = re.compile(
    r"(?:-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?|true|false|null|True|False|None)(?=\s*+(?:[,\]})]|\Z))"
)
_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_QUOTE = re.compile(r"""(r?)("{3}|'{3}|["'])""")
_BARE_KEY = re.compile(r"[\w$-][\w$.-]*+")
_RAW_QUOTE = "|".join(map(re.escape, RAW_QUOTES))
_STRING_OR_COMMENT = re.compile(
    rf"""(?P<raw>{_RAW_QUOTE}).*?(?:(?P=raw)|\Z)|"{quotes.BODY['"'].pattern}"?|'{quotes.BODY["'"].pattern}'?"""
    r"|(?P<comment>//[^\r\n]*+|/\*.*?(?:\*/|\Z))",
    re.S,
)
_OMISSION = re.compile(r"\.\.\.|…|\b(?:etc|rest|more|remaining|omitted|todo|replace|placeholder)\b", re.I)
_UNOPENED = re.compile(
    rf"""((?:(?!,\s*[\w-]+\s*[:=])[^\n"'<{{}}\[\]]){{1,512}})(?:{_RAW_QUOTE})(?=\s*[,\]}})])"""
)


def read_literal(text: str, repairs: set[Repair], *, closed: bool = False, keywords: bool = False) -> Value:
    """Read all of `text` as one value. With `keywords`, it is the parentheses of a Python call."""
    if "//" in text or "/*" in text:
        bare = _STRING_OR_COMMENT.sub(_without_comment, text)
        if bare != text:
            with suppress(Unreadable):
                value, found = _read(bare, closed=False, keywords=keywords)
                if Repair.UNESCAPED_QUOTE not in found:  # else the "comment" may be a part of that string
                    repairs |= {*found, Repair.COMMENT}
                    return value
    value, found = _read(text, closed=closed, keywords=keywords)
    repairs |= found
    return value


def _read(text: str, *, closed: bool, keywords: bool, verbatim: bool = False) -> tuple[Value, set[Repair]]:
    reader = _Reader(text, closed, python=keywords, verbatim=verbatim)
    value = reader.keywords() if keywords else reader.value(0, whole=False)
    if reader.peek():
        reader.fail("nothing more")
    python = Repair.PYTHON_LITERAL in reader.repairs or keywords
    if not verbatim:
        if is_verbatim(text, reader.repairs, python=python):
            return _read(text, closed=closed, keywords=keywords, verbatim=True)
        refuse_mixed_escaping(text, reader.repairs, python=python)
    return value, reader.repairs


def _without_comment(match: re.Match[str]) -> str:
    """A comment such as `// ... more items` stands for something that is missing, so it stays and fails."""
    is_harmless = match["comment"] and not _OMISSION.search(match[0])
    return " " if is_harmless else match[0]


def _number(digits: str) -> Number:
    if not math.isfinite(float(digits)):
        raise Unreadable(f"{shown(digits)} is not a finite number")
    return Number(digits)


_STRICT = json.JSONDecoder(
    object_pairs_hook=members, parse_int=_number, parse_float=_number, parse_constant=_number
)


class _Reader:
    def __init__(self, text: str, closed: bool, python: bool, verbatim: bool) -> None:
        self.repairs: set[Repair] = set()
        self._text = text
        self._at = 0
        self._closed = closed
        self._python = python
        self._verbatim = verbatim
        # So far the text is JSON. One failure ends the short cuts, for linear cost.
        self._valid = not (python or verbatim)

    def peek(self) -> str:
        if space := _SPACE.match(self._text, self._at):
            self._at = space.end()
        return self._text[self._at : self._at + 1]

    def fail(self, expected: str) -> NoReturn:
        if not self.peek():
            raise Unreadable(f"the call ends where {expected} should be" if self._closed else CUT_OFF)
        raise Unreadable(f"expected {expected} at {shown(self._text[self._at : self._at + 40])}")

    def keywords(self) -> Value:
        self._at += 1
        if self.peek() != "{":
            return self._object(")", 1)
        value = self.value(0)
        if self.peek() != ")":
            self.fail("')'")
        self._at += 1
        return value

    def value(self, depth: int, *, whole: bool = True, in_list: bool = False) -> Value:
        char = self.peek()
        if char in ("{", "[", "("):
            if depth >= MAX_DEPTH:
                raise Unreadable(TOO_DEEP)
            if whole and (decoded := self._decode(depth)) is not None:
                return decoded
            self._at += 1
            return self._object("}", depth + 1) if char == "{" else self._list(char, depth + 1, whole)
        if scalar := _SCALAR.match(self._text, self._at):
            self._at = scalar.end()
            if scalar[0][0].isupper():
                self._repair(Repair.PYTHON_LITERAL)
            return _WORDS[scalar[0]] if scalar[0] in _WORDS else _number(scalar[0])
        if (string := self._string(is_key=False, in_list=in_list)) is not None:
            return string
        unopened = _UNOPENED.match(self._text, self._at)
        if not unopened:
            self.fail("a value")
        self._at = unopened.end()
        self._repair(Repair.MISSING_TAG)
        return str(unopened[1])

    def _repair(self, repair: Repair) -> None:
        self._valid = False
        self.repairs.add(repair)

    def _decode(self, depth: int) -> Value:
        """The short cut for valid JSON: the standard library's scanner."""
        if not self._valid:
            return None
        try:
            decoded: tuple[Value, int] = _STRICT.raw_decode(self._text, self._at)
        except ValueError, RecursionError:
            self._valid = False
            return None
        value, end = decoded
        if isinstance(value, dict | list) and jsonio.is_deeper_than(value, MAX_DEPTH - depth):
            raise Unreadable(TOO_DEEP)
        if isinstance(value, Members):
            value.source, value.is_json = self._text[self._at : end], True
        self._at = end
        return value

    def _object(self, closer: str, depth: int) -> Members:
        start = self._at - 1
        pairs: list[tuple[str, Value]] = []
        while not self._closes(closer, len(pairs), depth):
            key = self._string(is_key=True)
            if key is None:
                key = self._bare_key(closer)
            if self.peek() not in (":", "=") or (self.peek() == "=" and closer == "}"):
                self.fail("':'" if closer == "}" else "a keyword argument")
            self._at += 1
            pairs.append((key, self.value(depth, whole=key not in WRAPPER_KEYS)))
        result = members(pairs)
        result.source, result.is_json = self._text[start : self._at], self._valid
        return result

    def _bare_key(self, closer: str) -> str:
        key = _BARE_KEY.match(self._text, self._at)
        if not key:
            self.fail("a key")
        self._at = key.end()
        if closer == "}":
            self._repair(Repair.UNQUOTED_KEY)
        return key[0]

    def _list(self, opener: str, depth: int, whole: bool) -> list[Value]:
        items: list[Value] = []
        while not self._closes("]" if opener == "[" else ")", len(items), depth):
            items.append(self.value(depth, whole=whole, in_list=True))
            if opener == "(" and len(items) == 1 and self.peek() != ",":
                self.fail("','")
        if opener == "(":
            self._repair(Repair.PYTHON_LITERAL)
        return items

    def _closes(self, closer: str, count: int, depth: int) -> bool:
        """Pass the comma or the bracket that follows `count` items."""
        char = self.peek()
        if count and char == ",":
            self._at += 1
            if self.peek() != closer:
                return False
            self._repair(Repair.TRAILING_COMMA)
        elif char != closer:
            if not count:
                return False
            if self._ends_in_brackets(depth):  # {"a": [1}}
                self._repair(Repair.MISSING_BRACKET)
                self._at += 1
                return True
            if not self._closed or char not in ("", "}", "]", ")"):
                self.fail(f"',' or '{closer}'")
            self._repair(Repair.MISSING_BRACKET)
            if (
                self._at == len(self._text) - 1
            ):  # a wrong bracket with nothing after it has no outer one to close
                self._at += 1
            return True
        self._at += 1
        return True

    def _ends_in_brackets(self, count: int) -> bool:
        rest = _CLOSING_BRACKETS.fullmatch(self._text, self._at)
        return rest is not None and len("".join(rest[0].split())) == count

    def _string(self, *, is_key: bool, in_list: bool = False) -> str | None:
        self.peek()
        text, start = self._text, self._at
        for delimiter in RAW_QUOTES:
            if text.startswith(delimiter, start):
                self._valid = False
                return self._until(delimiter, start + len(delimiter))
        opening = _QUOTE.match(text, start)
        if not opening:
            return None
        if opening[0] == '"' and isinstance(decoded := self._decode(0), str):
            if is_key or quotes.ends_value(text, self._at, in_list=in_list):
                return decoded
            self._valid = False
        raw, quote = opening.groups()
        self._python |= is_key and quote == "'"
        if opening[0] != '"':
            self._repair(Repair.PYTHON_LITERAL)
        if len(quote) == 3:
            end = quotes.triple_quote_end(text, opening.end(), quote)
        elif is_key:
            end = quotes.next_quote(text, opening.end() - 1, quote)
        else:
            end, has_inner = quotes.string_end(text, opening.end() - 1, in_list=in_list)
            if has_inner:
                self._repair(Repair.UNESCAPED_QUOTE)
        self._at = end + len(quote)
        body = text[opening.end() : end]
        python = self._python or quote != '"'
        return body if raw else unescape(body, self.repairs, python=python, verbatim=self._verbatim)

    def _until(self, delimiter: str, start: int) -> str:
        end = self._text.find(delimiter, start)
        if end < 0:
            raise Unreadable(f"a string lacks its closing {delimiter}")
        self._at = end + len(delimiter)
        return self._text[start:end]
