"""`toolemu serve`, and the check of a base URL that it shares with `run`, `probe` and `eval`."""

import subprocess
import sys

import pytest

from tests.support.clients import eventually
from tests.support.workbench import toolemu
from toolemu.apis.base_url import read_base_url
from toolemu.proxy.launch import SERVE, LaunchError, running_proxy

COMMANDS = {
    "serve": lambda url: ["serve", "--upstream", url],
    "run": lambda url: ["run", "--upstream", url, "true"],
    "probe": lambda url: ["probe", url, "--model", "m"],
    "eval": lambda url: ["eval", url, "--model", "m"],
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("url", "mistake"),
    [
        ("http://localhost:8000v1", "port"),
        ("http://localhost:80000/v1", "port"),
        ("http://localhost:8000:/v1", "port"),
        ("http://localhost:/v1", "port"),
        ("http://localhost:0/v1", "port"),
        ("http://[::1/v1", "IPv6"),
        ("http://::1:8000/v1", "host"),
        ("http://a..test/v1", "host"),
        ("http:///v1", "host"),
        ("http://localhost /v1", "space"),
        ("localhost:8000/v1", "https://host/v1"),
        ("", "https://host/v1"),
        ("http://ann:s3cret@localhost/v1", "password"),
        ("http://localhost/v1?key=s3cret", "query"),
    ],
)
def test_a_mistyped_url_is_one_line(command, url, mistake):
    result = toolemu(*COMMANDS[command](url))
    [line] = result.output.splitlines()
    assert (result.exit_code, mistake in line, "s3cret" in line) == (2, True, False)


@pytest.mark.parametrize("command", ["serve", "run"])
def test_a_second_upstream_is_refused(command):
    result = toolemu(command, "--upstream", "http://a.test", "--upstream=http://b.test", "true")
    assert (result.exit_code, "more than once" in result.output) == (2, True)


@pytest.mark.parametrize("route", ["", "/", "/chat/completions", "/messages/", "/responses"])
@pytest.mark.parametrize("base", ["https://a.test/api/v4", "http://[::1]:8000/v1", "http://my_gateway"])
def test_a_url_with_its_route_means_its_base(base, route):
    assert str(read_base_url(base + route)) == base


def test_a_bad_option_is_a_mistake(confdir):
    command = [*SERVE, "-p", "0", f"--set=confdir={confdir}", "--set=toolemu_retries=x"]
    assert subprocess.run(command, capture_output=True, timeout=120).returncode == 2


def test_a_log_in_a_file_is_written_as_it_happens(confdir, tmp_path):
    log, command = tmp_path / "log", [*SERVE, "-p", "0", f"--set=confdir={confdir}"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, env={}) as process:
        try:
            assert eventually(lambda: "toolemu: ready" in log.read_text())
        finally:
            process.terminate()


def test_a_failure_before_any_addon_is_loaded_is_passed_on(confdir):
    arguments = (f"--set=confdir={confdir}", "--set=ssl_insecure=perhaps")
    with pytest.raises(LaunchError, match="ssl_insecure"), running_proxy(*arguments):
        pass


def test_naming_a_mistake_does_not_load_mitmproxy():
    script = "import sys, toolemu.cli.eval, toolemu.cli.parse; print('mitmproxy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stdout == b"False\n"
