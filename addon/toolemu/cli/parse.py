"""`toolemu parse`: show what the parser makes of a raw reply."""

import json
from dataclasses import asdict
from typing import BinaryIO

import click

from toolemu.cli.mistakes import Mistake
from toolemu.cli.tools_file import read_choice, read_tools
from toolemu.core.jsonio import Json
from toolemu.core.printable import printable
from toolemu.core.tags import DEFAULT_TAG
from toolemu.parse import Call, Doubt, Malformed, Parsed, Reasoning, Text, parse


@click.command("parse")
@click.argument("file", type=click.File("rb"), default="-")
@click.option(
    "--tools",
    "tools_file",
    type=click.File("rb"),
    required=True,
    help="JSON: a list of tools, or a request body, for Chat, Responses, Anthropic, Gemini or Ollama.",
)
@click.option(
    "--tool-choice",
    metavar="auto|none|required|NAME",
    help="The request's tool_choice.  [default: that of the request body, or auto]",
)
@click.option("--tag", default=DEFAULT_TAG, show_default=True, help="The tag that the model was told to use.")
@click.option("--json", "as_json", is_flag=True, help="Print the events as a JSON array.")
def command(file: BinaryIO, tools_file: BinaryIO, tool_choice: str | None, tag: str, as_json: bool) -> None:
    """Show what the parser makes of a raw reply, and why a block failed.

    FILE holds the model's text in UTF-8. Without it, standard input is read.

    \b
      toolemu parse reply.txt --tools request.json
      pbpaste | toolemu parse --tools tools.json --tool-choice get_weather --json
    """
    ask = read_tools(tools_file.read(), _name(tools_file))
    tools = ask.tools
    choice = read_choice(tool_choice, tools) if tool_choice else ask.choice
    try:
        reply = file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Mistake(f"{_name(file)} is not UTF-8 (byte {error.start}): save it as UTF-8") from None
    events = parse(reply, tools, choice, tag=tag)
    if as_json:
        click.echo(json.dumps([_record(event) for event in events], indent=2))
        return
    for event in events:
        heading, colour, body = _describe(event, {tool.name for tool in tools})
        click.secho(printable(heading), fg=colour, bold=True)
        for line in body.split("\n") if body else ():
            click.echo(f"  {printable(line)}".rstrip(" "))
    if not events:
        click.echo("The reply is empty.")


def _describe(event: Parsed, declared: set[str]) -> tuple[str, str | None, str]:
    match event:
        case Call():
            notes = [event.dialect]
            notes += [f"repairs: {', '.join(event.repairs)}"] if event.repairs else []
            notes += [] if event.name in declared else ["not a declared tool"]
            return f"call {event.name} ({'; '.join(notes)})", "green", event.arguments
        case Malformed():
            return f"malformed ({event.dialect}): {event.reason}", "red", event.raw
        case Text() | Reasoning():
            return type(event).__name__.lower(), None, event.text.strip("\r\n")
        case Doubt():
            return f"doubt ({event.sign}): no call is made, and the proxy would ask the model", "yellow", ""
    return "stop: the model began to invent a result, so the rest is dropped", "yellow", ""


def _record(event: Parsed) -> Json:
    fields = {key: value for key, value in asdict(event).items() if key not in ("id", "field", "block")}
    return {"type": type(event).__name__.lower(), **fields}


def _name(file: BinaryIO) -> str:
    return printable(str(getattr(file, "name", "standard input")))
