import doctest

from tests.parse import dialects_page
from toolemu.parse import Repair

GUIDE = dialects_page.PAGE.with_name("parser.md")


def test_the_page_of_dialects_is_current():
    is_current = dialects_page.PAGE.read_text(encoding="utf-8") == dialects_page.render()
    assert is_current, f"docs/dialects.md is stale. Run: {dialects_page.COMMAND}"


def test_the_guide_lists_every_repair():
    text = GUIDE.read_text(encoding="utf-8")
    assert [repair for repair in Repair if f"| `{repair}` |" not in text] == []


def test_the_guides_example_runs():
    result = doctest.testfile(str(GUIDE), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed
