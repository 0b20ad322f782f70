"""The raw style and freeform tools, behind scripted gateways."""

import json
import re

import pytest

from tests.support.clients import QUESTION, call_and_result, calls_of, chat, openai_client
from tests.support.offline import OfflineProxy
from tests.support.requests import request_in
from tests.support.simulated import FAULTS, AwkwardGateway, weather_model
from toolemu.apis import APIS
from toolemu.apis.fold import fold_body
from toolemu.prompt.styles import STYLES

CITY = "Oslo & <Bergen>"
COMMAND = 'grep "\\d+" <in.txt\necho done'
PATCH = '*** Begin Patch\n*** Add File: a.py\n+print("a\\n")\n*** End Patch'


def test_a_call_and_its_history_need_no_escapes(proxy_with, upstream, stream):
    argument = f'<argument name="command">{COMMAND}</argument>'
    upstream.say(f'<function_call name="shell">\n{argument}\n</function_call>')
    history = [QUESTION, *call_and_result("a", "shell", "ok", command=COMMAND)]
    choice = chat(proxy_with(mode="emulate", profile="style=raw"), stream, messages=history)
    assert calls_of(choice) == [("shell", {"command": COMMAND})]
    assert COMMAND in upstream.sent["messages"][-2]["content"]


@pytest.mark.parametrize("style", STYLES)
def test_a_freeform_tool_takes_and_shows_its_input_raw(proxy_with, either, style):
    block = f'<function_call name="apply_patch">\n{PATCH}\n</function_call>'
    either.say(block, "Done.")
    client = openai_client(proxy_with(mode="emulate", profile=f"style={style}"))
    request = {"model": f"m-{either.chat_only}", "tools": [{"type": "custom", "name": "apply_patch"}]}
    [call] = client.responses.create(input=[QUESTION], **request).output
    assert (call.type, call.input, len(either.requests)) == ("custom_tool_call", PATCH, 1)
    result = {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "ok"}
    client.responses.create(input=[QUESTION, call.to_dict(), result], **request)
    assert block in [turn["content"] for turn in either.sent.get("messages") or either.sent["input"]]


def raw_model(prompt):
    """It copies the raw example that it is shown, and else behaves as the model that writes JSON."""
    tool = re.search(r'^\{"name": "(\w+)", "description"', prompt, re.MULTILINE)
    form = re.search(r'(\S+ name="function_name">)\n(<argument .*)\n(.*)', prompt)
    if not (tool and form):
        return weather_model(prompt)
    argument = form[2].replace("parameter", "city").replace("value", CITY) if tool[1] == "weather" else ""
    return f"Let me see.\n{form[1].replace('function_name', tool[1])}\n{argument}\n{form[3]}"


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_of_a_gateway_heals(fault, stream):
    gateway = AwkwardGateway((fault,), model=raw_model, clock=lambda: proxy.now)
    proxy = OfflineProxy(gateway, profile=["style=raw"])
    result = proxy.post(*request_in("chat", stream, gateway.base_path))
    calls = fold_body(APIS["chat"], result.body).first.calls
    assert [json.loads(call.arguments) for call in calls] == [{"city": CITY}], proxy.log
