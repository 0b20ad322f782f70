"""`toolemu show`, and the same text as a content view in a real mitmweb."""

import re
import shutil
from dataclasses import replace

from tests.support import workbench
from tests.support.clients import HTTP, eventually
from tests.support.programs import free_port
from tests.support.record_flows import BROKEN, HERMES, chat
from tests.support.workbench import fixture, send, toolemu
from toolemu.lab.gateway import SSE, Answer
from toolemu.profile import Profile
from toolemu.proxy.launch import running_proxy

capture = workbench.capture


def test_the_sections_of_a_reask():
    output = toolemu("show", fixture("reask-malformed")).output
    assert re.findall(r"^── ([\w' :]+?) [(─]", output, re.MULTILINE) == [
        "The client's request",
        "Attempt 1: the prompt as sent",
        "Attempt 1: the raw reply",
        "Attempt 2: the prompt as sent",
        "Attempt 2: the raw reply",
        "Delivered",
    ]
    assert '⟦<function_call>⟧{"name": "weather", "arguments": {"city": }}⟦</function_call>⟧' in output
    assert output.count("│ Weather in Oslo?") == 2  # the second prompt shows only what it adds
    assert output.endswith('│ weather({"city": "Oslo"})\nfinish    tool_calls\n')


def test_a_folder_is_searched_and_an_unusable_file_hides_no_other(tmp_path):
    assert "holds no .flow file" in toolemu("show", tmp_path).output
    (tmp_path / "inner").mkdir()
    files = [shutil.copy(fixture(name), tmp_path / "inner") for name in ("dialect-bare", "dialect-glm")]
    result = toolemu("show", tmp_path)
    assert (result.exit_code, re.findall("^══ (.*)", result.stdout, re.MULTILINE)) == (0, files)
    assert "holds 2 exchanges" in toolemu("show", tmp_path, "--request").output
    (tmp_path / "broken.flow").write_text("x")
    result = toolemu("show", tmp_path)
    assert (result.exit_code, result.stdout.count("── Delivered")) == (2, 2)


def test_odd_code_points_are_named():
    output = toolemu("show", fixture("dialect-deepseek-v31"), color=True).output
    assert "\x1b[33m\x1b[1m⟦<｜tool▁sep｜>⟧" in output
    assert "U+FF5C FULLWIDTH VERTICAL LINE" in output
    assert "U+2581 LOWER ONE EIGHTH BLOCK" in output
    assert "U+00F8" not in output  # the ø of Tromsø


def test_model_text_stays_text(capture, upstream):
    upstream.say("\x1b]0;title\x07\x9b2J\r\u202e[bold]<tool_c\u0430ll>\n── Delivered \ud800")
    output = toolemu("show", capture(chat()), color=True).output
    assert "\\x1b]0;title\\x07\\x9b2J\\r\\u202e[bold]" in output
    assert re.sub(r"\x1b\[\d+m|\n", "", output).isprintable()
    assert "  │ ── Delivered \\ud800" in output
    assert "U+0430 CYRILLIC SMALL LETTER A" in output


def test_a_long_conversation_is_shortened_and_a_reply_never(capture, upstream):
    upstream.say("r" * 5000)
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"turn {n}: " + "x" * 5000} for n in range(21)]
    file = capture(chat(stream=False, messages=turns))
    short, full = (toolemu("show", file, *option).output for option in ([], ["--full"]))
    assert ["turn 9" in short, "turn 20" in short, "x" * 5000 in short, "r" * 5000 in short] == [
        False,
        True,
    ] * 2
    assert "turn 9: " + "x" * 5000 in full


def test_a_reply_that_cannot_be_read_is_shown_as_bytes(capture, upstream):
    upstream.say(Answer([b"data: {'python': True}\n\n"], 200, SSE))
    assert "│ data: {'python': True}" in toolemu("show", capture(chat())).output


def test_a_raw_reply_goes_into_parse(tmp_path):
    file, request = fixture("dialect-glm"), tmp_path / "request.json"
    request.write_text(toolemu("show", file, "--request").output)
    assert (
        "glm" in toolemu("parse", "--tools", request, input=toolemu("show", file, "--raw", 1).output).output
    )
    assert "has no attempt 2" in toolemu("show", file, "--raw", 2).output


def test_the_view_in_mitmweb(upstream, confdir):
    port, file = free_port(), fixture("reask-malformed")
    options = (f"web_port={port}", "web_open_browser=false", "web_password=dummy", f"confdir={confdir}")
    arguments = (
        "--web",
        "-r",
        str(file),
        "--set=toolemu_mode=emulate",
        *(f"--set={each}" for each in options),
    )

    def get(path):
        return HTTP.get(
            f"http://127.0.0.1:{port}/flows{path}", headers={"authorization": "Bearer dummy"}
        ).json()

    with running_proxy(*arguments, upstream=upstream.url) as proxy:
        assert eventually(lambda: "Web server listening" in proxy.log() and len(get("")) == 3)
        upstream.say(BROKEN, HERMES)
        send(proxy, chat())
        client, attempt, _, live = (flow["id"] for flow in get(""))
        shown = get(f"/{client}/response/content/auto.json")["text"]
        assert "── Attempt 2: the raw reply" in shown
        assert max(map(len, shown.splitlines())) <= 100
        assert get(f"/{attempt}/response/content/auto.json")["text"].startswith("data: {")
        assert get(f"/{attempt}/response/content/toolemu.json")["text"] == shown
        assert "⟦<tool_call>⟧" in get(f"/{live}/response/content/auto.json")["text"]


def test_a_tag_is_named_only_if_parse_would_need_to_be_told_of_it(tmp_path):
    usual = workbench.load(fixture("reask-malformed"))
    other = workbench.save(tmp_path / "other.flow", replace(usual, profile=Profile(tag="action_call")))
    assert "\ntag       action_call\n" in toolemu("show", other).output
    assert "\ntag " not in toolemu("show", fixture("reask-malformed")).output
