"""The styles: each is one way to tell a model of its tools, its past calls and their results.

The wording is measured, and a small model's score swings on a clause: see docs/styles.md before changing it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from toolemu.core import tags
from toolemu.core.request import PastCall, Tool
from toolemu.profile import Profile, StyleName
from toolemu.prompt.signature import signatures
from toolemu.prompt.spelling import JsonSpelling, Spelling

_ONLY_ONE = "Make at most one call in a reply."


@dataclass(frozen=True, slots=True)
class Style:
    spelling: Spelling
    instructions: str  # a template of {tools}, the name of the {tag}, and the spelling's {example}
    after_results: str = ""
    tag: str = tags.DEFAULT_TAG

    def describe_tools(self, tools: Sequence[Tool], *, parallel: bool = True) -> str:
        example = self.spelling.example(self.tag, parallel=parallel)
        text = self.instructions.format(tools=signatures(tools), tag=tags.name_of(self.tag), example=example)
        return text if parallel else f"{text}\n{_ONLY_ONE}"

    def render_calls(self, calls: Sequence[PastCall]) -> str:
        return self.spelling.render(calls, self.tag)

    @property
    def call_form(self) -> str:
        return self.spelling.form(self.tag)


_INSTRUCTIONS = """\
You can call these functions:
{tools}

If no function helps do what the user asks, answer in plain text, \
or else say that the query cannot be answered with these tools.
If one does, call it in a {tag} block:
{example}"""

JSON = Style(JsonSpelling(), _INSTRUCTIONS, after_results="If the task is done, answer in your own words.")
STYLES: dict[StyleName, Style] = {"json": JSON}


def style_of(profile: Profile) -> Style:
    return replace(STYLES[profile.style], tag=profile.tag)
