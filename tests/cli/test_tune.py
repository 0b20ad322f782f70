"""`toolemu tune`, against a scripted gateway with a scripted model behind it."""

import json
import re

import pytest

from tests.support.clients import chat
from tests.support.replies import block, error, native_chat
from tests.support.upstream import canary_name
from tests.support.workbench import toolemu
from toolemu.lab.eval.report_half import REPORT
from toolemu.lab.tune.scores import Trial, clear_winner, ranked
from toolemu.lab.tune.tuner import SUITE
from toolemu.proxy import profile_file
from toolemu.proxy.launch import running_proxy

ANSWERS = {
    "Chicago": block("get_weather", city="Chicago", unit="fahrenheit"),
    "Lima": block("get_weather", city="Oslo") + block("get_weather", city="Lima"),
    "404": block("search_code", query="404", case_sensitive=True, max_results=5),
}


def is_raw(request):
    return b"<argument " in request.body


def knows_three(request):
    asked = request.json["messages"][1]["content"]
    return next((answer for word, answer in ANSWERS.items() if word in asked), "No.")


def prefers_raw(request):
    return knows_three(request) if is_raw(request) else "No."


@pytest.fixture
def tune(upstream, tmp_path):
    def run(*more, command="tune"):
        url = f"{upstream.url}/v1"
        return toolemu(command, url, "--model", "m", "--key", "dummy", "--confdir", tmp_path, *more)

    return run


def saved_styles(confdir):
    entries = profile_file.read(profile_file.path_in(confdir))
    return [lessons["style"].value for lessons in entries.values() if "style" in lessons]


def test_a_winner_is_saved_shown_and_used_unless_the_user_chooses(tune, upstream, tmp_path, stream):
    upstream.say(prefers_raw)
    assert "style=raw wins" in tune(*["--stream"] * stream).stdout
    assert re.search(r"style=raw +toolemu tune.* raw 3 ", toolemu("profiles", "--confdir", tmp_path).stdout)
    for options, uses_raw in (([], True), (["--set", "toolemu_profile=style=json"], False)):
        with running_proxy("--set", f"confdir={tmp_path}", *options, upstream=upstream.url) as proxy:
            chat(proxy, False)
        assert is_raw(upstream.requests[-1]) == uses_raw


def test_a_later_probe_keeps_the_winner(tune, upstream, tmp_path):
    upstream.say(prefers_raw)
    tune()
    upstream.say("No.")
    assert tune(command="probe").exit_code == 0
    assert saved_styles(tmp_path) == ["raw"]


def test_a_tie_saves_nothing(tune, upstream, tmp_path):
    upstream.say(knows_three)
    result = tune()
    assert (result.exit_code, "nothing is saved" in result.stdout) == (0, True)
    assert not profile_file.path_in(tmp_path).exists()


def test_it_bills_no_more_than_it_says_first(tune, upstream):
    def never_finishes(request):
        was_corrected = "'path' is a required" in json.dumps(request.json["messages"][-1])
        return block("read_file", **({"path": str(len(upstream.requests))} if was_corrected else {}))

    upstream.say(never_finishes)
    result = tune()
    most = int(re.search(r"at most (\d+) requests", result.output.splitlines()[0])[1])
    assert "not finished in 8 requests" in result.stderr
    assert most / 2 < len(upstream.requests) + len(upstream.probes) <= most


def test_an_endpoint_with_its_own_tools_is_tuned_only_on_request(tune, upstream, tmp_path):
    upstream.on_probe = lambda request: native_chat(request.json, canary_name(request))
    upstream.say(lambda request: "No." if "tools" in request.json else prefers_raw(request))
    assert "--emulate" in tune().stdout
    assert len(upstream.requests) == 1
    tune("--emulate")
    assert saved_styles(tmp_path) == ["raw"]


def test_a_refused_key_is_one_line(tune, upstream):
    upstream.on_probe = error(401, "Wrong key.")
    upstream.say(upstream.on_probe)
    result = tune()
    assert (result.exit_code, "refused the key" in result.stderr) == (2, True)


def test_a_failed_request_counts_against_no_style(tune, upstream, tmp_path):
    def fails_three(request):
        answer = knows_three(request)
        return answer if is_raw(request) or answer == "No." else error(500, "Busy.")

    upstream.say(fails_three)
    assert f"of {len(SUITE) - 3}" in tune().stdout
    assert saved_styles(tmp_path) == []


@pytest.mark.parametrize(
    ("in_json", "in_raw", "harmful_in_raw", "winner"),
    [(2, 5, 0, "raw"), (3, 5, 0, None), (2, 9, 1, None), (8, 5, 0, "json")],
)
def test_a_clear_winner(in_json, in_raw, harmful_in_raw, winner):
    trials = [
        Trial(style, str(task), None if task < finished else "wrong", harmful, 1, is_void=False)
        for style, finished, harmful in (("json", in_json, 0), ("raw", in_raw, harmful_in_raw))
        for task in range(12)
    ]
    assert clear_winner(ranked(trials)) == winner


def test_the_suite_leaves_the_report_half_alone():
    assert len(SUITE) == 12
    assert not {task.name for task in SUITE} & {task.name for task in REPORT}
