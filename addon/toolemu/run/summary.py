"""What to tell the user when the command has ended, from the proxy's reports."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from toolemu.core.printable import printable
from toolemu.exchange.outcome import Outcome
from toolemu.proxy.reports import Report, TlsEvent, TlsNote, TurnedAway, Unhandled, Unknown
from toolemu.run.user_proxy import exemptions

_MAX_HOSTS = 5
_MAX_PATHS = 5


def summarise(reports: Sequence[Report], options: Sequence[str], program: str) -> list[str]:
    """`options` are the user's own, which a suggested command has to keep."""
    requests = [report for report in reports if isinstance(report, Outcome | Unhandled)]
    unknown = [report for report in reports if isinstance(report, Unknown)]
    notes = [*_unknown_paths(unknown), *_refusals(reports)]
    if requests:
        return [_totals(requests), *notes]
    if any(request.status >= 400 for request in unknown):  # so the client does use the proxy
        return ["no model request was seen in an API that toolemu handles.", *notes]
    return ["no model request was seen.", *notes, *_likely_causes(reports, options, program)]


def _unknown_paths(requests: list[Unknown]) -> Iterator[str]:
    if requests:
        yield "toolemu does not handle these requests, and passed them on untouched:"
    failed_first = sorted(requests, key=lambda request: request.status < 400)
    for request in failed_first[:_MAX_PATHS]:
        yield f"  {request.method} {request.path} (HTTP {request.status})"
    if requests[_MAX_PATHS:]:
        yield f"  and {len(requests) - _MAX_PATHS} more"


def _totals(requests: list[Outcome | Unhandled]) -> str:
    outcomes = [request for request in requests if isinstance(request, Outcome)]
    modes = Counter(request.mode if isinstance(request, Outcome) else "untouched" for request in requests)
    by_mode = ", ".join(f"{mode}: {count}" for mode, count in modes.most_common())
    parts = [f"{_counted(len(requests), 'model request')} ({by_mode})"]
    parts.append(_counted(sum(len(outcome.dialects) for outcome in outcomes), "tool call"))
    if reasks := sum(len(outcome.reasks) for outcome in outcomes):
        parts.append(_counted(reasks, "re-ask"))
    if failures := Counter(filter(None, map(_failure, requests))):
        parts.append(f"{failures.total()} failed ({', '.join(failures)})")
    return ", ".join(parts) + "."


def _failure(request: Outcome | Unhandled) -> str | None:
    if request.error:
        return request.error
    return f"HTTP {request.status}" if request.status >= 400 else None


def _refusals(reports: Sequence[Report]) -> Iterator[str]:
    if unverified := _hosts(reports, "we refused its certificate"):
        yield f"The proxy did not accept the certificate of {', '.join(unverified)}."
        yield "  To name the roots that it should trust: --set ssl_verify_upstream_trusted_ca=FILE"
    if TurnedAway() in reports:
        yield "A connection was turned away. Only your own user may reach your proxy through toolemu."


def _likely_causes(reports: Sequence[Report], options: Sequence[str], program: str) -> Iterator[str]:
    def again(*more: str) -> str:
        return f"  {shlex.join(['toolemu', 'run', *options, *more, '--', program])} ..."

    if tunnelled := _hosts(reports, "tunnelled"):
        yield "These hosts were tunnelled untouched. If one of them serves your model, name it:"
        yield from (again("--set", f"toolemu_hosts={host}") for host in tunnelled[:_MAX_HOSTS])
        if tunnelled[_MAX_HOSTS:]:
            yield f"  The log has {len(tunnelled) - _MAX_HOSTS} more."
    if distrusted := _hosts(reports, "client refused our certificate"):
        yield f"The client did not accept the proxy's certificate for {', '.join(distrusted)}."
    if "--upstream" in options:
        yield "The client may not read its base URL from the environment."
    else:
        exempt = f" and NO_PROXY ({','.join(exemptions())})" if exemptions() else ""
        yield f"A client may skip proxies, above all for localhost{exempt}. This works even then:"
        yield again("--upstream", "GATEWAY_URL", *(() if "--port" in options else ("--port", "8080")))
    yield "A base URL in a config file must then begin with http://127.0.0.1:PORT, with PORT from --port."


def _hosts(reports: Sequence[Report], what: TlsEvent) -> list[str]:
    return [printable(note.host) for note in reports if isinstance(note, TlsNote) and note.what == what]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
