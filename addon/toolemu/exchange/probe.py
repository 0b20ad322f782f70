"""First contact: find an endpoint's route, whether its tools work, and if not, how an emulated call does.

A probe ends with a `mode` lesson whatever happens. When it is unsure that is `emulate`, which works on
either kind of endpoint, and it lasts only for a back-off. Concurrent requests share one probe.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from toolemu.exchange.canary import Canary, Echo, UnsureError
from toolemu.exchange.knowledge import Fact
from toolemu.exchange.learning import learn, lesson_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.round_trip import prove_round_trip
from toolemu.exchange.route import Route, is_native_vendor
from toolemu.exchange.route_search import NEVER_PASSING, search
from toolemu.exchange.watch import counts_tools

_POLL_SECONDS = 0.02
_CANARIES_FOR_SUSPECT = 3  # a pool of back ends may pass one by luck


def needs_probe(link: Link, route: Route) -> bool:
    if "mode" in route.chosen or is_native_vendor(route.request.origin):
        return False
    return route.profile.mode == "auto" or (
        route.profile.mode == "emulate" and not lesson_of(link, route, "tag")
    )


def probe(link: Link, route: Route) -> Step[tuple[Route, bool]]:
    """The route as it is now known, and whether only the client's own request can settle its mode."""
    deadline, probes, key = link.now + link.settings.probe_timeout, link.knowledge.probes, route.client_key
    with _timed(link):
        while key in probes:
            deadline = min(deadline, probes[key])  # for the one that takes over, if that client leaves
            link.pace.has_spent_quota = True
            yield from link.sleep(_POLL_SECONDS)
        route = Route.of(route.incoming, link)
        if not needs_probe(link, route):
            return route, False
        probes[key] = deadline
        try:
            needs_trial = yield from _Probe(link, route, Canary(link, deadline)).run()
        finally:
            del probes[key]
    route = Route.of(route.incoming, link)
    return route.in_mode("emulate") if route.profile.mode == "auto" else route, needs_trial


def find_route(link: Link, route: Route) -> Step[Route | None]:
    """After an error: another route for the client's request, if its own proves to be missing."""
    canary = Canary(link, link.now + link.settings.probe_timeout)
    with _timed(link), suppress(UnsureError):
        echo = yield from search(link, route, canary.ask_plainly)
        if not echo.failed and echo.route.key != route.key:
            return Route.of(route.incoming, link)
    return None


@contextmanager
def _timed(link: Link) -> Iterator[None]:
    began = link.now
    try:
        yield
    finally:
        link.stop_upstream()
        link.outcome.added_seconds += link.now - began
        link.pace.has_spent_quota = True


class _Probe:
    def __init__(self, link: Link, route: Route, canary: Canary) -> None:
        self._link = link
        self._route = route
        self._canary = canary
        self._refusal: Echo | None = None  # of the native canary, where the emulated one was accepted

    def run(self) -> Step[bool]:
        link = self._link
        first: Echo | None = None
        needs_trial = False
        try:
            if self._route.profile.mode == "auto":
                echo = yield from search(link, self._route, self._reach)
                self._route = echo.route
                needs_trial = yield from self._settle_mode(echo)
                first = echo if self._refusal else None
            mode = lesson_of(link, self._route, "mode")
            if mode and mode.value == "emulate" and not lesson_of(link, self._route, "tag"):
                yield from prove_round_trip(link, self._canary, self._route, first)
        except UnsureError as unsure:
            self._assume(str(unsure))
        return needs_trial

    def _reach(self, route: Route) -> Step[Echo]:
        """The native canary's echo. If that is refused, the emulated one shows if the route is there."""
        self._refusal = None
        echo = yield from self._canary.offer_natively(route)
        if echo.tried_a_call:
            echo.status = 200
        is_about_tools = "tool" in echo.failure.lower()
        if not echo.failed or (echo.status in NEVER_PASSING and not is_about_tools):
            return echo
        in_prompt = yield from self._canary.offer_in_prompt(route)
        self._refusal = echo
        return in_prompt

    def _settle_mode(self, echo: Echo) -> Step[bool]:
        """Learn the mode. True if it stays unsure until the client's own request has been tried."""
        link, route, canary = self._link, self._route, self._canary
        if echo.failed:
            raise UnsureError(f"the probe got HTTP {echo.status}")
        if self._refusal:
            self._assume_mode(f"the probe's tool got HTTP {self._refusal.status}")
            return True
        if route.key in link.knowledge.suspects:
            link.knowledge.suspects.discard(route.key)
            for _ in range(_CANARIES_FOR_SUSPECT - 1):
                if canary.was_called(echo):
                    echo = yield from canary.offer_natively(route)
        said = echo.reply.first
        if canary.was_called(echo) or echo.tried_a_call:
            learn(link, route, "mode", "native", "the server parsed a call to the probe's tool")
            if counts_tools(echo.sent, echo.reply.usage, route.upstream):
                learn(link, route, Fact.COUNTS_TOOLS, True, "the probe's tool was counted in its prompt")
        elif echo.failed or said.was_cut:
            self._assume_mode(
                f"the probe got HTTP {echo.status}" if echo.failed else "the probe's reply was cut off"
            )
            return canary.word in said.reasoning  # the tool arrived, so the server may well parse its call
        elif canary.word in said.text:
            learn(link, route, "mode", "emulate", "unparsed: the probe's call came back as text")
        else:
            learn(link, route, "mode", "emulate", "dropped: the model did not call the probe's tool")
        return False

    def _assume_mode(self, why: str) -> None:
        seconds = self._link.knowledge.back_off(self._route.key)
        learn(self._link, self._route, "mode", "emulate", why, seconds=seconds)

    def _assume(self, why: str) -> None:
        link, route = self._link, self._route
        seconds = link.knowledge.back_off(route.key)
        for name, value in (("mode", "emulate"), ("tag", route.profile.tag)):
            if not lesson_of(link, route, name):
                learn(link, route, name, value, why, seconds=seconds)
