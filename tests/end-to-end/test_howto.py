"""The commands of HOWTO.md and the lab scripts work as they are written.

A block is run if a comment precedes it: `<!-- run: juno -->` on that board, and
`<!-- run: juno host -->` here, in a copy of what the board's commands left.
"""
import os
import re
import shutil

import pytest

from support import board
from support.captures import job
from support.programs import BUILD, ROOT, decode, run

BLOCKS = re.findall(r"<!-- run: ([\w ]+) -->\n```sh\n(.*?)```", (ROOT / "HOWTO.md").read_text(),
                    re.DOTALL)
SORT = board.Program("examples/sort.c", "-O1", "-fno-inline")


def howto_job(name, machine, lab_command):
    script = "".join(text for place, text in BLOCKS if place == name)
    return job(f"howto-{name}", f"{script}./lab.sh {lab_command}\n", machine=machine, timeout=300,
               files={"sort": SORT, "lab.sh": ROOT / f"examples/{name}-lab.sh"})


JOBS = {"juno": howto_job("juno", board.JUNO, "run.tar ./sort"),
        "whale2": howto_job("whale2", board.WHALE2, "lab partition ./sort")}


def functions(snapshot):
    return [symbol.split("+")[0] for symbol in decode(snapshot, "-F", "sym").stdout.split()]


@pytest.mark.parametrize("name", JOBS)
def test_the_howto_leads_to_a_listing(name, tmp_path):
    shutil.copytree(JOBS[name].result().folder, tmp_path / "work")
    script = "".join(text for place, text in BLOCKS if place == f"{name} host")
    done = run("sh", "-ec", script, cwd=tmp_path / "work",
               env={"PATH": f"{BUILD}/bin:{os.environ['PATH']}"})
    assert re.search(r"quick_sort\+0x\w+ .* bl +partition", done.stdout)


def test_the_overflow_section_keeps_what_it_says():
    folder = JOBS["juno"].result().folder
    whole, phase = functions(folder / "whole"), functions(folder / "phase")
    assert set(functions(folder / "one-function")) == {"partition"}
    assert (phase[0], phase[-1]) == ("main", "exit")
    assert functions(folder / "before")[-1] == "is_sorted"
    assert 0 < len(functions(folder / "samples")) < len(whole) / 2


def test_the_juno_lab_script_packs_a_snapshot(tmp_path):
    run("tar", "-xf", JOBS["juno"].result().folder / "run.tar", "-C", tmp_path)
    assert "quick_sort" in functions(tmp_path / "run")


def test_the_whale2_lab_script_makes_two_snapshots():
    folder = JOBS["whale2"].result().folder / "lab"
    assert set(functions(folder / "inside")) == {"partition"}
    assert functions(folder / "before")[-1] == "partition"
