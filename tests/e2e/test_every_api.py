"""One table of situations, run with each API's official SDK through a real mitmdump. The gateway is scripted.

Each runs streamed and plain, on an upstream of the client's own API and on one that has only Chat.
"""

from dataclasses import dataclass, field

import pytest

from tests.support.clients import fresh_model
from tests.support.replies import block, error, native_chat, text_answer
from tests.support.sdks import ERRORS, SESSIONS
from tests.support.upstream import canary_name
from toolemu.apis import APIS

OSLO, LIMA = block("weather", city="Oslo"), block("weather", city="Lima")
IN_OSLO, IN_LIMA = ("weather", {"city": "Oslo"}), ("weather", {"city": "Lima"})
BROKEN = '<function_call>{"name": "weather", "arguments": {"city": }}</function_call>'
AWKWARD = 'a "quoted" \\ <b>café</b> & 🌞\n'


LONG = block("weather", city="Oslo " * 100)


def at_the_limit(text):
    return lambda request: text_answer(request, text, cut=True)


def broken_off(text):
    def answer(request):
        whole = text_answer(request, text)
        body = whole.body
        whole.body = body[: len(body) // 2]
        return whole

    return answer


@dataclass
class Situation:
    replies: list  # the model's, each of which must be asked for
    calls: list = field(default_factory=list)
    text: str | None = ""  # None when it does not matter
    was_cut: bool = False
    error: str = ""


SITUATIONS = {
    "prose": Situation(["It is cold."], text="It is cold."),
    "a call": Situation([OSLO], [IN_OSLO]),
    "prose and a call": Situation([f"Let me look.\n{OSLO}"], [IN_OSLO], "Let me look."),
    "two calls": Situation([f"{OSLO}\n{LIMA}"], [IN_OSLO, IN_LIMA]),
    "awkward characters": Situation([block("weather", city=AWKWARD)], [("weather", {"city": AWKWARD})]),
    "a vendor's own tags": Situation([block("weather", "tool_call", city="Oslo")], [IN_OSLO]),
    "a number in quotes": Situation(
        [block("weather", city="Oslo", days="2")], [("weather", {"city": "Oslo", "days": 2})]
    ),
    "a draft in the reasoning": Situation([f"<think>Or {LIMA}?</think>{OSLO}"], [IN_OSLO]),
    "an invented result": Situation([f"{OSLO}\n<function_result>30 °C</function_result> Hot."], [IN_OSLO]),
    "a broken call": Situation([BROKEN, OSLO], [IN_OSLO]),
    "one broken call of two": Situation([f"{LIMA}\n{BROKEN}", OSLO], [IN_OSLO]),
    "an undeclared tool": Situation([block("delete_all"), OSLO], [IN_OSLO]),
    "a missing argument": Situation([block("weather", days=2), OSLO], [IN_OSLO]),
    "a call that is cut off": Situation([at_the_limit(LONG[:-25])] * 2, was_cut=True),
    "a reply that breaks off": Situation([broken_off(OSLO)], error="The upstream failed"),
    "a wrong key": Situation([error(401, "Wrong key.")], error="Wrong key."),
    "a rate limit": Situation([error(429, "Slow down.")], error="Slow down."),
    "a full context": Situation([error(400, "The prompt is too long.")], error="too long"),
}


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def session(api, proxy_with, either, stream):
    route = {"upstream_api": "chat"} if either.chat_only else {}
    return SESSIONS[api](proxy_with(mode="emulate", **route), stream, fresh_model())


@pytest.mark.parametrize("name", SITUATIONS)
def test_situation(session, upstream, name):
    situation = SITUATIONS[name]
    upstream.say(*situation.replies)
    if situation.error:
        with pytest.raises(ERRORS, match=situation.error):
            session.ask()
    else:
        said = session.ask()
        assert (said.calls, said.was_cut) == (situation.calls, situation.was_cut)
        assert situation.text in (None, said.text.strip())
        assert len(set(said.ids)) == len(said.calls)
    assert len(upstream.requests) == len(situation.replies)
    assert not any("tools" in request.json for request in upstream.requests)


def test_results_that_come_out_of_order_reach_the_model_in_order(session, upstream):
    upstream.say(f"I will look.\n{OSLO}\n{LIMA}", "Lima is warmer.")
    oslo, lima = session.ask().ids
    said = session.answer((lima, "RESULT-lima"), (oslo, "RESULT-oslo"))
    assert (said.text, said.calls) == ("Lima is warmer.", [])
    prompt = upstream.requests[-1].body.decode()
    places = [prompt.rindex(text) for text in ("I will look.", "Lima", "RESULT-oslo", "RESULT-lima")]
    assert places == sorted(places)
    assert not any(key in prompt for key in (oslo, lima) if isinstance(key, str))


def test_with_default_options_a_gateway_is_found_out(api, proxy_with, either, stream):
    either.say(OSLO)
    assert SESSIONS[api](proxy_with(), stream, fresh_model()).ask().calls == [IN_OSLO]


@pytest.mark.parametrize("demands_signature", [False, True])
def test_a_chat_gateways_own_tools_are_used(api, proxy_with, upstream, stream, demands_signature):
    def after_result(request):
        is_signed = b"thought_signature" in request.body
        if demands_signature and not is_signed and api != "chat":  # a Chat client keeps its own
            return error(400, "Function call is missing a thought_signature.")
        return "Cold."

    upstream.chat_only = True
    upstream.on_probe = lambda request: native_chat(request.json, canary_name(request))
    upstream.say(lambda request: native_chat(request.json, "weather", '{"city": "Oslo"}'), after_result)
    session = SESSIONS[api](proxy_with(), stream, fresh_model())
    said = session.ask()
    assert said.calls == [IN_OSLO]
    assert session.answer((said.ids[0], "4 °C")).text == "Cold."
    call, result = upstream.sent["messages"][-2:]
    assert (result["tool_call_id"], result["content"]) == (call["tool_calls"][0]["id"], "4 °C")
    assert upstream.sent["tools"][0]["function"]["parameters"]["properties"]["days"] == {"type": "integer"}
