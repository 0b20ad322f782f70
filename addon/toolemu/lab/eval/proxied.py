"""One evaluation from start to end: a real proxy in front of the gateway, and a progress bar."""

from collections.abc import Sequence

from rich.console import Console
from rich.progress import track

from toolemu.core.jsonio import Json
from toolemu.lab.client import Endpoint, EndpointError, RequestFailed
from toolemu.lab.eval.checks import Task
from toolemu.lab.eval.runner import Result, run
from toolemu.proxy.launch import running_proxy

_GREETING = {"messages": [{"role": "user", "content": "Reply with the word OK."}]}


def evaluate(
    gateway: Endpoint,
    models: Sequence[str],
    tasks: Sequence[Task],
    fields: Json,
    options: Sequence[str],
    jobs: int,
) -> list[Result]:
    arguments = [word for option in options for word in ("--set", option)]
    with running_proxy(*arguments, upstream=gateway.origin) as proxy:
        proxied = gateway.through(proxy.url)
        for model in models:
            _require_answer(gateway, proxied, fields | _GREETING | {"model": model})
        console = Console(stderr=True)
        results = track(
            run(proxied.chat, models, tasks, fields, jobs),
            "Evaluating",
            total=len(models) * len(tasks),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        return list(results)


def _require_answer(gateway: Endpoint, proxied: Endpoint, request: Json) -> None:
    """A wrong URL, key or model should be one line now, and not a table of failures later."""
    try:
        proxied.chat(request)
    except RequestFailed as error:
        if error.status == 502:
            gateway.chat(request)  # if the gateway is out of reach, this says why
        raise EndpointError(f"{request['model']} failed a request with no tools: {error}") from None
