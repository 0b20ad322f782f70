"""Check a native verdict against the traffic. An endpoint may start to drop tools, as a mixed pool does.

A reply is read, beside being relayed, only until it shows a call. One that ends with none is then weighed.
"""

import re
from dataclasses import dataclass

from toolemu.apis.base import Api
from toolemu.apis.fold import FoldedReply, fold
from toolemu.apis.stream import ReplyReader
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.events import Call, Decoded, Malformed, Passthrough, Pending
from toolemu.core.jsonio import Json
from toolemu.exchange.route import Route
from toolemu.parse import parse

_FORCES_A_CALL = re.compile(
    rb""""tool_choice"\s*:\s*(?:"required"|\{(?!\s*"type"\s*:\s*"(?:auto|none)"))|"mode"\s*:\s*"ANY\""""
)
_HAS_NO_TOOLS = re.compile(
    r"(?:\bno|not have|n['’]t have) (?:access to )?(?:any |the |such )?(?:tools?|functions?)\b"
    r"|没有.{0,6}工具",
    re.IGNORECASE,
)
# At most so many characters to a token, which is generous, so that an honest count is never below it.
_TEXT_CHARS, _TOOL_CHARS = 5, 10


@dataclass(frozen=True, slots=True)
class Lapse:
    why: str
    is_certain: bool  # else it only calls for another probe


def may_force_a_call(route: Route) -> bool:
    """A glance, for which the request need not be parsed."""
    return bool(_FORCES_A_CALL.search(route.request.body))


def counts_tools(body: Json, usage: Json, api: Api) -> bool:
    """Whether the prompt's token count is high enough to include the tools."""
    history, tools = (len(jsonio.dumps(body.get(name) or "")) for name in (api.history_field, "tools"))
    return api.most_prompt_tokens(usage) >= history / _TEXT_CHARS + tools / _TOOL_CHARS


class Watch:
    def __init__(self, route: Route, reader: ReplyReader) -> None:
        self.is_over = False  # the reply has a call, or cannot be read, so nothing will be held against it
        self._route = route
        self._reader = reader
        self._events: list[Decoded] = []

    def feed(self, data: bytes | None) -> None:
        """None is the end of the reply."""
        try:
            events = self._reader.finish() if data is None else self._reader.feed(data)
            self._reader.check()
        except ApiError:
            self.is_over = True
        else:
            self._events += events
            self.is_over = any(map(_is_answer_enough, events))

    def lapse(self, *, trusts_counts: bool) -> Lapse | None:
        """Call this when the reply has ended."""
        if self.is_over or not self._route.incoming.needs_emulation:
            return None
        try:
            return weigh(self._route, fold(self._events), trusts_counts=trusts_counts)
        except ApiError:
            return None


def _is_answer_enough(event: Decoded) -> bool:
    is_call = isinstance(event, Call | Malformed) or (isinstance(event, Pending) and event.is_call)
    return is_call or (isinstance(event, Passthrough) and event.answers)


def weigh(route: Route, reply: FoldedReply, *, trusts_counts: bool) -> Lapse | None:
    """What is wrong with a reply that has no call, if anything."""
    ask, said = route.client.read(route.body), reply.first
    if not ask.can_call or said.was_cut:
        return None
    declared = {tool.name for tool in ask.tools}
    events = parse(said.text, ask.tools, ask.choice)
    if not ask.json and any(isinstance(event, Call) and event.name in declared for event in events):
        return Lapse("unparsed: a call came back as text", is_certain=True)
    if ask.choice.mode == "required":
        return Lapse("dropped: a call was required, and the reply had none", is_certain=True)
    is_counted = route.upstream.tokens(reply.usage)[0] > 0
    if trusts_counts and is_counted and not counts_tools(route.body, reply.usage, route.upstream):
        return Lapse("the tools were not counted in a prompt", is_certain=False)
    return (
        Lapse("the model said that it has no tools", is_certain=False)
        if _HAS_NO_TOOLS.search(said.text)
        else None
    )
