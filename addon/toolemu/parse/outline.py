"""Where the blocks, the markup and the examples of a reply stand, so that its prose can be read apart."""

from dataclasses import dataclass
from enum import Enum, auto

FENCED = "```"  # stands in the prose for an example of several lines
_INLINE = "Code"  # and this for one within a line


class Kind(Enum):
    BLOCK = auto()  # calls, whole or malformed, with their tags
    MARKUP = auto()  # reasoning, or a marker that is accounted for
    EXAMPLE = auto()  # code, or a quoted line


@dataclass(frozen=True, slots=True)
class _Span:
    kind: Kind
    start: int
    end: int


class Outline:
    def __init__(self, start: int = 0) -> None:
        self._start = start  # of the answer
        self._spans: list[_Span] = []

    def add(self, kind: Kind, start: int, end: int) -> None:
        self._spans.append(_Span(kind, start, end))

    def prose(self, reply: str) -> list[str]:
        """The text before the first block, between each two, and after the last."""
        stretches: list[list[str]] = [[]]
        position = self._start
        for span in self._spans:
            stretches[-1].append(reply[position : span.start])
            position = span.end
            if span.kind is Kind.BLOCK:
                stretches.append([])
            elif span.kind is Kind.MARKUP:
                stretches[-1].append("\n")
            else:
                stretches[-1].append(FENCED if "\n" in reply[span.start : span.end] else _INLINE)
        stretches[-1].append(reply[position:])
        return ["".join(pieces) for pieces in stretches]

    def last_example(self, reply: str) -> str:
        """The example that ends the reply, on lines of its own. Empty if there is none."""
        end = len(reply)
        for span in reversed(self._spans):
            if reply[span.end : end].strip() or span.kind is Kind.BLOCK:
                break
            if span.kind is Kind.EXAMPLE:
                line_before = reply[self._start : span.start].rpartition("\n")[2]
                is_inline = line_before.strip() and "\n" not in reply[span.start : span.end]
                return "" if is_inline or ">" in line_before else reply[span.start : span.end]
            end = span.start
        return ""
