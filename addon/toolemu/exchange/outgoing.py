"""The body of each attempt: the client's request, in a form that the upstream accepts."""

from dataclasses import replace

from toolemu.apis.chat.as_upstream import chat_options, with_native_tools
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Turn
from toolemu.exchange.rejections import EXTRAS, JSON_FORMAT, SYSTEM_ROLE
from toolemu.exchange.route import Route
from toolemu.prompt.compose import compose


class Outgoing:
    def __init__(self, route: Route, ask: Ask, tag: str, *, emulating: bool) -> None:
        self.conceded: frozenset[str] = frozenset()  # what the upstream has been found to refuse
        self.could_concede: set[str] = set()  # of the last body
        self._route = route
        self._tag = tag
        self._emulating = emulating
        self._ask, self._options = ask, route.body
        if route.translated and route.client.translation:
            options, turns = route.client.translation.request(route.body, ask)
            self._ask, self._options = replace(ask, turns=turns), chat_options(options, ask)

    def body(self, follow_up: list[Turn], model: str = "") -> Json:
        self.could_concede = set()
        body = self._emulated(follow_up) if self._emulating else self._native()
        if self._route.translated:
            self.could_concede.update(name for name in EXTRAS if name in body)
            body = jsonio.without(body, *self.conceded)
        self.could_concede -= self.conceded
        return {**body, "model": model} if model else body

    def _emulated(self, follow_up: list[Turn]) -> Json:
        api = self._route.upstream
        ask = self._without_reasoning() if self._route.translated else self._ask
        turns = compose(ask, self._tag, follow_up, system_role=SYSTEM_ROLE not in self.conceded)
        if turns and turns[0].role == "system":
            self.could_concede.add(SYSTEM_ROLE)
        body = api.write(self._options, turns)
        if not ask.json:
            return body
        if ask.can_call or JSON_FORMAT in self.conceded:  # constrained decoding would rule out a call's tags
            return api.drop_json_format(body)
        self.could_concede.add(JSON_FORMAT)
        return body

    def _native(self) -> Json:
        # Some vendors demand a call's reasoning back, and others refuse it.
        if any(turn.fields for turn in self._ask.turns):
            self.could_concede.add("reasoning_content")
        ask = self._without_reasoning() if "reasoning_content" in self.conceded else self._ask
        return with_native_tools(self._options, ask)

    def _without_reasoning(self) -> Ask:
        return replace(self._ask, turns=[Turn(turn.role, turn.parts) for turn in self._ask.turns])
