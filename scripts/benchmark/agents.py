"""What real agents pay: in tokens, in billed requests, in the wait for the first token, and in cache misses.

It reads the requests that `scripts/agents` captured. The gateway is scripted.
"""

import json
import operator
import statistics
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from itertools import pairwise, takewhile
from pathlib import Path

import click
import httpx2

from scripts.benchmark.rig import row
from tests.support.upstream import Upstream
from toolemu import wire
from toolemu.apis import APIS, CHAT
from toolemu.apis.chat.request import write_tool
from toolemu.capture import flowfile
from toolemu.capture.transcript import Transcript, decoded
from toolemu.core import jsonio
from toolemu.core.request import Ask, Part, PastCall, PastResult, Prose
from toolemu.exchange.route import Incoming
from toolemu.lab.gateway import ScriptedGateway
from toolemu.prompt.spelling import call_object
from toolemu.proxy.launch import running_proxy

_RUNS = Path(".cache/agents/runs")
_FIRST_TOKEN = "Zip"
_ROUNDS = 21


def _ask_of(transcript: Transcript) -> Ask:
    api = APIS[transcript.outcome.api]
    return api.read(Incoming(transcript.client.request, api, transcript.client.request_json).body)


def _steps_in(run: Path) -> list[Transcript]:
    """The requests of the agent's own task, in their order. A side task, as for memory, has other tools."""
    files = (run / "flows").glob("*.flow")
    found = [each for file in files for each in flowfile.transcripts_in(flowfile.read_flows(file))]
    steps = [each for each in found if (each.client.request_json or {}).get("tools")]
    steps.sort(key=lambda step: step.began)
    return [step for step in steps if _ask_of(steps[0]).tools[0] in _ask_of(step).tools]


def _text_of(part: Part) -> str:
    if isinstance(part, PastCall):
        return call_object(part)
    return part.text if isinstance(part, Prose | PastResult) else ""


def _prompt_of(ask: Ask) -> str:
    """As a vendor lays it out: any tools as compact JSON, and then the text of the turns."""
    tools = [jsonio.dumps(write_tool(tool)) for tool in ask.tools if tool.name not in ask.deferred]
    return "\n\n".join([*tools, *(_text_of(part) for turn in ask.turns for part in turn.parts)])


def _native_prompt(step: Transcript) -> str:
    return _prompt_of(_ask_of(step))


def _our_prompt(step: Transcript) -> str:
    return _prompt_of(CHAT.read(step.attempts[0].request_json or {}))


def _share(earlier: str, later: str) -> float:
    """How much of the earlier prompt a prefix cache can use again."""
    same = takewhile(bool, map(operator.eq, earlier, later, strict=False))
    return sum(same) / len(earlier)


def _shares(one: list[Transcript], other: list[Transcript], prompt: Callable[[Transcript], str]) -> list[str]:
    within = min(_share(*pair) for pair in pairwise(map(prompt, one)))
    return [f"{within:.1%}", f"{_share(prompt(one[0]), prompt(other[0])):.1%}"]


def _first_token_ms(http: httpx2.Client, url: str, body: bytes, headers: dict[str, str]) -> float:
    began = time.perf_counter()
    with http.stream("POST", url, content=body, headers=headers) as response:
        arrivals = [time.perf_counter() for text in response.iter_text() if _FIRST_TOKEN in text]
    return (arrivals[0] - began) * 1000


def _billed_and_added(step: Transcript) -> tuple[int, int, float, float]:
    """Requests billed and milliseconds added: by a proxy that is new to the gateway, and from then on."""
    request, upstream = step.client.request, Upstream()
    upstream.chat_only = True
    upstream.say(f"{_FIRST_TOKEN} is the answer.")
    body = decoded(request.headers, request.body)
    headers = {"user-agent": wire.header(request.headers, b"user-agent"), "authorization": "Bearer dummy"}
    with (
        tempfile.TemporaryDirectory() as confdir,
        ScriptedGateway(upstream) as gateway,
        running_proxy("--set", f"confdir={confdir}", upstream=gateway.url) as proxy,
        httpx2.Client() as http,
    ):
        billed, waits = [], []
        for _ in range(1 + _ROUNDS):
            upstream.requests, upstream.probes = [], []
            waits.append(_first_token_ms(http, proxy.url + request.target, body, headers))
            billed.append(len(upstream.requests) + len(upstream.probes))
        url, sent = f"{gateway.url}/v1{CHAT.suffix}", json.dumps(upstream.sent).encode()
        direct = statistics.median(_first_token_ms(http, url, sent, headers) for _ in range(_ROUNDS))
    return billed[0], max(billed[1:]), waits[0] - direct, statistics.median(waits[1:]) - direct


@click.command()
@click.argument("tokenizer_file", type=click.Path(exists=True, dir_okay=False))
def agents(tokenizer_file: str) -> None:
    """Measure real agents' requests. It needs `tokenizers` 1.0 or later, and a model's tokenizer.json."""
    tokenizer = import_module("tokenizers").Tokenizer.from_file(tokenizer_file).compile()
    names = sorted(run.name.removesuffix("-instructed") for run in _RUNS.glob("*-instructed"))
    runs = {
        name: [_steps_in(_RUNS / f"{name}-{each}") for each in ("instructed", "parallel")] for name in names
    }
    if not runs or not all(map(all, runs.values())):
        raise click.UsageError("First run: scripts/agents --scenario instructed --scenario parallel")
    row(
        "The first request", "native tok.", "our tokens", "ratio", "billed cold", "warm", "ms cold", "ms warm"
    )
    for name, ([first, *_], _) in runs.items():
        native, ours = (len(tokenizer.encode(prompt(first)).ids) for prompt in (_native_prompt, _our_prompt))
        row(name, native, ours, ours / native, *_billed_and_added(first))
    row("Prefix kept", "native step", "native run", "our step", "our run")
    for name, (one, other) in runs.items():
        row(name, *_shares(one, other, _native_prompt), *_shares(one, other, _our_prompt))
