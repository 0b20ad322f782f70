"""A whole probe, and the options that follow from it."""

import glob
from collections.abc import Callable
from dataclasses import dataclass

from toolemu.core.request import DEFAULT_TAG
from toolemu.lab.probe import features
from toolemu.lab.probe.markers import INTACT, MarkerProbe, MarkerReport, own_markers, vendors_markers
from toolemu.lab.probe.subject import Finding, Subject

_SPARE_TAGS = ("action_call", "helper_call", "Act")
_MODES = {"native": "native", "refused": "emulate", "dropped": "emulate", "unparsed": "emulate"}


@dataclass(frozen=True, slots=True)
class Report:
    tools: Finding
    json_mode: Finding
    system_role: Finding
    markers: list[MarkerReport]
    options: list[str]
    notes: list[str]


def examine(subject: Subject, tag: str, progress: Callable[[str], None]) -> Report:
    """Raises EndpointError when even a plain request fails."""
    progress("a plain request")
    subject.ask("Say OK.")
    progress("tools")
    tools = features.tools(subject)
    progress("JSON mode")
    json_mode = features.json_mode(subject)
    progress("the system role")
    system_role = features.system_role(subject)
    probe, passages = MarkerProbe(subject), {}
    for marker in dict.fromkeys([*vendors_markers(), *own_markers(tag)]):
        progress(marker.opener)
        passages[marker] = probe.passage(marker)

    options, notes = [], []
    mode = _MODES.get(tools.verdict)
    if mode:
        options.append(f"toolemu_models={glob.escape(subject.fields['model'])}={mode}")
    else:
        notes.append("There is no verdict on tools. In its default mode the proxy probes again by itself.")
    if mode != "native":
        if any(passages[marker].is_mangled for marker in own_markers(tag)):
            progress("other tags")
            spare = _spare_tag(probe, tag)
            notes.append(
                f"The gateway mangles toolemu's tags, and <{spare}> gets through."
                if spare
                else "The gateway mangles toolemu's tags and the spare ones too. Try others with --tag."
            )
            tag = spare or DEFAULT_TAG
        if tag != DEFAULT_TAG:
            options.append(f"toolemu_tag={tag}")
        if system_role.verdict in ("dropped", "refused"):
            options.append("toolemu_system_role=false")
    return Report(tools, json_mode, system_role, list(passages.values()), options, notes)


def _spare_tag(probe: MarkerProbe, mangled: str) -> str | None:
    spares = (tag for tag in _SPARE_TAGS if tag != mangled)
    return next(
        (tag for tag in spares if all(probe.check(each) == INTACT for each in own_markers(tag))), None
    )
