"""Each fault ends in a clear error or a whole reply, never a partial call, and closes the upstream."""

import functools
import gzip
import itertools
import json
import os
import resource
import shutil
import socket
import threading
import time
from compression import zstd
from concurrent.futures import ThreadPoolExecutor

import brotli
import httpx2
import openai
import psutil
import pytest

from tests.support.clients import (
    HTTP,
    REQUEST,
    calls_of,
    chat,
    eventually,
    frames_of,
    fresh_model,
    post,
    tool,
)
from tests.support.programs import BARE_MITMDUMP, ROOT
from tests.support.replies import block, chunk, data, sse
from toolemu.lab.gateway import SSE, Answer
from toolemu.proxy.launch import running_proxy

OSLO = block("weather", city="Oslo")
CALLED = [("weather", {"city": "Oslo"})]
WHOLE_CALL = data(chunk({"content": f"Look. {OSLO}"}))
MIB = 1 << 20


@pytest.fixture
def strict(proxy_with):
    """Tight limits, and a cap on memory that any of these inputs would pass if it were held."""
    limits = {"heartbeat": 0.05, "max_reply_bytes": MIB, "max_request_bytes": MIB}
    proxy = proxy_with(mode="emulate", **limits)
    if hasattr(resource, "prlimit"):
        cap = psutil.Process(proxy.process.pid).memory_info().data + 150 * MIB
        resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))
    return proxy


@pytest.fixture
def impatient(proxy_with):
    """Only for tests that must end in a timeout, as a busy machine can cause one in any other."""
    return proxy_with(mode="emulate", timeout=2, heartbeat=0.05)


def error_of(response):
    assert "tool_calls" not in response.text
    return (frames_of(response.text)[-1] if response.status_code == 200 else response.json())["error"]


def reset():
    yield WHOLE_CALL
    raise ConnectionResetError


def compressed(encoding, body):
    return Answer([body], 200, {**SSE, "content-encoding": encoding})


def bomb(encoding, compress):
    body = functools.cache(lambda: compress(b"data: " + bytes(200 * MIB)))
    return lambda _: compressed(encoding, body())


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: Answer(reset(), 200, SSE), "without sending complete message body"),
        (Answer([WHOLE_CALL, WHOLE_CALL[:-9]], 200, SSE), "cut short"),
        (Answer([WHOLE_CALL, b"data: {oops}\n\n", WHOLE_CALL], 200, SSE), "not JSON"),
        (sse(WHOLE_CALL, {"choices": [7]}), "unknown shape"),
        (sse(WHOLE_CALL, b"data: " + b"[" * 200_000 + b"\n\n"), "too deep"),
        (compressed("gzip", gzip.compress(WHOLE_CALL)[:-12]), "cut short"),
        (compressed("gzip", WHOLE_CALL), "corrupt"),
        (compressed("br", WHOLE_CALL), "corrupt"),
        (compressed("zstd", WHOLE_CALL), "corrupt"),
        (compressed("lzma", WHOLE_CALL), "content encoding"),
        (bomb("gzip", lambda body: gzip.compress(body, 1)), "toolemu_max_reply_bytes"),
        (bomb("br", lambda body: brotli.compress(body, quality=1)), "toolemu_max_reply_bytes"),
        (bomb("zstd", zstd.compress), "toolemu_max_reply_bytes"),
        (Answer(b"<html>Log in to the hotel's network</html>", 200, {}), "not a model's reply"),
        (Answer(b""), "not a model's reply"),
    ],
)
def test_a_broken_reply_is_an_error_that_names_the_cause(strict, upstream, stream, reply, cause):
    upstream.say(reply)
    assert cause in error_of(post(strict, stream=stream))["message"]


def test_an_html_error_page_passes_with_its_status(strict, upstream, stream):
    upstream.say(Answer(b"<html>Bad gateway</html>", 502, {"content-type": "text/html"}))
    response = post(strict, stream=stream)
    assert (response.status_code, response.text) == (502, "<html>Bad gateway</html>")


@pytest.mark.parametrize(
    ("filler", "code"),
    [
        (b"", "upstream_timeout"),
        (b": keep-alive\n\n" + data(chunk()), "upstream_timeout"),
        (data(chunk({"content": "word " * 2000})), "too_large"),
        (b"x" * 65536, "too_large"),
    ],
    ids=["stall", "only keep-alives", "endless text", "endless frame"],
)
def test_an_upstream_that_never_ends_is_cut_off(strict, impatient, upstream, stream, filler, code):
    closed = threading.Event()

    def reply(request):
        def body():
            try:
                yield WHOLE_CALL
                for _ in range(2000):
                    yield filler
                    if request.hung_up(0.02 if code == "upstream_timeout" else 0):
                        break
                else:
                    return
            except GeneratorExit:  # a write failed
                pass
            closed.set()

        return Answer(body(), 200, SSE)

    upstream.say(reply)
    proxy = impatient if code == "upstream_timeout" else strict
    assert error_of(post(proxy, stream=stream))["code"] == code
    assert closed.wait(20)


def test_an_upstream_that_stays_open_after_its_last_frame_does_not_hold_the_client(proxy, upstream, stream):
    hung_up = []

    def body(request):
        yield from sse(WHOLE_CALL).body
        hung_up.append(request.hung_up(60))

    upstream.say(lambda request: Answer(body(request), 200, SSE))
    assert calls_of(chat(proxy, stream)) == CALLED
    assert eventually(lambda: hung_up) == [True]


def test_a_relayed_stream_breaks_as_the_upstreams_did(proxy_with, upstream):
    upstream.say(Answer(reset(), 200, SSE))
    with pytest.raises(httpx2.RemoteProtocolError):
        HTTP.post(f"{proxy_with().url}/relayed/v1/responses", json={"model": "m", "input": "Hi"})


def test_a_client_that_stops_reading_loses_its_upstream(impatient, upstream):
    closed = threading.Event()

    def body():
        try:
            yield from (data(chunk({"content": f"word{number} " * 2000})) for number in range(20_000))
        except GeneratorExit:
            closed.set()

    upstream.say(lambda _: Answer(body(), 200, SSE))
    with HTTP.stream("POST", f"{impatient.url}/v1/chat/completions", json={**REQUEST, "stream": True}):
        assert closed.wait(20)


def nested(levels):
    return b'{"model": "m", "messages": [], "tools": [], "x": ' + b"[" * levels + b"]" * levels + b"}"


@pytest.mark.parametrize(
    ("content", "headers", "status", "cause"),
    [
        (lambda: b'{"messages": [' + b" " * 2 * MIB, {}, 413, "toolemu_max_request_bytes"),
        (
            lambda: itertools.chain([b'{"model": "m",'], itertools.repeat(b" " * MIB, 200)),
            {},
            413,
            "toolemu_max_request_bytes",
        ),
        (
            lambda: zstd.compress(bytes(200 * MIB)),
            {"content-encoding": "zstd"},
            413,
            "toolemu_max_request_bytes",
        ),
        (lambda: b"not gzip", {"content-encoding": "gzip"}, 400, "corrupt"),
        (lambda: nested(200), {}, 400, "200 levels"),
        (lambda: nested(200_000), {}, 400, "200 levels"),
        (lambda: b'{"tools": [}', {}, 400, "not valid JSON"),
    ],
)
def test_a_request_past_a_limit_is_refused(strict, upstream, content, headers, status, cause):
    response = HTTP.post(f"{strict.url}/v1/chat/completions", content=content(), headers=headers)
    assert (response.status_code, upstream.requests) == (status, [])
    assert cause in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("encode", "headers"),
    [
        (lambda text: gzip.compress(text.encode()), {"content-encoding": "gzip"}),
        (lambda text: text.encode("utf-8-sig"), {}),
        (lambda text: text.encode("utf-16"), {}),
        (lambda text: iter([text[:9].encode(), text[9:].encode()]), {"expect": "100-continue"}),
    ],
)
def test_a_request_as_people_send_it(strict, upstream, encode, headers):
    upstream.say(OSLO)
    text = json.dumps({**REQUEST, "user": "half an emoji: \ud83d"}, indent=1).replace("\n", "\r\n")
    assert (
        "tool_calls"
        in HTTP.post(f"{strict.url}/v1/chat/completions/", content=encode(text), headers=headers).text
    )
    assert upstream.sent["user"] == "half an emoji: \ud83d"


def test_a_schema_that_cannot_be_checked_is_counted_and_fetches_nothing(proxy, upstream):
    upstream.say(block("fetching", a=1))
    schema = tool("fetching", a={"$ref": f"{upstream.url}/schema.json"})
    assert calls_of(chat(proxy, False, model="unchecked", tools=[schema])) == [("fetching", {"a": 1})]
    assert len(upstream.requests) == 1
    assert "unchecked=1" in proxy.log()


def test_a_broken_request_line_does_not_put_the_key_in_the_log(proxy, upstream):
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        client.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nAuthorization: Bearer SECRET\r\n")
        client.shutdown(socket.SHUT_WR)
        client.recv(1)
    assert "SECRET" not in proxy.log()


def test_many_streams_at_once_are_not_mixed(proxy, upstream):
    together = threading.Barrier(50, timeout=30)
    upstream.say(lambda request: (together.wait(), block("weather", city=request.json["user"]))[1])
    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(lambda n: calls_of(chat(proxy, True, user=f"city {n}")), range(50)))
    assert results == [[("weather", {"city": f"city {n}"})] for n in range(50)]


@pytest.mark.parametrize("where", ["toolemu.exchange.room.Conversation", "toolemu.policy.draft.Draft.finish"])
def test_a_fault_of_ours_is_an_api_error_with_no_content_in_the_log(
    upstream, confdir, tmp_path, stream, where
):
    saboteur = tmp_path / "saboteur.py"
    saboteur.write_text(
        f"from unittest import mock\nmock.patch({where!r}, side_effect=KeyError('SECRET')).start()\n"
    )
    upstream.say(OSLO)
    options = ["--set", f"confdir={confdir}", "--set", "toolemu_mode=emulate", "-s", str(saboteur)]
    with running_proxy(*options, upstream=upstream.url) as proxy:
        assert error_of(post(proxy, stream=stream))["code"] == "internal_error"
        assert ("KeyError" in proxy.log(), "SECRET" in proxy.log()) == (True, False)
    assert not any("tools" in request.json for request in upstream.requests)


def test_a_flow_that_the_user_kills_closes_its_upstream(upstream, confdir, tmp_path):
    (tmp_path / "killer.py").write_text("def responseheaders(flow): flow.kill()")
    hung_up = []

    def reply(request):
        def body():
            yield WHOLE_CALL
            hung_up.append(request.hung_up(20))

        return Answer(body(), 200, SSE)

    upstream.say(reply)
    with running_proxy(
        "--set", f"confdir={confdir}", "-s", str(tmp_path / "killer.py"), upstream=upstream.url
    ) as proxy:
        with pytest.raises(httpx2.TransportError):
            post(proxy, stream=True)
        assert eventually(lambda: hung_up) == [True]
        assert "Traceback" not in proxy.log()


def pausing(action):
    """A reply that is half written when `action` runs."""

    def body():
        yield data(chunk({"content": f"Look. {OSLO[:30]}"}))
        action()
        yield from sse(chunk({"content": OSLO[30:]}, "stop")).body

    return Answer(body(), 200, SSE)


@pytest.mark.parametrize("edit", ["\n", "syntax error"])
def test_a_reload_of_the_script_in_mid_stream(upstream, confdir, tmp_path, edit):
    script = shutil.copy(ROOT / "addon/toolemu.py", tmp_path / "reloaded.py")
    options = ["--set", f"confdir={confdir}", "--mode", f"reverse:{upstream.url}"]
    with running_proxy(*options, program=(BARE_MITMDUMP, "-s", str(script))) as proxy:

        def reload():
            script.write_text(script.read_text() + edit)
            os.utime(script, (0, script.stat().st_mtime + 5))
            assert eventually(lambda: proxy.log().count("Loading script") == 2)

        upstream.say(pausing(reload), OSLO)
        model = fresh_model()
        assert [calls_of(chat(proxy, True, model=model)) for _ in range(2)] == [CALLED, CALLED]
    assert len(upstream.probes) == 2


@pytest.mark.parametrize("after_a_broken_reload", [False, True])
def test_a_script_that_is_removed_touches_nothing(upstream, confdir, tmp_path, after_a_broken_reload):
    script = shutil.copy(ROOT / "addon/toolemu.py", tmp_path / "removed.py")
    options = [
        "--set",
        f"confdir={confdir}",
        "--mode",
        f"reverse:{upstream.url}",
        "--listen-host",
        "127.0.0.1",
    ]
    upstream.say(OSLO)
    with running_proxy(*options, program=(BARE_MITMDUMP, "-s", str(script))) as proxy:
        assert calls_of(chat(proxy, False)) == CALLED
        if after_a_broken_reload:
            script.write_text("syntax error")
            os.utime(script, (0, script.stat().st_mtime + 5))
            assert eventually(lambda: "SyntaxError" in proxy.log())
        script.unlink()
        assert eventually(lambda: "Un-loading script" in proxy.log())
        assert (chat(proxy, False).message.content, upstream.sent) == (OSLO, REQUEST)
        assert eventually(lambda: "<< 200 OK" in proxy.log())  # mitmdump's own default again


def test_a_step_of_the_wall_clock_fires_no_deadline(upstream, confdir, tmp_path):
    (tmp_path / "clock.py").write_text(
        "import time\n"
        "from mitmproxy.proxy import server\n"
        "from types import SimpleNamespace\n"
        "real = time.time\n"
        "server.time = SimpleNamespace(time=real)  # mitmproxy's own timeout would fire\n"
        "def responseheaders(flow): time.time = lambda: real() + 86400\n"
    )
    options = [
        "--set",
        f"confdir={confdir}",
        "--set",
        "toolemu_mode=emulate",
        "--set",
        "toolemu_heartbeat=0.05",
    ]
    upstream.say(pausing(lambda: time.sleep(0.5)))
    with running_proxy(*options, "-s", str(tmp_path / "clock.py"), upstream=upstream.url) as proxy:
        assert calls_of(chat(proxy, True)) == CALLED


def test_a_reply_is_dated_by_the_wall_clock(proxy, upstream):
    upstream.chat_only = True
    upstream.say(OSLO)
    before = int(time.time())
    reply = HTTP.post(f"{proxy.url}/dated/v1/responses", json={"model": "m", "input": "Hi"}).json()
    assert before <= reply["created_at"] <= time.time()


def test_sigterm_in_mid_stream_is_an_error_and_no_call(upstream, confdir):
    options = ["--set", f"confdir={confdir}", "--set", "toolemu_mode=emulate"]
    with running_proxy(*options, upstream=upstream.url) as proxy:
        upstream.say(pausing(lambda: (proxy.process.terminate(), proxy.process.wait(20))))
        with pytest.raises((openai.APIError, httpx2.TransportError)):
            chat(proxy, True)
        assert proxy.process.wait(20) == 0
