"""The styles: each is one way to tell a model of its tools, its past calls and their results.

The wording is measured, and a small model's score swings on a clause: see docs/styles.md before changing it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from toolemu.core import tags
from toolemu.core.request import PastCall, Tool
from toolemu.profile import Profile, StyleName
from toolemu.prompt.raw_spelling import RawSpelling
from toolemu.prompt.signature import as_word
from toolemu.prompt.spelling import JsonSpelling, Spelling

type Occasion = Literal["request", "file_request", "results"]  # what a user's turn holds

_MAX_NAMES = 20
_REMINDER = "(The app runs each call that you write in a {opener} block. Functions: {names}.)"
_ONLY_ONE = "Make at most one call in a reply."


@dataclass(frozen=True, slots=True)
class Style:
    spelling: Spelling
    instructions: str  # a template of {tools}, the name of the {tag}, and the spelling's {example}
    reminders: Mapping[Occasion, str]  # templates of the tools' {names} and a call's {opener}
    tag: str = tags.DEFAULT_TAG

    def describe_tools(self, listing: str, *, parallel: bool = True) -> str:
        example = self.spelling.example(self.tag, parallel=parallel)
        text = self.instructions.format(tools=listing, tag=tags.name_of(self.tag), example=example)
        return text if parallel else f"{text}\n{_ONLY_ONE}"

    def reminder(self, tools: Sequence[Tool], occasion: Occasion, *, is_far: bool) -> str:
        """What ends a user's turn, if anything. `is_far` is whether the prompt has grown long."""
        template = self.reminders.get(occasion, "")
        if is_far and "{names}" not in template:
            template = f"{template}\n{_REMINDER}".lstrip()
        names = ", ".join(as_word(tool.name) for tool in tools) if len(tools) <= _MAX_NAMES else "see above"
        return template.format(names=names, opener=tags.opening(self.tag))

    def render_calls(self, calls: Sequence[PastCall]) -> str:
        return self.spelling.render(calls, self.tag)

    @property
    def call_form(self) -> str:
        return self.spelling.form(self.tag)


_INSTRUCTIONS = """\
You can call these functions. The app runs each call and sends you its result.
{tools}

You cannot see the user's files or data until you read them. \
Use only the functions above, one step at a time, until the task is done.
Check what each function is for. If none is for this request, make no call, and answer in plain text.
If one is, call it in a {tag} block, with no other text:
{example}"""
# Without this, a small model describes or overwrites a file that it has not read, or invents a tool for it.
_AFTER_FILE_REQUEST = (
    "(You have not seen this file. To read it before you use or change it, "
    "or to write it if it is new, reply with only a {opener} block.)"
)
_AFTER_REQUEST = (
    "Reply with a {opener} block and no other text. Functions: {names}. "
    "Read what you have not seen before you use or change it. "
    "Reply in text only if this is general knowledge, no function fits, or you must ask the user."
)
# Without this, a small model obeys the line above for ever, and makes up work when the task is done.
_AFTER_RESULTS = (
    "If the request is not finished, reply with the next {opener} block. Otherwise give the answer."
)

JSON = Style(JsonSpelling(), _INSTRUCTIONS, {"file_request": _AFTER_FILE_REQUEST})
STYLES: dict[StyleName, Style] = {
    "json": JSON,
    "raw": replace(JSON, spelling=RawSpelling()),
    # It gets more calls from a small model, and some of them are wrong. So it is not the default.
    "insistent": replace(
        JSON, reminders={"request": _AFTER_REQUEST, "file_request": _AFTER_REQUEST, "results": _AFTER_RESULTS}
    ),
}


def style_of(profile: Profile) -> Style:
    style = replace(STYLES[profile.style], tag=profile.tag)
    # A gateway that calls for square tags removes anything in angle brackets, and only JSON can escape them.
    return replace(style, spelling=JsonSpelling()) if tags.is_square(style.tag) else style
