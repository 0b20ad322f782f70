"""Scripted replies in each API's wire format. They share no code with the product's encoders."""

import json

from toolemu.lab.gateway import SSE, Answer, chat_answer, json_answer


def block(name, tag="function_call", **arguments):
    return f"<{tag}>{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}</{tag}>"


def data(frame):
    return b"data: %s\n\n" % json.dumps(frame).encode()


def chunk(delta=None, finish=None, index=0, **around):
    choice = {"index": index, "delta": delta or {}, "finish_reason": finish}
    return {
        "id": "c1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": [choice],
        **around,
    }


def sse(*frames, done=True):
    body = [frame if isinstance(frame, bytes) else data(frame) for frame in frames]
    return Answer(body + [b"data: [DONE]\n\n"] * done, 200, SSE)


def named_sse(frames):
    return Answer([b"event: %s\n%s" % (frame["type"].encode(), data(frame)) for frame in frames], 200, SSE)


def error(status, message, **headers):
    answer = json_answer({"error": {"message": message, "type": "invalid_request_error"}}, status)
    answer.headers.update(headers)
    return answer


def pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def native_chat(body, name, arguments="{}", text=None):
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    if not body.get("stream"):
        message = {"role": "assistant", "content": text, "tool_calls": [call]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        return json_answer({**chunk(), "object": "chat.completion", "choices": [choice]})
    first = {**call, "index": 0, "function": {"name": name, "arguments": ""}}
    rest = ({"index": 0, "function": {"arguments": piece}} for piece in pieces(arguments))
    opening = chunk({"role": "assistant", "content": text})
    return sse(
        opening, *(chunk({"tool_calls": [piece]}) for piece in (first, *rest)), chunk(finish="tool_calls")
    )


def _prompt_tokens(body):
    keys = ("system", "instructions", "messages", "input")
    gemini = [body.get("systemInstruction"), body["contents"]] if "contents" in body else []
    return len(json.dumps([*map(body.get, keys), *gemini])) // 4


def messages_answer(body, text, before=(), stop_reason="end_turn"):
    """`before` holds whole blocks, such as thinking, that come ahead of the text."""
    usage = {"input_tokens": _prompt_tokens(body), "output_tokens": len(text) // 4}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    if not body.get("stream"):
        content = [*before, {"type": "text", "text": text}]
        return json_answer({**message, "content": content, "stop_reason": stop_reason, "stop_sequence": None})
    frames = [
        {
            "type": "message_start",
            "message": {**message, "content": [], "usage": {**usage, "output_tokens": 1}},
        }
    ]
    for index, whole in enumerate([*before, {"type": "text", "text": text}]):
        streamed = [key for key in ("text", "thinking", "signature") if key in whole]
        start = {**whole, **dict.fromkeys(streamed, "")}
        frames.append({"type": "content_block_start", "index": index, "content_block": start})
        for key in streamed:
            for piece in [whole[key]] if key == "signature" else pieces(whole[key]):
                delta = {"type": f"{key}_delta", key: piece}
                frames.append({"type": "content_block_delta", "index": index, "delta": delta})
        frames.append({"type": "content_block_stop", "index": index})
    ending = {"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": usage["output_tokens"]}}
    return named_sse([*frames, {"type": "message_delta", **ending}, {"type": "message_stop"}])


def responses_answer(body, text, before=(), **fields):
    """`before` holds whole items, such as reasoning, that come ahead of the message."""
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    prompt, completion = _prompt_tokens(body), len(text) // 4
    response = {
        **{
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "completed",
        },
        **{
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
            "instructions": body.get("instructions"),
        },
        "output": [*before, message],
        "usage": {"input_tokens": prompt, "output_tokens": completion, "total_tokens": prompt + completion},
        **fields,
    }
    if not body.get("stream"):
        return json_answer(response)
    events = [("created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(response["output"]):
        started = {**item, "content": []} if item is message else item
        events.append(("output_item.added", {"output_index": index, "item": started}))
        if item is message:
            place = {"output_index": index, "item_id": "msg_1", "content_index": 0}
            events.append(("content_part.added", {**place, "part": {**part, "text": ""}}))
            events += [("output_text.delta", {**place, "delta": piece}) for piece in pieces(text)]
            events.append(("output_text.done", {**place, "text": text}))
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append((response["status"], {"response": response}))
    return named_sse(
        {"type": f"response.{kind}", "sequence_number": n, **rest} for n, (kind, rest) in enumerate(events)
    )


def ollama_answer(body, text, done_reason="stop"):
    def line(content, **fields):
        message = {"role": "assistant", "content": content}
        return {
            "model": body["model"],
            "created_at": "2026-01-01T00:00:00Z",
            "message": message,
            "done": False,
            **fields,
        }

    end = {
        "done": True,
        "done_reason": done_reason,
        "prompt_eval_count": _prompt_tokens(body),
        "eval_count": len(text) // 4,
    }
    if body.get("stream") is False:
        return json_answer(line(text, **end))
    lines = [*map(line, pieces(text)), line("", **end)]
    return Answer(
        [json.dumps(each).encode() + b"\n" for each in lines], 200, {"content-type": "application/x-ndjson"}
    )


def gemini_answer(request, *parts, finish="STOP"):
    """A string among `parts` is text. The last chunk has the finish reason, and each has the usage so far."""
    whole = [{"text": part} if isinstance(part, str) else part for part in parts]
    usage = {"promptTokenCount": _prompt_tokens(request.json), "candidatesTokenCount": 7}

    def frame(parts, **fields):
        candidate = {"content": {"role": "model", "parts": parts}, **fields}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m", "responseId": "r1"}

    if ":streamGenerateContent" not in request.target:
        return json_answer(frame(whole, finishReason=finish))
    frames = []
    for part in whole:
        split = [{"text": piece} for piece in pieces(part["text"])] if part.keys() == {"text"} else [part]
        frames += [frame([each]) for each in split]
    frames.append(frame([{"text": ""}], finishReason=finish))
    return sse(*frames, done=False) if "alt=sse" in request.target else json_answer(frames)


_WRITERS = {
    "completions": chat_answer,
    "messages": messages_answer,
    "responses": responses_answer,
    "chat": ollama_answer,
}


_AT_THE_LIMIT = {
    "completions": {"finish_reason": "length"},
    "messages": {"stop_reason": "max_tokens"},
    "responses": {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
    "chat": {"done_reason": "length"},
}


def text_answer(request, text, cut=False):
    """`text` as a reply in the API, and the form, that `request` asks for."""
    if "contents" in request.json:
        return gemini_answer(request, text, finish="MAX_TOKENS" if cut else "STOP")
    route = request.target.partition("?")[0].rpartition("/")[2]
    return _WRITERS[route](request.json, text, **(_AT_THE_LIMIT[route] if cut else {}))
