"""Starting up: options, the two scripts, and the installed wheel."""

import ast
import shutil
import site
import subprocess
import sys
import venv
from types import SimpleNamespace

import psutil
import pytest
from mitmproxy.exceptions import OptionsError
from mitmproxy.optmanager import OptManager

from tests.support.clients import calls_of, chat, eventually
from tests.support.programs import BARE_MITMDUMP, MITMDUMP, ROOT
from tests.support.replies import block
from toolemu.core.tags import DEFAULT_TAG
from toolemu.proxy import options
from toolemu.proxy.launch import running_proxy


def run(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **how)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("toolemu_retrys=2", "Did you mean toolemu_retries?"),
        ("on_failure=error", "Did you mean toolemu_on_failure?"),
        ("max-rounds=3", "Did you mean toolemu_max_rounds?"),
        ("tooleum_on_failure=error", "Did you mean toolemu_on_failure?"),
        ("tool_emu.tag=call", "Did you mean toolemu_tag?"),
        ("toolemu_retries=x", "toolemu_retries: "),
        ("toolemu_heartbeat=-1", "toolemu_heartbeat='-1'"),
        ("toolemu_mode=emulated", "'auto', 'emulate'"),
        ("toolemu_models=gpt*", "GLOB=MODE"),
        ("toolemu_hosts=https://a.example/v1", "no scheme"),
        ("stream_large_bodies=1m", "would go upstream with its tools"),
    ],
)
def test_a_bad_option_stops_the_start(confdir, setting, message):
    result = run(*MITMDUMP, "-p", "0", "--set", f"confdir={confdir}", "--set", setting)
    assert result.returncode == 1
    assert message in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr
    assert "toolemu: ready" not in result.stdout


def test_other_addons_options_are_theirs(confdir, tmp_path):
    (tmp_path / "later.py").write_text(
        "from mitmproxy import ctx\n"
        "def load(loader): loader.add_option('timeout', int, 0, '')\n"
        "def running(): print('timeout is', ctx.options.timeout)\n"
    )
    settings = [f"confdir={confdir}", "timeout=7", "web_port=1", "other_max_request_bytes=1", "tool_name=x"]
    arguments = [word for setting in settings for word in ("--set", setting)]
    with running_proxy(*arguments, "-s", str(tmp_path / "later.py")) as proxy:
        assert eventually(lambda: "timeout is 7" in proxy.log())


def test_set_beats_the_config_file(tmp_path):
    (tmp_path / "config.yaml").write_text("toolemu_mode: native\n")
    with running_proxy("--set", f"confdir={tmp_path}", "--set=toolemu_mode=repair") as proxy:
        assert "in mode repair" in proxy.log()


@pytest.mark.parametrize(
    ("meddling", "message"),
    [
        ("from mitmproxy.proxy.layers import http\ndel http.DropStream", "http.DropStream. Use"),
        ("import sys\nsys.modules['pydantic'] = None", "lacks what toolemu needs (import of pydantic"),
        ("from mitmproxy import version\nversion.VERSION = '11.0.2'", "is version 11.0.2 on Python"),
        ("import sys\nsys.version_info = (3, 13)", "too old. Install toolemu with Python 3.14"),
    ],
)
def test_a_mitmproxy_that_will_not_do_stops_the_start(confdir, tmp_path, meddling, message):
    (tmp_path / "meddler.py").write_text(meddling)
    result = run(
        BARE_MITMDUMP, "-s", tmp_path / "meddler.py", *MITMDUMP[1:], "-p", "0", "--set", f"confdir={confdir}"
    )
    assert (result.returncode, message in result.stdout + result.stderr) == (1, True)
    assert "Traceback" not in result.stdout + result.stderr


@pytest.mark.parametrize("name", ["emudhra", "emudhra_old"])
def test_the_compromised_key_is_refused(monkeypatch, name):
    """These options belong to no master, so no addon of mitmproxy's could act on them."""
    stand_ins = OptManager()
    stand_ins.add_option(name, bool, True, "")
    monkeypatch.setattr(options, "ctx", SimpleNamespace(options=stand_ins))
    with pytest.raises(OptionsError, match=f"{name} cannot be used"):
        options.read()


def test_what_the_script_imports_first_is_fit_for_an_old_python():
    for name in ("script.py", "__init__.py", "proxy/__init__.py", "proxy/loading.py"):
        tree = ast.parse((ROOT / "addon/toolemu" / name).read_text(), feature_version=(3, 8))
        imported = {node.module for node in tree.body if isinstance(node, ast.ImportFrom)}
        assert imported <= {"mitmproxy", "toolemu.proxy.loading"}


def test_options_as_yaml_reads_them(tmp_path):
    (tmp_path / "config.yaml").write_text(
        "toolemu_mode: off\ntoolemu_heartbeat: 5\ntoolemu_hosts: [a.example]\n"
    )
    with running_proxy("--set", f"confdir={tmp_path}") as proxy:
        assert "in mode off" in proxy.log()


def test_serve_listens_on_loopback_only(proxy):
    sockets = psutil.Process(proxy.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_silent_think_outlasts_tcp_timeout(upstream, confdir):
    def reply(request):
        assert not request.hung_up(7)
        return block("weather", city="Oslo")

    upstream.say(reply)
    with running_proxy(
        "--set", f"confdir={confdir}", "--set", "tcp_timeout=6", upstream=upstream.url
    ) as proxy:
        assert calls_of(chat(proxy, False)) == [("weather", {"city": "Oslo"})]


def test_the_two_scripts_are_the_same():
    assert (ROOT / "addon/toolemu.py").read_text() == (ROOT / "addon/toolemu/script.py").read_text()


def test_with_no_suitable_python_it_says_what_to_install(tmp_path):
    for name in ("scripts", "bin"):
        (tmp_path / name).mkdir()
    for name in ("scripts/run", "scripts/venv", "pyproject.toml"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
        (tmp_path / name).chmod(0o755)
    for name in ("bash", "dirname", "cksum"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    result = run(tmp_path / "scripts/run", "demo", env={"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)})
    assert (result.returncode, "needs Python 3.14 or later" in result.stderr) == (1, True)


def test_the_wheel_works_outside_the_checkout(tmp_path, upstream, confdir):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT, check=True)
    venv.create(tmp_path / "env")
    python, toolemu = tmp_path / "env/bin/python", tmp_path / "env/bin/toolemu"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps"]
    run(*pip, *tmp_path.glob("*.whl"), check=True)
    # The dependencies are borrowed, as there is no network. The checkout's .pth file stays unread.
    (next(tmp_path.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    assert str(tmp_path) in run(python, "-c", "import toolemu; print(toolemu.__file__)", cwd=tmp_path).stdout

    demo = run(toolemu, "demo", cwd=tmp_path, check=True).stdout
    for shown in (
        "scripted",
        "no way to look that up",
        "[system]",
        f"<{DEFAULT_TAG}>",
        '"type": "function"',
        "It is 19",
    ):
        assert shown in demo
    assert "cannot heal" not in demo
    upstream.say(block("weather", city="Oslo"))
    with running_proxy(
        "--set", f"confdir={confdir}", upstream=upstream.url, program=(toolemu, "serve")
    ) as proxy:
        assert calls_of(chat(proxy, True)) == [("weather", {"city": "Oslo"})]
