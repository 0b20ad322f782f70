"""Bounded loopback runs: many streams at once, a long mixed run, and two instances behind HAProxy."""

import asyncio
import json
import random
import re
import ssl
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import click
import httpx2
import psutil

from scripts.benchmark.rig import cpu_seconds, meaning, row, serving
from scripts.benchmark.workloads import TOOL, Workload, prose
from tests.support.programs import free_port
from tests.support.replies import block, text_answer
from tests.support.upstream import is_canary
from toolemu.apis import APIS
from toolemu.core.errors import ApiError
from toolemu.lab.gateway import Answer, Received, ScriptedGateway
from toolemu.proxy.launch import running_proxy

CONFIG = Path(__file__).parents[2] / "docs/haproxy.cfg"
_TICKET = re.compile(rb"ticket-(\d+)-(\w+)")
_FAULTY_CALL = json.dumps(block(TOOL)).strip('"').encode()  # a re-ask quotes it
_NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # no TLS is used, and loading roots is slow
_TOKENS_A_SECOND = 50
_TEXTS = {"quick": prose(80), "faulty": prose(80), "aborted": prose(80), "slow": prose(2000)}


def _script(request: Received) -> Answer:
    """Each reply names its own request, so that a mix-up would show."""
    ticket = _TICKET.search(request.body)
    if is_canary(request) or not ticket:
        return text_answer(request, "No.")  # type: ignore[no-any-return]
    number, kind = ticket[1].decode(), ticket[2].decode()
    is_first = kind == "faulty" and _FAULTY_CALL not in request.body
    answer: Answer = text_answer(
        request, _TEXTS[kind] + (block(TOOL) if is_first else block(TOOL, path=number))
    )

    def slowly(chunks: list[bytes]) -> Iterator[bytes]:
        for position, chunk in enumerate(chunks):
            yield chunk
            time.sleep(1 / _TOKENS_A_SECOND if kind == "slow" else 0)
            if kind == "aborted" and position == len(chunks) // 2 and request.hung_up(30):
                raise ConnectionError

    if isinstance(answer.body, list) and kind in ("slow", "aborted"):
        return replace(answer, body=slowly(answer.body))
    return replace(answer, in_one_write=True)


async def _ask(http: httpx2.AsyncClient, url: str, number: int, kind: str, work: Workload) -> str:
    body = json.dumps({**work.request(), "user": f"ticket-{number}-{kind}"})
    with suppress(httpx2.TransportError, ApiError):
        async with http.stream("POST", url + work.target, content=body) as response:
            if kind == "aborted":
                return "aborted"
            reply = meaning(work.api, await response.aread())
        return "right" if reply == (_TEXTS[kind], [(TOOL, {"path": str(number)})]) else "WRONG"
    return "failed"


def _client(proxy: str | None = None) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(proxy=proxy, verify=_NO_ROOTS, timeout=120)


async def _at_once(url: str, streams: int, proxy: str | None = None) -> Counter[str]:
    async def one(number: int) -> str:
        async with _client(proxy) as http:
            return await _ask(http, url, number, "slow", Workload())

    return Counter(await asyncio.gather(*map(one, range(streams))))


async def _mixed(url: str, numbers: range) -> Counter[str]:
    queue, results = iter(numbers), Counter[str]()

    async def worker() -> None:
        async with _client() as http:
            for number in queue:
                dice = random.Random(number)
                kind = "aborted" if number % 10 == 0 else dice.choice(["quick", "quick", "faulty"])
                stream = kind == "aborted" or dice.random() < 0.7
                work = Workload(
                    api=dice.choice(list(APIS)), stream=stream, tools=5, rounds=dice.choice([0, 2, 20])
                )
                results[await _ask(http, url, number, kind, work)] += 1

    await asyncio.gather(*(worker() for _ in range(16)))
    return results


def _require(condition: bool, failure: str) -> None:
    if not condition:
        raise click.ClickException(failure)


@click.command()
@click.option("--streams", default=200, show_default=True)
@click.option("--requests", default=20_000, show_default=True)
def load(streams: int, requests: int) -> None:
    """Many streams at once, then mixed requests of which a tenth are aborted."""
    with ScriptedGateway(_script) as gateway, running_proxy(upstream=gateway.url) as proxy:
        process = psutil.Process(proxy.process.pid)
        idle_files, before = process.num_fds(), cpu_seconds(process.pid)
        results = asyncio.run(_at_once(proxy.url, streams))
        cpu, deltas = cpu_seconds(process.pid) - before, len(_TEXTS["slow"]) / 4
        print(f"{streams} streams of {_TOKENS_A_SECOND} deltas a second: {dict(results)}")
        print(
            f"By its CPU time, one core holds {streams * deltas / _TOKENS_A_SECOND / cpu:.0f} such streams."
        )
        _require(results == {"right": streams}, "A reply was mixed or lost.")
        row("Requests", "right", "aborted", "other", "RSS MB", "open files")
        results, step = Counter(), max(requests // 10, 1)
        for start in range(0, requests, step):
            results += asyncio.run(_mixed(proxy.url, range(start, start + step)))
            time.sleep(1)
            other = results.total() - results["right"] - results["aborted"]
            megabytes = process.memory_info().rss / 1e6
            row(start + step, results["right"], results["aborted"], other, megabytes, process.num_fds())
            _require(not other, f"A reply was wrong or lost: {results}")
        _require(process.num_fds() <= idle_files, "Sockets leaked.")
        _require("Traceback" not in proxy.log(), proxy.log()[proxy.log().find("Traceback") :][:2000])


@click.command()
@click.option("--streams", default=20, show_default=True)
def balancer(streams: int) -> None:
    """Two instances behind docs/haproxy.cfg, one of which is killed in mid-stream. Needs haproxy."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(ScriptedGateway(_script)).url
        first, second = (stack.enter_context(running_proxy("--proxyauth", "team:dummy")) for _ in range(2))
        port = free_port()
        ports = [f"TOOLEMU_PORT={port}", f"TOOLEMU_PORT_1={first.port}", f"TOOLEMU_PORT_2={second.port}"]
        stack.enter_context(
            serving(["env", *ports, "haproxy", "-db", "-f", str(CONFIG)], port, folder / "log")
        )
        front = f"http://team:dummy@127.0.0.1:{port}"
        status = httpx2.get(url, proxy=f"http://127.0.0.1:{port}").status_code
        print(f"Without the password: HTTP {status}")

        results = asyncio.run(_at_once(url, streams, front))
        served = [instance.log().count("calls=1") for instance in (first, second)]
        print(f"Both up: {results}, split {served}")
        _require(
            status == 407 and results == {"right": streams} and all(served), "They did not serve as one."
        )

        async def kill_in_mid_stream() -> tuple[int, Counter[str], Counter[str]]:
            running = asyncio.create_task(_at_once(url, streams, front))
            await asyncio.sleep(4)
            sockets = psutil.Process(first.process.pid).net_connections()
            in_flight = sum(1 for each in sockets if each.raddr and url.endswith(f":{each.raddr.port}"))
            first.process.kill()
            first.process.wait()
            later = await _at_once(url, streams, front)
            return in_flight, await running, later

        in_flight, during, after = asyncio.run(kill_in_mid_stream())
        print(f"One killed with {in_flight} in flight on it: {during}. Sent right after the kill: {after}")
        lost_only_those = during == {"failed": in_flight, "right": streams - in_flight}
        _require(lost_only_those and after == {"right": streams}, "The kill cost more than its own requests.")
