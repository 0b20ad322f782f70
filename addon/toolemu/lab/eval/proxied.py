"""One evaluation from start to end: a real proxy in front of the gateway."""

from collections.abc import Sequence
from pathlib import Path

from toolemu.core.jsonio import Json
from toolemu.lab.client import Endpoint, EndpointError, RequestFailed
from toolemu.lab.eval.dialogue import Playable
from toolemu.lab.eval.journal import Journal
from toolemu.lab.eval.progress import run_remaining
from toolemu.lab.eval.runner import Result
from toolemu.proxy.launch import running_proxy

_GREETING = {"messages": [{"role": "user", "content": "Reply with the word OK."}]}


def evaluate(
    gateway: Endpoint,
    models: Sequence[str],
    tasks: Sequence[Playable],
    fields: Json,
    options: Sequence[str],
    jobs: int,
    journal_path: Path | None = None,
    log_path: Path | None = None,
) -> list[Result]:
    settings = {"url": gateway.url, "fields": fields, "options": options}
    journal = Journal(journal_path, settings) if journal_path else None
    arguments = [word for option in options for word in ("--set", option)]
    with running_proxy(*arguments, upstream=gateway.origin, log_path=log_path) as proxy:
        proxied = gateway.through(proxy.url)
        for model in models:
            _require_answer(gateway, proxied, fields | _GREETING | {"model": model})
        return run_remaining(proxied.chat, models, tasks, fields, jobs, journal)


def _require_answer(gateway: Endpoint, proxied: Endpoint, request: Json) -> None:
    """A wrong URL, key or model should be one line now, and not a table of failures later."""
    try:
        proxied.chat(request)
    except RequestFailed as error:
        if error.status == 502:
            gateway.chat(request)  # if the gateway is out of reach, this says why
        raise EndpointError(f"{request['model']} failed a request with no tools: {error}") from None
