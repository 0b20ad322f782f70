"""Prints the table of costs in docs/workbench.md. The gateway is scripted."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.lab.record_flows import chat
from tests.lab.workbench import free_port, send
from tests.support.replies import block
from tests.support.upstream import Upstream
from toolemu.lab.gateway import ScriptedGateway
from toolemu.lab.launch import running_proxy

SIZES = {"small": (20_000, 350, 300), "large": (4_000_000, 200_000, 5)}  # request, reply, repeats


def proxy_cost(proxy, upstream, size):
    request_chars, reply_chars, repeats = SIZES[size]
    request = chat(messages=[{"role": "user", "content": "x" * request_chars}])
    upstream.reset()
    upstream.say(block("weather", city="x" * reply_chars))
    process = psutil.Process(proxy.process.pid)
    for count in (1, repeats):  # the first round warms up
        before = sum(process.cpu_times()[:2])
        for _ in range(count):
            assert "tool_calls" in send(proxy, request, size).text
        time.sleep(0.5)  # for the writer thread
    return f"{(sum(process.cpu_times()[:2]) - before) / repeats * 1000:.1f} ms"


def command_cost(*arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "toolemu", *arguments], check=True, capture_output=True)
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f} s"


def main(scratch):
    print("| | 20 kB request, 0.4 kB reply | 4 MB request, 200 kB reply |\n|---|---|---|")
    capture = f"toolemu_capture={scratch}/captures"
    setups = {
        "A request, by default": [],
        "With metrics": [f"toolemu_metrics_port={free_port()}"],
        "With capture, when clean": [capture],
        "With capture, when saved": [capture, "toolemu_capture_all=true"],
        "With `-w`": [f"save_stream_file={scratch}/own"],
    }
    upstream = Upstream()
    with ScriptedGateway(upstream) as gateway:
        for label, options in setups.items():
            arguments = (f"--set={each}" for each in ("toolemu_mode=emulate", f"confdir={scratch}", *options))
            with running_proxy(*arguments, upstream=gateway.url) as proxy:
                print(f"| {label} | {' | '.join(proxy_cost(proxy, upstream, size) for size in SIZES)} |")
    files = [next(Path(scratch).glob(f"captures/*_{size}_*")) for size in SIZES]
    for command in ("replay", "replay --rechunk", "show", "scrub"):
        costs = (command_cost(*command.split(), file) for file in files)
        print(f"| `toolemu {command}`, with its start | {' | '.join(costs)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
