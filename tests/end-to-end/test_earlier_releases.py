"""Snapshots and a board file that release 0.1.1 wrote give the answers that it gave."""
import pytest

from support import trees
from support.hand_written import FIXTURES
from support.programs import capture, decode, decode_json

WRITTEN = FIXTURES / "release-0.1.1"
ANSWERS = dict(part.split("\n", 1)
               for part in (WRITTEN / "answers.txt").read_text().split("$ cs-decode ")[1:])


@pytest.mark.parametrize("command", ANSWERS)
def test_the_answer_is_the_same(command):
    assert decode(*command.split(), cwd=WRITTEN).stdout == ANSWERS[command]


@pytest.mark.parametrize("name, instructions",
                         [("capture", 1291), ("filtered", 876), ("exported", 876)])
def test_a_snapshot_opens_whole(name, instructions):
    info = decode_json("info", WRITTEN / name)
    assert (info["instructions"], info["problems"]) == (instructions, [])


def test_coverage_does_not_call_what_the_filter_hid_unrun():
    """0.1.1 did not keep where a named range ends, and itself gave the other functions a 0."""
    text = decode("export", "--to", "lcov", WRITTEN / "filtered").stdout
    assert "FNDA:14,swap\nFNDA:6,partition\nFNF:2\n" in text and "FNDA:0" not in text


def test_the_board_file_plans_a_capture_as_the_built_in_one_does(tmp_path):
    arguments = "--root", trees.juno(tmp_path, 2).root, "--sink", "etf0", "--cpu", 0, "--dry-run"
    plan = capture(*arguments, "--board", WRITTEN / "board.ini").stdout
    assert "enable_sink" in plan and plan == capture(*arguments, "--board", "juno-r2").stdout
