"""What the backslashes in a string mean, when the model did not escape them all."""

import re

from toolemu.parse.values import Repair, Unreadable

_HEX = "[0-9a-fA-F]"
_SURROGATE_PAIR = rf"u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_ESCAPE = re.compile(rf"\\({_SURROGATE_PAIR}|u{_HEX}{{4}}|x{_HEX}{{2}}|U00(?:0{_HEX}|10){_HEX}{{4}}|.)", re.S)
_SIMPLE = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_SELDOM_MEANT = {"b", "f"}  # a backspace and a form feed
_UNESCAPED = {Repair.INVALID_ESCAPE, Repair.CONTROL_CHARACTER, Repair.UNESCAPED_QUOTE}


def unescape(body: str, repairs: set[Repair], *, python: bool, verbatim: bool = False) -> str:
    """Decode the valid escapes. An invalid one, such as `\\d`, keeps its backslash."""
    if not python and re.search(r"[\x00-\x1f]", body):
        repairs.add(Repair.CONTROL_CHARACTER)
    if invalid := {escape for escape in set(_ESCAPE.findall(body)) if _decode(escape, python) is None}:
        repairs.add(Repair.INVALID_ESCAPE)
        if unclear := invalid & set("01234567av\n" if python else "'"):
            raise Unreadable(f"the escape \\{min(unclear)} has two readings: double the backslash or drop it")
    if verbatim and not invalid:  # nothing in this string shows how its own escapes are meant
        refuse_mixed_escaping(body, {Repair.INVALID_ESCAPE}, python=python)
    kept = invalid | _SELDOM_MEANT if verbatim else invalid
    return _ESCAPE.sub(lambda m: m[0] if m[1] in kept else _decode(m[1], python) or "", body)


def is_verbatim(text: str, repairs: set[Repair], *, python: bool) -> bool:
    """Whether the backslashes were copied with no escaping, as in `\\bv\\d+`, where `\\b` is no backspace."""
    if repairs & _UNESCAPED != {Repair.INVALID_ESCAPE}:
        return False
    decoded = _valid_escapes(text, python) - {'"', "'"}
    return bool(decoded) and decoded <= _SELDOM_MEANT


def refuse_mixed_escaping(text: str, repairs: set[Repair], *, python: bool) -> None:
    """A model that left one thing unescaped may have escaped nothing: `src\\lib\\train.py` holds no tab."""
    if not repairs & _UNESCAPED:
        return
    decoded = _valid_escapes(text, python)
    if Repair.UNESCAPED_QUOTE not in repairs:  # then the escaped quotes are what keeps the strings whole
        decoded -= {'"', "'"}
    if decoded:
        raise Unreadable(
            f"\\{min(decoded)} has two readings, as the strings are only partly escaped: "
            "escape every quote, newline and backslash"
        )


def _valid_escapes(text: str, python: bool) -> set[str]:
    return {escape for escape in set(_ESCAPE.findall(text)) if _decode(escape, python) is not None}


def _decode(escape: str, python: bool) -> str | None:
    if "\\u" in escape:
        pair = chr(int(escape[1:5], 16)) + chr(int(escape[7:], 16))
        return pair.encode("utf-16", "surrogatepass").decode("utf-16")
    if len(escape) > 1:
        return chr(int(escape[1:], 16)) if python or escape[0] == "u" else None
    return "'" if python and escape == "'" else _SIMPLE.get(escape)
