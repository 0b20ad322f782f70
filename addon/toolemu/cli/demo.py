"""`toolemu demo`."""

import json
import tempfile
import textwrap

import click
import httpx2

from toolemu.cli.mistakes import Mistake
from toolemu.core.jsonio import Json
from toolemu.exchange import canary
from toolemu.lab.gateway import Answer, Received, ScriptedGateway, chat_answer
from toolemu.proxy.launch import LaunchError, running_proxy

_QUESTION = {"role": "user", "content": "What is the weather in Lisbon?"}
_PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOL = {"name": "get_weather", "description": "The weather in a city, now.", "parameters": _PARAMETERS}
_WEATHER = "19 °C and sunny"


class _Script:
    """A gateway that drops `tools`: it looks at nothing but the messages."""

    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.reply = ""

    def __call__(self, request: Received) -> Answer:
        self.messages = request.json["messages"]
        if _WEATHER in self.messages[-1]["content"]:
            self.reply = f"It is {_WEATHER} in Lisbon."
        elif "get_weather" in self.messages[0]["content"]:
            call = '{"name": "get_weather", "arguments": {"city": "Lisbon"}}'
            self.reply = f"Let me look.\n<function_call>{call}</function_call>"
        elif probes_tool := canary.TOOL_NAME.search(self.messages[0]["content"]):
            self.reply = f'<function_call>{{"name": "{probes_tool[0]}", "arguments": {{}}}}</function_call>'
        else:
            self.reply = "Sorry, I have no way to look that up."
        return chat_answer(request.json, self.reply)


@click.command()
def command() -> None:
    """See a tool call work through a gateway that drops tools. It needs no key and no network."""
    script = _Script()
    click.echo("This embedded gateway drops `tools`, and its replies are scripted. The mitmdump is real.")
    with ScriptedGateway(script) as gateway, tempfile.TemporaryDirectory() as confdir:
        failure = _ask(gateway.url, [_QUESTION])
        _show("1. Without the proxy, the tools are dropped and no call comes back", json.dumps(failure))
        try:
            with running_proxy("--set", f"confdir={confdir}", upstream=gateway.url) as proxy:
                _through_proxy(proxy.url, script)
                lines = [line.partition("] ")[2] for line in proxy.log().splitlines() if "toolemu: " in line]
                _show("The proxy's log", "\n".join(lines))
        except LaunchError as error:
            raise Mistake(str(error)) from error
    click.echo("\nNext, your own gateway: toolemu serve --upstream https://YOUR-GATEWAY")


def _through_proxy(url: str, script: _Script) -> None:
    message = _ask(url, [_QUESTION])
    prompt = "\n".join(f"[{sent['role']}]\n{sent['content']}" for sent in script.messages)
    _show("2. Through the proxy, the prompt as sent", prompt)
    _show("3. The gateway's raw reply", script.reply)
    _show("4. The call that the app receives", json.dumps(message["tool_calls"]))
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": _WEATHER}
    answer = _ask(url, [_QUESTION, message, result])
    _show("5. The app's result, as sent", script.messages[-1]["content"])
    _show("6. The final answer", answer["content"])


def _ask(url: str, messages: list[Json]) -> Json:
    body = {"model": "scripted", "messages": messages, "tools": [{"type": "function", "function": _TOOL}]}
    response = httpx2.post(f"{url}/v1/chat/completions", json=body, trust_env=False, timeout=30)
    message: Json = response.raise_for_status().json()["choices"][0]["message"]
    return message


def _show(title: str, text: str) -> None:
    click.secho(f"\n{title}", bold=True)
    click.echo(textwrap.indent(text, "   "))
