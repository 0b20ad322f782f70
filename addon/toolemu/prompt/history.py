"""Rewrite a conversation so that it holds only text and media, in turns that alternate.

A turn's rendering depends on that turn alone, so each prompt extends the one before it and the
vendor's prefix cache hits.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, zip_longest

from toolemu.core import jsonio
from toolemu.core.request import Part, PastCall, PastResult, Prose, Turn, merged_fields, result_tag

_SPOKEN_ROLES = ("system", "user", "assistant")
_UNSAFE_IN_NAME = re.compile(r'["<>\s]')


def render_calls(calls: Sequence[PastCall], tag: str) -> str:
    listed = ",\n".join(map(_call_object, calls))
    return f"<{tag}>\n{listed}\n</{tag}>" if len(calls) == 1 else f"<{tag}>[\n{listed}\n]</{tag}>"


def _call_object(call: PastCall) -> str:
    arguments = call.arguments
    if not arguments.strip():
        arguments = "{}"
    elif jsonio.object_in(arguments) is None:
        arguments = jsonio.dumps(arguments)
    return f'{{"name": {jsonio.dumps(call.name)}, "arguments": {arguments}}}'


def render_result(result: PastResult, call_tag: str) -> str:
    tag = _tag_absent_from(result.text, result_tag(call_tag))
    name = f' name="{_UNSAFE_IN_NAME.sub("_", result.name)}"' if result.name else ""
    failed = ' error="true"' if result.is_error else ""
    return f"<{tag}{name}{failed}>\n{result.text}\n</{tag}>"


def _tag_absent_from(text: str, tag: str) -> str:
    """The content may not be changed, so the delimiter gives way."""
    taken = set(re.findall(rf"</\s*(?i:{tag})(?:_(\d+))?", text)) if "</" in text else ()
    if not taken:
        return tag
    return next(f"{tag}_{n}" for n in count(2) if str(n) not in taken)


def as_text(turns: Sequence[Turn], tag: str, cue: str) -> Iterator[Turn]:
    """`cue` follows the last of each run of results."""
    for turn, following in zip_longest(turns, turns[1:]):
        parts: list[Part] = []
        after_results = 0
        calls: list[PastCall] = []
        for part, next_part in zip_longest(turn.parts, turn.parts[1:]):
            if isinstance(part, PastCall):
                calls.append(part)
                if not isinstance(next_part, PastCall):
                    parts.append(Prose(render_calls(calls, tag), merged_fields(calls) or None))
                    calls = []
            elif isinstance(part, PastResult):
                parts += [Prose(render_result(part, tag), part.fields), *part.media]
                after_results = len(parts)
            else:
                parts.append(part)
        if after_results and not (
            following and any(isinstance(part, PastResult) for part in following.parts)
        ):
            parts.insert(after_results, Prose(cue))
        yield Turn(turn.role, parts, turn.fields)


def alternating(turns: Iterable[Turn]) -> list[Turn]:
    """One system turn at most, and first; no empty turn; no two turns of one role in a row."""
    merged: list[Turn] = []
    for turn in turns:
        role = turn.role
        if role not in _SPOKEN_ROLES:
            merged.append(turn)
            continue
        parts = [part for part in turn.parts if not isinstance(part, Prose) or part.text.strip()]
        if not parts:
            continue
        if role == "system" and merged and merged[-1].role != "system":
            role = "user"  # moving it to the front would change every later prompt's prefix
        if merged and merged[-1].role == role:
            merged[-1].parts += parts
            merged[-1].fields = {**turn.fields, **merged[-1].fields}
        else:
            merged.append(Turn(role, parts, turn.fields))
    return merged
