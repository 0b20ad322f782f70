"""Chat Completions as the upstream of another API's client: the half of translation that they share."""

from collections.abc import Callable
from dataclasses import replace

from toolemu.apis.base import count_in
from toolemu.apis.chat.decoder import FAILED, FILTERED, TOO_LONG, ChatDecoder
from toolemu.apis.chat.request import fits_strict_mode, write_message, write_tool
from toolemu.core import errors, jsonio
from toolemu.core.events import Call, Decoded, End, Envelope, Passthrough, Pending, Refusal
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Part, PastCall, PastResult, Prose, Turn
from toolemu.prompt.history import alternating, in_call_order, native_result_text, render_result
from toolemu.prompt.notes import RESULTS_SEEN
from toolemu.prompt.styles import JSON

NO_SIGNATURE = "skip_thought_signature_validator"  # Gemini takes this for a call whose own is not known


def chat_options(options: Json, ask: Ask) -> Json:
    """A translated request's options, with those that say what the reply must be."""
    options = dict(options)
    if options.get("stream"):
        options["stream_options"] = {"include_usage": True}
    if ask.json and ask.json.schema:
        is_strict = ask.json.strict and fits_strict_mode(ask.json.schema)
        details = {"name": "response", "schema": ask.json.schema, "strict": is_strict}
        options["response_format"] = {"type": "json_schema", "json_schema": details}
    elif ask.json:
        options["response_format"] = {"type": "json_object"}
    return options


def chat_part(part: Part, chat_media: Callable[[Json], Json]) -> Part:
    """With its media in Chat's shape, and without the fields of its own API."""
    if isinstance(part, dict):
        return chat_media(part)
    if isinstance(part, PastResult) and part.media:
        part = replace(part, media=[chat_media(each) for each in part.media])
    return replace(part, fields=None) if part.fields else part


def with_native_tools(options: Json, ask: Ask, *, sign_calls: bool = False) -> Json:
    turns = alternating(in_call_order(ask.turns, JSON))
    body = {
        **options,
        "messages": [message for turn in turns for message in messages_of(turn, sign_calls=sign_calls)],
    }
    if not ask.tools:
        return body
    names = ask.choice.names
    # Few vendors know allowed_tools. To offer only those tools means the same.
    body["tools"] = [write_tool(tool) for tool in ask.tools if not names or tool.name in names]
    if ask.choice.mode == "required" and len(names) == 1:
        body["tool_choice"] = {"type": "function", "function": {"name": names[0]}}
    elif ask.choice.mode != "auto":
        body["tool_choice"] = ask.choice.mode
    if not ask.parallel:
        body["parallel_tool_calls"] = False
    return body


def with_turn_after_results(body: Json) -> Json:
    """For Mistral's format, in which only the assistant may speak after a tool."""
    messages: list[Json] = []
    for message in body["messages"]:
        if message["role"] == "user" and messages and messages[-1]["role"] == "tool":
            messages.append({"role": "assistant", "content": RESULTS_SEEN})
        messages.append(message)
    return {**body, "messages": messages}


def messages_of(turn: Turn, *, sign_calls: bool = False) -> list[Json]:
    messages: list[Json] = []
    calls: list[Json] = []
    rest: list[Part] = []
    for part in turn.parts:
        if isinstance(part, PastResult) and not part.call_id:  # it answers no call, as a tool message must
            rest += [Prose(render_result(part, JSON)), *part.media]
        elif isinstance(part, PastResult):
            text = native_result_text(part)
            messages.append({"role": "tool", "tool_call_id": part.call_id, "content": text})
            rest += part.media  # a tool message holds only text
        elif isinstance(part, PastCall):
            function = {"name": part.name, "arguments": part.arguments}
            calls.append({"id": part.id, "type": "function", "function": function})
            if part.signature or (sign_calls and len(calls) == 1):  # Gemini signs only a turn's first call
                calls[-1]["extra_content"] = {"google": {"thought_signature": part.signature or NO_SIGNATURE}}
        else:
            rest.append(part)
    if calls:
        message = write_message(Turn(turn.role, rest, turn.fields))
        messages.append({**message, "content": message["content"] or None, "tool_calls": calls})
    elif rest:
        messages.append(write_message(Turn(turn.role, rest, turn.fields)))
    return messages


def cached_tokens(usage: Json) -> int:
    cached = count_in(usage, "prompt_tokens_details", "cached_tokens")
    return cached or count_in(usage, "prompt_cache_hit_tokens") or count_in(usage, "cache_read_input_tokens")


def cache_write_tokens(usage: Json) -> int:
    written = count_in(usage, "prompt_tokens_details", "cache_write_tokens")
    return written or count_in(usage, "cache_creation_input_tokens")


class BridgeDecoder(ChatDecoder):
    """Keeps only the events that mean something in every API."""

    def decode(self, frame: Json) -> list[Decoded]:
        return [_neutral(event) for event in super().decode(frame)]

    def finish(self) -> list[Decoded]:
        return [_neutral(event) for event in super().finish()]


def _neutral(event: Decoded) -> Decoded:
    match event:
        case Envelope():
            return Envelope(jsonio.only(event.fields, "model"))
        case Passthrough():
            refusal = event.data["delta"].get("refusal")
            return Refusal(str(refusal)) if refusal else Pending()
        case Call(extra={"extra_content": {"google": {"thought_signature": str(signature)}}}):
            return replace(event, extra=None, signature=signature)
        case Call():
            return Call(event.name, event.arguments, event.dialect, raw=event.raw, id=event.id)
        case End() if event.reason in FAILED:
            raise errors.bad_upstream(f"its reply ended with the reason {event.reason!r}")
        case End() if event.reason in TOO_LONG:
            return End("length", cut=True)
        case End() if event.reason in FILTERED:
            return End("content_filter", cut=True)
        case End():
            matched = event.fields.get("stop_reason") or event.fields.get("matched_stop")  # vLLM, SGLang
            return End(stop_string=matched if isinstance(matched, str) else "")
    return event
