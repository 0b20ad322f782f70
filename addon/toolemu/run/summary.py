"""What to tell the user when the command has ended, from the proxy's log."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from toolemu.run.user_proxy import exemptions

_REQUEST = re.compile(r"\] toolemu: (api=.*)")
_TUNNELLED = re.compile(r"\] toolemu: tunnelled (\S+) untouched")
_DISTRUSTED = re.compile(r"Client TLS handshake failed\. .* for ([\w.-]+)")
_MAX_HOSTS = 5


def summarise(log: str, options: Sequence[str], program: str) -> list[str]:
    """`options` are the user's own, which a suggested command has to keep."""
    requests = [dict(re.findall(r"(\w+)=(\S+)", line)) for line in _REQUEST.findall(log)]
    if requests:
        return [_totals(requests)]
    return ["no model request was seen.", *_likely_causes(log, options, program)]


def _totals(requests: list[dict[str, str]]) -> str:
    modes = Counter(request["mode"] for request in requests if "mode" in request)
    by_mode = ", ".join(f"{mode}: {count}" for mode, count in modes.most_common())
    calls = sum(int(request.get("calls", 0)) for request in requests)
    reasks = sum(len(request["reasks"].split(",")) for request in requests if "reasks" in request)
    failures = Counter(filter(None, map(_failure, requests)))
    parts = [_counted(len(requests), "model request") + (f" ({by_mode})" if modes else "")]
    parts.append(_counted(calls, "tool call"))
    if reasks:
        parts.append(_counted(reasks, "re-ask"))
    if failures:
        parts.append(f"{failures.total()} failed ({', '.join(failures)})")
    return ", ".join(parts) + "."


def _failure(request: dict[str, str]) -> str | None:
    status = int(request.get("status", 0))
    return request.get("error", f"HTTP {status}" if status >= 400 else None)


def _likely_causes(log: str, options: Sequence[str], program: str) -> Iterator[str]:
    def again(*more: str) -> str:
        return f"  {shlex.join(['toolemu', 'run', *options, *more, '--', program])} ..."

    if tunnelled := _TUNNELLED.findall(log):
        yield "These hosts were tunnelled untouched. If one of them serves your model, name it:"
        yield from (again("--set", f"toolemu_hosts={host}") for host in tunnelled[:_MAX_HOSTS])
        if tunnelled[_MAX_HOSTS:]:
            yield f"  The log has {len(tunnelled) - _MAX_HOSTS} more."
    if distrusted := sorted(set(_DISTRUSTED.findall(log))):
        yield f"The client did not accept the proxy's certificate for {', '.join(distrusted)}."
    if "--upstream" in options:
        yield "The client may not read its base URL from the environment."
    else:
        exempt = f" and NO_PROXY ({','.join(exemptions())})" if exemptions() else ""
        yield f"A client may skip proxies, above all for localhost{exempt}. This works even then:"
        yield again("--upstream", "GATEWAY_URL", *(() if "--port" in options else ("--port", "8080")))
    yield "A base URL in a config file must then begin with http://127.0.0.1:PORT, with PORT from --port."


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
