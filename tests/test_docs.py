"""The docs stay true. `python -m tests.test_docs` writes docs/options.md again."""

import re

import pytest

from tests.support.programs import ROOT
from toolemu.profile import Profile
from toolemu.settings import MIB, PREFIX, Settings

OPTIONS = ROOT / "docs/options.md"
INTRODUCTION = """\
# Options

Give these as `--set NAME=VALUE`, or in `~/.mitmproxy/config.yaml`. To give a list, repeat `--set`. A
misspelt name or a bad value stops the start. This page is generated from
[settings.py](../addon/toolemu/settings.py).

| Option | Default | Meaning |
|---|---|---|
"""


def options_page():
    rows = []
    for name, field in Settings.model_fields.items():
        default = f"`{str(field.default).lower()}`" if field.default not in ("", ()) else ""
        if name.endswith("_bytes"):
            default += f" ({field.default // MIB} MiB)"
        rows.append(f"| `{PREFIX}{name}` | {default} | {' '.join(field.description.split())} |\n")
    return INTRODUCTION + "".join(rows)


def test_the_options_page_is_current():
    assert OPTIONS.read_text() == options_page(), "run: .venv/bin/python -m tests.test_docs"


def test_each_field_of_a_profile_is_documented():
    rows = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/profiles.md").read_text(), re.MULTILINE)
    assert rows == list(Profile.model_fields)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text())
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


if __name__ == "__main__":
    OPTIONS.write_text(options_page())
