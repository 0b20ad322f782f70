import json
import re
from itertools import pairwise
from pathlib import Path

import pytest

from toolemu.core.request import Ask, PastCall, PastResult, Prose, Tool, Turn
from toolemu.core.work import at_once
from toolemu.parse import parse
from toolemu.profile import Profile
from toolemu.prompt.compose import compose
from toolemu.prompt.on_demand import catalogue_of
from toolemu.prompt.styles import STYLES, style_of


def describe_tools(tools, tag, **options):
    return style_of(Profile(tag=tag)).describe_tools(catalogue_of(tools, 0).text, **options)


def test_tools_keep_their_order_and_their_text_is_no_template():
    prompt = describe_tools([Tool("z", "{tag} {tools}"), Tool("a")], "function_call")
    assert prompt.splitlines()[1:3] == ['{"name": "z", "description": "{tag} {tools}"}', '{"name": "a"}']


def test_a_tool_that_changes_is_written_anew():
    for default in ("1", "1.0", "true", str(10**30)):
        tool = Tool("f", schema={"properties": {"x": {"default": json.loads(default)}}})
        assert f"- x (any, default {default})" in describe_tools([tool], "function_call")


def test_both_examples_are_calls_that_the_parser_takes_as_they_are():
    prompt = describe_tools([], "function_call")
    one, several = re.findall("<function_call>.*?</function_call>", prompt, re.DOTALL)
    several = several.replace("...", several.splitlines()[1].rstrip(","))
    calls = parse(one + several, [Tool("function_name")])
    assert [(call.dialect, call.repairs) for call in calls] == [("instructed", ())] * 3


def test_no_list_is_offered_to_a_client_that_takes_one_call():
    prompt = describe_tools([], "function_call", parallel=False)
    assert prompt.count("<function_call>") == 1
    assert "[" not in prompt


@pytest.mark.parametrize("parallel", [True, False])
def test_only_the_given_tag_is_written(parallel):
    prompt = describe_tools([Tool("f")], "action_call", parallel=parallel)
    assert set(re.findall(r"\w+_call", prompt)) == {"action_call"}


WEATHER = Tool(
    "get_weather",
    "Weather by city.",
    {"properties": {"city": {"type": "string", "description": "The city's name"}}, "required": ["city"]},
)


def conversation(*results):
    turns = [Turn("user", [Prose("Is it cold in Oslo?")])]
    for number, text in enumerate(results):
        call = PastCall(str(number), WEATHER.name, '{"city": "Oslo"}', number=number)
        turns += [Turn("assistant", [call]), Turn("user", [PastResult(call.id, call.name, text, call=call)])]
    return turns


def prompt_for(turns, **profile):
    composed = at_once(compose(Ask(turns, [WEATHER]), Profile(**profile)))
    return "\n\n".join(
        f"[{turn.role}]\n" + "\n\n".join(part.text for part in turn.parts) for turn in composed
    )


def test_the_default_prompt_is_the_snapshot_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/styles.md").read_text()
    assert prompt_for(conversation("4 °C")) == re.search("```text\n(.*?)\n```", manual, re.DOTALL)[1]


@pytest.mark.parametrize("style", STYLES)
def test_only_a_long_prompt_names_the_tools_again_after_its_results(style):
    prompts = (prompt_for(conversation(text), style=style) for text in ("cold", "cold " * 5000))
    endings = (prompt.rpartition("</function_result>")[2] for prompt in prompts)
    assert [WEATHER.name in ending for ending in endings] == [False, True]


@pytest.mark.parametrize("style", STYLES)
def test_reminders_leave_each_prompt_a_prefix_of_the_next(style):
    prompts = [prompt_for(conversation(*["cold " * 500] * rounds), style=style) for rounds in range(8)]
    assert all(later.startswith(earlier) for earlier, later in pairwise(prompts))


def test_the_default_style_adds_nothing_to_a_short_request():
    assert prompt_for(conversation()).endswith("[user]\nIs it cold in Oslo?")


def words_added_to(request, tool="read_file", **options):
    composed = at_once(compose(Ask([Turn("user", [Prose(request)])], [Tool(tool)], **options), Profile()))
    return composed[-1].prose.removeprefix(request)


@pytest.mark.parametrize(
    "request_text",
    [
        "Fix src/app.py.",
        "Summarise the README",
        "Which port? See app.ini.",
        "He is in my contacts file",
        "修改main.go的端口",
        "读取这个文件",
    ],
)
@pytest.mark.parametrize("tool", ["read_file", "Read", "mcp__fs__readTextFile"])
def test_a_request_about_a_file_is_followed_by_the_way_to_reach_it(request_text, tool):
    assert "<function_call>" in words_added_to(request_text, tool)


@pytest.mark.parametrize(
    "request_text",
    [
        "Write to kim.lee@corp.io",
        "Open https://corp.io/index.html",
        "Is example.com up?",
        "Name a city, e.g. Oslo. Is it over 3.5 degrees?",
        "What is math.gcd(4, 6)?",
        "Show my profile",
        "What is setup.py for?",
        "Explain what a package.json is for.",
        "Explain how a CSV file differs from Node.js streams.",
        "What does my app.py do?\n```\nprint(1)\n```",
    ],
)
def test_other_requests_are_left_as_they_are(request_text):
    assert not words_added_to(request_text)


def test_nobody_is_told_to_read_a_file_without_a_tool_for_it():
    assert not words_added_to("Fix src/app.py.", "read_inbox")
