"""`toolemu replay`. It has to fail when the result changes, and only then."""

import shutil
import socket
from dataclasses import replace

import pytest
from mitmproxy import io
from mitmproxy.test import tflow

from tests.support import workbench
from tests.support.clients import HTTP, eventually, fresh_model
from tests.support.record_flows import BROKEN, HERMES, OSLO, chat, frames, ollama
from tests.support.replies import block, error, native_chat
from tests.support.upstream import canary_name, drops_tools
from tests.support.workbench import FLOWS, fixture, load, save, toolemu
from toolemu.capture import flowfile
from toolemu.lab.gateway import SSE, Answer
from toolemu.prompt.styles import Style
from toolemu.wire.sse import PayloadSplitter

capture = workbench.capture


def with_reply_edited(file, old, new):
    """The transcript, as if the vendor had sent other bytes."""
    transcript = load(file)
    last = transcript.upstream[-1]
    assert old in last.body
    edited = replace(last, chunks=(last.body.replace(old, new),))
    return replace(transcript, upstream=(*transcript.upstream[:-1], edited))


def write_flows(path, flows):
    with path.open("wb") as file:
        for flow in flows:
            io.FlowWriter(file).add(flow)
    return path


@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("api-ollama-plain", b"Let me look", b"Hi \\u009b", '+text: "Hi \\x9b.\\n"'),
        ("api-messages-plain", b'\\": 2', b'\\": 3', '+call: weather({"city":"Tromsø","days":3})'),
        ("api-responses-plain", b'"input_tokens": ', b'"input_tokens": 9', '+usage: {"input_tokens": 9'),
        ("api-responses-streamed", b'"l is"', b'"l  is"', '+reasoning: "A call  is needed."'),
        ("api-messages-streamed", b'"l is"', b'"l  is"', '+reasoning: "A call  is needed."'),
        ("wire-split-emoji", b'"stop"', b'"length"', "+finish: length"),
        ("wire-stream-for-json", b'{"id"', b'{"error": "no", "id"', "+error: upstream_error"),
    ],
)
def test_a_changed_result_fails_until_it_is_accepted(tmp_path, name, old, new, line):
    file = save(tmp_path / "a.flow", with_reply_edited(fixture(name), old, new))
    failed = toolemu("replay", file)
    assert (failed.exit_code, line in failed.output) == (1, True), failed.output
    assert toolemu("replay", "--update", file).output.endswith("1 updated\n")
    assert toolemu("replay", file).exit_code == 0


def test_the_digits_of_a_number_count(capture, upstream, tmp_path):
    upstream.say(
        '<function_call>{"name": "weather", "arguments": {"city": "Oslo", "x": 1.10}}</function_call>'
    )
    file = save(tmp_path / "a.flow", with_reply_edited(capture(ollama(stream=False)), b"1.10", b"1.1"))
    assert "-number: 1.10" in toolemu("replay", file).output


def test_a_custom_tools_text_counts(capture, upstream, tmp_path, stream):
    upstream.say(block("sql", input="SELECT ¶"))
    file = capture(chat(stream, tools=[{"type": "custom", "custom": {"name": "sql"}}]))
    edited = save(tmp_path / "a.flow", with_reply_edited(file, b"\\u00b6", b"1"))
    assert '+call: sql({"input":"SELECT 1' in toolemu("replay", edited).output


def test_fewer_attempts_fail_and_an_update_drops_the_rest(tmp_path):
    transcript = load(fixture("reask-schema"))
    file = save(tmp_path / "a.flow", replace(transcript, upstream=(transcript.upstream[1],) * 2))
    assert "-attempts: 2\n    +attempts: 1" in toolemu("replay", file).output
    assert toolemu("replay", "--update", file).exit_code == 0
    assert (len(flowfile.read_flows(file)), load(file).outcome.reasks) == (2, [])


def test_more_attempts_cannot_be_accepted(tmp_path):
    transcript = load(fixture("reask-schema"))
    file = save(tmp_path / "a.flow", replace(transcript, upstream=transcript.upstream[:1]))
    before = file.read_bytes()
    result = toolemu("replay", "--update", file)
    assert (result.exit_code, file.read_bytes()) == (1, before)
    assert "never recorded" in result.output


def test_neither_the_prompts_wording_nor_a_network_matters(monkeypatch):
    monkeypatch.setattr(Style, "describe_tools", lambda _, listing, **__: f"Quite another prompt. {listing}")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("replay went online"))
    assert toolemu("replay", FLOWS).exit_code == 0


def test_rechunk_finds_a_fault_that_the_recorded_split_hides(monkeypatch):
    feed = PayloadSplitter.feed
    monkeypatch.setattr(PayloadSplitter, "feed", lambda self, data: feed(self, b"" if data == b" " else data))
    assert toolemu("replay", fixture("api-ollama-plain")).exit_code == 0
    result = toolemu("replay", "--rechunk", fixture("api-ollama-plain"))
    assert (result.exit_code, "byte by byte" in result.output) == (1, True)


def native_canary(request):
    return native_chat(request.json, canary_name(request))


def test_probes_and_abandoned_attempts_are_passed_over(capture, upstream):
    model = fresh_model()
    upstream.on_probe = native_canary
    upstream.say("Relayed.")
    relayed = capture(chat(), model=model, mode="auto")
    result = toolemu("replay", relayed)
    assert (result.exit_code, "nothing was replayed" in result.output) == (2, True)

    gone = error(400, "This model does not support tools.")
    upstream.on_probe = lambda request: gone if "tools" in request.json else drops_tools(request)
    upstream.say(gone, HERMES)
    changed = capture(chat(), model=model, mode="auto")
    assert [leg.role for leg in load(changed).upstream] == ["abandoned", "probe", "probe", "attempt"]
    assert toolemu("replay", relayed, changed).output.endswith("1 skipped, 1 ok\n")


def test_what_the_proxy_had_learnt_is_kept(capture, upstream):
    model, refusal = fresh_model(), error(400, "System role not supported")
    upstream.say(refusal, OSLO, refusal)
    assert toolemu("replay", capture(chat(), model=model), capture(chat(), model=model)).exit_code == 0


def stalled(request):
    def chunks():
        yield from frames("Let me look.")
        request.hung_up(20)

    return Answer(chunks(), 200, SSE)


def test_settings_and_silence_are_kept(capture, upstream):
    options = {"tag": "act", "retries": 0, "on_failure": "error", "timeout": 1, "models": "r-*=repair"}
    files = []
    for model, reply in [
        ("own-tag", block("weather", "act", city="Oslo")),
        ("e", BROKEN),
        ("t", stalled),
        ("r-1", HERMES),
    ]:
        upstream.say(reply)
        files.append(capture(chat(), model=model, **options))
    assert [load(file).outcome.error for file in files] == [
        "",
        "invalid_model_output",
        "upstream_timeout",
        "",
    ]
    assert toolemu("replay", "--rechunk", *files).output.endswith("4 ok\n")


def test_a_client_that_left_is_kept(proxy_with, upstream, confdir):
    proxy = proxy_with(mode="emulate", capture=confdir / "captures", capture_all="true")
    upstream.say(stalled)
    path, body = chat(model="left")
    with HTTP.stream("POST", proxy.url + path, json=body) as response:
        next(response.iter_bytes())
    [file] = eventually(lambda: list(confdir.glob("captures/*_left_*.flow")))
    assert load(file).outcome.error == "client_left"
    assert toolemu("replay", "--rechunk", file).exit_code == 0


def edited_notes(path, **notes):
    flows = flowfile.read_flows(fixture("dialect-hermes"))
    flows[0].metadata["toolemu"] |= notes
    write_flows(path, flows)


MISTAKES = {
    "cannot be read: No such file": lambda path: None,
    "is not a mitmproxy flow file": lambda path: path.write_text("hello"),
    "is cut short": lambda path: path.write_bytes(fixture("dialect-hermes").read_bytes()[:-99]),
    "holds no exchange": lambda path: path.touch(),
    "no exchange that toolemu recorded": lambda path: write_flows(path, [tflow.tflow(), tflow.ttcpflow()]),
    "lacks some of its upstream flows": lambda path: edited_notes(path, upstream=["gone"]),
    "has format version 2": lambda path: edited_notes(path, version=2),
    "damaged": lambda path: edited_notes(path, outcome={"api": "chat", "dialects": 3}),
}


@pytest.mark.parametrize("command", ["replay", "show", "scrub"])
@pytest.mark.parametrize("complaint", MISTAKES)
def test_an_unusable_file_gets_one_line(tmp_path, command, complaint):
    MISTAKES[complaint](tmp_path / "a.flow")
    result = toolemu(command, tmp_path / "a.flow")
    [line] = result.output.splitlines()
    assert (result.exit_code, complaint in line) == (2, True), line


def test_an_empty_folder_or_one_bad_file_is_no_pass(tmp_path):
    assert toolemu("replay", tmp_path).exit_code == 2
    shutil.copy(fixture("dialect-hermes"), tmp_path)
    (tmp_path / "bad.flow").touch()
    result = toolemu("replay", tmp_path)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (2, "1 unusable, 1 ok")


def test_an_update_loses_no_other_flow(tmp_path):
    file = save(tmp_path / "a.flow", with_reply_edited(fixture("api-ollama-plain"), b"look", b"see"))
    before = write_flows(file, [*flowfile.read_flows(file), tflow.tflow()]).read_bytes()
    assert (toolemu("replay", "--update", file).exit_code, file.read_bytes()) == (2, before)
