"""The table of dialects, compiled into the sets of markers that readers watch for."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache

from toolemu.core.tags import DEFAULT_TAG
from toolemu.parse import dialects
from toolemu.parse.dialects import BARE, DIALECTS, Dialect
from toolemu.parse.markers import Found, Markers, start_pattern


class Role(Enum):
    OPEN = auto()
    CLOSE = auto()
    RESULT = auto()
    THINK = auto()
    THINK_END = auto()
    REASONING_MESSAGE = auto()
    CHANNEL = auto()
    END_OF_TURN = auto()


@dataclass(frozen=True, slots=True)
class Meaning:
    role: Role
    dialect: Dialect = BARE
    closer: str = ""  # of a reasoning block


type Marker = Found[Meaning]

NAME_SEPARATORS = Markers.of(*(separator for row in DIALECTS for separator in row.name_separators))
PARAMETERS = Markers((template, row) for row in DIALECTS for template in row.parameter)
BACKTICKS = Markers.of("```")
FENCES = Markers.of("```", "~~~")
ARGUMENTS_END = Markers.of("</arguments>")  # ends a body, but not yet its block
ANY_CLOSING_TAG = Markers.of("</{word}{attrs}>")


@cache
def markers_of(*templates: str) -> Markers[str]:
    return Markers.of(*templates)


def role_of(marker: Marker | None) -> Role | None:
    return marker.meaning.role if marker else None


def _entries(rows: tuple[Dialect, ...]) -> Iterator[tuple[str, Meaning]]:
    # Headers come first, as `to=self` would otherwise read as a call to a tool named self.
    yield from ((template, Meaning(Role.REASONING_MESSAGE)) for template in dialects.REASONING_MESSAGES)
    yield from ((template, Meaning(Role.CHANNEL)) for template in dialects.CHANNELS)
    for row in rows:
        opens = Role.RESULT if row.is_result else Role.OPEN
        yield from ((template, Meaning(opens, row)) for template in row.opens)
        yield from ((template, Meaning(Role.CLOSE, row)) for template in row.closes)
    for opener, closer in dialects.REASONING:
        yield opener, Meaning(Role.THINK, closer=closer)
        yield closer, Meaning(Role.THINK_END, closer=closer)
    yield from ((template, Meaning(Role.RESULT)) for template in dialects.RESULTS)
    yield from ((template, Meaning(Role.END_OF_TURN)) for template in dialects.END_OF_TURN)


# Where a marker may begin in running text. The first two stand for any instructed tag.
MARKER_START = start_pattern(
    [
        "<{word}>",
        "[{word}]",
        *(template for template, _ in _entries(DIALECTS)),
        *(
            template
            for row in DIALECTS
            for template in row.borrowed_closers + row.parameter + row.parameter_end
        ),
    ]
)


class Syntax:
    """The markers of every dialect, and those of the tag that the model was told to use."""

    def __init__(self, tag: str) -> None:
        own_rows = () if tag == DEFAULT_TAG else (dialects.instructed(tag), dialects.result_block(tag))
        entries = list(_entries((*own_rows, *DIALECTS)))
        self.markers = Markers(entries)
        self.endings = Markers(entry for entry in entries if entry[1].role in (Role.CLOSE, Role.END_OF_TURN))


syntax_for = lru_cache(maxsize=32)(Syntax)


def begins_with_opener(text: str, tag: str = DEFAULT_TAG) -> bool:
    markers = syntax_for(tag).markers
    match = markers.pattern.match(text)
    return match is not None and role_of(markers.found(match)) is Role.OPEN


def find_markers(text: str, tag: str = DEFAULT_TAG) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each known marker, whether or not it is part of a call."""
    for match in _every_marker(tag).pattern.finditer(text):
        yield match.span()


@lru_cache(maxsize=32)
def _every_marker(tag: str) -> Markers[str]:
    outer = (template for template, _ in syntax_for(tag).markers.entries)
    inner = (
        t
        for row in DIALECTS
        for t in row.name_separators + row.parameter + row.parameter_end + row.value_start
    )
    literal = (t for t in (*outer, *inner) if not t.startswith("{name}"))
    return Markers.of(*literal, *dialects.RAW_QUOTES, dialects.MINIMAX)
