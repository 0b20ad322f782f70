"""Find out whether an endpoint's tools work, with at most three small requests of our own.

The canary offers one tool whose name holds a random word, and asks for a call without naming it.
If the word comes back, the model saw the tool. If not, the same request without the tool shows
whether the tool's padding had been counted in the prompt.
"""

import secrets
from dataclasses import dataclass

from toolemu.apis.fold import fold
from toolemu.apis.stream import ReplyReader
from toolemu.core.errors import ApiError
from toolemu.core.events import Call, Decoded
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Prose, Tool, Turn
from toolemu.exchange.commands import Signal
from toolemu.exchange.knowledge import Probe, Verdict
from toolemu.exchange.link import Link, Step
from toolemu.exchange.rejections import NoRouteError, RejectedError, says_nothing_of_request
from toolemu.exchange.route import Route
from toolemu.prompt.compose import compose

_PADDING = "This tool confirms that the connection works, and it changes nothing at all. " * 15
_ARRIVED_TOKENS = 100  # half of what the padding adds to a prompt
_POLL_SECONDS = 0.02
_UNCLEAR_SECONDS = 60
_FAILED_GENERATION = (b"failed_generation", b"tool_use_failed", b"parsing tool call")


class _NoVerdictError(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


@dataclass(slots=True)
class _CanaryResult:
    error: int = 0  # its status
    tried_a_call: bool = False
    called: bool = False
    says_word: bool = False
    has_markup: bool = False
    prompt_tokens: int = 0
    cut: bool = False


def probe(link: Link, route: Route) -> Step[Verdict]:
    """Probe the endpoint, or wait for the request that is already doing so."""
    began, probes, key = link.now, link.knowledge.probes, route.key
    try:
        while (running := probes.get(key)) and link.now < running.deadline:
            yield from link.sleep(_POLL_SECONDS)
            if running.verdict:
                return running.verdict
        own = probes[key] = Probe(link.now + link.settings.probe_timeout)
        try:
            own.verdict = yield from _Canary(link, route, own.deadline).verdict()
        except _NoVerdictError as error:
            own.verdict = error.verdict
        finally:  # also when the client leaves, so that a waiting request takes over
            if probes.get(key) is own:
                del probes[key]
        _remember(link, route, own.verdict)
        return own.verdict
    finally:
        link.stop_upstream()
        link.outcome.added_seconds += link.now - began


def uncached(prompt: str) -> str:
    """The prompt after other digits each time, so that no cache hides part of its token count."""
    return f"{secrets.randbelow(900_000) + 100_000}. {prompt}"


def _remember(link: Link, route: Route, verdict: Verdict) -> None:
    where = f"{route.model[:100]!r} at {route.request.origin}"
    link.log(f"probe of {where}: {verdict.support} ({verdict.why})")
    if verdict.support not in ("unknown", "no route"):
        seconds = link.settings.verdict_ttl
        if verdict.support == "unclear":
            seconds = min(seconds, _UNCLEAR_SECONDS)
        link.knowledge.verdicts.put(route.key, verdict, link.now + seconds)
        link.knowledge.has_met_native |= verdict.support == "native"


class _Canary:
    def __init__(self, link: Link, route: Route, deadline: float) -> None:
        self._link = link
        self._route = route
        self._deadline = deadline
        self._word = "".join(secrets.choice("bdfgklmnprstvz") + secrets.choice("aeiou") for _ in range(4))
        self._tool = Tool(f"check_{self._word}", _PADDING, {"type": "object", "properties": {}})

    def verdict(self) -> Step[Verdict]:
        first = yield from self._ask(self._body(self._tool))
        if verdict := _seen(first):
            return verdict
        if first.error:
            return (yield from self._after_error(first))
        if first.cut:
            return Verdict("unknown", "the canary's reply was cut off")
        if not first.prompt_tokens:
            return (yield from self._without_usage())
        control = yield from self._ask(self._body(None))
        if control.error or not control.prompt_tokens:
            return Verdict("unknown", "the request without tools gave no token count")
        added = first.prompt_tokens - control.prompt_tokens
        return Verdict(
            "native" if added > _ARRIVED_TOKENS else "dropped", f"the tool added {added} prompt tokens"
        )

    def _after_error(self, first: _CanaryResult) -> Step[Verdict]:
        if (yield from self._ask(self._body(None))).error:
            return Verdict("unknown", f"HTTP {first.error}, and an error without tools too")
        # Unstreamed this time, as some servers have tools but cannot stream them.
        again = yield from self._ask(self._body(self._tool, stream=False))
        if again.error and not again.tried_a_call:
            return Verdict("refused", f"HTTP {first.error} with tools, twice, and success without")
        return _seen(again) or Verdict("unclear", f"HTTP {first.error} with tools did not repeat")

    def _without_usage(self) -> Step[Verdict]:
        again = yield from self._ask(self._body(self._tool))
        if verdict := _seen(again):
            return verdict
        ask = Ask([Turn("user", [Prose(self._prompt())])], [self._tool])
        turns = compose(ask, self._link.settings.tag, system_role=False)
        emulated = yield from self._ask(self._route.upstream.write(self._body(None), turns))
        if emulated.says_word or emulated.called:
            return Verdict("dropped", "the model names the tool only when it is in the prompt")
        return Verdict("unclear", "no token counts, and the model never named the tool")

    def _prompt(self) -> str:
        return uncached("Call the one available tool now. If there is none, say no.")

    def _body(self, tool: Tool | None, **overrides: bool) -> Json:
        body = self._route.body
        if self._route.translated:
            limit = body.get("max_tokens") or body.get("max_output_tokens")
            body = {"model": body.get("model"), "stream": body.get("stream"), "max_tokens": limit}
        return self._route.upstream.canary({**body, **overrides}, self._prompt(), tool)

    def _ask(self, body: Json) -> Step[_CanaryResult]:
        link, route = self._link, self._route
        try:
            head = yield from link.send(route.build_request(body), probe_until=self._deadline)
            if head.status >= 300:
                raise route.rejection((yield from link.read_body(head)), link)
            return self._summary((yield from self._events(route.reader(head, link))))
        except TimeoutError:
            raise _NoVerdictError(Verdict("unknown", "the probe timed out")) from None
        except NoRouteError as rejected:
            raise _NoVerdictError(Verdict("no route", f"HTTP {rejected.error.status}")) from None
        except RejectedError as rejected:
            return _failed(rejected.error, link.plain(rejected.reply))
        except ApiError as error:
            if error.code != "upstream_error":
                raise _NoVerdictError(Verdict("unknown", "no whole reply came")) from None
            return _failed(error, f"{error.message}{error.original}".encode(errors="replace"))

    def _events(self, reader: ReplyReader) -> Step[list[Decoded]]:
        events: list[Decoded] = []
        while not reader.done and (received := (yield)) is not Signal.UPSTREAM_END:
            if not isinstance(received, bytes):
                raise self._link.broken(received)
            events += reader.feed(received)
            reader.check()
        return events + reader.finish()

    def _summary(self, events: list[Decoded]) -> _CanaryResult:
        reply = fold(events)
        said = reply.first
        return _CanaryResult(
            called=any(isinstance(call, Call) and self._word in call.name for call in said.calls),
            says_word=self._word in said.text,
            has_markup=any(mark in said.text for mark in "{(<["),
            prompt_tokens=self._route.upstream.tokens(reply.usage)[0],
            cut=said.was_cut,
        )


def _failed(error: ApiError, body: bytes) -> _CanaryResult:
    if says_nothing_of_request(error.status):
        raise _NoVerdictError(Verdict("unknown", f"HTTP {error.status}"))
    return _CanaryResult(error.status, tried_a_call=any(sign in body for sign in _FAILED_GENERATION))


def _seen(answer: _CanaryResult) -> Verdict | None:
    if answer.called:
        return Verdict("native", "the canary was called")
    if answer.tried_a_call:
        return Verdict("native", "the server tried to parse a call")
    if answer.says_word and answer.has_markup and not answer.cut:
        return Verdict("unparsed", "the call came back as text")
    return None
