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
_NAMING_HOLE = re.compile(r"\{(?:name|key|quoted)\}")

HOLES = {
    "name": rf"(?P<name>{_NAME})",
    "key": r"(?P<name>[^\n\"<>]{1,128})",
    "quoted": r"""(?:"(?P<name>[^\n"<>]{1,128})"|'(?P<name>[^\n'<>]{1,128})'|(?P<name>[\w.-]{1,128}))""",
    "attrs": r"(?P<attrs>[ \t][^\n<>]{0,160}|/)?",
    "vendor": r"(?:[a-z]{1,12}:)?",
    "dsml": r"[｜|]{1,2}DSML[｜|]{1,2} ?",
    "bar": r"[｜|]",
    "_": r"[▁_ ]",
    "n": r"(?:_\d{1,6})?",
    "word": r"[\w:-]{1,32}",
    "fence": r"`{3,8} ?",
    "eol": r"[ \t\r]{0,8}\n",
    "role": r"(?:<\|start\|>assistant)?",
    "header": r"(?:[ <](?:[\w ]|<?\|(?:channel|constrain)\|>){0,48})?",
}

# Where a marker can begin in running text. One that begins otherwise is seen only where a reader
# expects a marker: at the start of the reply, or right after other markup.
MARKER_START = re.compile(r"<(?![\s<])|\[(?=[A-Z/]|\Z)|\](?=<|\Z)")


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
    def of(*templates: str) -> "Markers[str]":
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


def _expand(template: str, index: int) -> str:
    parts = re.split(r"\{(\w+)\}", template)
    pattern = "".join(HOLES[part] if i % 2 else re.escape(part) for i, part in enumerate(parts))
    return re.sub(r"\(\?P<(\w+)>", rf"(?P<\g<1>{index}>", f"{pattern}(?P<entry>)")
