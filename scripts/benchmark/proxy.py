"""CPU per request and added latency, for each proxy side by side, in front of one scripted gateway."""

import fnmatch
import json
import ssl
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import click
import httpx2

from scripts.benchmark.rig import MITMDUMP, cpu_seconds, meaning, row, serving
from scripts.benchmark.workloads import HEADLINE, OTHERS, TOOL, Workload
from tests.support.h2_gateway import h2_gateway
from tests.support.programs import free_port
from tests.support.replies import native_chat, text_answer
from tests.support.tls import server_context
from tests.support.upstream import canary_name, drops_tools, is_canary
from toolemu.lab.gateway import Answer, Received, ScriptedGateway
from toolemu.proxy.launch import running_proxy


class Script:
    def __init__(self, work: Workload) -> None:
        self.heard = threading.Event()
        self._work = work
        upstream = replace(work, api="chat" if work.translated else work.api, rounds=0)
        asked = Received("POST", upstream.target, {}, json.dumps(upstream.request()).encode(), 0, bool)
        self._answer: Answer = replace(text_answer(asked, work.reply), in_one_write=not work.paced)

    def __call__(self, request: Received) -> Answer:
        answer: Answer = self._answer
        if is_canary(request):
            answer = (
                native_chat(request.json, canary_name(request))
                if self._work.native
                else text_answer(request, drops_tools(request))
            )
        elif self._work.paced:
            answer = replace(answer, body=self._paced())
        return answer

    def _paced(self) -> Iterator[bytes]:
        assert not isinstance(self._answer.body, bytes)
        for chunk in self._answer.body:
            self.heard.clear()
            yield chunk
            self.heard.wait(0.005)


@dataclass
class Contender:
    url: str
    pid: int = 0
    emulates: bool = False
    relays_as: str = ""  # the API of the replies, when it is not the client's
    cpu_ms: list[float] = field(default_factory=list)
    latency_ms: list[float] = field(default_factory=list)


def _start(
    work: Workload, script: Script, stack: ExitStack, folder: Path, litellm: str
) -> dict[str, Contender]:
    tls, authority = server_context(folder)
    if work.transport == "HTTP/2":
        gateway = stack.enter_context(h2_gateway(script, tls))
    else:
        gateway = stack.enter_context(ScriptedGateway(script, tls if work.transport == "TLS" else None)).url
    origin = gateway.rpartition(":")[0]
    shared = ["--mode", f"reverse:{gateway}", "--set", f"confdir={folder}"]
    shared += ["--set", f"ssl_verify_upstream_trusted_ca={authority}"]
    ours = ["--set", "toolemu_upstream_api=chat"] * work.translated
    ours += ["--set", f"toolemu_capture={folder}/capture", "--set", "toolemu_capture_all"] * work.capture
    toolemu = stack.enter_context(running_proxy(*shared, *ours))
    relayed = "chat" if work.translated else ""
    contenders = {
        "direct": Contender(gateway, relays_as=relayed),
        "toolemu": Contender(f"{origin}:{toolemu.port}", toolemu.process.pid, emulates=not work.native),
    }
    for baseline in ("bare", "joined"):
        port, addon = free_port(), Path(__file__).with_name(f"{baseline}.py")
        command = [MITMDUMP, "-q", "-s", str(addon), "--listen-host", "127.0.0.1", "-p", str(port), *shared]
        process = stack.enter_context(serving(command, port, folder / "log"))
        contenders[baseline] = Contender(f"{origin}:{port}", process.pid, relays_as=relayed)
    if litellm:
        port = free_port()
        model = {"model": "openai/scripted", "api_base": f"{gateway}/v1", "api_key": "dummy"}
        config = {"model_list": [{"model_name": "scripted", "litellm_params": model}]}
        (folder / "litellm.yaml").write_text(json.dumps(config))
        command = ["env", "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_MASTER_KEY=sk-dummy", litellm]
        command += ["--config", str(folder / "litellm.yaml"), "--host", "127.0.0.1", "--port", str(port)]
        contenders["litellm"] = Contender(
            f"{origin}:{port}", stack.enter_context(serving(command, port, folder / "log")).pid
        )
    return contenders


def _round(work: Workload, script: Script, contender: Contender, http: httpx2.Client, seconds: float) -> None:
    body, url = json.dumps(work.request()).encode(), contender.url + work.target
    replies: list[bytes] = []
    latencies = []

    def spent() -> float:
        return cpu_seconds(contender.pid) if contender.pid else 0.0

    before, deadline = spent(), time.monotonic() + seconds
    while not replies or time.monotonic() < deadline:
        began, pieces = time.perf_counter(), []
        with http.stream("POST", url, content=body) as response:
            for piece in response.iter_bytes():
                pieces.append(piece)
                script.heard.set()
        latencies.append(time.perf_counter() - began)
        replies.append(b"".join(pieces))
    time.sleep(0.05)  # work that follows the reply counts too
    contender.cpu_ms.append((spent() - before) * 1000 / len(replies))
    contender.latency_ms.append(statistics.median(latencies) * 1000)
    calls = [(TOOL, work.arguments)] if work.file_size else []
    expected = (work.text, calls) if contender.emulates else (work.reply, [])
    for reply in set(replies):
        if meaning(contender.relays_as or work.api, reply) != expected:
            raise SystemExit(f"A wrong reply from {url}: {reply[:300]!r}")


def _measure(work: Workload, folder: Path, rounds: int, seconds: float, litellm: str) -> dict[str, Contender]:
    script = Script(work)
    with ExitStack() as stack:
        contenders = _start(work, script, stack, folder, litellm)
        trust = ssl.create_default_context(cafile=folder / "mitmproxy-ca-cert.pem")
        trust.load_verify_locations(folder / "gateway-ca-cert.pem")
        headers = {"authorization": "Bearer sk-dummy", "content-type": "application/json"}
        http = httpx2.Client(verify=trust, http2=work.transport == "HTTP/2", headers=headers, timeout=600)
        stack.enter_context(http)
        for contender in contenders.values():  # a warm-up, which also settles the probe
            _round(work, script, replace(contender, cpu_ms=[], latency_ms=[]), http, seconds / 5)
        for turn in range(rounds):
            for contender in list(contenders.values())[:: -1 if turn % 2 else 1]:
                _round(work, script, contender, http, seconds if contender.pid else seconds / 5)
    return contenders


@click.command()
@click.argument("globs", nargs=-1)
@click.option("--rounds", default=3, show_default=True)
@click.option("--seconds", default=1.5, show_default=True, help="For each proxy, in each round.")
@click.option("--litellm", default="", metavar="PATH", help="Also measure this LiteLLM program.")
def proxy(globs: tuple[str, ...], rounds: int, seconds: float, litellm: str) -> None:
    """Measure the workloads that match GLOBS: by default the headline ones, and with '*' all."""
    known = HEADLINE | OTHERS
    names = [name for name in known if any(fnmatch.fnmatch(name, glob) for glob in globs or HEADLINE)]
    if not names:
        raise click.UsageError(f"The workloads are: {', '.join(known)}")
    print("Milliseconds a request, as the median of interleaved rounds. Latency is what a proxy adds.")
    columns = ["bare CPU", "joined CPU", "toolemu CPU", "to bare", "bare latency", "toolemu lat."]
    row("", *columns, *["LiteLLM CPU"] * bool(litellm))
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            results = _measure(known[name], Path(folder), rounds, seconds, litellm)
            cpu = {who: statistics.median(result.cpu_ms) for who, result in results.items()}
            wall = {who: statistics.median(result.latency_ms) for who, result in results.items()}
            added = (wall[who] - wall["direct"] for who in ("bare", "toolemu"))
            peer = [cpu["litellm"]] if litellm else []
            row(name, cpu["bare"], cpu["joined"], cpu["toolemu"], cpu["toolemu"] / cpu["bare"], *added, *peer)
