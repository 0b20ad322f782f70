"""In every style, a freeform tool's input is shown raw, as its own description says to write it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from toolemu.core import jsonio, tags
from toolemu.core.request import PastCall, Tool
from toolemu.parse.freeform import INPUT, can_stand_raw
from toolemu.prompt.raw_spelling import RawSpelling, fits_attribute, named_opener
from toolemu.prompt.spelling import Spelling
from toolemu.prompt.styles import Style

_EXAMPLE = """
The input of {names} is raw text, which stands alone between the tags:
{opener}
input, with no JSON and no escapes
{closer}"""


def with_freeform(style: Style, tools: Sequence[Tool]) -> Style:
    names = tuple(tool.name for tool in tools if tool.is_freeform and fits_attribute(tool.name))
    if not names or tags.is_square(style.tag):  # such a gateway would remove the tags in raw text
        return style
    return replace(style, spelling=_FreeformSpelling(style.spelling, names))


@dataclass(frozen=True, slots=True)
class _FreeformSpelling:
    others: Spelling
    names: tuple[str, ...]

    def example(self, tag: str, *, parallel: bool) -> str:
        opener, closer = named_opener(tag, self.names[0]), tags.closing(tag)
        own = _EXAMPLE.format(names=" and of ".join(self.names), opener=opener, closer=closer)
        return self.others.example(tag, parallel=parallel) + own

    def form(self, tag: str) -> str:
        return f"{self.others.form(tag)}, or {named_opener(tag, self.names[0])}raw input{tags.closing(tag)}"

    def render(self, calls: Sequence[PastCall], tag: str) -> str:
        blocks: list[str] = []
        for is_freeform, run in groupby(calls, lambda call: call.name in self.names):
            if is_freeform:
                blocks += (_block(call, tag) for call in run)
            else:
                blocks.append(self.others.render(list(run), tag))
        return "\n".join(blocks)


def _block(call: PastCall, tag: str) -> str:
    arguments = jsonio.object_in(call.arguments) or {}
    text = arguments.get(INPUT)
    if len(arguments) == 1 and isinstance(text, str) and can_stand_raw(text, tag):
        return f"{named_opener(tag, call.name)}\n{text}\n{tags.closing(tag)}"
    return RawSpelling().render([call], tag)
