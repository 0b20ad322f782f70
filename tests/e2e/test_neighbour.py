"""Traffic that is not ours is as under bare mitmdump."""

import json
import threading

import pytest

from tests.support.clients import HTTP, QUESTION, REQUEST, eventually
from toolemu.lab.gateway import SSE, Answer
from toolemu.proxy.launch import running_proxy

JSON = {"content-type": "application/json"}
NDJSON = {"content-type": "application/x-ndjson"}
NO_TOOLS = {"model": "m", "messages": [QUESTION]}
LIMIT = 1000
SPY = """
def response(flow):
    print("body of", flow.request.path, flow.response.content)
def error(flow):
    print("error in", flow.request.path)
def responseheaders(flow):
    if flow.request.path == "/chunks":
        flow.response.stream = lambda data: [b"(" + data + b")"] if data else []
"""


@pytest.fixture(scope="module")
def start(_gateway, confdir, tmp_path_factory):
    spy = tmp_path_factory.mktemp("spy") / "spy.py"
    spy.write_text(SPY)
    arguments = ["-s", str(spy), "--modify-body", "|~s|old|new", "--set", f"confdir={confdir}"]
    arguments += ["--set", f"toolemu_max_request_bytes={LIMIT}"]
    return lambda mode: running_proxy(*arguments, "--set", f"toolemu_mode={mode}", upstream=_gateway.url)


@pytest.fixture(scope="module")
def proxy(start):
    with start("auto") as running:
        yield running


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("/index.html", {}, {"content-type": "text/html"}),
        ("/export", {"stream": True}, NDJSON),
        ("/forum/7/messages", {"text": "Hi"}, JSON),
        ("/v1/chat/completions", NO_TOOLS, JSON),
    ],
)
def test_other_addons_see_and_change_a_body(proxy, upstream, path, body, headers):
    upstream.say(Answer([b"o", b"ld"], 200, headers))
    assert HTTP.post(proxy.url + path, json=body).text == "new"
    assert f"body of {path} b'old'" in proxy.log()


def test_off_leaves_even_a_stream_and_a_large_request_alone(start, upstream):
    upstream.say(Answer([b"o", b"ld"], 200, SSE))
    request = {**REQUEST, "stream": True, "user": "x" * LIMIT}
    with start("off") as proxy:
        assert HTTP.post(f"{proxy.url}/v1/chat/completions", json=request).text == "new"
    assert upstream.sent == request


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("/events", {}, {"content-type": "Text/Event-Stream; charset=utf-8"}),
        ("/v1/chat/completions", {**NO_TOOLS, "stream": True}, SSE),
        ("/v1/chat/completions", {**NO_TOOLS, "stream": True}, JSON),
        ("/api/chat", NO_TOOLS, NDJSON),
        ("/api/generate", {"model": "m"}, NDJSON),
        ("/v1beta/models/m:streamGenerateContent", {}, JSON),
    ],
)
def test_a_stream_still_streams(proxy, upstream, path, body, headers):
    heard = threading.Event()

    def pieces():
        yield b"first"
        yield b"in time" if heard.wait(20) else b"held back"

    upstream.say(Answer(pieces(), 200, headers))
    with HTTP.stream("POST", proxy.url + path, json=body) as response:
        received = response.iter_raw()
        assert next(received) == b"first"
        heard.set()
        assert b"".join(received) == b"in time"


def test_chunks_are_not_joined_even_on_a_connection_that_we_have_used(proxy, upstream):
    upstream.say("Hello.", Answer([b"a", b"b", b"c"], in_one_write=True))
    HTTP.post(f"{proxy.url}/v1/chat/completions", json={**REQUEST, "stream": True})
    assert HTTP.get(f"{proxy.url}/chunks").text == "(a)(b)(c)"
    assert upstream.requests[0].peer_port == upstream.requests[1].peer_port


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (json.dumps({"text": "x" * 200 * LIMIT}).encode(), JSON),
        (b'--x\r\n\r\n{"model": 1, "tools": 2}' * LIMIT, {"content-type": "multipart/form-data; boundary=x"}),
        (b'text=I like "tools"', {}),
        (b"not gzip" * LIMIT, {"content-type": "image/png", "content-encoding": "gzip"}),
        (json.dumps({**REQUEST, "user": "x" * LIMIT}).encode(), {"authorization": "AWS4-HMAC-SHA256 dummy"}),
    ],
    ids=["other JSON", "an upload", "a form", "compressed", "signed"],
)
def test_no_limit_of_ours_meets_what_is_not_ours(proxy, upstream, content, headers):
    upstream.say(Answer(b"posted"))
    assert HTTP.post(f"{proxy.url}/forum/7/messages", content=content, headers=headers).text == "posted"
    assert upstream.requests[0].body == content


def test_other_addons_hear_of_a_request_that_we_refuse(proxy, upstream):
    response = HTTP.post(f"{proxy.url}/large/chat/completions", json={**REQUEST, "user": "x" * LIMIT})
    assert response.status_code == 413
    assert eventually(lambda: "error in /large/chat/completions" in proxy.log())
