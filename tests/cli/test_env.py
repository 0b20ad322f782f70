import ssl
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.support.tls import server_context
from toolemu.cli import main
from toolemu.lab.gateway import Answer
from toolemu.proxy.launch import running_proxy


@pytest.fixture(scope="module")
def awkward_confdir(tmp_path_factory):
    return tmp_path_factory.mktemp("env") / "it's $HOME; `false`"


@pytest.fixture(scope="module")
def env_command(awkward_confdir):
    with running_proxy("--set", f"confdir={awkward_confdir}", "--set", "toolemu_hosts=localhost") as proxy:
        yield ["env", "--port", str(proxy.port), "--confdir", str(awkward_confdir)]


def in_shell(exports, *command):
    script = f'{exports}\nexec "$@"'
    return subprocess.run(["sh", "-c", script, "sh", *command], capture_output=True, text=True).stdout


def test_a_shell_reaches_the_proxy_and_trusts_it(env_command, upstream):
    exports = CliRunner().invoke(main, env_command).stdout
    # Only the proxy answers at this path, and the gateway does not even speak TLS.
    url = f"https://localhost:{upstream.url.rpartition(':')[2]}/.toolemu/health"
    fetch = f"import urllib.request; print(urllib.request.urlopen({url!r}).read())"
    assert in_shell(f"unset no_proxy NO_PROXY\n{exports}", sys.executable, "-c", fetch) == "b'ok\\n'\n"


def test_each_bundle_has_its_own_roots_the_proxys_and_no_key(env_command, awkward_confdir, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    hashed, stray, beside_key = (server_context(tmp_path / name)[1] for name in "abc")
    (folder / "0123abcd.0").write_text(hashed.read_text())
    (folder / "stray.pem").write_text(stray.read_text())
    roots = {
        "CURL_CA_BUNDLE": str(beside_key.with_name("gateway-ca.pem")),
        "REQUESTS_CA_BUNDLE": str(folder),
        "SSL_CERT_FILE": str(tmp_path / "missing.pem"),
    }
    exports = CliRunner().invoke(main, env_command, env=roots).stdout
    ours = trusted(cafile=awkward_confdir / "mitmproxy-ca-cert.pem")
    for name, own in zip(roots, [trusted(cafile=beside_key), trusted(cafile=hashed), set()], strict=True):
        bundle = in_shell(exports, "sh", "-c", f'cat "${name}"')
        assert trusted(cadata=bundle) == own | ours
        assert "PRIVATE KEY" not in bundle


def test_upstream_sets_the_base_urls_for_either_kind_of_proxy(env_command, proxy):
    show = ("sh", "-c", 'echo "$OPENAI_BASE_URL" "$GOOGLE_GEMINI_BASE_URL" "$OLLAMA_HOST"')
    for more, root in (([], "https://gateway.test/a"), (["--port", str(proxy.port)], f"{proxy.url}/a")):
        result = CliRunner().invoke(main, [*env_command, *more, "--upstream", "https://gateway.test/a/v1"])
        assert in_shell(result.stdout, *show).split() == [f"{root}/v1", root, root]
        assert ("HTTPS_PROXY" in result.stdout) == (not more)


def trusted(**source):
    return set(ssl.create_default_context(**source).get_ca_certs(binary_form=True))


def test_nothing_is_printed_for_a_wrong_port_or_confdir(env_command, upstream, proxy, tmp_path):
    upstream.say(Answer(b"<html>A server that has every page."))
    for wrong, message in [
        (["--port", upstream.url.rpartition(":")[2]], "toolemu is not running"),
        (["--port", str(proxy.port)], "reverse mode"),
        (["--confdir", str(tmp_path)], "--confdir"),
    ]:
        result = CliRunner().invoke(main, [*env_command, *wrong])
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr
