"""Capture, through a real mitmdump and a scripted gateway."""

import gzip
import json
import resource
import shutil
import stat
import subprocess
import threading
from dataclasses import replace

import psutil
import pytest

from tests.support import workbench
from tests.support.clients import HTTP, eventually
from tests.support.programs import BARE_MITMDUMP, MITMDUMP
from tests.support.record_flows import BROKEN, HERMES, OSLO, chat, ended, messages, responses
from tests.support.replies import block, chunk, error, sse
from tests.support.workbench import KEY, fixture, load, send, toolemu
from toolemu.capture import flowfile, folder
from toolemu.lab.gateway import SSE, Answer
from toolemu.proxy.launch import LaunchError, running_proxy

capture = workbench.capture


@pytest.fixture
def start(upstream, confdir):
    def started(*arguments, **options):
        settings = [f"--set=toolemu_{name}={value}" for name, value in {"mode": "emulate", **options}.items()]
        return running_proxy(f"--set=confdir={confdir}", *settings, *arguments, upstream=upstream.url)

    return started


def test_only_drift_is_saved_and_all_of_it_by_exit(start, upstream, tmp_path):
    replies = {
        "clean": [OSLO],
        "hermes": [HERMES],
        "repair": [block("weather", city="Oslo", days="2")],
        "malformed": [BROKEN, OSLO],
        "reask": ["", OSLO],
        "unreadable": [Answer(b"<html>", 200)],
        "unauthorised": [error(401, "no")],
    }
    with start(capture=tmp_path / "new") as proxy:
        for model, reply in replies.items():
            upstream.say(*reply)
            send(proxy, chat(), f"../{model}")
    files = sorted((tmp_path / "new").iterdir())
    assert [file.name.split("_")[2] for file in files] == list(replies)[1:-1]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o700
    assert toolemu("replay", "--rechunk", tmp_path).output.endswith("5 ok\n")


def test_a_file_is_the_clients_flow_and_one_for_each_attempt(capture, upstream, confdir):
    second = b"".join(ended(OSLO))
    upstream.say(BROKEN, Answer([second], 200, SSE))
    file = capture(chat())
    client, *attempts = flowfile.read_flows(file)
    assert "tools" in client.request.json()
    assert b"tool_calls" in client.response.content
    assert [flow.request.content for flow in attempts] == [request.body for request in upstream.requests]
    assert attempts[1].response.raw_content == second
    assert sum(attempts[1].metadata["toolemu"]["chunks"]) == len(second)
    command = [BARE_MITMDUMP, "-n", "-r", file, f"--set=confdir={confdir}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("<< 200") == 3


def gzipped_refusal(message):
    body = gzip.compress(json.dumps({"error": {"message": message}}).encode())
    return Answer(body, 401, {"content-encoding": "gzip"})


@pytest.mark.parametrize(
    "reply",
    [
        Answer(ended(OSLO), 200, {**SSE, "set-cookie": "id=from-the-vendor", "x-echo": KEY}),
        error(401, f"Incorrect key: {KEY}, or in-the-query"),
        Answer(json.dumps({"error": KEY}).replace("/", r"\/").encode(), 401),
        gzipped_refusal(f"Incorrect key: {KEY}"),
        sse(chunk({"content": "Hm"}), {"error": {"message": f"{KEY} has expired"}}),
    ],
    ids=["headers", "error", "escaped", "gzip", "in a stream"],
)
def test_no_credential_is_saved(capture, upstream, reply):
    upstream.say(reply)
    headers = {"cookie": "session=in-the-cookie", "x-goog-api-key": "in-the-header"}
    request = chat(messages=[{"role": "user", "content": f"My key is {KEY}."}])
    file = capture(request, headers, "?api-version=7&key=in-the-query")
    flows = flowfile.read_flows(file)
    saved = file.read_bytes() + b"".join(flow.response.content for flow in flows)
    for secret in (b"0123456789abcdefghij", b"in-the-", b"from-the-vendor"):
        assert secret not in saved
    assert flows[0].request.query["api-version"] == "7"
    assert upstream.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert toolemu("replay", file).exit_code == 0


def test_no_credential_of_a_path_or_a_body_is_saved_or_embedded(start, upstream, tmp_path):
    upstream.say(BROKEN, HERMES)
    path, body = responses(api_key="in-the-body")
    body["tools"].append({"type": "mcp", "authorization": "in-the-tool", "headers": {"x": "in-the-tool"}})
    with start("-w", str(tmp_path / "own"), capture=tmp_path) as proxy:
        send(
            proxy,
            (f"/in-the-path{path}", body),
            headers={"x-bf-vk": "in-the-header"},
            query="?a=in-the-query",
        )
    [file], [live] = tmp_path.glob("*.flow"), flowfile.read_flows(tmp_path / "own")
    assert b"in-the-" not in file.read_bytes() + live.metadata["toolemu"]["file"]
    assert toolemu("replay", file, tmp_path / "own").output.endswith("2 ok\n")


def test_a_key_that_translation_moved_is_not_saved(capture, upstream):
    upstream.chat_only = True
    upstream.say(OSLO)
    file = capture(messages(), {"authorization": "", "x-api-key": "anthropic-dummy"})
    assert b"anthropic-dummy" not in file.read_bytes()
    assert [leg.role for leg in load(file).upstream] == ["abandoned", "probe", "probe", "attempt"]


def test_the_cap_deletes_the_oldest_captures_and_nothing_else(start, upstream, tmp_path):
    others = [shutil.copy(fixture("reask-schema"), tmp_path / name) for name in ("0.flow", "notes.txt")]
    upstream.say(HERMES)
    with start(capture=tmp_path, capture_max_bytes=30_000) as proxy:
        for number in range(12):
            send(proxy, chat(stream=False), f"m{number}")
        send(proxy, chat(messages=[{"role": "user", "content": "x" * 40_000}]))
        assert eventually(lambda: "larger than toolemu_capture_max_bytes" in proxy.log())
    kept = sorted(set(tmp_path.iterdir()) - set(others))
    assert 15_000 < sum(file.stat().st_size for file in kept) <= 30_000
    assert [file.name.split("_")[1] for file in kept] == [f"m{n}" for n in range(12 - len(kept), 12)]
    assert all(file.exists() for file in others)


def test_a_failing_disk_fails_no_request_and_leaves_no_part(start, upstream, tmp_path):
    upstream.say(HERMES)
    with start(capture=tmp_path) as proxy:
        psutil.Process(proxy.process.pid).rlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        assert "tool_calls" in send(proxy, chat(messages=[{"role": "user", "content": "x" * 40_000}])).text
        assert eventually(lambda: "was not captured: File too large" in proxy.log())
        assert not list(tmp_path.iterdir())
        tmp_path.rmdir()
        send(proxy, chat(stream=False))
    assert len(list(tmp_path.iterdir())) == 1


def test_a_hung_disk_costs_bounded_memory(tmp_path, monkeypatch, caplog):
    disk, write = threading.Event(), flowfile.write_privately
    monkeypatch.setattr(flowfile, "write_privately", lambda *arguments: disk.wait() and write(*arguments))
    writer, small = folder.CaptureFolder(tmp_path, 1 << 30), load(fixture("dialect-bare"))

    def of_size(mebibytes):
        request = replace(small.client.request, body=b"x" * (mebibytes << 20))
        return replace(small, client=replace(small.client, request=request))

    for transcript in [of_size(20)] * 10 + [small] * 200:
        writer.save(transcript, "large" if transcript is not small else "small")
    assert caplog.text.count("not keeping up") == 1
    disk.set()
    assert eventually(lambda: len(list(tmp_path.glob("*_small_*"))) == 200)
    writer.save(of_size(20), "later")
    writer.close()
    assert [len(list(tmp_path.glob(f"*_{cause}_*"))) for cause in ("large", "later")] == [3, 1]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"capture": __file__}, "is not a folder that can be written to"),
        ({"capture_all": "true"}, "needs a folder"),
    ],
)
def test_an_unusable_folder_stops_the_start(start, options, complaint):
    with pytest.raises(LaunchError, match=complaint), start(**options):
        pass


def test_a_users_own_flow_file_keeps_its_flows_and_replays(start, upstream, tmp_path, confdir):
    file = tmp_path / "own.flow"
    with start("-w", str(file)) as proxy:
        upstream.say(block("weather", city="Oslo", days="2"), BROKEN, HERMES)
        send(proxy, chat())
        send(proxy, chat(stream=False))
        HTTP.get(f"{proxy.url}/health")
    flows = flowfile.read_flows(file)
    assert [flowfile.role_of(flow) for flow in flows] == ["live", "live", ""]
    assert KEY not in str([flow.metadata for flow in flows])
    assert toolemu("replay", file).output.endswith("1 ok\n")
    assert "holds 2 exchanges" in toolemu("show", file, "--raw", 1).output

    command = [*MITMDUMP, "-n", "-r", file, "--flow-detail=4", f"--set=confdir={confdir}"]
    viewed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Attempt 2: the raw reply" in viewed
    assert "⟦<tool_call>⟧" in viewed
