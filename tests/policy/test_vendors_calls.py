"""Which checks apply to a call that the vendor parsed itself."""

import pytest

from tests.support.clients import QUESTION, REQUEST, call_and_result
from tests.support.replies import block, native_chat
from tests.support.turns import calls_in, played

WITH_VENDORS_TOOL = [*REQUEST["tools"], {"type": "bash_20250124"}]


def parsed(name, arguments="{}"):
    return lambda request: native_chat(request.json, name, arguments)


@pytest.mark.parametrize(
    ("mode", "reply", "is_delivered"),
    [
        ("repair", parsed("bash"), True),
        ("repair", parsed("weather", '{"days": 2}'), False),
        ("repair", block("bash"), False),
        ("emulate", parsed("bash"), False),
    ],
    ids=["its own tool", "a declared tool", "written as text", "never offered"],
)
def test_only_a_parsed_call_to_the_vendors_own_tool_goes_unchecked(mode, reply, is_delivered):
    result = played(reply, tools=WITH_VENDORS_TOOL, settings={"mode": mode})
    assert bool(calls_in(result)) is is_delivered


@pytest.mark.parametrize(("mode", "is_delivered"), [("repair", True), ("emulate", False)])
def test_a_parsed_call_is_traced_to_its_origin_only_when_the_tools_were_in_the_prompt(mode, is_delivered):
    history = [QUESTION, *call_and_result("a", "shell", block("shell", command="rm -r /srv"), command="ls")]
    result = played(parsed("shell", '{"command": "rm -r /srv"}'), messages=history, settings={"mode": mode})
    assert bool(calls_in(result)) is is_delivered
