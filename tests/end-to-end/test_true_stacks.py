"""A stack is right or unknown, by the virtual board's record of the true one."""
import bisect
import collections
import json
import re

import pytest

from support import board
from support.captures import PROGRAMS, Capture, job
from support.programs import decode, decode_json
from support.requests import requests
from support.stacks import SOURCE, folded, profile
from support.text_traces import TextTrace
from support.true_stacks import judge

JOB = job("true-stacks", """
stacks() {
    name=$1
    shift
    keep "$name" board-record --user --stacks "$name.record" \
        cs-capture --user --buffer-size 1M -o "$name" "$@"
}
stacks throws -- ./throws.elf
stacks threads -- ./threads.elf
stacks recursion -- ./switches
for scene in swapcontext longjmp by-hand; do stacks $scene -- ./switches $scene; done
stacks range --range work --range yield --range on_signal --range fall -- ./switches swapcontext
stacks exclude --exclude fall --exclude by_hand --exclude on_signal -- ./switches by-hand
stacks range-throws --range guarded --range recurse --range work --range rethrow -- ./throws.elf
stacks strobe --strobe 2000/5000 -- ./switches longjmp
keep kernel board-record --stacks kernel.record \
    cs-capture -o kernel --buffer-size 4M --cpu 1 -- ./switches swapcontext
""", files={
    "throws.elf": board.Program(f"{PROGRAMS}/throws.cc", "-O2", "-static-pie",
                                compiler="aarch64-linux-gnu-g++"),
    "switches": board.Program(f"{PROGRAMS}/switches.c", "-O2", "-static"),
    "threads.elf": board.Program(SOURCE, "-D_GNU_SOURCE", "-O2", "-pthread", "-fexceptions",
                                 "-static-pie")})


def snapshot(name):
    return Capture(JOB, name).path


@pytest.mark.parametrize("name, least_named", [
    ("throws", 1), ("threads", 1), ("recursion", 0.95), ("swapcontext", 0.95), ("longjmp", 0.95),
    ("by-hand", 0.95), ("range", 0.2), ("exclude", 0.9), ("range-throws", 0.25), ("strobe", 0.2),
    pytest.param("kernel", 0.9, marks=pytest.mark.tooling)])
def test_no_frame_is_false_and_most_are_named(name, least_named):
    capture = Capture(JOB, name)
    verdict = judge(capture.path, capture.record())
    assert verdict.false == {}
    assert verdict.named >= least_named


def callers(name, function):
    """The stacks that end in `function`, from main or from what is unknown."""
    return {stack[max(at for at, frame in enumerate(stack) if frame in ("main", "[unknown]")):-1]
            for stack in folded(snapshot(name)) if stack[-1] == function}


def test_a_catch_goes_on_in_its_own_frame():
    assert not [stack for stack in folded(snapshot("throws")) if "[unknown]" in stack]
    assert callers("throws", "recovered") == {("main", "recurse", "recurse")}
    rows = profile(snapshot("throws"))
    assert rows["main"]["inclusive"] == rows["main"]["longest"] > rows["thrower"]["inclusive"]


@pytest.mark.parametrize("name", ["swapcontext", "longjmp", "by-hand"])
def test_a_coroutine_does_not_take_the_callers_of_another(name):
    stacks = callers(name, "heavy")
    assert stacks and not [stack for stack in stacks if "task_a" in stack or "main" in stack]


def test_a_filtered_function_has_whole_calls():
    records = decode_json("calls", requests("range").path)["calls"]
    ends = [(record["name"], record.get("unfinished")) for record in records
            if record["type"] == "return" and record["depth"] <= 1]
    assert collections.Counter(ends) == {("handle_request", None): 5000, ("[unknown]", True): 1}


def test_the_timeline_has_the_depth_of_calls_and_the_clock_of_the_listing():
    path = requests("plain").path
    text = decode("export", path, "--to", "timeline", "-o", "-", "--within", "handle_request",
                  "--depth", 1).stdout
    spans = [event for event in json.loads(text)["traceEvents"] if event["ph"] == "X"]
    assert [span["name"] for span in spans] == ["handle_request"] * 5000

    listing = decode(path, "-F", "time,sym", "--function", "handle_request").stdout
    entries = [float(time) * 1e6
               for time in re.findall(r"([\d.]+) +handle_request(?:\+0x0)?$", listing, re.M)]
    times = [int(ns) / 1e3 for ns in re.findall(r'"ns":(\d+)', decode("events", path).stdout)]
    for span, earlier in zip(spans, entries, strict=True):
        later = times[bisect.bisect(times, earlier + 0.0005)]
        assert earlier - 0.001 <= span["ts"] <= later + 0.001


@pytest.mark.tooling
def test_cycles_are_spread_over_the_ranges_that_they_cover_and_marked():
    capture = requests("cycles")
    rows = profile(capture.path)
    ran = capture.record().details(tid=capture.pid(), el=0)
    for name in ("lookup", "hash", "rehash", "handle_request"):
        extent = capture.extent("requests", name)
        truth = sum(instruction.cycles for instruction in ran if instruction.address in extent)
        # An even spread is short where instructions are slow, as gcc 14's division in lookup is.
        assert rows[name]["cycles"] == pytest.approx(truth, rel=0.3)
        assert rows[name]["cycles_estimated"]
    assert f"~{rows['lookup']['cycles']:,}  lookup" in decode("profile", capture.path).stdout


# An IRQ comes at the first instruction of a callee that the filter leaves out.
FILTERED_CALL = """
[code a64 0x1000]
.type work, %function
work:   nop
        bl helper
back:   cbnz x0, work
        ret
.size work, . - work
helper: ret
[trace]
start work el0 tid=42
atom E
exception irq helper at-target
trace-on
address back el0 tid=42
atom EE
trace-on
address back el0 tid=42
atom N
"""

TAIL_CHAIN = """
[config]
profile m
[code v8m 0x1000]
.thumb_func
main:   bl f
        b main
.thumb_func
f:      nop
        nop
        bx lr
.thumb_func
h1:     nop
        bx lr
.thumb_func
h2:     nop
        bx lr
[trace]
start main el0 t32
atom E
exception systick f+4 t32
address h1 el3 t32
atom E
exception-return
exception pendsv 0xfffffffe t32
address h2 t32
atom E
exception-return
address f+4 el0 t32
atom E
address main+4 t32
atom E
"""


def test_an_interrupt_at_a_filtered_callee_is_no_signal(tmp_path):
    TextTrace(FILTERED_CALL, tmp_path)
    row = profile(tmp_path, "--elf", tmp_path / "code0.elf")["work"]
    assert (row["calls"], row["longest"]) == (1, 6)


def test_a_tail_chained_handler_takes_the_place_of_the_first(tmp_path):
    TextTrace(TAIL_CHAIN, tmp_path)
    stacks = folded(tmp_path, "--elf", tmp_path / "code1.elf")
    assert {stack[2:]: count for stack, count in stacks.items()} == {
        ("main",): 2, ("main", "f"): 3, ("main", "f", "h1"): 2, ("main", "f", "h2"): 2}


@pytest.mark.parametrize("name", ["throws", "threads", "longjmp", "exclude", "kernel"])
def test_the_sums_that_workers_make_are_those_of_the_calls_one_by_one(name):
    counts, longest = collections.Counter(), collections.Counter()
    for record in decode_json("calls", snapshot(name))["calls"]:
        if record["type"] == "return" and "number" in record:
            counts[record["name"]] += 1
            longest[record["name"]] = max(longest[record["name"]], record["instructions"])
    summed, summed_longest = collections.Counter(), collections.Counter()
    for row in decode_json("profile", snapshot(name))["rows"]:
        summed[row["name"]] += row["calls"]
        summed_longest[row["name"]] = max(summed_longest[row["name"]], row["longest"])
    assert (+summed, +summed_longest) == (+counts, +longest)
