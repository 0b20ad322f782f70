"""Score the real model on BFCL with its own prompt and no proxy: the baseline of docs/eval.md."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from toolemu.core.jsonio import Json
from toolemu.lab.client import Endpoint, Reply, ToolCall
from toolemu.lab.eval import bfcl, report, runner

URL = "http://127.0.0.1:18434/v1"
FIELDS = {"temperature": 0, "max_tokens": 512}
MODEL_CARD = Path(__file__).parents[2] / ".cache" / "real-model" / "model-card.md"


def native_prompt() -> str:
    found = re.search(r'system_prompt = Template\("""(.*?)"""\)', MODEL_CARD.read_text("utf-8"), re.DOTALL)
    if not found:
        raise click.ClickException(f"{MODEL_CARD} no longer holds a function-calling prompt")
    return found[1]


def native_calls(text: str) -> tuple[ToolCall, ...]:
    """The card's format, a JSON list in a tag. More forgiving than the card: the tag may be left open."""
    try:
        listed, _ = json.JSONDecoder().raw_decode(text.partition("<tool_call>")[2].lstrip())
        return tuple(ToolCall(call["name"], json.dumps(call["arguments"])) for call in listed)
    except (ValueError, LookupError, TypeError):
        return ()


def native_chat(prompt: str, request: Json) -> Reply:
    body = dict(request)
    system = {"role": "system", "content": prompt.replace("{{ tools }}", json.dumps(body.pop("tools")))}
    reply = Endpoint(URL).chat(body | {"messages": [system, *body["messages"]]})
    return replace(reply, calls=native_calls(reply.text))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--sample", type=int, help="Cases from each category.")
@click.option("--skip", default=0, help="Cases of each category to pass over first.")
@click.option("--seed", default=0)
@click.option("--json", "as_json", is_flag=True, help="Print every reply, as toolemu eval does.")
def main(folder: Path, sample: int | None, skip: int, seed: int, as_json: bool) -> None:
    tasks = bfcl.load(folder, sample=sample, skip=skip, seed=seed)
    running = runner.run(partial(native_chat, native_prompt()), ["smol"], tasks, FIELDS)
    results = list(track(running, total=len(tasks), console=Console(stderr=True), transient=True))
    if as_json:
        click.echo(json.dumps(report.as_json(results, gate=0), indent=2))
    else:
        report.print_table(Console(), results)


if __name__ == "__main__":
    main()
