"""tests/virtual-board/run, as someone who tries a lab script with it."""
import os

import pytest

from support import board
from support.programs import run

pytestmark = pytest.mark.tooling
RUN = board.BOARD / "run"

CLOCK = board.Job("board-clock", "board-record --user --always record ./clock", files={
    "clock": board.Program("tests/end-to-end/programs/clock.c")})


def test_a_command_runs_in_a_copy_of_the_folder_which_comes_back(tmp_path):
    board.require_board()
    share = tmp_path / "a folder, with a comma"
    (share / "old").mkdir(parents=True)
    for name in "kept", "changed", "deleted", "old/inner":
        (share / name).write_text(name)
    kept = (share / "kept").stat()
    done = run(RUN, "--cpus", 1, "--share", share, "--", """
        id -u; ls /sys/class/net; nproc; echo trouble >&2
        echo more >> changed; rm deleted; mv old older; ln -s kept link; mkdir -m 700 private
        exit 7""", status=7, timeout=600)
    assert (done.stdout.split(), done.stderr) == (["0", "lo", "1"], "trouble\n")
    assert sorted(os.listdir(share)) == ["changed", "kept", "link", "older", "private"]
    assert (share / "changed").read_text() == "changedmore\n"
    assert (share / "older/inner").read_text() == "old/inner"
    assert os.readlink(share / "link") == "kept"
    assert (share / "private").stat().st_mode & 0o777 == 0o700
    assert (share / "kept").stat().st_ino == kept.st_ino


def test_files_outlast_a_panic(tmp_path):
    board.require_board()
    for name in "kept", "deleted":
        (tmp_path / name).write_text(name)
    done = run(RUN, "--cpus", 1, "--share", tmp_path, "--", """
        rm deleted; mkdir new; touch new/empty; exec > new/open; echo last words
        echo c > /proc/sysrq-trigger""", status=125, timeout=600)
    assert "kernel panicked: sysrq triggered crash" in done.stderr
    assert "cannot run" not in done.stderr
    assert {str(path.relative_to(tmp_path)): path.is_file() and path.read_text()
            for path in tmp_path.rglob("*")} == {
                "kept": "kept", "new": False, "new/empty": "", "new/open": "last words\n"}


def test_a_board_that_runs_too_long_is_stopped_and_the_folder_is_unharmed(tmp_path):
    board.require_board()
    (tmp_path / "file").write_text("kept")
    done = run(RUN, "--timeout", 0.2, "--share", tmp_path, "--", "rm file; sleep 99", status=125,
               timeout=600)
    assert "still running after 0.2 s; its CPUs were at " in done.stderr
    assert "cannot run" not in done.stderr
    assert (tmp_path / "file").read_text() == "kept"


def test_missing_programs_are_named_by_package(tmp_path):
    done = run(RUN, "--", "true", status=125, env={"PATH": str(tmp_path)})
    assert "qemu-system-arm" in done.stderr and "device-tree-compiler" in done.stderr


@pytest.mark.parametrize("arguments, message", [
    ([], "give a shell command"),
    (["--board", "juno-r9", "true"], "whale2"),
    (["--cpus", 7, "true"], "juno-r2 has 1 to 6 CPUs"),
    (["--kernel", "5.4", "true"], "5.4 is not a file, nor 6.1, 6.12, newest"),
    (["--after-panic", "true", "--in-memory", "true"], "no --in-memory"),
    (["--after-panic", "true", "--power-down", "true"], "cannot go with --power-down"),
    (["--dead-etm", 6, "true"], "no CPU 6"),
    (["--share", "no-such-folder", "true"], "no-such-folder is not a folder"),
])
def test_wrong_usage(arguments, message):
    assert message in run(RUN, *arguments, status=2).stderr


def test_the_hardware_keeps_time_by_the_guests_generic_counter():
    result = CLOCK.result()
    tid, before, after = map(int, result.stdout.split())
    times = [piece.time for piece in result.record().slices(tid=tid)]
    assert sum(before < time < after for time in times) >= 3  # one after each system call
    assert times[0] < before and after < times[-1]
