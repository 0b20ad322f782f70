"""Responses replies to a client. The encoder owns every output index and sequence number.

After `response.created`, at most one item of ours is open: a message, a refusal or reasoning. To add any item
finishes that one. An upstream's own items pass through under new indexes, and its message is opened only
when some of it proves to be prose. The last event holds every item again.

A reply that is stored has our own ids, on itself and on its messages. The upstream's name what the model
wrote, which may be a faulty attempt.
"""

from typing import Any

from toolemu.apis.base import Encoder, fragments, raw_input
from toolemu.apis.responses import via_chat
from toolemu.apis.responses.decoder import ADDED, ITEM_DONE
from toolemu.apis.responses.ids import our_id
from toolemu.apis.responses.request import is_stored
from toolemu.core import jsonio
from toolemu.core.errors import CONTEXT_OVERFLOW, ApiError
from toolemu.core.events import Call, End, Passthrough, Reasoning
from toolemu.core.jsonio import Json
from toolemu.wire.sse import named_event

_FINAL_CODE = "invalid_prompt"  # Codex sends the request again after any code that it does not know
# What the reply echoes of the request. The upstream saw other values, so the client's are put back.
_ECHOED: Json = {
    "instructions": None,
    "previous_response_id": None,
    "tools": [],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "text": {"format": {"type": "text"}},
}


class ResponsesEncoder(Encoder):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._envelope: Json = {
            "id": our_id("resp"),
            "object": "response",
            "created_at": self._created,
            "model": self._request.get("model"),
        }
        self.response: Json = {}  # whole, once it is closed
        self._own_fields = ("id",) if is_stored(self._request) else ()  # never taken from the upstream
        self._sequence = 0
        self._output: list[Json] = []
        self._indexes: dict[int, int] = {}  # the upstream's to ours, for items that pass through
        self._open = ""  # "message", "refusal" or "reasoning", while we are writing the last item
        self._place: Json = {}
        self._texts: list[str] = []
        self._upstream_message: Json = {}
        self._end = End()

    def envelope(self, fields: Json) -> None:
        # The helper raises when the id changes, as it would at a re-ask.
        self._envelope |= jsonio.without(
            fields, *(("id", "created_at") if self._sequence else self._own_fields)
        )

    def start(self) -> None:
        if not self._sequence:
            self._event("created", response=self._response("in_progress"))
            self.heartbeat()

    def text(self, text: str) -> None:
        self._open_message()
        self._texts.append(text)
        self._event("output_text.delta", **self._place, delta=text, logprobs=[])

    def _open_message(self) -> None:
        if self._open == "message":
            return
        given = jsonio.without(self._upstream_message, *self._own_fields)
        item = {"id": our_id("msg"), **given, "type": "message", "role": "assistant", "content": []}
        self._upstream_message = jsonio.without(given, "id")
        self._place = {**self._add({**item, "status": "in_progress"}), "content_index": 0}
        self._open = "message"
        self._event(
            "content_part.added", **self._place, part={"type": "output_text", "text": "", "annotations": []}
        )

    def refusal(self, text: str) -> None:
        if self._open != "refusal":
            item = {"id": our_id("msg"), "type": "message", "role": "assistant", "content": []}
            self._place = {**self._add({**item, "status": "in_progress"}), "content_index": 0}
            self._open = "refusal"
            self._event("content_part.added", **self._place, part={"type": "refusal", "refusal": ""})
        self._texts.append(text)
        self._event("refusal.delta", **self._place, delta=text)

    def reasoning(self, event: Reasoning) -> None:
        if self._open != "reasoning":
            item = {"type": "reasoning", "id": our_id("rs"), "summary": []}
            self._place = {**self._add(item), "summary_index": 0}
            self._open = "reasoning"
            self._event(
                "reasoning_summary_part.added", **self._place, part={"type": "summary_text", "text": ""}
            )
        self._texts.append(event.text)
        self._event("reasoning_summary_text.delta", **self._place, delta=event.text)

    def passthrough(self, event: Passthrough) -> None:
        frame = event.data
        kind, index, item = frame["type"], frame.get("output_index"), frame.get("item", {})
        self.start()
        if item.get("type") == "message":  # opened only if some of it proves to be prose
            if kind == ADDED and self._open == "message":
                self._finish_item()
            self._upstream_message = item
            if event.answers:
                self._open_message()
        elif kind == ADDED:
            self._indexes[frame["output_index"]] = self._add(item)["output_index"]
        elif index in self._indexes:
            if kind == ITEM_DONE:
                self._output[self._indexes[index]] = item
            self._numbered({**frame, "output_index": self._indexes[index]})
        elif index is None:
            self._numbered(frame)

    def end(self, calls: list[Call], end: End) -> None:
        self._end = end
        self.start()
        self._finish_item()
        for call in calls:
            if self._ask.declaration(call.name).kind == "tool_search":
                self._search_call(call)
            else:
                self._call(call)

    def _call(self, call: Call) -> None:
        declared = self._ask.declaration(call.name)
        if declared.kind == "custom":
            kind, prefix, key, text = "custom_tool_call", "ctc", "input", raw_input(call)
        else:
            kind, prefix, key, text = "function_call", "fc", "arguments", call.arguments
        item = {"type": kind, "id": our_id(prefix), "call_id": call.id, "name": declared.name}
        item |= {**({"namespace": declared.namespace} if declared.namespace else {}), **(call.extra or {})}
        place = self._add({**item, key: "", "status": "in_progress"})
        for fragment in fragments(text):
            self._event(f"{kind}_{key}.delta", **place, delta=fragment)
        self._event(f"{kind}_{key}.done", **place, name=declared.name, **{key: text})
        self._done({**item, key: text, "status": "completed"})

    def _search_call(self, call: Call) -> None:
        item = {"type": "tool_search_call", "id": our_id("tsc"), "call_id": call.id, "execution": "client"}
        self._add({**item, "arguments": {}, "status": "in_progress"})
        self._done({**item, "arguments": jsonio.loads(call.arguments), "status": "completed"})

    def close(self, usage: Json) -> None:
        response = self.response = self._response("incomplete" if self._end.cut else "completed")
        response |= {"output": self._output, "usage": {**via_chat.usage({}), **usage}}
        if self._end.cut:
            reason = "max_output_tokens" if self._end.reason == "length" else self._end.reason
            response["incomplete_details"] = {"reason": reason}
        self._event(response["status"], response=response)

    def heartbeat(self) -> None:
        self.start()
        self._event("in_progress", response=self._response("in_progress"))

    def fail(self, error: ApiError) -> None:
        self.start()
        details = {"code": error.reported_as.get("code", error.code), "message": error.message}
        # Agents act on this event's response. The SDK raises only on an `error` key, so it has both.
        final = {"code": _FINAL_CODE, "message": f"{error.code}: {error.message}"}
        is_renamed = error.is_final and error.code != CONTEXT_OVERFLOW  # at that one, Codex compacts
        response = {**self._response("failed"), "error": final if is_renamed else details}
        self._event("failed", response=response, error=details)

    def _response(self, status: str) -> Json:
        echoed = {**_ECHOED, **jsonio.only(self._request, *_ECHOED)}
        unfinished: Json = {"output": [], "usage": None, "error": None, "incomplete_details": None}
        return {**jsonio.without(self._envelope, "output_text"), **echoed, **unfinished, "status": status}

    def _add(self, item: Json) -> Json:
        self.start()
        self._finish_item()
        self._output.append(item)
        self._event("output_item.added", output_index=len(self._output) - 1, item=item)
        return {"item_id": item.get("id"), "output_index": len(self._output) - 1}

    def _done(self, item: Json) -> None:
        self._output[-1] = item
        self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _finish_item(self) -> None:
        kind, text = self._open, "".join(self._texts)
        self._open, self._texts = "", []
        if kind == "reasoning":
            part: Json = {"type": "summary_text", "text": text}
            self._event("reasoning_summary_text.done", **self._place, text=text)
            self._event("reasoning_summary_part.done", **self._place, part=part)
            self._done({**self._output[-1], "summary": [part]})
        elif kind == "refusal":
            part = {"type": "refusal", "refusal": text}
            self._event("refusal.done", **self._place, refusal=text)
            self._event("content_part.done", **self._place, part=part)
            self._done({**self._output[-1], "status": "completed", "content": [part]})
        elif kind == "message":
            given = self._upstream_message.get("content") or []
            texts = [part for part in given if part["type"] == "output_text"]
            others = [part for part in given if part["type"] != "output_text"]
            part = {"annotations": [], **(texts[0] if texts else {}), "type": "output_text", "text": text}
            self._event("output_text.done", **self._place, text=text, logprobs=[])
            self._event("content_part.done", **self._place, part=part)
            status = "incomplete" if self._end.cut else "completed"
            self._done({**self._output[-1], "status": status, "content": [part, *others] if text else others})

    def _event(self, kind: str, **fields: Any) -> None:
        self._numbered({"type": f"response.{kind}", **fields})

    def _numbered(self, frame: Json) -> None:
        self._emit({**frame, "sequence_number": self._sequence})
        self._sequence += 1

    def _serialise(self, frame: Json) -> bytes:
        return named_event(frame)

    def _fold(self, frames: list[Json]) -> Json:
        response: Json = frames[-1]["response"]
        return response
