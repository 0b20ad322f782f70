"""Score a real model with the tool format that it was trained on, and no proxy.

The options are those of `toolemu eval`. OLMo has no tool format, and so no baseline.
"""

import json
import re
from datetime import date
from pathlib import Path
from typing import Any

import click
import httpx2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from rich.console import Console

from toolemu.core.jsonio import Json
from toolemu.lab.client import Reply, RequestFailed, ToolCall
from toolemu.lab.eval import report
from toolemu.lab.eval.journal import Journal, JournalError
from toolemu.lab.eval.progress import run_remaining
from toolemu.lab.eval.suites import HALVES, SelectionError, select

GENERATE_URL = "http://127.0.0.1:18434/api/generate"
OPTIONS = {"temperature": 0, "num_predict": 512}
CACHE = Path(__file__).parents[2] / ".cache" / "real-model"
TODAY = date(2025, 7, 8)  # SmolLM3's prompt has the date, which must not change the results from day to day


def written_calls(message: Json) -> list[Json]:
    functions = [call["function"] for call in message.get("tool_calls", ())]
    return [{"name": each["name"], "arguments": json.loads(each["arguments"])} for each in functions]


def with_blocks(message: Json, bodies: list[Any]) -> Json:
    """Neither template renders `tool_calls`, so past calls go in the text, as the model wrote them."""
    blocks = [f"<tool_call>{body}</tool_call>" for body in bodies]
    return {"role": message["role"], "content": "\n".join(filter(None, [message["content"], *blocks]))}


def smol_prompt(messages: list[Json], tools: list[Json]) -> str:
    """ChatML, with the model card's system prompt. The card gives results no role, so they are the user's."""
    card = (CACHE / "model-card.md").read_text("utf-8")
    found = re.search(r'system_prompt = Template\("""(.*?)"""\)', card, re.DOTALL)
    if not found:
        raise click.ClickException("SmolLM2's model card no longer holds a function-calling prompt")
    system = [message["content"] for message in messages if message["role"] == "system"]
    turns = [("system", "\n\n".join([*system, found[1].replace("{{ tools }}", json.dumps(tools))]))]
    for message in messages:
        calls = written_calls(message)
        text = with_blocks(message, [json.dumps(calls, ensure_ascii=False)] if calls else [])["content"]
        if message["role"] != "system":
            turns.append(("user" if message["role"] == "tool" else message["role"], text))
    history = "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns)
    return history + "<|im_start|>assistant\n"


def smol3_prompt(messages: list[Json], tools: list[Json]) -> str:
    """The checkpoint's own template, with thinking off."""
    source = (CACHE / "smol3.jinja").read_text("utf-8")
    # The tag `generation` only marks text for training.
    source = source.replace("{% generation %}", "{% if true %}").replace("{% endgeneration %}", "{% endif %}")
    template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(source)
    history = [
        with_blocks(each, [f"\n{json.dumps(call, ensure_ascii=False)}\n" for call in written_calls(each)])
        for each in messages
    ]
    return template.render(
        messages=history,
        xml_tools=[tool["function"] for tool in tools],
        enable_thinking=False,
        add_generation_prompt=True,
        strftime_now=TODAY.strftime,
    )


PROMPTS = {"smol": smol_prompt, "smol3": smol3_prompt}


def native_reply(text: str) -> tuple[str, tuple[ToolCall, ...]]:
    """The prose and the calls. A tag holds a call or a list of them, and may be left open."""
    prose, *blocks = text.split("<tool_call>")
    calls = []
    try:
        for block in blocks:
            value, _ = json.JSONDecoder().raw_decode(block.lstrip())
            for call in value if isinstance(value, list) else [value]:
                calls.append(ToolCall(str(call["name"]), json.dumps(call["arguments"])))
    except ValueError, LookupError, TypeError:
        return text, ()
    return (prose.strip(), tuple(calls)) if calls else (text, ())


def native_chat(request: Json) -> Reply:
    prompt = PROMPTS[request["model"]](request["messages"], request.get("tools", []))
    body = {"model": request["model"], "prompt": prompt, "raw": True, "stream": False, "options": OPTIONS}
    try:
        answer = httpx2.post(GENERATE_URL, json=body, timeout=900, trust_env=False).raise_for_status().json()
    except httpx2.HTTPError as error:
        raise RequestFailed(f"is scripts/real-model serving {request['model']}? {error}") from None
    text, calls = native_reply(answer["response"])
    usage = {"prompt_tokens": answer.get("prompt_eval_count"), "completion_tokens": answer.get("eval_count")}
    return Reply(text, calls, finish_reason=answer.get("done_reason"), usage=usage)


@click.command(help=__doc__)
@click.argument("bfcl", required=False, type=Path, metavar="[BFCL_FOLDER]")
@click.option("--model", "models", type=click.Choice(list(PROMPTS)), multiple=True, default=["smol"])
@click.option("--multi-step", type=click.Choice(list(HALVES)))
@click.option("--only", multiple=True)
@click.option("--sample", type=int)
@click.option("--skip", type=int)
@click.option("--pool", type=int)
@click.option("--seed", type=int)
@click.option("--resume", type=Path)
@click.option("--json", "as_json", is_flag=True)
def main(models: tuple[str, ...], resume: Path | None, as_json: bool, **selection: Any) -> None:
    try:
        tasks = select(**selection)
        journal = Journal(resume, {"url": GENERATE_URL, "fields": OPTIONS}) if resume else None
    except (JournalError, SelectionError) as error:
        raise click.UsageError(str(error)) from None
    results = run_remaining(native_chat, models, tasks, {}, journal=journal)
    if as_json:
        click.echo(json.dumps(report.as_json(results, gate=0), indent=2))
    else:
        report.print_table(Console(), results)


if __name__ == "__main__":
    main()
