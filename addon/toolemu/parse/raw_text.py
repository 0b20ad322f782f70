"""The value that the raw text between a parameter's tags stands for.

Text keeps its bytes, but for the layout that its format defines. Text with any other wrapping has two
readings, and is refused.
"""

import re

from toolemu.parse.coerce import Shape
from toolemu.parse.dialects import Dialect
from toolemu.parse.markers import Found
from toolemu.parse.values import Raw, Unreadable, Value, shown

_CDATA, _CDATA_END = "<![CDATA[", "]]>"
_TYPE_FLAG = re.compile(r"""\b(?:string|type)=["']?(\w+)""")
_VALUE_ATTRIBUTE = re.compile(r"\bvalue\s*=")
# Blanks before the first newline are layout too, if the closer has a line of its own.
_PADDING = re.compile(r"(?:[ \t]++(?=\r?\n.*\n\Z))?(\r?\n)", re.S)


def raw_value(tag: Found[Dialect], text: str, shape: Shape, *, padded: bool, is_numbered: bool) -> Value:
    if _VALUE_ATTRIBUTE.search(tag.attrs):  # <parameter name="path" value="a"></parameter>
        raise Unreadable(f"the value of {shown(tag.name)} is in an attribute")
    stripped = text.strip()
    if stripped.startswith(_CDATA) and stripped.endswith(_CDATA_END) and not is_numbered:
        if not tag.meaning.cdata:
            raise Unreadable(f"it is unclear whether the CDATA around {shown(tag.name)} is part of it")
        return stripped[len(_CDATA) : -len(_CDATA_END)].replace(_CDATA_END + _CDATA, "")
    flag = _TYPE_FLAG.search(tag.attrs)
    is_flagged_text = bool(flag and flag[1] in ("true", "string"))
    types = shape.member(tag.name).types
    may_be_text = is_flagged_text or (not flag and (not types or "string" in types))
    text = without_layout(
        tag.name, text, may_be_padded=padded and tag.meaning.padded, may_be_text=may_be_text
    )
    return text if is_flagged_text else Raw(text, is_json=bool(flag))


def without_layout(key: str, text: str, *, may_be_padded: bool, may_be_text: bool = True) -> str:
    padding = _PADDING.match(text) if may_be_padded else None
    if may_be_text and _has_layout(text, is_padded=bool(padding)):
        raise Unreadable(f"it is unclear whether the white space around {shown(key)} is part of it")
    return without_last_newline(text, padding[1])[padding.end() :] if padding else text


def _has_layout(text: str, *, is_padded: bool) -> bool:
    """Whether the value may be spaced or indented only to suit its tags."""
    if not text.strip():
        return False
    first_line, *later_lines = text.split("\n")
    if not later_lines:  # <path> a </path>
        return text[0] == " " == text[-1]
    if first_line.strip() or later_lines[-1].strip():
        return False
    if not is_padded:  # a newline on each side, where the format has none
        return True
    return bool(later_lines[-1]) and later_lines[0].startswith((" ", "\t"))  # indented, as its closer is


def without_last_newline(text: str, newline: str) -> str:
    """Drop the line break, and the indentation, that only set off the next tag."""
    trimmed = text.rstrip(" \t")
    if not trimmed.endswith("\n"):
        return text
    return trimmed.removesuffix(newline if trimmed.endswith(newline) else "\n")
