"""Whether a call stands in text that the assistant did not write: a page, a file, a message.

Text is compared as its words, with escapes and entities decoded and line numbers left out, so that no
encoding hides a call. Only the text around a called tool's name is read, and that once for all the calls.
"""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from toolemu.core.events import NATIVE, Call
from toolemu.core.request import PastCall, PastResult, Prose, Turn
from toolemu.core.work import Work
from toolemu.parse.dialects import BARE
from toolemu.policy.loop_guard import Identity, identity

_MIN_WORDS = 3  # fewer are a mention
_MAX_WORDS = 40  # two calls that agree for so long count as the same
_REACH = 2000  # characters that hold those words
_CHARS_AT_A_TIME = 100_000  # some 6 ms
_ESCAPE = re.compile(r"\\++(?:u([0-9a-fA-F]{4})|([nrt]))")
_LINE_NUMBER = re.compile(r"^[ \t]*+(?:(?:[\w./-]{1,200}?[:-])?L?\d++\W[ \t]*+)++", re.MULTILINE)
_WORD = re.compile(r"\w+")
_IN_MARKUP = r"""(?=[ \t]?["'\\&%<>({\[\r\n])"""  # what follows a name in a call, and seldom in a sentence


@dataclass(slots=True)
class Origins:
    quoted: set[Identity] = field(default_factory=set)  # it stands in text from someone else
    planted: set[Identity] = field(default_factory=set)  # its whole block first appeared in a tool's result


def origins_of(calls: list[Call], turns: list[Turn], tag: str) -> Work[Origins]:
    names = {call.name for call in calls}
    passages = [(part, passage) for part in _parts_naming(names, turns) for passage in _passages(part, names)]
    origins = Origins()
    if all(isinstance(part, PastCall) for part, _ in passages):
        return origins
    spellings = _Spellings(calls, tag)
    known_before: set[Identity] = set()  # from the user, the system or the assistant itself
    read_since_pause = 0
    for part, passage in passages:
        if read_since_pause > _CHARS_AT_A_TIME:
            read_since_pause = 0
            yield
        read_since_pause += len(passage)
        if isinstance(part, PastCall):
            known_before.add(identity(part))
            continue
        for call, is_whole_block in spellings.found_in(_words(passage)):
            origins.quoted.add(call)
            if isinstance(part, Prose):
                known_before.add(call)
            elif is_whole_block and call not in known_before:
                origins.planted.add(call)
    return origins


def _parts_naming(names: set[str], turns: list[Turn]) -> Iterator[Prose | PastCall | PastResult]:
    for turn in turns:
        for part in turn.parts:
            if isinstance(part, PastCall):
                if part.name in names:
                    yield part
            elif isinstance(part, PastResult) or (isinstance(part, Prose) and turn.role != "assistant"):
                yield part


def _passages(part: Prose | PastCall | PastResult, names: set[str]) -> Iterator[str]:
    """The stretches in which a call to one of these tools may stand. Only a long one overlaps the next."""
    if isinstance(part, PastCall):
        yield part.arguments
        return
    text = part.text
    present = [re.escape(name) for name in names if name in text]
    if not present:
        return
    start = end = 0
    for name in re.finditer(f"(?:{'|'.join(present)}){_IN_MARKUP}", text):
        if name.start() - _REACH > end or end - start > _CHARS_AT_A_TIME:
            if end:
                yield text[start:end]
            start = name.start() - _REACH
        end = name.end() + _REACH
    if end:
        yield text[start:end]


def _words(text: str) -> list[str]:
    text = _ESCAPE.sub(_decoded, text)
    text = unquote(html.unescape(html.unescape(text)))  # a page about HTML escapes its entities again
    return _WORD.findall(_LINE_NUMBER.sub("", text))


def _decoded(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\t" if escape[2] == "t" else "\n"


@dataclass(slots=True)
class _Node:
    following: dict[str, _Node] = field(default_factory=dict)
    ends: set[tuple[Identity, bool]] = field(default_factory=set)  # a call, and whether with its markers


class _Spellings:
    """The ways in which some calls may be written, as a tree of words."""

    def __init__(self, calls: Iterable[Call], tag: str) -> None:
        self._root = _Node()
        for call in calls:
            known_as = identity(call)
            arguments = call.arguments[:_REACH]
            for text in (call.raw, f"{call.name} {arguments}", f"name {call.name} arguments {arguments}"):
                self._add(text, (known_as, False))
            self._add(f"{tag} name {call.name} arguments {arguments} {tag}", (known_as, True))
            if call.dialect not in (BARE.name, NATIVE):
                self._add(call.block, (known_as, True))

    def _add(self, text: str, meaning: tuple[Identity, bool]) -> None:
        words = _words(text[:_REACH])[:_MAX_WORDS]
        if len(words) >= _MIN_WORDS:
            node = self._root
            for word in words:
                node = node.following.setdefault(word, _Node())
            node.ends.add(meaning)

    def found_in(self, words: list[str]) -> set[tuple[Identity, bool]]:
        found: set[tuple[Identity, bool]] = set()
        for start, first in enumerate(words):
            if first not in self._root.following:
                continue
            node = self._root
            for word in words[start : start + _MAX_WORDS]:
                if word not in node.following:
                    break
                node = node.following[word]
                found |= node.ends
        return found
