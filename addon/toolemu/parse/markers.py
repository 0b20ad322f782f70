"""Marker templates: literal text with holes.

Every hole is bounded, so hold-back is. No marker may be the beginning of another in its set,
or the match would depend on where a chunk ends.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import regex

_NAME = r"[\w$@-][\w$@.:/-]{0,127}"
_WORD_START = 5
_NAMING_HOLE = re.compile(r"\{(?:name|key|quoted)\}")

HOLES = {
    "name": rf"(?P<name>{_NAME})",
    "key": r"(?P<name>[^\n\"<>]{1,128})",
    "quoted": r"""(?:"(?P<name>[^\n"<>]{1,128})"|'(?P<name>[^\n'<>]{1,128})'|(?P<name>[\w.-]{1,128}))""",
    "attrs": r"(?P<attrs>[ \t][^\n<>]{0,160}|/)?",
    "square_attrs": r"(?:[ \t][^\n\]]{0,160})?",
    "vendor": r"(?:[a-z]{1,12}[:|])?",
    "suffix": r"(?::[\w-]{1,24})?",
    "dsml": r"[｜|]{1,2}(?:DSML|GCML)[｜|]{1,2} ?",
    "bar": r"[｜|]",
    "_": r"[▁_ ]",
    "n": r"(?:_\d{1,6})?",
    "word": r"[\w:-]{1,32}",
    "label": r"[\w$@.:/-]{0,128}",
    "gap": r"\s{0,4}",
    "ticks": r"`{0,5} ?",
    "edge": "",  # the marker counts only where the reply begins, or right after other markup
    "eol": r"[ \t\r]{0,8}\n",
    "header": r"(?:[ <](?:[\w ]|<?\|(?:channel|constrain)\|>){0,48})?",
}


@dataclass(slots=True)
class Found[T]:
    meaning: T
    start: int
    end: int
    name: str = ""
    attrs: str = ""


class Markers[T]:
    """Templates, each with a meaning. Of two that match the same text, the first wins."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self.entries = tuple(entries)

    @staticmethod
    def of(*templates: str) -> Markers[str]:
        return Markers((template, template) for template in templates)

    @cached_property
    def pattern(self) -> regex.Pattern[str]:
        choices = (_expand(template, i) for i, (template, _) in enumerate(self.entries))
        return regex.compile("|".join(choices) or "(?!)")

    @cached_property
    def initials(self) -> re.Pattern[str]:
        return re.compile("|".join(re.escape(template[0]) for template, _ in self.entries))

    def found(self, match: regex.Match[str], base: int = 0) -> Found[T]:
        index = str(match.lastgroup).removeprefix("entry")
        template, meaning = self.entries[int(index)]
        name = match["name" + index] if _NAMING_HOLE.search(template) else ""
        attrs = match["attrs" + index] if "{attrs}" in template else ""
        return Found(meaning, base + match.start(), base + match.end(), name.strip(), attrs or "")


def start_pattern(templates: Iterable[str]) -> re.Pattern[str]:
    """Finds where one of these may begin in running text, also when a chunk ends after its first letters."""
    continuations: dict[str, set[str]] = {}
    for template in templates:
        if literal := template.partition("{")[0]:
            # One letter would stop the scan at most words, so more of a word must match.
            rest = literal[1:_WORD_START] if literal[0].isalpha() else literal[1:2]
            start_of_hole = rf"[^\s{re.escape(literal[0])}]"  # "<<" begins no marker
            cut_short = (rf"{re.escape(rest[:length])}\Z" for length in range(max(len(rest), 1)))
            continuations.setdefault(literal[0], set()).update([re.escape(rest) or start_of_hole, *cut_short])
    choices = (f"{re.escape(first)}(?={'|'.join(sorted(rests))})" for first, rests in continuations.items())
    return re.compile("|".join(choices))


def _expand(template: str, index: int) -> str:
    parts = re.split(r"\{(\w+)\}", template)
    pattern = "".join(HOLES[part] if i % 2 else re.escape(part) for i, part in enumerate(parts))
    return re.sub(r"\(\?P<(\w+)>", rf"(?P<\g<1>{index}>", f"{pattern}(?P<entry>)")
