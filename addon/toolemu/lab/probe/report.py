"""A whole probe, and the options that follow from it."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from toolemu.core.tags import DEFAULT_TAG
from toolemu.exchange.knowledge import Fact, Key, Lesson
from toolemu.exchange.learning import setting
from toolemu.lab.probe import features
from toolemu.lab.probe.contact import first_contact
from toolemu.lab.probe.markers import MarkerProbe, MarkerReport, own_markers, vendors_markers
from toolemu.lab.probe.subject import Finding, Subject
from toolemu.profile import Profile
from toolemu.prompt.notes import SAY_OK
from toolemu.settings import Settings

type Learnt = dict[Key, dict[str, Lesson]]


@dataclass(frozen=True, slots=True)
class Report:
    tools: Finding
    json_mode: Finding
    system_role: Finding
    markers: list[MarkerReport]
    options: list[str]  # they fix what was learnt, for a proxy that is not to find it out itself
    notes: list[str]


def examine(subject: Subject, tag: str, progress: Callable[[str], None]) -> tuple[Report, Learnt]:
    """Raises EndpointError when even a plain request fails."""
    progress("a plain request")
    subject.ask(SAY_OK)
    progress("tools")
    learnt = first_contact(subject, Settings() if tag == DEFAULT_TAG else Settings(tag=tag))
    lessons = {name: lesson for entry in learnt.values() for name, lesson in entry.items()}
    progress("JSON mode")
    json_mode = features.json_mode(subject)
    progress("the system role")
    system_role = features.system_role(subject)
    probe, markers = MarkerProbe(subject), []
    for marker in dict.fromkeys([*vendors_markers(), *own_markers(tag)]):
        progress(marker.opener)
        markers.append(probe.passage(marker))
    options = _options(subject.fields["model"], lessons)
    return Report(_tools(lessons["mode"]), json_mode, system_role, markers, options, _notes(lessons)), learnt


def _tools(mode: Lesson) -> Finding:
    if not mode.is_sure:
        return Finding("unknown", mode.why)
    if mode.value == "native":
        return Finding("native", mode.why)
    verdict, _, detail = mode.why.partition(": ")
    return Finding(verdict, detail)


def _changes(lessons: dict[str, Lesson]) -> dict[str, Lesson]:
    fields = Profile.model_fields
    return {
        name: lesson
        for name, lesson in lessons.items()
        if name in fields and name != "mode" and lesson.is_sure and lesson.value != fields[name].default
    }


def _options(model: str, lessons: dict[str, Lesson]) -> list[str]:
    glob = "".join(f"[{char}]" if char in "*?[" else "?" if char in ",=" else char for char in model)
    options = [f"toolemu_models={glob}={lessons['mode'].value}"] if lessons["mode"].is_sure else []
    if settings := [setting(name, lesson.value) for name, lesson in _changes(lessons).items()]:
        options.append(f"toolemu_profile={shlex.join([f'model={glob}', *settings])}")
    return options


def _notes(lessons: dict[str, Lesson]) -> list[str]:
    notes = [
        f"The proxy uses {setting(name, each.value)}: {each.why}." for name, each in _changes(lessons).items()
    ]
    if not lessons["mode"].is_sure:
        notes.append("There is no verdict on tools. The proxy emulates them, and probes again later.")
    if unhealed := lessons.get(Fact.UNHEALED):
        notes.append(f"No emulated call came back: {unhealed.why}. Try another tag with --tag.")
    return notes
