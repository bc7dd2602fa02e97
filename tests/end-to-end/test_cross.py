"""make cross. Every capture test runs its arm64 program; the board can run the armhf one too."""
import os
import shutil

import pytest

from support import board, by_hand
from support.paths import assert_same_path
from support.programs import ROOT, decode, run

pytestmark = pytest.mark.tooling


@pytest.fixture(scope="module")
def programs():
    board.require_board()
    run("make", "-s", f"-j{os.cpu_count()}", "cross", cwd=ROOT, timeout=900)
    return {name: ROOT / f"build/cross/{name}/bin/cs-capture" for name in ("arm64", "armhf")}


@pytest.mark.parametrize("name, machine", [("arm64", "AArch64"), ("armhf", "ARM")])
def test_the_program_is_static(programs, name, machine):
    headers = run("readelf", "--file-header", "--program-headers", programs[name]).stdout
    assert f" {machine}\n" in headers
    assert "INTERP" not in headers and "DYNAMIC" not in headers


def test_the_armhf_program_captures_exactly(programs, tmp_path):
    shutil.copy(programs["armhf"], tmp_path)
    (tmp_path / "program").write_bytes(by_hand.PROGRAM.content)
    (tmp_path / "program").chmod(0o755)
    run(board.BOARD / "run", "--cpus", 1, "--share", tmp_path, "--",
        "./cs-capture --user -- ./program", timeout=600)
    listed = decode(tmp_path / "snapshot", "-F", "addr").stdout.split()
    assert_same_path([int(address, 16) for address in listed], by_hand.true_path())
