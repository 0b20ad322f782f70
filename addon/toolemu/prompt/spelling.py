"""How a call is written: the example that the model is given, and its own past calls."""

from collections.abc import Sequence
from typing import Protocol

from toolemu.core import jsonio, tags
from toolemu.core.request import PastCall


class Spelling(Protocol):
    """The parser must read back whatever `render` writes."""

    def example(self, tag: str, *, parallel: bool) -> str:
        """For the instructions: a call with placeholders, and the rules for writing one."""

    def form(self, tag: str) -> str:
        """For a correction: the shape of a call, as a phrase in a sentence."""

    def render(self, calls: Sequence[PastCall], tag: str) -> str:
        """The calls of one reply, as the model should have written them."""


_PLACEHOLDER_CALL = '{"name": "function_name", "arguments": {"parameter": "value"}}'


class JsonSpelling:
    """One block, which holds a JSON object or a list of them."""

    def example(self, tag: str, *, parallel: bool) -> str:
        opener, closer = tags.opening(tag), tags.closing(tag)
        lines = [opener + _PLACEHOLDER_CALL + closer]
        if parallel:
            lines += ["Several independent calls go in one list:", f"{opener}["]
            lines += [f"{_PLACEHOLDER_CALL},", "...", f"]{closer}"]
        if tags.is_square(tag):  # a gateway that removes tags would remove those in a value too
            lines.append("In a JSON string, write \\u003c for every less-than sign.")
        return "\n".join(lines)

    def form(self, tag: str) -> str:
        return tags.opening(tag) + '{"name": …, "arguments": {…}}' + tags.closing(tag)

    def render(self, calls: Sequence[PastCall], tag: str) -> str:
        listed = ",\n".join(map(call_object, calls))
        body = listed if len(calls) == 1 else f"[\n{listed}\n]"
        return tags.opening(tag) + body + tags.closing(tag)


def call_object(call: PastCall) -> str:
    arguments = call.arguments
    if not arguments.strip():
        arguments = "{}"
    elif jsonio.object_in(arguments) is None:
        arguments = jsonio.dumps(arguments)
    return f'{{"name": {jsonio.dumps(call.name)}, "arguments": {arguments}}}'
