"""Put a vendor's own calls together from the pieces of one choice's deltas."""

from dataclasses import dataclass, field
from typing import Any

from toolemu.apis.base import native_call
from toolemu.apis.chat.repeats import whole_arguments, whole_text
from toolemu.core import jsonio
from toolemu.core.events import Call, Malformed
from toolemu.core.jsonio import Json


@dataclass(slots=True)
class _PartialCall:
    id: str = ""
    name: str = ""
    is_custom: bool = False  # its deltas are raw text, and no JSON
    deltas: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)

    def arguments(self, *, cut: bool) -> str:
        if cut:  # only an object that closes itself is known to be whole
            return "" if self.is_custom else "".join(self.deltas)
        if self.is_custom:
            return jsonio.dumps({"input": whole_text(self.deltas)})
        return whole_arguments(self.deltas) or "{}"


class NativeCalls:
    def __init__(self) -> None:
        self._open: list[_PartialCall] = []
        self._by_index: dict[Any, _PartialCall] = {}
        self._taken: set[tuple[str, str, str]] = set()

    @property
    def has_any(self) -> bool:
        return bool(self._open or self._taken)

    def add(self, piece: Json, position: int) -> None:
        call = self._call_of(piece, position)
        custom = piece.get("custom")
        body = custom or piece.get("function") or {}
        call.is_custom = call.is_custom or bool(custom)
        call.id = call.id or str(piece.get("id") or "")
        call.name = call.name or body.get("name") or ""
        if delta := body.get("input" if custom else "arguments"):
            call.deltas.append(delta if isinstance(delta, str) else jsonio.dumps(delta))
        call.extra |= jsonio.without(piece, "index", "id", "type", "function", "custom")

    def _call_of(self, piece: Json, position: int) -> _PartialCall:
        index = piece.get("index", position)
        call = self._by_index.get(index)
        # Some vendors give every call the same index, and then a new id starts the next.
        if call is None or (call.id and piece.get("id") and call.id != str(piece["id"])):
            call = self._by_index[index] = _PartialCall()
            self._open.append(call)
        return call

    def take(self, *, cut: bool) -> list[Call | Malformed]:
        """The calls so far. One that comes again, id and all, is the gateway's repeat."""
        calls = []
        for call in self._open:
            arguments = call.arguments(cut=cut)
            identity = call.id, str(call.name), arguments
            if not call.id or identity not in self._taken:
                calls.append(native_call(call.name, arguments, call.id, call.extra))
            self._taken.add(identity)
        self._open, self._by_index = [], {}
        return calls
