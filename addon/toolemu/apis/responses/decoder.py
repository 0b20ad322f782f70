"""Responses replies from an upstream. An item may come in deltas, whole, or only in the last frame.

Each item, known by its output index, is unseen, then added, then finished. Its text goes out once: from
its deltas if it had any, and otherwise when it finishes. A call goes out only when it finishes. The last
frame finishes every item that is left, and only that frame makes the reply complete.
"""

from toolemu.apis.base import Decoder, native_call
from toolemu.apis.fields import qualified
from toolemu.apis.responses.request import CALL_ITEMS
from toolemu.core import errors, jsonio
from toolemu.core.events import Decoded, End, Envelope, Passthrough, Pending, Text, Usage
from toolemu.core.jsonio import Json

ADDED, ITEM_DONE = "response.output_item.added", "response.output_item.done"
_UNFINISHED = ("queued", "in_progress", "cancelled", "failed")


class ResponsesDecoder(Decoder):
    def __init__(self) -> None:
        self._kinds: dict[int, str] = {}  # by output index
        self._streamed: set[int] = set()
        self._finished: set[int] = set()

    def decode(self, frame: Json) -> list[Decoded]:
        kind, index = frame.get("type"), frame.get("output_index") or 0
        match kind:
            case "response.output_text.delta":
                self._streamed.add(index)
                return [Text(frame["delta"])] if frame["delta"] else []
            case "response.output_item.added":
                return self._added(frame["item"], index)
            case "response.output_item.done":
                return self._item(frame["item"], index)
            case "response.created":
                return [Envelope({**frame["response"]})]
            case "response.in_progress" | "response.queued" | "ping" | "keepalive":
                return []
            case "response.completed" | "response.incomplete":
                return self._last(frame["response"])
            case "response.failed":
                raise errors.reported(jsonio.only(frame["response"], "error"))
            case "error":
                raise errors.reported(frame)
            case None:
                return self._whole(frame) if "output" in frame else []
        if "output_index" in frame and self._kinds.get(index, "message") in ("message", *CALL_ITEMS):
            return [Pending()]
        return [Passthrough(frame)]

    def _added(self, item: Json, index: int) -> list[Decoded]:
        kind = self._kinds[index] = item["type"]
        if kind in CALL_ITEMS:
            return [Pending(is_call=True)]
        frame = {"type": ADDED, "output_index": index, "item": item}
        return [Passthrough(frame, answers=kind not in ("message", "reasoning"))]

    def _item(self, item: Json, index: int) -> list[Decoded]:
        events = [] if index in self._kinds else self._added(item, index)
        self._finished.add(index)
        if item["type"] in CALL_ITEMS:
            is_custom = item["type"] == "custom_tool_call"
            arguments = jsonio.dumps({"input": item["input"]}) if is_custom else item.get("arguments") or "{}"
            name = qualified(item.get("namespace") or "", item["name"])
            is_cut = item.get("status") == "incomplete"
            return [native_call(name, "" if is_cut else arguments, item["call_id"], jsonio.only(item, "id"))]
        parts = item.get("content") or () if item["type"] == "message" else ()
        if index not in self._streamed:
            events += [Text(part["text"]) for part in parts if part["type"] == "output_text"]
        refuses = any(part["type"] != "output_text" for part in parts)
        return [*events, Passthrough({"type": ITEM_DONE, "output_index": index, "item": item}, refuses)]

    def _whole(self, response: Json) -> list[Decoded]:
        if response.get("status") in _UNFINISHED:
            raise errors.bad_upstream(f"its reply has the status {response['status']!r}")
        return self._last(response)

    def _last(self, response: Json) -> list[Decoded]:
        self.done = True
        events: list[Decoded] = [Envelope(response)]
        for index, item in enumerate(response.get("output") or ()):
            if index not in self._finished:
                events += self._item(item, index)
        is_cut = response.get("status") == "incomplete"
        reason = (response.get("incomplete_details") or {}).get("reason") or "length" if is_cut else "stop"
        return [*events, Usage({**(response.get("usage") or {})}), End(reason, is_cut)]
