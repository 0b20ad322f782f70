"""Every exchange in flows/ gives its recorded result, however it is split, and also when scrubbed."""

import pytest

from tests.support.workbench import FLOWS, load, toolemu
from toolemu.apis import APIS
from toolemu.parse import DIALECTS

FILES = sorted(FLOWS.rglob("*.flow"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_flow(file, tmp_path):
    copy = tmp_path / "scrubbed.flow"
    assert toolemu("scrub", file, "-o", copy).exit_code == 0
    result = toolemu("replay", "--rechunk", file, copy)
    assert result.output.endswith("\n2 ok\n"), result.output


def test_every_dialect_and_api_has_a_flow():
    outcomes = [load(file).outcome for file in FILES]
    assert {dialect for outcome in outcomes for dialect in outcome.dialects} >= {row.name for row in DIALECTS}
    assert {outcome.api for outcome in outcomes} == set(APIS)
