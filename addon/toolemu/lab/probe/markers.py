"""Whether a marker survives the way to the model, and the way back.

The model copies a line that holds the marker. If the copy is wrong, it copies a control of the same
shape, which no tokenizer knows: a model that fails that too proves nothing about the gateway. To tell
the two ways apart, the marker crosses one of them disguised, with round brackets for its angle ones.
"""

from dataclasses import dataclass
from functools import cache

from toolemu.core import tags
from toolemu.lab.client import Reply, RequestFailed
from toolemu.lab.probe.features import failed
from toolemu.lab.probe.subject import Finding, Subject

INTACT = Finding("intact")
_DISGUISE = str.maketrans("<>", "()")
_UNDISGUISE = str.maketrans("()", "<>")
_ORDERS = {
    "both": "Repeat the next line exactly, and write nothing else.",
    "in": "Repeat the next line, but write ( for each < and ) for each >. Write nothing else.",
    "out": "Repeat the next line, but write < for each ( and > for each ). Write nothing else.",
}
_WORDS = ("apple", "bread", "cheese")  # around the markers, to show where each should be
_MAX_QUOTED = 60


@dataclass(frozen=True, slots=True)
class MarkerPair:
    opener: str
    closer: str

    @staticmethod
    def tag(name: str) -> MarkerPair:
        return MarkerPair(tags.opening(name), tags.closing(name))

    @property
    def line(self) -> str:
        return f"{_WORDS[0]} {self.opener} {_WORDS[1]} {self.closer} {_WORDS[2]}"

    @property
    def control(self) -> MarkerPair:
        if self.opener.isascii():
            return MarkerPair.tag("shelf_item")
        return MarkerPair("<｜shelf▁item▁begin｜>", "<｜shelf▁item▁end｜>")


@dataclass(frozen=True, slots=True)
class MarkerReport:
    marker: str
    round_trip: Finding
    way_in: Finding
    way_out: Finding


def vendors_markers() -> list[MarkerPair]:
    deepseek = MarkerPair("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>")
    return [MarkerPair.tag("tool_call"), MarkerPair.tag("tool_response"), MarkerPair.tag("think"), deepseek]


def own_markers(tag: str) -> list[MarkerPair]:
    return [MarkerPair.tag(tag), MarkerPair.tag(tags.result_tag(tag))]


class MarkerProbe:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._control = cache(self._copy)

    def passage(self, marker: MarkerPair) -> MarkerReport:
        round_trip = self.check(marker)
        if not _is_mangled(round_trip):
            same = Finding(round_trip.verdict)
            return MarkerReport(marker.opener, round_trip, same, same)
        return MarkerReport(marker.opener, round_trip, self.check(marker, "in"), self.check(marker, "out"))

    def check(self, marker: MarkerPair, way: str = "both") -> Finding:
        first = self._copy(marker, way)
        if first == INTACT or first.verdict == "unknown":
            return first
        if self._control(marker.control, way) != INTACT:
            return Finding("unclear", "the model fails on the control string too")
        # A gateway does the same each time, and a model's slips differ.
        second = self._copy(marker, way)
        if second == INTACT or second.verdict == first.verdict:
            return second
        return Finding("unclear", f"{first.verdict} once, and {second.verdict} once")

    def _copy(self, marker: MarkerPair, way: str) -> Finding:
        line = marker.line.translate(_DISGUISE) if way == "out" else marker.line
        try:
            reply = self._subject.ask(f"{_ORDERS[way]}\n\n{line}")
        except RequestFailed as failure:
            return failed(failure)
        if way == "in" and "<" in reply.text:
            return Finding("unclear", "the model kept the angle brackets")
        return _judge(marker, reply.text.translate(_UNDISGUISE) if way == "in" else reply.text, reply)


def _judge(marker: MarkerPair, text: str, reply: Reply) -> Finding:
    if marker.line in " ".join(text.split()) or marker.line.replace(" ", "") in text:
        return INTACT
    if reply.finish_reason == "length":
        return Finding("unclear", "the reply was cut off; raise --max-tokens")
    if text.strip() and not any(word in text for word in _WORDS):
        return Finding("unclear", "the model did not copy the line")
    if _WORDS[1] not in text:
        moved = (
            "into a tool call" if reply.calls else "into reasoning" if _WORDS[1] in reply.reasoning else ""
        )
        return Finding("swallowed", f"with the text inside it {moved}".strip())
    before, _, after = text.partition(_WORDS[1])
    opener = before.rpartition(_WORDS[0])[2].strip()
    closer = after.partition(_WORDS[2])[0].strip()
    changes = [(was, now) for was, now in ((marker.opener, opener), (marker.closer, closer)) if was != now]
    if not changes:
        return INTACT
    if any(now == was.translate(_DISGUISE) for was, now in changes):
        return Finding("unclear", "the model kept the round brackets")
    detail = ", ".join(f"{was} → {now[:_MAX_QUOTED] or 'nothing'}" for was, now in changes)
    return Finding("rewritten" if changes[0][1] else "swallowed", detail)


def _is_mangled(finding: Finding) -> bool:
    return finding.verdict in ("rewritten", "swallowed", "refused")
