"""Get a request accepted: wait out a rate limit that we ran into, and do without what is refused."""

from collections.abc import Callable

from toolemu.exchange.learning import learn
from toolemu.exchange.link import Link, Step
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.remedies import Remedy, remedy_for
from toolemu.exchange.route import Route, is_native_vendor
from toolemu.wire import Head, Request

type Begin[T] = Callable[[Route], Step[T]]

_MAX_REMEDIES = 8


def send(link: Link, route: Route, request: Request, *, probe_until: float | None = None) -> Step[Head]:
    """The head of a reply that is no error."""
    head = yield from link.send(request, probe_until=probe_until)
    if head.status >= 300:
        raise route.rejection(request, (yield from link.read_body(head)), link)
    return head


def accepted[T](
    link: Link, route: Route, begin: Begin[T], *, probe_until: float | None = None
) -> Step[tuple[Route, T]]:
    """Run `begin`, which sends a request, until that is accepted. Return the route that it took.

    If no remedy helps, the error is the last one that was not the answer to a mere hunch.
    """
    evidence: dict[str, int] = {}  # each field that has been changed, and the status that led to it
    error: RejectedError | None = None
    remedy: Remedy | None = None
    has_repeated = False
    for remedies_left in range(0 if is_untouchable(route) else _MAX_REMEDIES, -1, -1):
        try:
            result = yield from _patiently(link, route, begin, probe_until)
            break
        except RejectedError as rejected:
            if not (error and remedy and remedy.is_hunch) or rejected.is_about_access:
                error = rejected
            remedy = remedy_for(rejected, route) if remedies_left else None
            if remedy is None:
                raise error from None
            if probe_until is None:
                link.abandon_attempt()
            if remedy.is_hunch and rejected.is_unexplained and not has_repeated:
                has_repeated = True  # it is a refusal only if the same request gets it again
            else:
                route = route.trying(**{remedy.field: remedy.value})
                evidence[remedy.field] = rejected.status
    link.knowledge.note_answer(route.key)
    for field, status in evidence.items():
        why = f"HTTP {status} before this change, and success after it"
        learn(link, route, field, getattr(route.profile, field), why)
    return route, result


def is_untouchable(route: Route) -> bool:
    """A request goes byte for byte to a vendor whose tools work, and wherever the user says `native`."""
    if route.translated or route.profile.mode not in ("auto", "native"):
        return False
    return is_native_vendor(route.request.origin) or route.chosen.get("mode") == "native"


def _patiently[T](link: Link, route: Route, begin: Begin[T], probe_until: float | None) -> Step[T]:
    wait: float | None = link.pace.wait_before(link.now)
    while True:
        if probe_until is not None and wait and link.now + wait >= probe_until:
            raise TimeoutError
        if wait:
            yield from link.sleep(wait)
        sent_at = link.now
        try:
            result = yield from begin(route)
        except RejectedError as rejected:
            if not rejected.is_rate_limit:
                link.pace.note_passed(sent_at)
                raise
            wait = link.pace.wait_after_limit(rejected.retry_after, is_probe=probe_until is not None)
            if wait is None:
                raise
            if probe_until is None:
                link.abandon_attempt()
        else:
            link.pace.note_passed(sent_at)
            return result
