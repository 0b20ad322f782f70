"""Metrics and the summary at exit, through a real mitmdump and a scripted gateway."""

import os
import re
import socket
import time

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.clients import HTTP, eventually
from tests.support.programs import BARE_MITMDUMP, ROOT, free_port
from tests.support.record_flows import BROKEN, HERMES, OSLO, chat, messages
from tests.support.replies import block, error
from tests.support.workbench import KEY, send
from toolemu.exchange.outcome import Outcome
from toolemu.proxy.launch import LaunchError, running_proxy
from toolemu.proxy.totals import MAX_MODELS, ModelNames


def scrape(port):
    text = HTTP.get(f"http://127.0.0.1:{port}/metrics").text
    assert "Oslo" not in text
    assert KEY not in text
    return {
        (
            sample.name.removeprefix("toolemu_"),
            *(value for _, value in sorted(sample.labels.items())),
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def traffic(proxy, upstream):
    """Returns the usage of the one exchange with the model b."""
    upstream.say(HERMES, BROKEN, block("weather", city="Oslo", days="2"), OSLO, error(404, "no such model"))
    send(proxy, chat(), "a")
    send(proxy, chat(), "a")
    usage = send(proxy, messages(stream=False), "b").json()["usage"]
    send(proxy, chat(), "typo")
    return usage


def test_counts_survive_a_reload_of_the_script(upstream, confdir, tmp_path):
    script, port = tmp_path / "shim.py", free_port()
    script.write_text((ROOT / "addon/toolemu.py").read_text())
    options = (
        "toolemu_mode=emulate",
        f"toolemu_metrics_port={port}",
        f"toolemu_capture={tmp_path}",
        f"confdir={confdir}",
    )
    program = (BARE_MITMDUMP, "-s", str(script), "--listen-host=127.0.0.1", f"--mode=reverse:{upstream.url}")
    with running_proxy(*(f"--set={option}" for option in options), program=program) as proxy:
        usage = traffic(proxy, upstream)
        os.utime(script, (0, time.time() + 5))
        assert eventually(lambda: proxy.log().count("toolemu: ready") == 2)
        upstream.say(HERMES)
        send(proxy, chat(), "a")
        samples = scrape(port)
        listening = [each.laddr for each in psutil.Process(proxy.process.pid).net_connections()]
    assert ("127.0.0.1", port) in listening
    expected = {
        ("requests_total", "chat", "emulate", "ok"): 3,
        ("requests_total", "messages", "emulate", "ok"): 1,
        ("requests_total", "chat", "emulate", "upstream_error"): 1,
        ("calls_total", "hermes", "a"): 2,
        ("calls_total", "instructed", "a"): 1,
        ("repairs_total", "a", "coerced_type"): 1,
        ("reasks_total", "malformed", "a"): 1,
        ("malformed_total", "a"): 1,
        ("malformed_total", "b"): 0,
        ("malformed_total", "typo"): None,
        ("tokens_total", "prompt", "b"): usage["input_tokens"],
        ("tokens_total", "completion", "b"): usage["output_tokens"],
        ("added_seconds_count", "emulate"): 5,
    }
    assert {key: samples.get(key) for key in expected} == expected
    assert len(list(tmp_path.glob("*.flow"))) == 3

    documented = set(re.findall(r"^\| `toolemu_(\w+)`", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE))
    assert documented == {re.sub("_(bucket|count|sum)$", "", name) for name, *_ in samples}


def test_by_default_there_is_only_a_summary_at_exit(upstream, confdir, tmp_path):
    log, env = tmp_path / "log", {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    options = ("--set=toolemu_mode=emulate", f"--set=confdir={confdir}")
    with running_proxy(*options, upstream=upstream.url, log_path=log, env=env) as proxy:
        traffic(proxy, upstream)
    text = log.read_text()
    assert re.search(
        r"summary for a: requests 2, errors 0, calls 2, repairs 1, reasks 1, malformed 1, tokens [1-9]\d+, "
        r"hermes calls 1, instructed calls 1\n"
        r".*summary for b: requests 1.*\n.*summary for other: requests 1, errors 1",
        text,
    )
    assert "toolemu.proxy.observers" in text
    assert "prometheus_client" not in text


def test_a_busy_port_stops_the_start(confdir):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        option = f"toolemu_metrics_port={busy.getsockname()[1]}"
        with (
            pytest.raises(LaunchError, match=f"{option}: Address already in use"),
            running_proxy(f"--set={option}", f"--set=confdir={confdir}"),
        ):
            pass


def test_model_labels_are_bounded():
    names = ModelNames()

    def label(name):
        return names.label(Outcome("chat", name, status=200, attempts=1))

    assert {label(name) for name in ("", "x" * 101, "a whole sentence", "a\nb", "\ud800")} == {"other"}
    assert len({label(f"m{number}") for number in range(1000)}) == MAX_MODELS + 1
    assert label("m0") == "m0"
