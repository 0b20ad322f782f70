"""What the backslashes in a string mean, when the model did not escape them all."""

import re

from toolemu.parse.values import Repair, Unreadable, shown

_HEX = "[0-9a-fA-F]"
_SURROGATE_PAIR = rf"u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_ESCAPE = re.compile(rf"\\({_SURROGATE_PAIR}|u{_HEX}{{4}}|x{_HEX}{{2}}|U00(?:0{_HEX}|10){_HEX}{{4}}|.)", re.S)
_SIMPLE = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}

_SEGMENTS = r"(?:\\[\w.$~*(][\w.$~*()@+ -]*+)++"
_WHOLE_PATH = re.compile(rf"(?:[A-Za-z]:|\.\.?|%\w+%|\\){_SEGMENTS}(?:\\\\)?|[\w.-]*+{_SEGMENTS}(?<=\w)")
_PATH = re.compile(rf"(?:\b[A-Z]:|\b[a-z]:(?!\\[nrt])|(?<![^\s\"'])\.\.?(?!\\[nrt])|%\w+%){_SEGMENTS}")
_EXTENSION = re.compile(r"\w\.\w{1,5}(?: [^\\]*+)?\Z")
_CONTROL = re.compile(r"\\[nrt]")
# A control escape that reads well as one: before a capital or nothing, or after a file's extension.
_LINE_BREAK = re.compile(r"\\[nrt](?:[A-Z\s\\]|\Z)|\w\.[a-z]{1,4}\\[nr]|\. ")
# The last segment has several words, so it may be a new line of a script.
_RUNS_ON = re.compile(r"\\[nrt][^\\ ]*+ ++\w[^\\]*+\Z")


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
    if "\\u" in escape:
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
