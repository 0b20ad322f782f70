"""Rewrite a conversation so that it holds only text and media, in turns that alternate.

Once the assistant has spoken again, nothing that comes later changes how a round is rendered. So each
prompt extends the one before it, and the vendor's prefix cache hits.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, groupby

from toolemu.core import jsonio, tags
from toolemu.core.request import Part, PastCall, PastResult, Prose, Turn, is_blank, merged_fields
from toolemu.core.rounds import rounds
from toolemu.prompt.spelling import call_object
from toolemu.prompt.styles import Style

NO_RESULT = "(No result came back for this call.)"
_LATE_RESULT = "This result is for an earlier call, {call}:"
_SPOKEN_ROLES = ("system", "user", "assistant")
_UNSAFE_IN_NAME = re.compile(r'["<>\[\]\s]')


def render_result(result: PastResult, style: Style) -> str:
    tag = _tag_absent_from(result.text, tags.result_tag(style.tag))
    failed = ' error="true"' if result.is_error else ""
    return f"{tags.opening(tag, _name_attribute(result.name) + failed)}\n{result.text}\n{tags.closing(tag)}"


def _name_attribute(name: str) -> str:
    return f' name="{_UNSAFE_IN_NAME.sub("_", name)}"' if name else ""


def native_result_text(result: PastResult) -> str:
    """For Chat's own tool message, which has no field that marks a failure."""
    return f"Error: {result.text}" if result.is_error else result.text


def _tag_absent_from(text: str, tag: str) -> str:
    """The content may not be changed, so the delimiter gives way."""
    closer_start = tags.closing(tag)[:2]
    if closer_start[0] not in text or closer_start not in text:  # one character is found far faster
        return tag
    name = tags.name_of(tag)
    taken = set(re.findall(rf"{re.escape(closer_start)}\s*(?i:{name})(?:_(\d+))?", text))
    if not taken:
        return tag
    return next(tags.renamed(tag, f"{name}_{n}") for n in count(2) if str(n) not in taken)


def in_call_order(turns: Iterable[Turn], style: Style) -> Iterator[Turn]:
    """Each round's calls are followed at once by one result each, in their order.

    The model is shown no ids, so the order is all that ties a result to its call.
    """
    for each in rounds(turns):
        calls = each.calls
        ids = _distinct_ids(calls)
        answers: dict[int, Turn] = {}  # by the call's number
        rest: list[Turn] = []
        for turn in each.following:
            others: list[Part] = []
            for part in turn.parts:
                if not isinstance(part, PastResult) or part.call is None:
                    others.append(part)
                elif (number := part.call.number) in ids and number not in answers:
                    answer = part if part.call_id == ids[number] else replace(part, call_id=ids[number])
                    answers[number] = Turn("user", [answer], turn.fields)
                else:  # to move it back to its call would change a prefix, and hide that it came late
                    note = _LATE_RESULT.format(call=call_object(part.call))
                    others += [Prose(f"{note}\n{render_result(part, style)}", part.fields), *part.media]
            if others or not turn.parts:
                rest.append(Turn(turn.role, others, turn.fields))
        keeps_its_ids = all(call.id == ids[call.number] for call in calls)
        yield from each.spoken if keeps_its_ids else _with_ids(each.spoken, ids)
        for call in calls:
            yield answers.get(call.number) or Turn(
                "user", [PastResult(ids[call.number], call.name, NO_RESULT)]
            )
        yield from rest


def _distinct_ids(calls: list[PastCall]) -> dict[int, str]:
    """By each call's number. A vendor with native tools pairs by id, so an empty or shared one gives way."""
    ids: dict[int, str] = {}
    taken = {""}
    for call in calls:
        ids[call.number] = f"call{call.number:05}" if call.id in taken else call.id
        taken.add(ids[call.number])
    return ids


def _with_ids(turns: list[Turn], ids: dict[int, str]) -> Iterator[Turn]:
    for turn in turns:
        parts = [
            replace(part, id=ids[part.number]) if isinstance(part, PastCall) else part for part in turn.parts
        ]
        yield Turn(turn.role, parts, turn.fields)


def as_text(turns: Iterable[Turn], style: Style) -> Iterator[Turn]:
    """Calls and results become prose, as the style writes them."""
    for turn in turns:
        parts: list[Part] = []
        calls: list[PastCall] = []  # neighbours share a block
        for part in turn.parts:
            if isinstance(part, PastCall):
                calls.append(part)
                continue
            if calls:
                _append_calls(parts, calls, style)
                calls = []
            if isinstance(part, PastResult):
                parts += [Prose(render_result(part, style), part.fields), *part.media]
            else:
                parts.append(part)
        if calls:
            _append_calls(parts, calls, style)
        yield Turn(turn.role, parts, turn.fields)


def _append_calls(parts: list[Part], calls: list[PastCall], style: Style) -> None:
    """Prose that ends a line gets no blank line more. A model would copy it, and each turn add another."""
    block = Prose(style.render_calls(calls), merged_fields(calls) or None)
    before = parts[-1] if parts else None
    if isinstance(before, Prose) and before.text.endswith("\n") and not is_blank(before):
        parts[-1] = Prose(before.text + block.text, merged_fields([before, block]) or None)
    else:
        parts.append(block)


def alternating(turns: Iterable[Turn]) -> list[Turn]:
    """One system turn at most, and first; no empty turn; no two turns of one role in a row."""
    runs: list[list[Turn]] = []
    for turn in turns:
        role = turn.role
        if role not in _SPOKEN_ROLES:
            runs.append([turn])
            continue
        parts = [part for part in turn.parts if not is_blank(part)]
        if not parts:
            continue
        if role == "system" and runs and runs[-1][0].role != "system":
            role = "user"  # moving it to the front would change every later prompt's prefix
        if not runs or runs[-1][0].role != role:
            runs.append([])
        is_unchanged = role == turn.role and len(parts) == len(turn.parts)
        runs[-1].append(turn if is_unchanged else Turn(role, parts, turn.fields))
    return [run[0] if len(run) == 1 else _merged(run) for run in runs]


def _merged(run: list[Turn]) -> Turn:
    """A turn has one `name`. Where the speakers differ it has none, and the text says who said what."""
    fields = {key: value for turn in reversed(run) for key, value in turn.fields.items()}
    speeches = [
        (name, [part for turn in turns for part in turn.parts])
        for name, turns in groupby(run, lambda turn: str(turn.fields.get("name") or ""))
    ]
    if len(speeches) == 1:
        return Turn(run[0].role, speeches[0][1], fields)
    parts = [part for name, speech in speeches for part in _attributed(name, speech)]
    return Turn(run[0].role, parts, jsonio.without(fields, "name"))


def _attributed(name: str, parts: list[Part]) -> list[Part]:
    if not name:
        return parts
    tag = _tag_absent_from("".join(part.text for part in parts if isinstance(part, Prose)), "message")
    return [Prose(f"<{tag}{_name_attribute(name)}>"), *parts, Prose(f"</{tag}>")]
