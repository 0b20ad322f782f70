"""The small requests of our own with which an endpoint is examined. None holds any of the client's content.

A canary offers one tool whose name holds a random word, and asks for a call without naming it. If the word
comes back, the model saw the tool.
"""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from toolemu.apis.fold import FoldedReply, fold
from toolemu.core.errors import ApiError
from toolemu.core.events import Call, Decoded, Envelope
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Choice, Prose, Tool, Turn
from toolemu.core.work import at_once
from toolemu.exchange.adapt import with_token_limit
from toolemu.exchange.knowledge import Fact
from toolemu.exchange.learning import learn
from toolemu.exchange.link import Link, Step
from toolemu.exchange.outgoing import options_for
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.route import Route
from toolemu.exchange.sending import accepted, send
from toolemu.prompt import notes
from toolemu.prompt.compose import compose

TOOL_NAME = re.compile(r"check_[a-z]{8}")  # for a scripted gateway that is to call it
MAX_REQUESTS = 6
# Room for a call and some reasoning. The emulated canary's is less, as its failure costs only a later try.
_NATIVE_TOKENS, _EMULATED_TOKENS, _PLAIN_TOKENS = 1024, 256, 16
_SCHEMA = {"type": "object", "properties": {"note": {"type": "string"}}}  # some vendors refuse an empty one
_FAILED_GENERATION = ("failed_generation", "tool_use_failed", "parsing tool call")


class UnsureError(Exception):
    """No more can be found out now. The message says why."""


@dataclass(slots=True)
class Echo:
    """What came back for one canary."""

    route: Route  # with whatever it took to get the request accepted
    reply: FoldedReply = field(default_factory=FoldedReply)
    status: int = 200
    failure: str = ""  # the error's text, if it was one
    sent: Json = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return self.status != 200

    @property
    def tried_a_call(self) -> bool:
        """Whether the error is from the server's own parser of calls."""
        return any(sign in self.failure for sign in _FAILED_GENERATION)


class Canary:
    """Sends at most MAX_REQUESTS, besides those that meet a rate limit, and none after its deadline."""

    def __init__(self, link: Link, deadline: float) -> None:
        self.word = "".join(secrets.choice("bdfgklmnprstvz") + secrets.choice("aeiou") for _ in range(4))
        self.tool = Tool(f"check_{self.word}", notes.CANARY_DESCRIPTION, _SCHEMA)
        self.requests_left = MAX_REQUESTS
        self._link = link
        self._deadline = deadline

    def was_called(self, echo: Echo) -> bool:
        """By a call that the vendor parsed itself."""
        return any(isinstance(call, Call) and self.word in call.name for call in echo.reply.first.calls)

    def ask_plainly(self, route: Route) -> Step[Echo]:
        return self._ask(route, "native", lambda route: _body(route, notes.SAY_OK, None, _PLAIN_TOKENS))

    def offer_natively(self, route: Route) -> Step[Echo]:
        return self._ask(
            route,
            "native",
            lambda route: _body(route, notes.NATIVE_CANARY_REQUEST, self.tool, _NATIVE_TOKENS),
        )

    def offer_in_prompt(self, route: Route) -> Step[Echo]:
        def build(route: Route) -> Json:
            system, request = Prose(notes.NO_THINKING), Prose(notes.uncached(notes.EMULATED_CANARY_REQUEST))
            ask = Ask([Turn("system", [system]), Turn("user", [request])], [self.tool], Choice("required"))
            turns = at_once(compose(ask, route.profile))
            return route.upstream.write(_body(route, "", None, _EMULATED_TOKENS), turns)

        return self._ask(route, "emulate", build)

    def _ask(self, route: Route, mode: str, build: Callable[[Route], Json]) -> Step[Echo]:
        echo = Echo(route)

        def begin(route: Route) -> Step[FoldedReply]:
            echo.sent = build(route)
            return self._exchange(route, echo.sent)

        try:
            taken, echo.reply = yield from accepted(
                self._link, route.in_mode(mode), begin, probe_until=self._deadline
            )
            echo.route = taken.in_mode(route.profile.mode)
        except TimeoutError:
            raise UnsureError("the probe timed out") from None
        except RejectedError as rejected:
            if rejected.status in (402, 407, 429):
                raise UnsureError(f"the probe got HTTP {rejected.status}") from None
            echo.status, echo.failure = rejected.status, rejected.text
        except ApiError as error:  # inside a 200: an error, or something that is no reply
            echo.status, echo.failure = error.status, f"{error.message} {error.original}"
        return echo

    def _exchange(self, route: Route, body: Json) -> Step[FoldedReply]:
        link = self._link
        if not self.requests_left:
            raise UnsureError(f"{MAX_REQUESTS} requests were not enough")
        self.requests_left -= 1
        try:
            head = yield from send(link, route, route.build_request(body), probe_until=self._deadline)
        except RejectedError as rejected:
            if rejected.is_rate_limit:
                self.requests_left += 1
            raise
        except ApiError:
            raise UnsureError("the upstream could not be reached") from None
        reader = route.reader(head, link)
        events: list[Decoded] = []
        while not reader.done and (chunk := (yield from link.next_chunk())) is not None:
            events += reader.feed(chunk)
            reader.check()
        events += reader.finish()
        if any(map(_is_signed_by_ollama, events)):
            learn(link, route, Fact.IS_OLLAMA, True, "the probe's reply had Ollama's fingerprint")
        return fold(events)


def _is_signed_by_ollama(event: Decoded) -> bool:
    return isinstance(event, Envelope) and event.fields.get("system_fingerprint") == "fp_ollama"


def _body(route: Route, prompt: str, tool: Tool | None, tokens: int) -> Json:
    options = options_for(route)
    body = route.upstream.canary(options, notes.uncached(prompt), tool)
    return with_token_limit(body, route.upstream, tokens)
