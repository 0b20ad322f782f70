"""Whether the parser's cost is linear, for ordinary text and for hostile text."""

import gc
import time
from collections.abc import Callable

import click

from scripts.benchmark.rig import row
from scripts.benchmark.workloads import TOOL, fill, instructed, markdown, prose, qwen_xml, source
from toolemu.parse import Parser, Tool

_TOOLS = [Tool(TOOL, "", {"properties": {"content": {"type": "string"}}})]
INPUTS: dict[str, Callable[[int], str]] = {
    "prose": prose,
    "markdown": markdown,
    "one call": lambda size: instructed({"content": source(size)}),
    "one XML call": lambda size: qwen_xml({"content": source(size)}),
    "only starts of tags": lambda size: "<a" * (size // 2),
    "openers without closers": lambda size: fill("<function_call><tool_call>{<invoke name=", size),
    "unbalanced quotes": lambda size: fill('<function_call>{"name": "a", "arguments": {"b": "c" " ', size),
    "backticks": lambda size: fill("` `` ``` a\n`", size),
}


def _milliseconds(text: str, chunk: int) -> float:
    chunks = [text[start : start + chunk] for start in range(0, len(text), chunk)]
    gc.collect()
    parser, began = Parser(_TOOLS), time.process_time()
    for piece in chunks:
        parser.feed(piece)
    parser.finish()
    return (time.process_time() - began) * 1000


@click.command()
@click.option("--rounds", default=5, show_default=True)
def parser(rounds: int) -> None:
    """Measure the parser on 100 KB and on 1 MB."""
    print("Milliseconds of CPU, as the least of the rounds: fed 4 characters at a time, then whole.")
    row("", "100 KB", "1 MB", "ratio", "whole 100 KB", "whole 1 MB", "ratio")
    for name, make in INPUTS.items():
        cells, texts = [], [make(100_000), make(1_000_000)]
        for chunk in (4, 1 << 30):
            timings = [[_milliseconds(text, chunk) for text in texts] for _ in range(rounds)]
            small, large = map(min, zip(*timings, strict=True))
            cells += [small, large, large / small]
        row(name, *cells)
