"""The conversation as it goes to a model that has no tools of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

from toolemu.core import jsonio, tags
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, JsonFormat, Part, PastCall, PastResult, Prose, Tool, Turn
from toolemu.core.work import Work, gathered
from toolemu.profile import Profile
from toolemu.prompt import on_demand
from toolemu.prompt.declarations import introduction
from toolemu.prompt.files import can_read_files, mentions_a_file
from toolemu.prompt.freeform import with_freeform
from toolemu.prompt.history import alternating, as_text, in_call_order
from toolemu.prompt.styles import Occasion, Style, style_of

_LONG_PROMPT_CHARS = 8000


def compose(ask: Ask, profile: Profile, follow_up: Sequence[Turn] = ()) -> Work[list[Turn]]:
    style = with_freeform(style_of(profile), ask.tools)
    if ask.json:  # they would contradict the format that the answer must have
        style = replace(style, reminders={})
    if ask.prefilled:  # nothing may follow the turn that the model is to continue
        turns = [*(yield from gathered(in_call_order(ask.turns[:-1], style))), ask.turns[-1]]
    else:
        turns = yield from gathered(in_call_order(ask.turns, style))
    loaded = [tool for tool in ask.tools if tool.name not in ask.deferred]
    catalogue = on_demand.catalogue_of(loaded if ask.can_call else [], profile.tool_budget)
    unseen = {tool.name: tool for tool in loaded if tool.name in catalogue.in_brief}
    if unseen:
        turns = list(on_demand.with_definitions(turns, unseen))
    if ask.json:
        leading = next((i for i, turn in enumerate(turns) if turn.role != "system"), len(turns))
        turns.insert(leading, Turn("system", [Prose(_json_instruction(ask.json, ask.can_call))]))
    if ask.can_call:
        # First, as an agent's own text names its folder and the date, and a prefix cache ends there.
        turns.insert(0, Turn("system", [Prose(style.describe_tools(catalogue.text, parallel=ask.parallel))]))
    if not profile.system_role:
        turns = [
            Turn("user", turn.parts, _name_of(turn)) if turn.role == "system" else turn for turn in turns
        ]
    if ask.can_call:
        turns = yield from gathered(_with_reminders(turns, loaded, style))
    if not ask.prefilled:
        # The choice can change from turn to turn, so it goes last, where it spoils no cached prefix.
        # For the same reason it must not count as a second speaker.
        speaker = _name_of(turns[-1]) if turns[-1].role == "user" else {}
        texts = [introduction(unseen[name]) for name in ask.choice.names if name in unseen]
        turns.append(Turn("user", [*map(Prose, texts), Prose(_directive(ask, style))], speaker))
    turns = yield from gathered(as_text([*turns, *follow_up], style))
    composed = alternating(turns)
    if composed and composed[-1].role == "assistant" and not ask.prefilled:
        composed.append(Turn("user", [Prose("Continue.")]))
    return composed


def _with_reminders(turns: list[Turn], tools: list[Tool], style: Style) -> Iterator[Turn]:
    """A reminder depends only on what precedes it, so later prompts repeat it and the prefix cache hits."""
    reminder = cache(partial(style.reminder, tools))
    length = 0
    for is_assistant, group in groupby(turns, lambda turn: turn.role == "assistant"):
        run = list(group)
        if length <= _LONG_PROMPT_CHARS:
            length += sum(_length(part) for turn in run for part in turn.parts)
        is_far = length > _LONG_PROMPT_CHARS
        if not is_assistant and (occasion := _occasion(run, tools, is_far=is_far)):
            run[-1:] = _followed_by(run[-1], Prose(reminder(occasion, is_far=is_far)))
        yield from run


def _occasion(run: list[Turn], tools: list[Tool], *, is_far: bool) -> Occasion | None:
    """What stands between two of the assistant's turns. None if nothing of it is the user's."""
    for turn in run:
        for part in turn.parts:
            if isinstance(part, PastResult):
                return "results"
    if all(turn.role != "user" for turn in run):
        return None
    is_about_a_file = not is_far and can_read_files(tools) and mentions_a_file(run[-1].prose)
    return "file_request" if is_about_a_file else "request"


def _followed_by(turn: Turn, words: Prose) -> list[Turn]:
    """The words are the user's. Where they can join the turn itself, no merge is needed later."""
    if turn.role == "user" and not turn.is_empty:
        return [Turn("user", [*turn.parts, words], turn.fields)]
    return [turn, Turn("user", [words], _name_of(turn))]


def _length(part: Part) -> int:
    if isinstance(part, PastCall):
        return len(part.arguments)
    return len(part.text) if isinstance(part, Prose | PastResult) else 0


def _name_of(turn: Turn) -> Json:
    return jsonio.only(turn.fields, "name")


def _json_instruction(wanted: JsonFormat, can_call: bool) -> str:
    subject = "When you call no function, your reply" if can_call else "Your reply"
    kind = "value" if wanted.schema else "object"
    text = f"{subject} must be one JSON {kind}, with no prose and no code fence."
    if wanted.description:
        text += f" Its purpose: {wanted.description}"
    if wanted.schema:
        text += f"\nIt must match this JSON Schema: {jsonio.dumps(wanted.schema)}"
    return text


def _directive(ask: Ask, style: Style) -> str:
    if not ask.can_call:
        has_called = any(isinstance(part, PastCall) for turn in ask.turns for part in turn.parts)
        return "Answer now without calling any function." if has_called and ask.tools else ""
    names = ", ".join(ask.choice.names)
    if ask.choice.mode != "required":
        return f"In this reply you may call only these functions: {names}." if names else ""
    if len(ask.choice.names) == 1:
        wanted = f"the function {names}"
    else:
        wanted = f"one of {names}" if names else "a function"
    return f"You must call {wanted} now, in a {tags.opening(style.tag)} block."
