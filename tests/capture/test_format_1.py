"""Files that toolemu 0.1.0 wrote. Never record them again: they stand for the files that users have.

keys-captured.flow comes from `toolemu_capture`, and keys-live.flow from mitmdump's `-w`. Both hold the
dummy keys that that release left in. All but ollama.flow come from a scripted gateway.
"""

import pytest

from tests.support.programs import ROOT
from tests.support.workbench import load, save, toolemu
from toolemu.capture import flowfile
from toolemu.capture.replay import replay

FOLDER = ROOT / "tests/data/format-1"
ATTEMPTS = {
    "api-responses-translated": 1,
    "keys-captured": 1,
    "keys-live": 1,
    "ollama": 1,
    "reask-malformed": 2,
    "wire-gzip": 1,
}


@pytest.mark.parametrize("name", ATTEMPTS)
def test_it_opens_shows_scrubs_and_runs(name, tmp_path):
    file = FOLDER / f"{name}.flow"
    transcript = load(file)
    assert len(transcript.attempts) == ATTEMPTS[name]
    assert load(save(tmp_path / "again.flow", transcript)) == transcript
    assert f"Attempt {ATTEMPTS[name]}: the raw reply" in toolemu("show", file).output
    assert toolemu("scrub", file, "-o", tmp_path / "scrubbed.flow").exit_code == 0
    assert replay(transcript).transcript.client.head is not None
    assert toolemu("replay", file).exit_code in (0, 1)  # the policy may have changed since


def test_what_is_written_now_has_every_note_of_format_1(tmp_path):
    old = FOLDER / "reask-malformed.flow"
    new = save(tmp_path / "new.flow", load(old))
    for before, after in zip(flowfile.read_flows(old), flowfile.read_flows(new), strict=True):
        assert after.metadata["toolemu"].keys() >= before.metadata["toolemu"].keys()


@pytest.mark.parametrize("name", ["keys-captured", "keys-live"])
def test_show_and_scrub_reveal_no_key_that_the_file_holds(name, tmp_path):
    file, copy = FOLDER / f"{name}.flow", tmp_path / "scrubbed.flow"
    assert b"DUMMY" in file.read_bytes()
    shown = toolemu("show", file, "--full").output + toolemu("show", file, "--request").output
    assert "Bad key ***" in shown
    assert "DUMMY" not in shown
    toolemu("scrub", file, "-o", copy)
    assert b"DUMMY" not in copy.read_bytes()


def test_its_model_saw_every_definition_so_its_replay_has_no_budget():
    assert load(FOLDER / "reask-malformed.flow").profile.tool_budget == 0
