import os
import pty
import signal
import socket
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress

import psutil
import pytest

from tests.support.tls import server_context
from toolemu.lab.gateway import ScriptedGateway
from toolemu.proxy.launch import running_proxy
from toolemu.run.base_urls import BaseUrls
from toolemu.run.user_proxy import is_reached_directly

CALL = '<function_call>{"name": "ping", "arguments": {}}</function_call>'
PASSWORD = "s3cret@word"

# Prints, for each base URL, whether a call came back. $NAME is read from the client's own environment.
CLIENT = """
import json, os, sys, urllib.request as web
body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
body["tools"] = [{"type": "function", "function": {"name": "ping"}}]
for base in map(os.path.expandvars, sys.argv[1:]):
    opener = web.build_opener(web.ProxyHandler({} if base.startswith("direct:") else None))
    url = base.removeprefix("direct:") + "/chat/completions"
    try:
        reply = json.load(opener.open(url, json.dumps(body).encode()))
        print("call" if reply["choices"][0]["message"].get("tool_calls") else "text")
    except OSError as error:
        print(getattr(error, "code", "unreachable"))
"""
# Prints the number of each signal that it gets, and exits with 7 at SIGTERM.
LISTENER = """
import signal, sys
heard = {signal.SIGINT, signal.SIGHUP, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print("listening", flush=True)
while (number := signal.sigwait(heard)) != signal.SIGTERM:
    print(number.name, flush=True)
sys.exit(7)
"""


def can_become_nobody():
    return (
        subprocess.run([sys.executable, "-c", "import os; os.setuid(65534)"], capture_output=True).returncode
        == 0
    )


def client(*base_urls):
    return ["--", sys.executable, "-c", CLIENT, *base_urls]


@pytest.fixture
def start(confdir, tmp_path):
    started = []

    def start(*words, env=None, before=(), **streams):
        own = ["--set", f"confdir={confdir}", "--set", "toolemu_mode=emulate"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [*before, sys.executable, "-m", "toolemu", "run", *own, *words],
            env={"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path), **(env or {})},
            text=True,
            start_new_session=True,
            **(pipes | streams),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def run(start):
    def run(*words, **options):
        process = start(*words, **options)
        output = process.communicate(timeout=60)
        return subprocess.CompletedProcess(words, process.returncode, *output)

    return run


@pytest.fixture
def secure_gateway(upstream, tmp_path):
    upstream.say(CALL)
    context, authority = server_context(tmp_path)
    with ScriptedGateway(upstream, context) as gateway:
        yield gateway.url, str(authority)


@pytest.fixture(scope="module")
def office(_gateway, tmp_path_factory):
    """The variables of a user whose proxy wants a password, opens all TLS, and alone can reach *.test."""
    confdir = tmp_path_factory.mktemp("office")
    settings = (
        f"confdir={confdir}",
        "toolemu_mode=off",
        "connection_strategy=lazy",
        "toolemu_hosts=*",
        f"proxyauth=ann:{PASSWORD}",
        f"map_remote=|https?://\\w+\\.test|{_gateway.url}",
        "modify_headers=|~q|via|office",
    )
    with running_proxy(*(f"--set={setting}" for setting in settings)) as proxy:
        url = f"http://ann:{PASSWORD.replace('@', '%40')}@127.0.0.1:{proxy.port}"
        yield {
            "http_proxy": url,
            "HTTPS_PROXY": url,
            "SSL_CERT_FILE": f"{confdir}/mitmproxy-ca-cert.pem",
        }


def test_a_client_gets_calls_and_the_summary_counts_them(run, upstream, tmp_path):
    upstream.say('<function_call>{"name": "pong"}</function_call>', CALL)
    result = run(*client(f"{upstream.url}/v1", f"{upstream.url}/v1"))
    [log] = tmp_path.glob("toolemu-*")
    assert (result.returncode, result.stdout) == (0, "call\ncall\n")
    assert result.stderr == f"toolemu: 2 model requests (emulate: 2), 2 tool calls, 1 re-ask.\n  Log: {log}\n"


def test_untouched_requests_are_counted_too(run, upstream):
    result = run("--set", "toolemu_models=m=off", *client(upstream.url))
    assert "1 model request (untouched: 1), 0 tool calls, 1 failed (HTTP 500)." in result.stderr


def test_a_tunnelled_host_keeps_its_roots_and_the_summary_gives_the_fix(run, secure_gateway):
    url, authority = secure_gateway
    env = {"SSL_CERT_FILE": authority}
    result = run(*client(url), env=env)
    assert result.stdout == "text\n"
    assert "--set toolemu_mode=emulate --set toolemu_hosts=localhost -- " in result.stderr
    assert run("--set", "toolemu_hosts=localhost", *client(url), env=env).stdout == "call\n"


def test_the_upstreams_certificate_is_checked(run, upstream, secure_gateway):
    result = run("--set", "toolemu_hosts=localhost", *client(secure_gateway[0]))
    assert (result.stdout, upstream.requests) == ("502\n", [])
    assert "did not accept the certificate of localhost" in result.stderr


@pytest.mark.parametrize("other", ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"])
def test_a_client_pinned_to_one_root_gains_no_other(run, upstream, secure_gateway, tmp_path, other):
    url, authority = secure_gateway
    env = {"SSL_CERT_FILE": str(server_context(tmp_path / "pinned")[1]), other: authority}
    assert run(*client(url), env=env).stdout == "unreachable\n"
    assert run("--set", "toolemu_hosts=localhost", *client(url), env=env).stdout == "502\n"
    assert upstream.requests == []


def test_a_client_that_refuses_our_certificate_is_named(run, secure_gateway):
    distrustful = ["env", f"SSL_CERT_FILE={secure_gateway[1]}", *client(secure_gateway[0])[1:]]
    result = run("--set", "toolemu_hosts=localhost", *distrustful)
    assert "did not accept the proxy's certificate for localhost" in result.stderr


def test_the_summary_does_not_come_from_the_log(run, upstream, tmp_path):
    upstream.say(CALL)
    result = run("--log", tmp_path / "log", "--set", "termlog_verbosity=error", *client(upstream.url))
    assert "1 model request (emulate: 1), 1 tool call." in result.stderr
    assert "api=" not in (tmp_path / "log").read_text()


def test_a_request_that_is_too_large_is_counted(run, upstream):
    result = run("--set", "toolemu_max_request_bytes=10", *client(upstream.url))
    assert "1 failed (too_large)" in result.stderr


@pytest.mark.skipif(not can_become_nobody(), reason="it takes root to be another user")
def test_another_user_cannot_reach_the_users_proxy(run, upstream, office):
    upstream.say(CALL)
    # A socket belongs to the user who makes it.
    script = "import encodings.idna, os, urllib.request, json; os.setuid(65534)" + CLIENT
    result = run(sys.executable, "-c", script, "http://plain.test", env=office)
    assert (result.stdout, upstream.requests) == ("unreachable\n", [])
    assert "turned away" in result.stderr


def test_loopback_base_urls_work_with_or_without_proxy_support(run, upstream, secure_gateway):
    url, authority = secure_gateway
    env = {"OPENAI_BASE_URL": f"{url}/a", "OLLAMA_HOST": upstream.url[7:], "SSL_CERT_FILE": authority}
    bases = [way + base for way in ("", "direct:") for base in ("$OPENAI_BASE_URL", "$OLLAMA_HOST/b")]
    assert run(*client(*bases), env=env).stdout == "call\n" * 4
    assert [(request.headers["host"], request.target) for request in upstream.requests] == [
        (url[8:], "/a/chat/completions"),
        (upstream.url[7:], "/b/chat/completions"),
    ] * 2


def test_the_users_proxy_is_chained(run, upstream, office):
    upstream.say(CALL)
    env = office | {"OPENAI_BASE_URL": "https://models.test/v1", "OLLAMA_HOST": upstream.url}
    bases = ("$OPENAI_BASE_URL", "http://plain.test", "https://other.test", "$OLLAMA_HOST")
    assert run(*client(*bases), env=env).stdout.split() == ["call", "call", "text", "call"]
    assert [request.headers.get("via") for request in upstream.requests] == ["office"] * 3 + [None]
    assert not any("proxy-authorization" in request.headers for request in upstream.requests)


def test_the_proxys_password_stays_out_of_plain_http_in_a_tunnel(run, upstream, office):
    script = """
import http.client, os
connection = http.client.HTTPConnection(os.environ["http_proxy"][7:])
connection.set_tunnel("plain.test", 80)
connection.request("GET", "/")
connection.getresponse()
"""
    run(sys.executable, "-c", script, env=office)
    [request] = upstream.requests
    assert (request.headers["via"], request.headers.get("proxy-authorization")) == ("office", None)


def test_upstream_sets_the_base_urls_and_is_chained(run, upstream, office):
    upstream.say(CALL)
    bases = ("direct:$OPENAI_BASE_URL", "$ANTHROPIC_BASE_URL/v1")
    assert (
        run("--upstream", "http://models.test/v1/messages", *client(*bases), env=office).stdout
        == "call\ncall\n"
    )
    assert {request.target for request in upstream.requests} == {"/v1/chat/completions"}


def test_a_proxy_for_plain_http_alone_is_used_for_nothing_else(run, upstream, office, secure_gateway):
    env = {"http_proxy": office["http_proxy"], "SSL_CERT_FILE": secure_gateway[1]}
    assert run(*client("http://plain.test", secure_gateway[0]), env=env).stdout == "call\ntext\n"
    assert [request.headers.get("via") for request in upstream.requests] == ["office", None]


def test_the_proxys_password_shows_nowhere_and_the_log_is_private(start, upstream, office, tmp_path):
    log = tmp_path / "log"
    log.touch(0o644)
    waiting = ["--", sys.executable, "-uc", CLIENT + "input()", "https://other.test"]
    process = start("--log", log, "--set", "termlog_verbosity=debug", *waiting, env=office)
    assert process.stdout.readline() == "500\n"
    shown = [word for each in psutil.Process(process.pid).children() for word in each.cmdline()]
    shown += [*process.communicate("\n"), log.read_text()]
    assert "s3cret" not in str(shown)
    assert b64encode(f"ann:{PASSWORD}".encode()).decode() not in str(shown)
    assert log.stat().st_mode & 0o777 == 0o600


def test_the_command_has_its_own_arguments_files_and_no_proxy(run, tmp_path):
    (tmp_path / "given").write_text("given\n")
    with (tmp_path / "given").open() as given:
        script = f'cat /dev/fd/{given.fileno()}; echo "$0 $no_proxy"; exit 3'
        result = run("-q", "sh", "-c", script, "--set", env={"no_proxy": ".corp"}, pass_fds=[given.fileno()])
    assert (result.returncode, result.stdout, result.stderr) == (3, "given\n--set .corp\n", "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGPIPE])
def test_death_by_a_signal_is_passed_up(run, number):
    assert run("sh", "-c", f"kill -{number} $$").returncode == -number


def test_signals_are_passed_down_and_the_proxy_ends_with_the_command(start):
    process = start(sys.executable, "-c", LISTENER)
    process.stdout.readline()
    children = psutil.Process(process.pid).children()
    for number in (signal.SIGINT, signal.SIGHUP):
        process.send_signal(number)
        assert process.stdout.readline() == f"{number.name}\n"
    process.terminate()
    assert process.wait(60) == 7
    assert [child.is_running() for child in children] == [False, False]


def test_ctrl_c_reaches_the_command_once_and_not_the_proxy(start):
    keyboard, terminal = pty.openpty()
    take_terminal = ["sh", "-c", f'exec "$@" < {os.ttyname(terminal)}', "sh"]
    process = start(sys.executable, "-c", LISTENER, before=take_terminal)
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)  # so that a second SIGINT could not merge with the first
    os.write(keyboard, b"\x03")
    assert process.stdout.readline() == "SIGINT\n"
    process.send_signal(signal.SIGCONT)
    process.terminate()
    output, summary = process.communicate(timeout=60)
    assert (process.returncode, output) == (7, "")
    assert "proxy ended" not in summary
    os.close(keyboard)
    os.close(terminal)


def test_the_proxy_ends_when_we_are_killed(start):
    process = start(sys.executable, "-c", LISTENER)
    process.stdout.readline()
    [proxy] = [child for child in psutil.Process(process.pid).children() if "serve" in child.cmdline()]
    [listening] = proxy.net_connections()
    with socket.create_connection(listening.laddr, timeout=60) as connection:
        process.kill()
        with suppress(ConnectionResetError):
            assert connection.recv(1) == b""


@pytest.mark.parametrize(
    ("words", "env", "status", "message"),
    [
        (["no-such-program"], {}, 127, "no-such-program: command not found"),
        (["--set", "toolemu_retry=1", "true"], {}, 125, "Did you mean toolemu_retries?"),
        (["true"], {"ALL_PROXY": "socks5://ann:s3cret@127.0.0.1:1"}, 125, "ALL_PROXY is not an http://"),
        (["true"], {"http_proxy": "http://ann:s3cret/@127.0.0.1"}, 125, "http_proxy is not a valid URL"),
        (["--set", "mode=emulate", "true"], {}, 2, "toolemu_mode"),
        (["true"], {"OPENAI_BASE_URL": "http://ann:s3cret@a.test:80v1"}, 2, "OPENAI_BASE_URL has a port"),
        (["true"], {"ANTHROPIC_BASE_URL": "a.test"}, 2, "ANTHROPIC_BASE_URL must look like"),
        (["--log", ".", "true"], {}, 2, "regular file"),
    ],
)
def test_a_failure_to_start_is_explained(run, words, env, status, message):
    result = run(*words, env=env)
    assert result.returncode == status
    assert message in result.stderr
    assert "s3cret" not in result.stderr


def test_a_port_in_use_is_named(run, upstream):
    result = run("--port", upstream.url.rpartition(":")[2], "true")
    assert f"failed to listen on {upstream.url[7:]}" in result.stderr


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "not_exempt"),
    [
        ("other.test, corp.test", "llm.corp.test", "notcorp.test"),
        ("*.CORP.test", "llm.corp.test", "corp.test.example"),
        ("a.test:443,b.test:80", "a.test", "b.test"),
        ("192.0.2.0/25", "192.0.2.9", "192.0.2.200"),
        ("[2001:db8::1]", "2001:db8::1", "2001:db8::2"),
    ],
)
def test_no_proxy_is_read_in_every_usual_way(monkeypatch, no_proxy, exempt, not_exempt):
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (is_reached_directly(exempt, 443), is_reached_directly(not_exempt, 443)) == (True, False)


def test_only_base_urls_that_would_skip_the_proxy_are_moved(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    os.environ.update(NO_PROXY="corp.test", OPENAI_BASE_URL="https://ann:pw@llm.corp.test/v1?a=b")
    os.environ.update(
        ANTHROPIC_BASE_URL="https://far.test",
        OLLAMA_HOST="0.0.0.0",
        OLLAMA_API_BASE=":11434",
        OPENAI_API_BASE="",
    )
    base_urls = BaseUrls(None)
    assert base_urls.stood_in_for == ["https://llm.corp.test", "http://0.0.0.0:11434"]
    assert base_urls.pointed_at(9) == {
        "OPENAI_BASE_URL": "http://ann:pw@127.0.0.1:9/v1?a=b",
        "OLLAMA_HOST": "http://127.0.0.1:9/.toolemu/1",
    }


def test_googles_sdk_finds_the_gateway_that_upstream_names(run, upstream):
    upstream.chat_only = True
    upstream.say("Hello.")
    ask = "client.models.generate_content(model='m', contents='Hi').text"
    program = f"from google import genai; client = genai.Client(api_key='dummy'); print({ask})"
    result = run("--upstream", f"{upstream.url}/v1", "--", sys.executable, "-c", program)
    assert result.stdout == "Hello.\n", result.stderr


def test_the_summary_names_what_was_not_handled_and_no_secret(run, upstream):
    upstream.chat_only = True
    paths = ("/t/SECRET/v1/embeddings?key=SECRET", "/v1beta/models/SECRET:embedContent", "/api/generate")
    program = """
import contextlib, sys, urllib.request as web
for url, body in [*((url, b'{"input": "SECRET"}') for url in sys.argv[2:] * 2), (sys.argv[1], None)]:
    with contextlib.suppress(OSError):
        web.urlopen(url, body)
"""
    result = run("--", sys.executable, "-c", program, *(upstream.url + path for path in ("/a/page", *paths)))
    assert [line.strip() for line in result.stderr.splitlines() if "HTTP" in line] == [
        "POST /…/…/v1/embeddings (HTTP 404)",
        "POST /v1beta/models/…:embedContent (HTTP 404)",
        "POST /api/generate (HTTP 404)",
    ]
    assert "SECRET" not in result.stderr
    assert "skip proxies" not in result.stderr
