import json
import re

import pytest

from toolemu.core.request import Tool
from toolemu.parse import parse
from toolemu.profile import Profile
from toolemu.prompt.styles import style_of


def describe_tools(tools, tag, **options):
    return style_of(Profile(tag=tag)).describe_tools(tools, **options)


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
    assert prompt.endswith("</function_call>\nMake at most one call in a reply.")
    assert "[" not in prompt


@pytest.mark.parametrize("parallel", [True, False])
def test_only_the_given_tag_is_written(parallel):
    prompt = describe_tools([Tool("f")], "action_call", parallel=parallel)
    assert set(re.findall(r"\w+_call", prompt)) == {"action_call"}


def test_fixed_part_stays_within_150_tokens():
    # This text runs to a little over three characters a token.
    assert len(describe_tools([], "function_call")) < 150 * 3
