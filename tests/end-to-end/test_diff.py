"""diff finds where two runs part. The board's record of what ran is the truth."""
import collections
import re
from pathlib import Path

import pytest

from support import stacks
from support.programs import decode, decode_json, run
from support.text_traces import TextTrace
from support.two_runs import CAPTURES, line_of, snapshot


def diff(a, b, *words, **options):
    return decode_json("diff", snapshot(a), snapshot(b), *words, **options)


def where(place):
    return f"{place['file'].rsplit('/', 1)[-1]}:{place['line']}"


def partings(found):
    return [found["divergence"], *found["later"]] if found["divergence"] else []


def true_path(name):
    """The (function, offset) of each instruction from main on; None outside the program."""
    symbols = re.findall(r"^(\w+) (\w+) [tT] (\w+)$",
                         run("aarch64-linux-gnu-nm", "-S", snapshot("v1/app")).stdout, re.M)
    main = int(decode(snapshot(name), "--function", "main", "-F", "addr").stdout.split()[0], 16)
    bias = main - next(int(start, 16) for start, _, function in symbols if function == "main")
    places = {bias + int(start, 16) + offset: (function, offset)
              for start, size, function in symbols for offset in range(0, int(size, 16), 4)}
    tid = decode_json("profile", snapshot(name), "--by", "thread")["rows"][0]["tid"]
    addresses = CAPTURES.result().record(f"{name}.record").addresses(tid=tid, el=0)
    return [places.get(address) for address in addresses[addresses.index(main):]]


def test_the_runs_part_in_atoi_meet_again_and_part_at_the_test_for_a_negative():
    found = diff("good", "bad")
    first = found["divergence"]
    assert [frame["function"] for frame in first["a"]["stack"][1:3]] == ["strtol", "main"]
    assert first["meeting"] and found["complete"]

    clamp, = [parting for parting in found["later"] if parting["function"] == "clampv"]
    assert (where(clamp), clamp["number"], clamp["times"]) == \
        (line_of("regression.c", "x < 0"), 151, 1)
    assert where(clamp["b"]["to"]) == line_of("regression.c", '"negative"')

    good, bad = ([place for place in true_path(name) if place and place[0] == "clampv"]
                 for name in ("good", "bad"))
    same = next(i for i, places in enumerate(zip(good, bad)) if places[0] != places[1])
    assert clamp["place"] == f"clampv+{good[same - 1][1]:#x}"
    assert clamp["number"] == good[:same].count(("clampv", 0))


def test_the_costs_are_those_of_the_record_with_the_largest_change_first():
    rows = diff("good", "bad")["rows"]
    changes = [abs(row["a"] - row["b"]) for row in rows]
    assert changes == sorted(changes, reverse=True) and rows[0]["name"] == "isort"
    for side, name in ("a", "good"), ("b", "bad"):
        truth = collections.Counter(place[0] for place in true_path(name) if place)
        for function in "main", "isort", "cmp", "clampv", "check":
            assert [row[side] for row in rows if row["name"] == function] == [truth[function]]


def test_two_builds_part_where_the_change_first_decides_a_branch():
    found = diff("bad", "v2-bad")
    assert [(parting["function"], where(parting)) for parting in partings(found)] == \
        [("isort", line_of("regression.c", "while (j >= 0"))]
    assert where(found["divergence"]["meeting"]) == line_of("regression.c", "int i = 1")
    assert "cmp(a[j], v)" in decode("diff", snapshot("bad"), snapshot("v2-bad")).stdout


@pytest.mark.parametrize("a, b", [
    ("bad", "bad"), ("good", "good-whole"), ("bad", "optimised-bad"), ("bad", "stripped-bad"),
])
def test_addresses_cpus_the_kernel_and_the_build_are_no_differences(a, b):
    found = diff(a, b)
    assert found["divergence"] is None and found["complete"]
    assert bool(found["changed"]) == (b in ("optimised-bad", "stripped-bad"))


def test_the_kernel_that_a_selection_leaves_out_changes_no_parting():
    def places(found):
        return [(parting["place"], parting["times"]) for parting in partings(found)]

    assert places(diff("good-whole", "bad", "--user")) == places(diff("good", "bad"))


def test_another_optimisation_level_still_shows_the_branch_that_leads_to_a_call():
    clamp, = [parting for parting in partings(diff("good", "optimised-bad"))
              if parting["function"] == "clampv"]
    assert (where(clamp), clamp["number"]) == (line_of("regression.c", "x < 0"), 151)
    assert where(clamp["b"]["to"]) == line_of("regression.c", '"negative"')


@pytest.mark.parametrize("a, b", [("O0", "O2"), ("O2", "O0"), ("O0", "O1"), ("O1", "edited")])
def test_rotated_loops_folded_calls_and_moved_lines_are_no_differences(a, b):
    found = diff(f"tally-{a}", f"tally-{b}")
    assert found["divergence"] is None and found["complete"] and "survey" in found["changed"]


@pytest.mark.parametrize("a, b, to", [
    ("O0", "O2-bad", "low++"), ("O1", "edited-bad", "rare += 3"), ("O1", "O2-bad", "low++"),
])
def test_a_changed_function_parts_at_the_line_whose_branch_went_the_other_way(a, b, to):
    own, = partings(diff(f"tally-{a}", f"tally-{b}"))
    assert (own["function"], where(own)) == ("tally", line_of("tally.c", "x < 0"))
    assert where(own["a"]["to"]) == line_of("tally.c", "high += x")
    assert to in Path(own["b"]["to"]["file"]).read_text().splitlines()[own["b"]["to"]["line"] - 1]
    assert own["meeting"] and {own["a"]["way"], own["b"]["way"]} in ({"taken", "not-taken"},
                                                                     {"goes-on"})


def test_a_loop_of_an_edited_function_parts_where_it_runs_once_more():
    own, = partings(diff("tally-O1", "tally-longer"))
    assert (own["function"], where(own)) == ("survey", line_of("tally.c", "i < 30"))


def test_the_alignment_of_what_a_stripped_libc_copies_is_no_difference():
    found = diff("odd-records", "even-records")
    assert found["divergence"] is None and found["complete"] and found["a"] != found["b"]


def test_code_without_symbols_parts_at_the_same_offsets():
    start = int(re.search(r"(\w+) T clampv",
                          run("aarch64-linux-gnu-nm", snapshot("v1/app")).stdout)[1], 16)
    assert (f"app+{start:#x}", 151) in [(parting["function"], parting["number"]) for parting
                                        in partings(diff("stripped-good", "stripped-bad"))]


@pytest.mark.parametrize("jobs", [1, 2])
def test_threads_are_paired_and_signals_and_waits_are_no_differences(jobs):
    found = diff("slow-5", "slow-none", "-j", jobs)
    assert [pair["compared"] for pair in found["threads"]] == ["whole"] * 3
    own, = partings(found)
    assert (where(own), own["number"]) == (line_of("workers.c", "where the runs part"), 6)
    assert own["a"]["tid"] != own["b"]["tid"] and own["a"]["apart"] > own["b"]["apart"]


def test_two_calls_of_one_run():
    found = diff("slow-5", "slow-5", "--within", "serve#5,serve#6")
    assert [where(parting) for parting in partings(found)] == \
        [line_of("workers.c", "where the runs part")]
    assert [(row["calls_a"], row["calls_b"]) for row in found["rows"]
            if row["name"] == "rebuild"] == [(0, 1)]
    assert diff("slow-none", "slow-none", "--within", "serve#2,serve#7")["divergence"] is None
    assert "no serve#99" in decode("diff", snapshot("slow-5"), snapshot("slow-5"), "--within",
                                   "serve#5,serve#99", status=1).stderr


def test_fail_above_is_a_gate_on_the_total():
    found = diff("good", "bad", "--within", "isort")
    growth = 100 * (found["b"] - found["a"]) / found["a"]
    for limit, status in (growth - 0.01, 4), (growth + 0.01, 0):
        assert diff("good", "bad", "--within", "isort", "--fail-above", f"{limit}%",
                    status=status) == found
    diff("bad", "good", "--fail-above", "0%")
    decode("diff", snapshot("good"), snapshot("bad"), "--fail-above", "5", status=2)
    assert "two inputs" in decode("diff", snapshot("good"), status=2).stderr


def test_a_run_that_crashes_ends_apart():
    found = decode_json("diff", stacks.snapshot("user"), stacks.snapshot("crash-user"))
    assert partings(found)[-1]["meeting"] is None
    assert found["threads"][0]["compared"] == "ends-apart"


def test_a_run_whose_start_is_lost_is_not_taken_for_another_path():
    words = ["diff", stacks.snapshot("crash-user"), stacks.snapshot("wrapped")]
    found = decode_json(*words)
    assert not found["complete"] and found["divergence"] is None
    assert found["threads"][0]["gap_in"] == "b"
    assert "lost trace" in decode(*words, "--fail-above", "1000000%", status=3).stderr


LOOP = """
[code a64 0x1000]
main:  ldxr x0, [x1]
       stxr w2, x0, [x1]
       cbnz w2, main
test:  cbz x0, other
       nop
other: cbz x3, main
       nop
last:  b last
[trace]
start main el0
"""


@pytest.mark.parametrize("b, parts, complete", [
    ("atom EENENE", False, True),  # the store fails twice, as after an interrupt
    ("atom NNNE", True, True),
    ("atom NE\noverflow\nstart test el0\natom NN", False, False),
])
def test_retries_and_gaps_are_no_partings(tmp_path, b, parts, complete):
    for name, trace in ("a", "atom NENE"), ("b", b):
        (tmp_path / name).mkdir()
        TextTrace(f"{LOOP}{trace}\n", tmp_path / name)
    found = decode_json("diff", tmp_path / "a", tmp_path / "b")
    assert (found["divergence"] is not None, found["complete"]) == (parts, complete)


@pytest.mark.parametrize("rounds, compared", [(24_000, "whole"), (26_000, "too-unlike")])
def test_runs_that_part_in_every_round_are_given_up_and_still_counted(tmp_path, rounds, compared):
    for name, atoms in ("a", "NEE"), ("b", "NNE"):
        (tmp_path / name).mkdir()
        TextTrace(f"{LOOP}atom {atoms * rounds}\n", tmp_path / name)
    found = decode_json("diff", tmp_path / "a", tmp_path / "b")
    assert (found["a"], found["b"]) == (5 * rounds, 6 * rounds)
    assert found["threads"][0]["compared"] == compared
    assert found["complete"] == (found["divergence"]["times"] == rounds) == (compared == "whole")
    assert found["complete"] or "so often" in decode("diff", tmp_path / "a", tmp_path / "b").stdout
