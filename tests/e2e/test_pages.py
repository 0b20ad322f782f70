"""A web page gets no further through the proxy than it would alone. Headers stand in for the browser."""

import json
import os
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack

import httpx2
import pytest

from tests.support.clients import REQUEST
from toolemu.proxy.launch import running_proxy

PAGE = {"origin": "http://site.test"}
JSON = {"content-type": "application/json"}
FORM = {"content-type": "application/x-www-form-urlencoded"}
OPEN = ("--listen-host", "0.0.0.0")


@pytest.fixture(scope="module")
def serve(_gateway, confdir):
    running = {}

    def proxy(*arguments):
        if "0.0.0.0" in arguments and "ISOLATED" not in os.environ:
            pytest.skip("it listens on every interface, so it needs its own network")
        if arguments not in running:
            options = ["--set", f"confdir={confdir}", "--set", "toolemu_mode=emulate", *arguments]
            running[arguments] = stack.enter_context(running_proxy(*options, upstream=_gateway.url))
        return running[arguments]

    with ExitStack() as stack:
        yield proxy


def status_of(proxy, upstream, headers):
    """On a connection of its own, as a browser has for each site."""
    upstream.say("Hello.")
    url = f"{proxy.url}/v1/chat/completions"
    response = httpx2.post(url, content=json.dumps(REQUEST), headers=headers, trust_env=False, timeout=30)
    assert bool(upstream.requests) == (response.status_code == 200)
    return response.status_code


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({**PAGE, "content-type": "text/plain"}, 415),
        ({**PAGE, "content-type": "text/plain; application/json"}, 415),
        ({"origin": "null", **FORM}, 415),
        (PAGE, 415),
        ({**PAGE, "content-type": "Application/JSON; charset=utf-8"}, 200),  # it had to ask the server first
        (FORM, 200),  # curl -d
        ({"content-type": "text/plain;charset=UTF-8", "sec-fetch-mode": "cors"}, 200),  # Node's fetch
    ],
)
def test_only_a_page_must_call_its_json_json(serve, upstream, headers, status):
    assert status_of(serve(), upstream, headers) == status


@pytest.mark.parametrize(
    ("arguments", "headers", "status"),
    [
        ((), {"host": "site.test:8080"}, 403),
        ((), {"host": "localhost.site.test."}, 403),
        ((), {"host": "127.0.0.1.site.test"}, 403),
        ((), {"host": "LOCALHOST:8080"}, 200),
        ((), {"host": "[::ffff:127.0.0.1]:8080"}, 200),
        ((), {"host": "host.docker.internal:8080"}, 200),
        ((), {"host": "toolemu:8080"}, 200),
        (("--set", "toolemu_hosts=*", "--set", "toolemu_hosts=mine.test"), {"host": "mine.test"}, 200),
        (("--set", "toolemu_hosts=*", "--set", "toolemu_hosts=mine.test"), {"host": "site.test"}, 403),
        (("--set", "keep_host_header"), {"host": "site.test"}, 200),
        (OPEN, {"host": "gpu.office.test:8080"}, 200),
        (OPEN, {"host": "192.0.2.1:8080", **PAGE}, 200),
        (OPEN, {"host": "site.test:8080", **PAGE}, 403),
    ],
)
def test_a_name_that_a_page_could_own_is_refused(serve, upstream, arguments, headers, status):
    assert status_of(serve(*arguments), upstream, {**JSON, **headers}) == status


@pytest.mark.parametrize("arguments", [(), OPEN])
@pytest.mark.parametrize("padding", [0, 65_500])
def test_a_rebound_page_cannot_read_any_path(serve, upstream, arguments, padding):
    with socket.create_connection(("127.0.0.1", serve(*arguments).port), timeout=30) as page:
        page.sendall(
            b"GET /api/tags?%s HTTP/1.1\r\nHost: site.test\r\nUser-Agent: Mozilla/5.0\r\n\r\n"
            % (b"x" * padding)
        )
        assert (page.recv(12), upstream.requests) == (b"HTTP/1.1 403", [])


def test_a_page_that_is_rebound_over_tls_is_refused(serve, upstream, confdir):
    url = f"https://127.0.0.1:{serve().port}/api/tags"
    with httpx2.Client(verify=ssl.create_default_context(cafile=confdir / "mitmproxy-ca-cert.pem")) as page:
        assert page.get(url, extensions={"sni_hostname": "site.test"}, timeout=30).status_code == 403


def test_the_port_of_run_is_guarded_too(upstream, confdir, tmp_path):
    upstream.say("Hello.")
    client = f"""
import os, httpx2
url = httpx2.URL(os.environ["OPENAI_BASE_URL"] + "/chat/completions")
for headers in ({PAGE}, {{"host": f"site.test:{{url.port}}"}}, {FORM}):
    body = {json.dumps(REQUEST)!r}
    print(httpx2.post(url, content=body, headers=headers, trust_env=False, timeout=30).status_code)
"""
    run = [sys.executable, "-m", "toolemu", "run", "--set", f"confdir={confdir}", "--log", tmp_path / "log"]
    command = [*run, "--upstream", f"{upstream.url}/v1", "--", sys.executable, "-c", client]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env={"HOME": str(tmp_path)})
    assert (result.stdout.split(), len(upstream.requests)) == (["415", "403", "200"], 1)
