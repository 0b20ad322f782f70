"""Healing and remembering, through a real mitmdump. The gateways are scripted, and the model simulated."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.clients import calls_of, chat, eventually, post
from tests.support.programs import free_port
from tests.support.simulated import AwkwardGateway, weather_model
from tests.support.upstream import is_canary
from tests.support.workbench import KEY, load, toolemu
from toolemu.lab.gateway import ScriptedGateway, chat_answer
from toolemu.proxy import profile_file
from toolemu.proxy.launch import running_proxy

RIGHT = [("weather", {"city": "Oslo & <Bergen>"})]


@pytest.fixture
def script():
    return AwkwardGateway(("tags swallowed", "output cap"), time.monotonic, seconds_between=0.5)


@pytest.fixture
def gateway(script):
    with ScriptedGateway(script) as running:
        yield running


@pytest.fixture
def start(gateway, tmp_path):
    return lambda *options: running_proxy("--set", f"confdir={tmp_path}", *options, upstream=gateway.url)


@pytest.fixture
def file(tmp_path):
    return profile_file.path_in(str(tmp_path))


def probes_for_one_call(proxy, script, **request):
    script.accepted.clear()
    assert calls_of(chat(proxy, True, max_tokens=32000, **request)) == RIGHT
    return len(list(filter(is_canary, script.accepted)))


def test_many_faults_are_healed_and_a_second_proxy_sends_one_request(start, script, file):
    script.faults = ("rate limit", "tags swallowed", "system dropped", "output cap")
    with start() as proxy:
        assert 0 < probes_for_one_call(proxy, script) <= 6
    script.faults = script.faults[1:]
    with start() as proxy:
        assert (probes_for_one_call(proxy, script), len(script.accepted)) == (0, 1)
    assert json.loads(file.read_text())["version"] == 1


def test_the_file_is_private_and_holds_no_key_or_content(start, file):
    with start() as proxy:
        secret = [{"role": "user", "content": "SECRET"}]
        post(proxy, headers={"authorization": f"Bearer {KEY}"}, messages=secret, max_tokens=32000)
    assert "action_call" in file.read_text()
    assert not any(word in file.read_text() for word in (KEY[-12:], "SECRET", "weather"))
    assert file.stat().st_mode & 0o077 == 0


def test_two_proxies_keep_and_use_each_others_lessons(start, script, file):
    with start() as first, start() as second, ThreadPoolExecutor(2) as pool:
        models = [f"m{number}" for number in range(8)]
        proxies = [first, second] * 4
        list(pool.map(lambda proxy, model: chat(proxy, False, model=model), proxies, models))
        assert sorted(key.model for key in profile_file.read(file)) == models
        assert probes_for_one_call(second, script, model="m0") == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_text(file.read_text()[:60]),
        lambda file: file.write_text(file.read_text().replace("action_call", "no tag")),
        lambda file: file.write_bytes(b"\xff\x00"),
    ],
    ids=["cut", "a wrong value", "not text"],
)
def test_a_damaged_file_costs_a_probe_and_is_replaced(start, script, file, damage):
    with start() as proxy:
        probes_for_one_call(proxy, script)
        damage(file)
    with start() as proxy:
        assert probes_for_one_call(proxy, script) > 0
        assert "it is damaged" in proxy.log()
    assert len(profile_file.read(file)) == 1


@pytest.mark.parametrize(
    "spoil",
    [lambda file: file.mkdir(), lambda file: file.write_text('{"version": 2}')],
    ids=["folder", "newer"],
)
def test_a_file_that_may_not_be_written_costs_one_probe_and_is_left_alone(start, script, file, spoil):
    spoil(file)
    before = file.stat().st_mtime_ns
    with start() as proxy:
        assert [probes_for_one_call(proxy, script) > 0 for _ in range(2)] == [True, False]
        assert proxy.log().count("It costs a probe") == 1
    assert file.stat().st_mtime_ns == before


def test_a_crash_in_mid_write_leaves_the_old_file(start, script, file, monkeypatch):
    with start() as proxy:
        probes_for_one_call(proxy, script)
    before = profile_file.read(file)

    def crash(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.replace", crash)
    with pytest.raises(KeyboardInterrupt):
        profile_file.update(file, {key: {} for key in before})
    assert profile_file.read(file) == before != {}


def test_an_entry_expires(start, script, file):
    with start("--set", "toolemu_verdict_ttl=1000") as proxy:
        probes_for_one_call(proxy, script)
    with pytest.MonkeyPatch.context() as patch:
        later = time.time() + 1001
        patch.setattr("time.time", lambda: later)
        assert profile_file.read(file) == {}
    assert len(profile_file.read(file)) == 1


def test_profiles_shows_why_and_forgets_also_for_a_running_proxy(start, script, tmp_path):
    def profiles(*arguments):
        return toolemu("profiles", "--confdir", tmp_path, *arguments).output

    with start() as proxy:
        for model in ("kept", "forgotten"):
            probes_for_one_call(proxy, script, model=model)
        assert all(
            words in profiles() for words in ("tag=action_call", "without its tags", "max_tokens=8192")
        )
        profiles("--forget", "forgot")
        assert ("kept" in profiles(), "forgotten" in profiles()) == (True, False)
        assert probes_for_one_call(proxy, script, model="kept") == 0
        assert probes_for_one_call(proxy, script, model="forgotten") > 0


def test_rules_in_config_yaml_win_over_what_is_learnt(start, script, tmp_path):
    with start() as proxy:
        probes_for_one_call(proxy, script)
    (tmp_path / "config.yaml").write_text("toolemu_profile:\n  - {host: 127.0.0.1, max_tokens: 77}\n")
    with start() as proxy:
        probes_for_one_call(proxy, script)
    assert script.accepted[-1].json["max_tokens"] == 77


def test_several_gateways_have_a_profile_each(gateway, script, tmp_path):
    healthy = AwkwardGateway()
    with ScriptedGateway(healthy) as other:
        ports = {gateway: free_port(), other: free_port()}
        modes = [f"--mode=reverse:{each.url}@{port}" for each, port in ports.items()]
        with running_proxy("--set", f"confdir={tmp_path}", *modes):
            for port in ports.values():
                listener = SimpleNamespace(url=f"http://127.0.0.1:{port}")
                assert calls_of(chat(listener, False)) == RIGHT
    assert [b"action_call" in each.accepted[-1].body for each in (script, healthy)] == [True, False]


def test_what_cannot_be_healed_is_captured_and_marked(tmp_path):
    marks = tmp_path / "marks.py"
    marks.write_text("def response(flow):\n    print('marked', flow.marked)\n")
    options = ["--set", f"confdir={tmp_path}", "--set", f"toolemu_capture={tmp_path}/drift", "-s", str(marks)]
    with (
        ScriptedGateway(lambda request: chat_answer(request.json, "Hello.")) as gateway,
        running_proxy(*options, upstream=gateway.url) as proxy,
    ):
        assert chat(proxy, False).message.content == "Hello."
        assert eventually(lambda: "marked :warning:" in proxy.log())
        assert f"toolemu probe {gateway.url}/v1 --model m" in proxy.log()
    [captured] = (tmp_path / "drift").iterdir()
    assert load(captured).outcome.unhealed


CLIENT = """
import json, os, urllib.request as web
body = {"model": "claude-haiku", "messages": [{"role": "user", "content": "Hi"}]}
body["tools"] = [{"type": "function", "function": {"name": "weather", "description": "By city."}}]
reply = json.load(web.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()))
assert reply["choices"][0]["message"]["tool_calls"]
"""


def test_run_sends_every_request_to_one_model_and_probes_only_once(gateway, script, tmp_path):
    command = [sys.executable, "-m", "toolemu", "run", "--set", f"confdir={tmp_path}", "--model", "qwen"]
    environment = {"HOME": str(tmp_path), "OPENAI_BASE_URL": f"{gateway.url}/v1"}
    counts = []
    for _ in range(2):
        script.accepted.clear()
        subprocess.run([*command, "--", sys.executable, "-c", CLIENT], env=environment, check=True)
        assert {request.json["model"] for request in script.accepted} == {"qwen"}
        counts.append(len(script.accepted))
    assert counts[0] > counts[1] == 1


def test_eval_scores_the_model_and_not_a_gateway_that_can_be_healed(gateway, script, tmp_path):
    script.model = lambda prompt: weather_model(prompt).replace("Oslo & <Bergen>", "Paris")
    options = ["--model", "m", "--only", "weather", "--set", f"confdir={tmp_path}"]
    result = toolemu("eval", f"{gateway.url}/v1", *options)
    assert (result.exit_code, "refuse" in result.output) == (0, False)
