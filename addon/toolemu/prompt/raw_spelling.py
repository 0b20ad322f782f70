"""Calls whose values are raw text in tags, so that code needs no escaping.

No value can end its own tag: one that holds a tag gets a numbered one that it does not use. White space at
its edges is exact, as such a value stands between two newlines that are no part of it.
"""

import re
from collections.abc import Sequence
from itertools import count

from toolemu.core import jsonio, tags
from toolemu.core.request import PastCall
from toolemu.parse.dialects import ARGUMENT
from toolemu.parse.literals import read_literal
from toolemu.parse.values import Unreadable, Value, dump
from toolemu.prompt.spelling import JsonSpelling

_EXAMPLE = f"""\
{{opener}}
<{ARGUMENT} name="parameter">value</{ARGUMENT}>
{{closer}}
Write one {ARGUMENT} tag for each parameter. Write text as it is, with no quotes around it and no escapes. \
Write a number, boolean, array or object as JSON, with type="json" in its tag.
One line break just inside each tag is not part of the value. \
If a value itself holds </{ARGUMENT}>, put it in <{ARGUMENT}_2 name="parameter"> and </{ARGUMENT}_2>."""
_SEVERAL = "\nFor several independent calls, write one block after another."
_FITS_ATTRIBUTE = re.compile(r"[\w$.-]{1,128}")
_NUMBERS_IN_USE = re.compile(rf"</?{ARGUMENT}_(\d+)")


class RawSpelling:
    """A block for each call, which holds a tag for each argument."""

    def example(self, tag: str, *, parallel: bool) -> str:
        text = _EXAMPLE.format(opener=named_opener(tag, "function_name"), closer=tags.closing(tag))
        return text + _SEVERAL if parallel else text

    def form(self, tag: str) -> str:
        return f'{named_opener(tag, "…")}<{ARGUMENT} name="…">…</{ARGUMENT}>{tags.closing(tag)}'

    def render(self, calls: Sequence[PastCall], tag: str) -> str:
        return "\n".join(_block(call, tag) for call in calls)


def named_opener(tag: str, name: str) -> str:
    return tags.opening(tag, f' name="{name}"')


def fits_attribute(name: str) -> bool:
    return bool(_FITS_ATTRIBUTE.fullmatch(name))


def _block(call: PastCall, tag: str) -> str:
    text = call.arguments.strip() or "{}"
    arguments = _literal_in(text) if jsonio.object_in(text) is not None else None
    if not isinstance(arguments, dict) or not all(map(fits_attribute, [call.name, *arguments])):
        return JsonSpelling().render([call], tag)
    lines = (_argument(key, value) for key, value in arguments.items())
    return "\n".join([named_opener(tag, call.name), *lines, tags.closing(tag)])


def _argument(key: str, value: Value) -> str:
    text = value if isinstance(value, str) else dump(value)
    name = _name_absent_from(text)
    if "\n" in text or text != text.strip():
        text = f"\n{text}\n"
    return f'<{name} name="{key}"{_type_attribute(value)}>{text}</{name}>'


def _name_absent_from(text: str) -> str:
    if "<" not in text:
        return ARGUMENT
    taken = set(_NUMBERS_IN_USE.findall(text))
    return next(f"{ARGUMENT}_{number}" for number in count(2) if str(number) not in taken)


def _type_attribute(value: Value) -> str:
    """For a schema that allows several types, or names none: `12` may then be text or a number."""
    if not isinstance(value, str):
        return ' type="json"'
    return ' type="string"' if _literal_in(value) != value else ""


def _literal_in(text: str) -> Value:
    """The value that the text spells, or else the text."""
    try:
        return read_literal(text, set())
    except Unreadable:
        return text
