"""make demo, and the example that it falls back on."""
import os

import pytest

from support import board
from support.programs import BUILD, ROOT, decode, decode_json, run

EXAMPLE = ROOT / "examples/snapshot"


def demo(tmp_path, **options):
    (tmp_path / "bin").symlink_to(BUILD / "bin")
    done = run("tools/demo", tmp_path, cwd=ROOT, timeout=900, **options)
    assert "bl    quick_sort" in done.stdout
    profile = decode_json("profile", tmp_path / "demo/snapshot", "--function", "swap")
    assert profile["instructions"] == 14 * 16  # calls, and instructions in each
    return done


@pytest.mark.tooling
def test_the_demo_captures_on_the_board(tmp_path):
    board.require_board()
    assert "cs-capture: wrote snapshot" in demo(tmp_path).stderr


def test_without_a_board_the_demo_says_why_and_decodes_the_example(tmp_path):
    """The installed QEMU is not the board's, and apt has no mirror to fetch that one from."""
    board.require_board()
    for name, script in ("qemu-system-aarch64", "echo QEMU version 9.1.0"), ("apt-get", ""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    said = demo(tmp_path, env={"PATH": f"{tmp_path}:{os.environ['PATH']}",
                               "XDG_CACHE_HOME": str(tmp_path)}).stderr
    assert "cannot fetch qemu-7.2" in said
    assert "the virtual board cannot run: " in said and "examples/snapshot" in said


def test_the_example_holds_only_our_code():
    metadata = {".ini", ".json"}
    others = {str(path.relative_to(EXAMPLE)) for path in EXAMPLE.rglob("*")
              if path.is_file() and path.suffix not in metadata}
    assert others == {"code/sort", "tmc_etr0.bin"}
    assert b"GLIBC" not in (EXAMPLE / "code/sort").read_bytes()


def test_the_example_decodes_whole_and_with_its_source():
    info = decode_json("info", EXAMPLE)
    assert (info["instructions"], info["problems"]) == (1291, [])
    assert "swap(&numbers[i], &numbers[smaller++]);" in decode(EXAMPLE, "-S", cwd=ROOT).stdout


def test_opencsd_reads_the_example():
    listing = run("trc_pkt_lister", "-ss_dir", EXAMPLE, "-decode_only", "-logstdout",
                  "-logfilename", os.devnull).stdout
    assert sum(int(part.partition(")")[0]) for part in listing.split("num_i(")[1:]) == 1291
