"""Writes docs/dialects.md from the table of dialects and their samples."""

from pathlib import Path

from tests.parse.samples import SAMPLES
from toolemu.parse import DIALECTS, Dialect, dialects

PAGE = Path(__file__).parents[2] / "docs/dialects.md"
COMMAND = "python -m tests.parse.dialects_page"

INTRODUCTION = f"""\
# Dialects

<!-- Generated from addon/toolemu/parse/dialects.py. To update it, run: {COMMAND} -->

The parser reads all of these at once, with no setting for the model. Any body may follow any opener, and
[parser.md](parser.md) says what counts as a call. The samples are model-written, not captured from vendors.

In the markers, `{{name}}`, `{{key}}` and `{{quoted}}` stand for a name, `{{attrs}}` for optional attributes,
`{{vendor}}` for an optional prefix such as `atem:`, `{{suffix}}` for an optional suffix such as `:v4`,
and `{{bar}}`, `{{_}}` and `{{dsml}}` for the spellings of DeepSeek's tokens.
`HOLES` in `markers.py` defines each one.
"""


def render() -> str:
    lines = [INTRODUCTION, "| Dialect | Opens with | Closes with | Argument tags | Notes |", "|---" * 5 + "|"]
    for row in DIALECTS:
        cells = (row.opens, row.closes + row.borrowed_closers, row.name_separators + row.parameter)
        note = "only for a declared tool" if row.tentative else ""
        lines.append(f"| [{row.name}](#{row.name}) | {' | '.join(map(_cell, cells))} | {note} |")
    lines += ["", "## Markers around calls", "", "| Role | Markers |", "|---|---|"]
    for role, markers in (
        ("Reasoning", tuple(opener + "…" + closer for opener, closer in dialects.REASONING)),
        ("Begins a message that is reasoning", dialects.REASONING_MESSAGES),
        ("Frames the answer", dialects.CHANNELS),
        ("Invented result, as are the openers of `result-tag`", dialects.RESULTS),
        ("End of turn", dialects.END_OF_TURN),
    ):
        lines.append(f"| {role} | {_cell(markers)} |")
    return "\n".join([*lines, "", "## Samples", *map(_samples, DIALECTS)]) + "\n"


def _cell(markers: tuple[str, ...]) -> str:
    return " ".join(f"`` {m} ``" if "`" in m else f"`{m}`" for m in markers).replace("|", r"\|")


def _samples(row: Dialect) -> str:
    texts = (s.render("tide_table", {"harbour": "Cork", "days": 2}) for s in SAMPLES if s.dialect == row.name)
    return f"\n### {row.name}\n" + "\n".join(f"\n````text\n{text}\n````" for text in texts)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
