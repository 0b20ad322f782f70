"""How long one large request holds up the proxy's other streams."""

import json
import re
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import httpx2

from scripts.benchmark.parser import INPUTS
from scripts.benchmark.proxy import Script
from scripts.benchmark.rig import row
from scripts.benchmark.workloads import AGENT, TOOL, Workload, chinese, fill, source
from tests.support.replies import chunk, data
from toolemu.apis import APIS
from toolemu.lab.gateway import SSE, Answer, Received, ScriptedGateway
from toolemu.proxy.launch import running_proxy

_REPLY_CHARS = 500_000
_LOADS = {
    "nothing": Workload("Hello."),
    **{f"2 MB history, {api}": Workload(**{**AGENT, "rounds": 400}, api=api) for api in APIS},
    "2 MB history, short results": Workload(**{**AGENT, "rounds": 2500}, result=source(450)),
    "2 MB history, Chinese": Workload(**{**AGENT, "rounds": 400}, result=chinese(800)),
    "2 MB history, naming the tool": Workload(**{**AGENT, "rounds": 400}, result=fill(f"{TOOL}(f#)\n", 4200)),
    **{
        f"{name}, {'streamed' if stream else 'plain'}": Workload(make(_REPLY_CHARS), stream=stream)
        for name, make in INPUTS.items()
        for stream in (False, True)
    },
}
_SIDE_HEADER = "x-side-stream"
_SENT_AT = re.compile(r"at (\d+\.\d+)")


class SideStream:
    """It stands beside the load. Each of its deltas holds the time at which the gateway sent it."""

    def __init__(self, work: Workload) -> None:
        self.is_flowing, self.may_end = threading.Event(), threading.Event()
        self._load = Script(work)

    def __call__(self, request: Received) -> Answer:
        return Answer(self._deltas(), 200, SSE) if _SIDE_HEADER in request.headers else self._load(request)

    def _deltas(self) -> Iterator[bytes]:
        while not self.may_end.wait(0.005):
            yield data(chunk({"content": f"at {time.perf_counter():.6f} and"}))
        yield data(chunk(finish="stop")) + b"data: [DONE]\n\n"

    def worst_delay(self, http: httpx2.Client) -> float:
        delays = []
        request, headers = Workload().request(), {_SIDE_HEADER: "1"}
        with http.stream("POST", "/v1/chat/completions", json=request, headers=headers) as response:
            for text in response.iter_text():
                delays += [time.perf_counter() - float(sent_at) for sent_at in _SENT_AT.findall(text)]
                self.is_flowing.set()
        return max(delays)


def _round(work: Workload, gateway: ScriptedGateway, http: httpx2.Client) -> tuple[float, float]:
    side = gateway.script = SideStream(work)
    body = json.dumps(work.request())
    with ThreadPoolExecutor(1) as pool:
        delay = pool.submit(side.worst_delay, http)
        side.is_flowing.wait()
        http.get("/stall")
        http.post(work.target, content=body).raise_for_status()
        stall = float(http.get("/stall").text)
        time.sleep(0.02)
        side.may_end.set()
        return stall * 1000, delay.result() * 1000


@click.command()
@click.option("--rounds", default=3, show_default=True)
def stalls(rounds: int) -> None:
    """Measure a small stream beside a 2 MB history, or a 500 KB reply of each hard kind."""
    print("Milliseconds, as the median of the rounds: the loop's longest stall in CPU time, and the")
    print("worst delay of the small stream's deltas.")
    row("Beside", "stall", "delay")
    options = ("--set", "toolemu_mode=emulate", "-s", str(Path(__file__).with_name("stall_meter.py")))
    with (
        ScriptedGateway(Script(Workload())) as gateway,
        running_proxy(*options, upstream=gateway.url) as proxy,
        httpx2.Client(base_url=proxy.url, timeout=600) as http,
    ):
        for name, work in _LOADS.items():
            results = [_round(work, gateway, http) for _ in range(rounds)]
            row(name, *map(statistics.median, zip(*results, strict=True)))
