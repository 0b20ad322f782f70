"""Gemini requests. Each function takes one that has been respelt."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from toolemu.apis.chat.as_upstream import NO_SIGNATURE
from toolemu.apis.fields import Calls, ToolCollector, expect, is_prefilled, optional
from toolemu.apis.gemini.spelling import camel, record, records, schema_in
from toolemu.core import jsonio
from toolemu.core.errors import ApiError, bad_request
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Choice, JsonFormat, Part, PastResult, Prose, Tool, Turn
from toolemu.core.rounds import link_results
from toolemu.prompt.notes import IMAGE_LEFT_OUT

SIGNATURE = "thoughtSignature"
JSON_TYPE = "application/json"
_ROLES = {"user": "user", "function": "user", "tool": "user", "model": "assistant", "system": "system"}
_MODES = {
    "MODE_UNSPECIFIED": "auto",
    "AUTO": "auto",
    "VALIDATED": "auto",
    "ANY": "required",
    "NONE": "none",
}
_FORMAT_FIELDS = ("responseMimeType", "responseSchema", "responseJsonSchema")


def needs_emulation(body: Json) -> bool:
    try:
        if body.get("tools") or generation_config(body).get("responseMimeType") == JSON_TYPE:
            return True
        return any(
            part.get("functionCall") or part.get("functionResponse")
            for content, param in records(body["contents"], "contents")
            for part, _ in records(content.get("parts"), param)
        )
    except ApiError:  # it has no tools, so its faults are for the upstream to name
        return False


def generation_config(body: Json) -> Json:
    return optional(body.get("generationConfig"), dict, "generationConfig")


def choices(body: Json) -> Any:
    return generation_config(body).get("candidateCount")


def read(body: Json) -> Ask:
    calls = Calls()
    ask = Ask([_read_turn(content, param, calls) for content, param in records(body["contents"], "contents")])
    link_results(ask.turns)
    if not body.get("cachedContent"):
        _check_results(ask.turns)
    ask.turns = list(_with_whole_replies(ask.turns))
    ask.prefilled = is_prefilled(ask.turns)
    if system := body.get("systemInstruction"):
        content = {"parts": {"text": system}} if isinstance(system, str) else system
        parts = _read_parts(record(content, "systemInstruction"), "systemInstruction", calls)
        ask.turns.insert(0, Turn("system", parts))
    config = generation_config(body)
    if config.get("responseMimeType") == JSON_TYPE:
        ask.json = JsonFormat(
            schema_in(config, "responseJsonSchema", "responseSchema", "generationConfig") or None
        )
    param = "toolConfig.functionCallingConfig"
    calling = record(record(body.get("toolConfig"), "toolConfig").get("functionCallingConfig"), param)
    mode = optional(calling.get("mode"), str, f"{param}.mode").upper() or "AUTO"
    collector = _read_tools(body, strict=mode == "VALIDATED")
    ask.choice = _read_choice(mode, calling.get("allowedFunctionNames"), collector, param)
    return collector.fill(ask)


def _read_tools(body: Json, *, strict: bool) -> ToolCollector:
    collector = ToolCollector()
    for group, group_param in records(body.get("tools"), "tools"):
        declarations = group.pop("functionDeclarations", None)
        for spec, param in records(declarations, f"{group_param}.functionDeclarations"):
            schema = schema_in(spec, "parametersJsonSchema", "parameters", param)
            collector.add_function({**spec, "parameters": schema, "strict": strict}, param)
        collector.hosted += [kind for kind, settings in group.items() if settings is not None]
    return collector


def _read_choice(mode: str, names: Any, collector: ToolCollector, param: str) -> Choice:
    if mode not in _MODES:
        raise bad_request(f"{param}.mode", "expected AUTO, ANY, NONE or VALIDATED")
    return collector.choice(_MODES[mode], optional(names, list, f"{param}.allowedFunctionNames"), param)


def _read_turn(content: Json, param: str, calls: Calls) -> Turn:
    role = optional(content.get("role"), str, f"{param}.role").lower() or "user"
    if role not in _ROLES:
        raise bad_request(f"{param}.role", "expected 'user' or 'model'")
    return Turn(_ROLES[role], _read_parts(content, param, calls))


def _read_parts(content: Json, param: str, calls: Calls) -> list[Part]:
    return [_read_part(*entry, calls) for entry in records(content.get("parts"), f"{param}.parts")]


def _read_part(part: Json, param: str, calls: Calls) -> Part:
    if part.get(SIGNATURE) == NO_SIGNATURE:  # Gemini CLI puts this on a call that came with none
        del part[SIGNATURE]
    signed = jsonio.only(part, SIGNATURE) or None
    if call := record(part.get("functionCall"), f"{param}.functionCall"):
        past = calls.add(call.get("id"), call.get("name"), call.get("args"), f"{param}.functionCall")
        past.fields = signed
        return past
    if result := record(part.get("functionResponse"), f"{param}.functionResponse"):
        return _read_result(result, f"{param}.functionResponse", calls)
    if part.get("text") is None or part.get("thought"):
        return part
    return Prose(expect(part["text"], str, f"{param}.text"), signed)


def _with_whole_replies(turns: list[Turn]) -> Iterator[Turn]:
    """The SDKs keep a streamed reply as it came, with a turn for each chunk."""
    for role, group in groupby(turns, lambda turn: turn.role):
        run = list(group)
        if role == "assistant":
            yield Turn(role, _joined([part for turn in run for part in turn.parts]))
        else:
            yield from run


def _joined(parts: list[Part]) -> list[Part]:
    """Neighbouring texts as one. A signature may come in a last piece that has no text."""
    runs: list[list[Any]] = []
    for part in parts:
        last = runs[-1][-1] if runs else None
        if isinstance(part, Prose) and isinstance(last, Prose) and not last.fields:
            runs[-1].append(part)
        else:
            runs.append([part])
    return [Prose("".join(p.text for p in run), run[-1].fields) if run[1:] else run[0] for run in runs]


def _read_result(result: Json, param: str, calls: Calls) -> PastResult:
    """Clients wrap a result as `{"output": …}`, `{"result": …}` or `{"error": …}`. That comes off."""
    response = value = result.get("response") or {}
    wrapper = next(iter(response)) if isinstance(response, dict) and len(response) == 1 else ""
    if wrapper in ("output", "result", "error"):
        value = response[wrapper]
    call_id = str(result.get("id"))  # Gemini CLI makes up an id for the result of a call that had none
    return PastResult(
        call_id if call_id in calls.ids else "",
        expect(result.get("name"), str, f"{param}.name"),
        value if isinstance(value, str) else jsonio.dumps(value),
        [part for part, _ in records(result.get("parts"), f"{param}.parts")],
        is_error=wrapper == "error" and bool(value),
    )


def _check_results(turns: list[Turn]) -> None:
    for position, turn in enumerate(turns):
        for part in turn.parts:
            if isinstance(part, PastResult) and part.call is None:
                raise bad_request(f"contents[{position}]", f"no earlier call is to {part.name[:200]!r}")


def write(body: Json, turns: list[Turn]) -> Json:
    body = jsonio.without(body, "tools", "toolConfig", "systemInstruction")
    if turns and turns[0].role == "system":
        body["systemInstruction"] = {"parts": _write_parts(turns[0].parts)}
        turns = turns[1:]
    contents = [
        {"role": "model" if turn.role == "assistant" else "user", "parts": _write_parts(turn.parts)}
        for turn in turns
    ]
    return {**body, "contents": contents}


def _write_parts(parts: list[Part]) -> list[Json]:
    """Gemini puts nothing between two texts, so each but the last ends in a blank line."""
    written: list[Json] = []
    for position, part in enumerate(parts, 1):
        if isinstance(part, Prose):
            gap = "\n\n" if position < len(parts) and isinstance(parts[position], Prose) else ""
            written.append({"text": part.text + gap, **(part.fields or {})})
        elif isinstance(part, dict):
            written.append(part)
    return written


def drop_json_format(body: Json) -> Json:
    config = generation_config(body)
    if config.get("responseMimeType") != JSON_TYPE:
        return body
    return {**body, "generationConfig": jsonio.without(config, *_FORMAT_FIELDS)}


def text_only(content: Json) -> Json:
    parts = content.get("parts")
    if not isinstance(parts, list):
        return content
    return {**content, "parts": [{"text": IMAGE_LEFT_OUT} if _is_image(part) else part for part in parts]}


def _is_image(part: Any) -> bool:
    return isinstance(part, dict) and str(media_in(part).get("mimeType")).startswith("image/")


def media_in(part: Json) -> Json:
    """Its `mimeType`, with `data` or `fileUri`. Empty for a part of another kind."""
    part = camel(part)
    media = part.get("inlineData") or part.get("fileData")
    return camel(media) if isinstance(media, dict) else {}


def canary(body: Json, prompt: str, tool: Tool | None) -> Json:
    request = {
        **jsonio.only(body, "model", "stream"),
        "generationConfig": jsonio.only(generation_config(body), "thinkingConfig"),
        "contents": [{"role": "user", "parts": [{"text": prompt}]}],
    }
    if tool:
        declaration = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        request["tools"] = [{"functionDeclarations": [declaration]}]
    return request
