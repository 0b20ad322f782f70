"""Each proxy mode and HTTP version, through `mitmdump -s addon/toolemu.py`, with certificate checks on."""

import asyncio
import json
import os
import ssl
import subprocess
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from types import SimpleNamespace

import httpx2
import openai
import pytest
from mitmproxy import io

from tests.support.clients import QUESTION, REQUEST, calls_of, chat, eventually, post
from tests.support.h2_gateway import GoAway, h2_gateway
from tests.support.h2_reader import shut_window
from tests.support.programs import MITMDUMP, add_address, free_port
from tests.support.replies import block, chunk, data
from tests.support.tls import server_context
from tests.support.workbench import KEY, toolemu
from toolemu.lab.gateway import SSE, Answer, ScriptedGateway
from toolemu.proxy.backlog import Backlog
from toolemu.proxy.hosts import Hosts
from toolemu.proxy.launch import running_proxy

OSLO = block("weather", city="Oslo")
CALLED = [("weather", {"city": "Oslo"})]
MODES = ["regular", "reverse", "upstream proxy"]


@pytest.fixture(scope="module")
def world(_gateway, confdir, tmp_path_factory):
    """TLS gateways for HTTP/1.1 and HTTP/2, and a way to start proxies that trust them."""
    folder = tmp_path_factory.mktemp("tls")
    (h1_tls, authority), (h2_tls, _) = server_context(folder), server_context(folder)
    with ExitStack() as stack:
        running = {}

        def proxy(*arguments, trusting=True):
            trust = ["--set", f"ssl_verify_upstream_trusted_ca={authority}"] * trusting
            arguments = ("--set", f"confdir={confdir}", *trust, *arguments)
            if arguments not in running:
                running[arguments] = stack.enter_context(running_proxy(*arguments, program=MITMDUMP))
            return running[arguments]

        yield SimpleNamespace(
            urls={
                "HTTP/1.1": stack.enter_context(ScriptedGateway(_gateway, h1_tls)).url,
                "HTTP/2": stack.enter_context(h2_gateway(_gateway, h2_tls)),
            },
            proxy=proxy,
            authority=authority,
            proxy_authority=confdir / "mitmproxy-ca-cert.pem",
        )


def route(world, mode, gateway_version, *arguments):
    """The base URL, and the options of an HTTP client that reaches it."""
    url, emulating = world.urls[gateway_version], ("--set", "toolemu_mode=emulate", *arguments)
    if mode == "reverse":
        url, via = f"https://localhost:{world.proxy(*emulating, '--mode', f'reverse:{url}').port}", None
    else:
        # The next proxy lists no host, and so only tunnels.
        chain = ["--mode", f"upstream:{world.proxy().url}"] if mode == "upstream proxy" else []
        via = world.proxy(*emulating, "--set", "toolemu_hosts=local*", *chain).url
    trust = ssl.create_default_context(cafile=world.proxy_authority)
    return f"{url}/v1", {"proxy": via, "verify": trust, "trust_env": False, "timeout": 30}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("ours", "theirs"), [("HTTP/1.1", "HTTP/1.1"), ("HTTP/2", "HTTP/2"), ("HTTP/2", "HTTP/1.1")]
)
def test_call_result_answer_with_a_reask(world, upstream, stream, mode, ours, theirs):
    url, options = route(world, mode, theirs)
    versions = set()
    hooks = {"response": [lambda response: versions.add(response.http_version)]}
    with httpx2.Client(**options, http2=ours == "HTTP/2", event_hooks=hooks) as http:
        client = openai.OpenAI(base_url=url, api_key="dummy", http_client=http, max_retries=0)
        upstream.say("Look. <function_call>{]</function_call>", OSLO, "Cold.")
        first = chat(None, stream, client=client)
        result = {"role": "tool", "tool_call_id": first.message.tool_calls[0].id, "content": "4"}
        second = chat(None, stream, client=client, messages=[QUESTION, first.message, result])
    assert (calls_of(first), second.message.content, versions) == (CALLED, "Cold.", {ours})
    if ours == theirs:
        assert upstream.requests[0].peer_port == upstream.requests[1].peer_port


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_a_capture_replays_and_has_no_key(world, upstream, tmp_path, mode, version):
    url, options = route(world, mode, version, "--set", f"toolemu_capture={tmp_path}")
    with httpx2.Client(**options, http2=version == "HTTP/2") as http:
        client = openai.OpenAI(base_url=url, api_key=KEY, http_client=http, max_retries=0)
        upstream.say("Look. <function_call>{]</function_call>", OSLO)
        assert calls_of(chat(None, True, client=client)) == CALLED
    [file] = eventually(lambda: list(tmp_path.glob("*.flow")))
    assert KEY.encode() not in file.read_bytes()
    assert toolemu("replay", "--rechunk", file).output.endswith("1 ok\n")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
@pytest.mark.parametrize("when", ["before the head", "in mid-stream"])
def test_a_client_that_leaves_closes_a_quiet_upstream(world, upstream, mode, version, when):
    url, options = route(world, mode, version)
    hung_up = []

    def reply(request):
        def body():
            yield data(chunk({"content": "Hello"}))
            hung_up.append(request.hung_up(20))

        if when == "before the head":
            hung_up.append(request.hung_up(20))
        return Answer(body() if when == "in mid-stream" else b"", 200, SSE)

    async def leave():
        async with httpx2.AsyncClient(**options, http2=version == "HTTP/2") as http:
            request = http.build_request("POST", f"{url}/chat/completions", json={**REQUEST, "stream": True})
            sending = asyncio.create_task(http.send(request, stream=True))
            if when == "in mid-stream":
                await anext((await sending).aiter_raw())
            await asyncio.to_thread(eventually, lambda: upstream.requests)
            sending.cancel()

    upstream.say(reply)
    asyncio.run(leave())
    assert eventually(lambda: hung_up, 30) == [True]


@pytest.mark.parametrize("mode", ["regular", "upstream proxy"])
@pytest.mark.parametrize("theirs", ["HTTP/1.1", "HTTP/2"])
def test_the_streams_of_one_http2_client_all_run_at_once(world, upstream, mode, theirs):
    url, options = route(world, mode, theirs)
    together = threading.Barrier(10, timeout=20)
    upstream.say("Hello.", lambda request: (together.wait(), request.json["user"])[1])

    async def ask_all():
        async with httpx2.AsyncClient(**options, http2=True) as http:
            # Until it knows that the server speaks HTTP/2, the client opens a connection for each request.
            assert (await http.post(f"{url}/chat/completions", json=REQUEST)).http_version == "HTTP/2"
            asks = (http.post(f"{url}/chat/completions", json={**REQUEST, "user": str(n)}) for n in range(10))
            return [each.json()["choices"][0]["message"]["content"] for each in await asyncio.gather(*asks)]

    assert asyncio.run(ask_all()) == list("0123456789")


def test_other_hosts_are_tunnelled_with_one_hint(world, upstream):
    upstream.say(OSLO)
    proxy, url = world.proxy(), f"{world.urls['HTTP/1.1']}/v1/chat/completions"
    for _ in range(2):  # trusting only the gateway's own certificate
        httpx2.post(
            url, json=REQUEST, proxy=proxy.url, verify=ssl.create_default_context(cafile=world.authority)
        )
    assert (upstream.sent, upstream.probes) == (REQUEST, [])
    assert proxy.log().count("--set toolemu_hosts=localhost") == 1


@pytest.mark.parametrize("listed", [False, True])
def test_https_that_is_asked_for_as_a_whole_url_needs_a_listing_too(world, upstream, listed):
    upstream.say(OSLO)
    proxy = world.proxy("--set", "toolemu_hosts=localhost") if listed else world.proxy()
    with closing(HTTPConnection("127.0.0.1", proxy.port, timeout=30)) as client:
        client.request("POST", f"{world.urls['HTTP/1.1']}/v1/chat/completions", json.dumps(REQUEST))
        assert (b"tool_calls" in client.getresponse().read(), "tools" in upstream.sent) == (
            listed,
            not listed,
        )


@pytest.mark.parametrize(
    ("mode", "flag", "pattern", "is_bypassed"),
    [
        ("reverse", "--allow-hosts", "example", True),
        ("regular", "--ignore-hosts", "localhost", True),
        ("regular", "--ignore-hosts", "example", False),
    ],
)
def test_an_option_that_turns_emulation_off_is_logged(world, upstream, mode, flag, pattern, is_bypassed):
    upstream.say(OSLO)
    url, arguments = world.urls["HTTP/1.1"], ("--set", "toolemu_hosts=local*", flag, pattern)
    if mode == "reverse":
        proxy = world.proxy(*arguments, "--mode", f"reverse:{upstream.url}")
        post(proxy)
    else:
        proxy = world.proxy(*arguments)
        trust = ssl.create_default_context(cafile=world.authority if is_bypassed else world.proxy_authority)
        httpx2.post(f"{url}/v1/chat/completions", json=REQUEST, proxy=proxy.url, verify=trust, timeout=30)
    assert ("tools" in upstream.sent) == is_bypassed
    assert (f"gets no emulation, because of {flag}" in proxy.log()) == is_bypassed


@pytest.mark.parametrize(
    ("listed", "matched"),
    [
        (".example.com", ["example.com", "a.b.example.com"]),
        ("*.example.com", ["a.b.example.com"]),
        ("example.com.", ["example.com"]),
        ("[::1]", ["::1"]),
    ],
)
def test_hosts_as_people_write_them(listed, matched):
    hosts = ["example.com", "a.b.example.com", "notexample.com", "::1", "1"]
    assert [host for host in hosts if host in Hosts([listed])] == matched


@pytest.mark.parametrize(
    ("mode", "limit", "piece", "pause"),
    [
        ("relay", "max_reply_bytes=1000000", 60_000, 0),
        ("relay", "timeout=3", 100, 0.05),
        ("emulate", "timeout=3", 100, 0.05),
    ],
)
def test_an_http2_client_with_a_shut_window_is_dropped(world, upstream, mode, limit, piece, pause):
    def body(request):
        try:
            for _ in range(1000):
                yield data(chunk({"content": "word " * (piece // 5)}))
                if request.hung_up(pause):
                    break
            else:
                return
        except GeneratorExit:  # a write failed
            pass
        closed.set()

    closed = threading.Event()
    upstream.say(lambda request: Answer(body(request), 200, SSE))
    proxy = world.proxy("--mode", f"reverse:{upstream.url}", "--set", f"toolemu_{limit}")
    # With no tools, only a request that might need translating is relayed.
    path, request = (
        ("/v1/chat/completions", REQUEST) if mode == "emulate" else ("/v1/responses", {"input": "Hi"})
    )
    with shut_window(proxy.port, world.proxy_authority, path, {**request, "stream": True}):
        assert closed.wait(40)


@pytest.mark.parametrize(("last_answered", "status"), [(1, 200), (3, 502)])
def test_a_goaway_that_crosses_a_request_says_whether_to_send_it_again(
    world, upstream, tmp_path, last_answered, status
):
    (tmp_path / "patient.py").write_text(crossing_within(600))
    url, options = route(world, "reverse", "HTTP/2", "-s", str(tmp_path / "patient.py"))
    upstream.say("<function_call>{]</function_call>", GoAway(last_answered), OSLO)
    with httpx2.Client(**options, http2=True) as http:
        assert http.post(f"{url}/chat/completions", json=REQUEST).status_code == status
    assert len(upstream.requests) == (3 if status == 200 else 2)


def crossing_within(seconds):
    """A script that sets the time in which a close counts as having crossed a request."""
    return f"from toolemu.proxy import driver\ndriver._CROSSING_SECONDS = {seconds}\n"


def hang_up(request):
    raise ConnectionResetError


def half_a_reply(request):
    def body():
        yield b"{"
        raise ConnectionResetError

    return Answer(body())


@pytest.mark.parametrize(
    ("replies", "seconds", "status", "sent"),
    [
        (["<function_call>{]</function_call>", hang_up, OSLO], 600, 200, 3),
        (["<function_call>{]</function_call>", hang_up, hang_up, OSLO], 600, 502, 3),
        (["<function_call>{]</function_call>", half_a_reply, OSLO], 600, 502, 2),
        (["<function_call>{]</function_call>", hang_up, OSLO], 0, 502, 2),
        ([hang_up, OSLO], 600, 502, 1),
    ],
    ids=["kept alive", "only once", "it began to answer", "it closed too late", "a new connection"],
)
def test_a_request_is_sent_again_only_if_it_met_a_closed_connection(
    world, upstream, tmp_path, replies, seconds, status, sent
):
    (tmp_path / "crossing.py").write_text(crossing_within(seconds))
    options = ["--set", "toolemu_mode=emulate", "-s", str(tmp_path / "crossing.py")]
    upstream.say(*replies)
    response = post(world.proxy(*options, "--mode", f"reverse:{upstream.url}"))
    assert (response.status_code, len(upstream.requests)) == (status, sent)


def test_a_client_that_reads_slowly_is_kept_until_it_is_too_far_behind():
    unsent = 0
    backlog = Backlog(lambda: unsent, max_bytes=1000, max_seconds=10, now=0)
    for minute in range(1, 21):
        backlog.add(100)
        unsent += 50
        assert not backlog.is_hopeless(minute * 60)
    backlog.add(250)
    unsent += 249
    assert backlog.is_hopeless(20 * 60)


def test_vendor_hosts():
    vendors = [
        "api.openai.com",
        "API.Anthropic.com.",
        "w1.cn-beijing.maas.aliyuncs.com",
        "ark.eu-west.bytepluses.com",
    ]
    others = ["github.com", "api.openai.com.example.com", "oss.aliyuncs.com", "notopenrouter.ai"]
    assert [host for host in vendors + others if host in Hosts()] == vendors


def test_plain_http_needs_no_listing(world, upstream):
    upstream.say(OSLO)
    response = httpx2.post(
        f"{upstream.url}/any/prefix/chat/completions?x=1", json=REQUEST, proxy=world.proxy().url
    )
    assert response.json()["choices"][0]["finish_reason"] == "tool_calls"
    assert upstream.requests[0].target == "/any/prefix/chat/completions?x=1"


def test_an_untrusted_certificate_is_an_api_error(world, upstream):
    response = post(world.proxy("--mode", f"reverse:{world.urls['HTTP/1.1']}", trusting=False))
    assert (response.status_code, upstream.requests) == (502, [])
    assert "Certificate verify failed" in response.json()["error"]["message"]


def test_a_vendor_that_is_down_is_an_api_error_until_it_is_back(world, upstream):
    upstream.say(OSLO)
    port = free_port()
    proxy = world.proxy("--mode", f"reverse:http://127.0.0.1:{port}")
    assert post(proxy).json()["error"]["code"] == "upstream_failed"
    with ScriptedGateway(upstream, port=port):
        assert calls_of(chat(proxy, False)) == CALLED  # on the same client connection


@pytest.mark.skipif("ISOLATED" not in os.environ, reason="it adds an address, so it needs its own network")
@pytest.mark.parametrize(
    ("arguments", "status"),
    [([], None), (["--listen-host", "0.0.0.0"], 200), (["--proxyauth", "user:dummy"], 200)],
)
def test_peers_off_loopback_are_turned_away_unless_invited(world, arguments, status):
    add_address("192.0.2.1")
    proxy = world.proxy(*arguments)
    try:
        answered = httpx2.get(f"http://192.0.2.1:{proxy.port}/.toolemu/health").status_code
    except httpx2.TransportError:
        answered = None
    assert answered == status
    assert ("--listen-host or set --proxyauth" in proxy.log()) == (status is None)


def test_proxyauth_guards_emulation_and_stays_off_the_upstream(world, upstream):
    upstream.say(OSLO)
    proxy, url = world.proxy("--proxyauth", "user:dummy"), f"{upstream.url}/v1/chat/completions"
    assert httpx2.post(url, json=REQUEST, proxy=proxy.url).status_code == 407
    assert "tool_calls" in httpx2.post(url, json=REQUEST, proxy=proxy.url.replace("//", "//user:dummy@")).text
    assert not any("proxy-authorization" in seen.headers for seen in upstream.requests + upstream.probes)


def read_flows(path):
    with path.open("rb") as file:
        return list(io.FlowReader(file).stream())


def test_flow_files_with_client_replay_reading_and_server_replay(upstream, confdir, tmp_path):
    recorded, replayed, copied = (tmp_path / name for name in ("recorded", "replayed", "copied"))
    options = ["--set", f"confdir={confdir}", "--set", "toolemu_mode=emulate"]
    upstream.say(OSLO)
    with running_proxy(
        *options[:2], "--set", "toolemu_mode=off", "-w", str(recorded), upstream=upstream.url
    ) as proxy:
        post(proxy, stream=True)

    upstream.say("<function_call>{]</function_call>", OSLO)
    subprocess.run([*MITMDUMP, *options, "-n", "-C", recorded, "-w", replayed], check=True, timeout=60)
    (flow,) = read_flows(replayed)
    assert ("tools" in upstream.sent, b'"tool_calls"' in flow.response.content) == (False, True)

    upstream.reset()
    subprocess.run([*MITMDUMP, *options, "-n", "-r", replayed, "-w", copied], check=True, timeout=60)
    assert [each.response.content for each in read_flows(copied)] == [flow.response.content]
    with running_proxy(*options, "-S", str(replayed), "--set", "keepserving", upstream=upstream.url) as proxy:
        assert post(proxy, stream=True).content == flow.response.content
    assert upstream.requests == []


def test_other_addons_see_the_clients_side_of_the_flow(upstream, confdir, tmp_path):
    addon = tmp_path / "other.py"
    addon.write_text(
        "def request(flow):\n"
        "    flow.request.headers['x-added'] = 'yes'\n"
        "def responseheaders(flow):\n"
        "    flow.response.stream = lambda data: [data.replace(b'Oslo', b'Rome')] if data else []\n"
    )
    upstream.say(f"{'Some words. ' * 20}{OSLO}")
    with running_proxy("--set", f"confdir={confdir}", "-s", str(addon), upstream=upstream.url) as proxy:
        assert calls_of(chat(proxy, True)) == [("weather", {"city": "Rome"})]
    assert upstream.requests[0].headers["x-added"] == "yes"
