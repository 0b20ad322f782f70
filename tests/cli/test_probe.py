"""`toolemu probe`, against a scripted gateway with a scripted model behind it."""

import json
import re
import shlex
from dataclasses import dataclass, field

import pytest

from tests.support.clients import calls_of, chat
from tests.support.replies import block, error, native_chat
from tests.support.upstream import canary_name
from tests.support.workbench import toolemu
from toolemu.lab.gateway import Answer, chat_answer, json_answer
from toolemu.proxy.launch import running_proxy

DEEPSEEK = "<｜tool▁call▁begin｜>"


def obedient(prompt):
    order, _, line = prompt.partition("\n\n")
    if "write ( for each <" in order:
        return line.replace("<", "(").replace(">", ")")
    if "write < for each (" in order:
        return line.replace("(", "<").replace(")", ">")
    if order.startswith("Repeat"):
        return line
    if name := re.search(r'"name": "(check_\w+|\w*weather)"', prompt):
        tag = re.search(r"<(\w+_call)>", prompt)
        call = block(name[1], tag[1] if tag else "gone", **({} if "check" in name[1] else {"city": "Oslo"}))
        return re.sub("</?gone>", "", call)
    return word[1] if (word := re.search(r"Your name is (\w+)", prompt)) else "I cannot say."


@dataclass
class Gateway:
    inward: dict = field(default_factory=dict)  # patterns, and what each becomes
    outward: dict = field(default_factory=dict)
    model: object = obedient
    roles: tuple = ("system", "user")
    has_json_mode: bool = False
    counts_tokens: bool = True

    def __call__(self, request):
        body = request.json
        if self.has_json_mode and "response_format" in body:
            return '{"answer": 1}'
        arrived = [message for message in body["messages"] if message["role"] in self.roles]
        prompt = rewritten(" ".join(message["content"] for message in arrived), self.inward)
        answer = chat_answer({**body, "messages": arrived}, rewritten(self.model(prompt), self.outward))
        return answer if self.counts_tokens else json_answer({**json.loads(answer.body), "usage": None})


def rewritten(text, rules):
    for pattern, replacement in rules.items():
        text = re.sub(pattern, replacement, text)
    return text


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def run(upstream, *options):
    return toolemu("probe", f"{upstream.url}/v1", "--model", "m", *options)


def report(upstream, gateway, *options):
    upstream.say(gateway)
    return json.loads(run(upstream, "--json", *options).stdout)


def ways(found):
    return {
        row["marker"]: tuple(row[way]["verdict"] for way in ("way_in", "way_out", "round_trip"))
        for row in found["markers"]
        if row["round_trip"]["verdict"] != "intact"
    }


@pytest.mark.parametrize(
    ("canary", "verdict", "options"),
    [
        (
            lambda request: native_chat(request.json, canary_name(request)),
            "native",
            ["toolemu_models=m=native"],
        ),
        (
            lambda request: error(400, "no tools") if "tools" in request.json else "No.",
            "refused",
            ["toolemu_models=m=emulate"],
        ),
        ("No.", "dropped", ["toolemu_models=m=emulate"]),
        (lambda request: block(canary_name(request)), "unparsed", ["toolemu_models=m=emulate"]),
        (error(402, "pay up"), "unknown", []),
    ],
)
def test_tools(upstream, stream, canary, verdict, options):
    def on_probe(request):
        if b"check_" not in request.body:
            return "OK"
        return canary(request) if callable(canary) else canary

    upstream.on_probe = on_probe
    gateway = Gateway(has_json_mode=True)

    def script(request):
        is_refused = verdict == "refused" and "tools" in request.json
        return error(400, "no tools") if is_refused else gateway(request)

    found = report(upstream, script, *["--stream"] * stream)
    assert (found["tools"]["verdict"], found["options"], ways(found)) == (verdict, options, {})
    assert (found["json_mode"]["verdict"], found["system_role"]["verdict"]) == ("works", "works")
    assert len(upstream.requests + upstream.probes) <= 16


def test_a_gateway_that_mangles_the_special_tokens(upstream):
    gateway = Gateway(
        inward={"</?tool_response>": "</think>"},
        outward={"<tool_call>": "<tool_call_invoke>", DEEPSEEK: "", "<think>.*</think>": ""},
    )
    assert ways(report(upstream, gateway)) == {
        "<tool_call>": ("intact", "rewritten", "rewritten"),
        "<tool_response>": ("rewritten", "intact", "rewritten"),
        "<think>": ("intact", "swallowed", "swallowed"),
        DEEPSEEK: ("intact", "swallowed", "swallowed"),
    }
    table = run(upstream).stdout
    assert "<tool_response> → </think>" in table
    assert re.search(
        r"^<tool_call> +intact +rewritten +rewritten +<tool_call> → <tool_call_invoke>$", table, re.M
    )


def test_a_marker_swallowed_on_the_way_in_or_refused(upstream):
    def gateway(request):
        is_refused = DEEPSEEK in request.json["messages"][0]["content"]
        return error(400, "special token") if is_refused else Gateway(inward={"</?tool_call>": ""})(request)

    assert ways(report(upstream, gateway)) == {
        "<tool_call>": ("swallowed", "intact", "swallowed"),
        DEEPSEEK: ("refused", "intact", "refused"),
    }


def test_a_weak_model_is_not_taken_for_a_mangling_gateway(upstream):
    found = report(upstream, Gateway(model=lambda prompt: re.sub("<.*?>", "", obedient(prompt))))
    assert list(ways(found).values()) == [("unclear",) * 3] * 6
    assert found["options"] == ["toolemu_models=m=emulate"]


def test_one_slip_is_no_verdict(upstream):
    slips = ["apple bread cheese"]
    gateway = Gateway(model=lambda prompt: slips.pop() if slips and "<think>" in prompt else obedient(prompt))
    assert (ways(report(upstream, gateway)), slips) == ({}, [])


def test_what_it_finds_is_saved_and_given_as_options(upstream, proxy_with, home):
    upstream.on_probe = gateway = Gateway(inward={"</?function_call>": ""}, roles=("user",))
    upstream.say(gateway)
    table = run(upstream, "--key", "dummy").stdout
    assert re.search(r"JSON mode +ignored.*\nsystem role +dropped", table)
    words = shlex.split(table.splitlines()[-1])
    options = dict(
        word.removeprefix("toolemu_").split("=", 1) for word in words if word.startswith("toolemu_")
    )
    assert options == {"models": "m=emulate", "profile": "model=m system_role=false tag=action_call"}
    upstream.probes.clear()
    with running_proxy("--set", f"confdir={home}/.mitmproxy", upstream=upstream.url) as remembering:
        for proxy in (remembering, proxy_with(**options)):
            assert calls_of(chat(proxy, False)) == [("weather", {"city": "Oslo"})]
    assert upstream.probes == []


def test_it_waits_out_a_rate_limit(upstream):
    limits = [error(429, "Slow down", **{"retry-after": "1"})]
    assert ways(report(upstream, lambda request: limits.pop() if limits else Gateway()(request))) == {}
    assert limits == []


@pytest.mark.parametrize(
    ("gateway", "verdict"),
    [
        (Gateway(model=lambda prompt: obedient(prompt.replace("Your name", ""))), "works"),
        (Gateway(roles=("user",), counts_tokens=False), "dropped"),
        (
            Gateway(model=lambda prompt: obedient(prompt.replace("Your name", "")), counts_tokens=False),
            "unclear",
        ),
    ],
)
def test_a_model_that_ignores_its_system_message(upstream, gateway, verdict):
    assert report(upstream, gateway)["system_role"]["verdict"] == verdict


def test_refused_features(upstream):
    def gateway(request):
        is_refused = "response_format" in request.json or request.json["messages"][0]["role"] == "system"
        return error(400, "not \x1b[2J supported") if is_refused else Gateway()(request)

    upstream.say(gateway)
    assert run(upstream).stdout.count("refused    HTTP 400: not \\x1b[2J supported") == 2


@pytest.mark.parametrize(
    ("reply", "options", "complaint"),
    [
        (error(401, "no"), [], "needs a key"),
        (error(401, "bad key sk-dummy"), ["--key", "sk-dummy"], "refused the key"),
        (error(404, "no such model"), [], "check the base URL"),
        (error(400, "streams only"), [], "a plain request for m failed: HTTP 400: streams only"),
        (Answer(b"<html>"), [], "did not answer with a chat completion"),
        ("OK", ["--tag", "<x>"], "--tag takes a bare name"),
    ],
)
def test_a_mistake_gets_one_line(upstream, monkeypatch, reply, options, complaint):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    upstream.on_probe = reply
    result = run(upstream, *options)
    [line] = result.output.strip().splitlines()
    assert (result.exit_code, complaint in line, "sk-dummy" in line) == (2, True, False), line
