"""The body of each attempt: the client's request, in the form that its route takes."""

from dataclasses import replace

from toolemu.apis import CHAT
from toolemu.apis.base import Api
from toolemu.apis.chat.as_upstream import chat_options, with_native_tools, with_turn_after_results
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Prose, Turn
from toolemu.core.work import Work
from toolemu.exchange.route import Route
from toolemu.prompt.compose import compose
from toolemu.prompt.native import without_blanks

_WORTH_COUNTING_CHARS = 8000  # a shorter prompt fits any window


def options_for(route: Route) -> Json:
    """The request's options in the upstream's terms, for a probe."""
    translation = route.client.translation
    if not (route.translated and translation):
        return route.body
    return translation.options(route.body)


def _extended(body: Json, api: Api, turns: list[Turn]) -> Json:
    """The client's own request, tools and all, with these turns after its history."""
    history = body[api.history_field]
    if isinstance(history, str):  # Responses takes one message as a string
        turns = [Turn("user", [Prose(history)]), *turns]
        history = []
    return {**body, api.history_field: [*history, *api.write(body, turns)[api.history_field]]}


class Outgoing:
    def __init__(self, route: Route, ask: Ask) -> None:
        self.turns: list[Turn] = []  # of the last emulated body
        self.prompt_chars = 0  # in those turns
        self._ask, self._options = ask, route.body
        if route.translated and (translation := route.client.translation):
            self._ask = replace(ask, turns=translation.turns(route.body, ask))
            self._options = chat_options(translation.options(route.body), ask)

    def body(self, route: Route, follow_up: list[Turn]) -> Work[Json]:
        if route.profile.mode == "emulate":
            return (yield from self._emulated(route, follow_up))
        follow_up = without_blanks(follow_up)
        if not route.translated:
            return _extended(route.body, route.client, follow_up)
        # Some vendors demand a call's reasoning back, and others refuse it.
        ask = self._without_reasoning() if "reasoning_content" in route.profile.omit else self._ask
        ask = replace(ask, turns=[*ask.turns, *follow_up])
        body = with_native_tools(self._options, ask, sign_calls=route.profile.sign_calls)
        return body if route.profile.user_after_tool else with_turn_after_results(body)

    def with_turns(self, route: Route, turns: list[Turn]) -> Json:
        api, ask = route.upstream, self._ask
        body = api.write(self._options, turns)
        # Constrained decoding would rule out a call's tags.
        if ask.json and (ask.can_call or not route.profile.json_format):
            body = api.drop_json_format(body)
        lacks_count = api is CHAT and body.get("stream") and "stream_options" not in body
        if lacks_count and self.prompt_chars > _WORTH_COUNTING_CHARS:  # only the count shows a silent cut
            body["stream_options"] = {"include_usage": True}
        return body

    def _emulated(self, route: Route, follow_up: list[Turn]) -> Work[Json]:
        ask = self._without_reasoning() if route.translated else self._ask
        profile = route.profile
        if not route.has_one_choice:  # such a reply cannot be asked for again
            profile = profile.model_copy(update={"tool_budget": 0})
        self.turns = yield from compose(ask, profile, follow_up)
        parts = [part for turn in self.turns for part in turn.parts]
        self.prompt_chars = sum(len(part.text) for part in parts if isinstance(part, Prose))
        return self.with_turns(route, self.turns)

    def _without_reasoning(self) -> Ask:
        return replace(self._ask, turns=[Turn(turn.role, turn.parts) for turn in self._ask.turns])
