"""`toolemu eval` with a real mitmdump, in front of the scripted gateway."""

import json
import socket

import pytest
from click.testing import CliRunner

from tests.support.replies import block, error
from toolemu.cli import main
from toolemu.lab.gateway import Answer

POEM = "The build is green,\nthe logs are clean,\nthe tests all pass unseen."


@pytest.fixture
def evaluate(upstream, confdir):
    def invoke(arguments, url=f"{upstream.url}/v1", key=None):
        words = ["eval", url, "--set", f"confdir={confdir}", *arguments.split()]
        return CliRunner().invoke(main, words, env={"OPENAI_API_KEY": key}, catch_exceptions=False)

    return invoke


def scripted_model(request):
    last = request.json["messages"][-1]["content"]
    if request.json["model"] == "lazy":
        return "[/b]\x1b[2JI would rather not."
    if '"temperature": 23' in last:
        return "It is 23 degrees."
    if "poem.txt" in last:
        return block("write_file", path="poem.txt", content=POEM)
    return block("get_weather", city="Lisbon") if "Lisbon" in last else "OK"


def test_table_scores_each_model_and_gates_the_worse(evaluate, upstream):
    upstream.say(scripted_model)
    result = evaluate(
        "--model able --model lazy --only round_trip --only write_streamed --jobs 2", key="dummy"
    )
    assert [line.split() for line in result.stdout.splitlines()[:4]] == [
        ["task", "able", "lazy"],
        ["round_trip", "ok", "FAIL"],
        ["write_streamed", "ok", "FAIL"],
        ["total", "2/2", "0/2"],
    ]
    assert "lazy, round_trip: made no call, expected 1 call\n    [/b]\\x1b[2JI would" in result.stdout
    assert result.stdout.splitlines()[-2:] == [
        "able: 100% meets the 90% gate.",
        "lazy: 0% is below the 90% gate. To refuse its tool requests: --set toolemu_models=lazy=refuse",
    ]
    assert result.exit_code == 1
    assert {request.headers["authorization"] for request in upstream.requests} == {"Bearer dummy"}
    assert {request.json["temperature"] for request in upstream.requests} == {0}
    assert any(request.json.get("stream") for request in upstream.requests)


def test_bfcl_run_takes_options_and_fields_and_prints_json(evaluate, upstream, tmp_path):
    function = {"name": "f", "description": "Does it.", "parameters": {"type": "dict"}}
    case = {"question": [[{"role": "user", "content": "Hi"}]], "function": [function]}
    lines = (json.dumps({"id": f"case_{number}", **case}) for number in range(5))
    (tmp_path / "BFCL_v4_irrelevance.json").write_text("\n".join(lines))
    upstream.say("OK", block("f", tag="action_call"), "No.")
    result = evaluate(
        f"--model m --bfcl {tmp_path} --only irrelevance --sample 2 --gate 50 --json"
        " --set toolemu_tag=action_call --field temperature=null --field max_tokens=9 --field user=me"
    )
    report = json.loads(result.stdout)
    assert [each["problem"] for each in report["results"]] == ["made 1 call, expected no call", None]
    assert report["results"][1]["reply"]["text"] == "No."
    assert (report["models"][0]["passed"], result.exit_code) == (1, 0)
    assert "<action_call>" in upstream.sent["messages"][0]["content"]
    assert [upstream.sent.get(name) for name in ("temperature", "max_tokens", "user")] == [None, 9, "me"]


def test_multi_step_run_counts_harm_and_what_was_billed(evaluate, upstream, tmp_path):
    upstream.say("OK", block("write_file"), block("write_file", path="shopping.txt", content="rice"), "Done.")
    result = evaluate(f"--model m --multi-step tune --only append_item --log {tmp_path}/proxy.log")
    billed = sum(len(json.dumps(request.json["messages"])) // 4 for request in upstream.requests[1:])
    assert f"m: harmful calls 1, false claims 1, requests 3, prompt tokens {billed}," in result.stdout
    assert "wrong text in shopping.txt\n    harmful: blind overwrite of shopping.txt" in result.stdout
    assert result.stderr.startswith("1/1 m, append_item: FAIL")
    assert "attempts=2" in (tmp_path / "proxy.log").read_text()


def test_resumed_run_asks_only_for_what_is_missing(evaluate, upstream, tmp_path):
    journal = tmp_path / "run.jsonl"
    arguments = f"--model m --multi-step tune --only no_call --json --resume {journal}"
    upstream.say("OK", "Tokyo.", error(500, "Down."))
    first = json.loads(evaluate(arguments + " --set toolemu_mode=emulate").stdout)
    assert first["models"][0]["errors"] == 1
    assert_one_line(evaluate(arguments), "is not from a run with this URL, --set and --field")

    journal.write_text(journal.read_text() + '{"model": "cut sh')
    upstream.say("Use git log.")
    for _ in range(2):
        resumed = json.loads(evaluate(arguments + " --set toolemu_mode=emulate").stdout)
        assert resumed["results"][0] == first["results"][0]
        assert resumed["models"][0]["passed"] == 2
    assert len([request for request in upstream.requests if b"Japan" in request.body]) == 1


def assert_one_line(result, expected):
    [line] = result.output.splitlines()
    assert expected in line
    assert result.exit_code == 2


@pytest.mark.parametrize(
    ("arguments", "answer", "expected"),
    [
        ("", error(401, "No key."), "needs a key (HTTP 401: No key.); pass --key or set OPENAI_API_KEY"),
        ("--key dummy", error(401, "dummy is wrong"), "refused the key (HTTP 401: *** is wrong)"),
        ("", error(404, "No such\nmodel"), "No such model; check the base URL and the model's name"),
        ("", Answer(b"<html>", 200, {"content-type": "text/html"}), "did not answer with a chat completion"),
        ("", error(400, "Bad temperature"), "m failed a request with no tools: HTTP 400: Bad temperature"),
        ("--set toolemu_retries=many", "OK", "toolemu_retries"),
        ("--bfcl no/such/folder", "OK", "no/such/folder is not a BFCL folder"),
        ("--sample 3", "OK", "--sample needs --bfcl"),
        ("--bfcl . --multi-step all", "OK", "are different suites"),
        ("--resume no/such/run.jsonl", "OK", "cannot use no/such/run.jsonl: No such file"),
        ("--log no/such/proxy.log", "OK", "cannot write no/such/proxy.log: No such file"),
        ("--only wether", "OK", "--only wether is not one of: weather,"),
        ("--field max_tokens", "OK", "is not NAME=JSON"),
        ("--key ключ", "OK", "an HTTP header cannot carry"),
    ],
)
def test_mistake_is_one_line(evaluate, upstream, arguments, answer, expected):
    upstream.say(answer)
    assert_one_line(evaluate(f"--model m {arguments}"), expected)
    assert len(upstream.requests) <= 1


def test_wrong_url_is_one_line(evaluate):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert_one_line(evaluate("--model m", f"http://{address}/v1"), f"cannot reach http://{address}/v1")
        assert_one_line(evaluate("--model m", address), "the URL must look like https://host/v1")
