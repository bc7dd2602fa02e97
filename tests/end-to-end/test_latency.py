"""latency, and the numbers and times of calls, by the virtual board's record of what ran."""
import collections
import functools

import pytest

from support.programs import decode, decode_json
from support.requests import requests
from support.text_traces import TextTrace

LONG_CALLS = {738, 1738, 2738, 3738, 4738}
SLEEPER = 2501


def rows(path, *words):
    return {row["name"]: row for row in decode_json("latency", path, *words)["rows"]}


def handle_request(name, *words):
    return rows(requests(name).path, "handle_request", *words)["handle_request"]


@functools.cache
def true_lengths():
    """The instructions of each call of handle_request, which only main calls."""
    capture = requests("plain")
    entry = capture.extent("requests", "handle_request")[0]
    main = capture.extent("requests", "main")
    lengths, inside = [], False
    for address in capture.ran():
        if address == entry:
            lengths.append(0)
        inside = address == entry or (inside and address not in main)
        if inside:
            lengths[-1] += 1
    return lengths


def test_the_distribution_and_the_slowest_calls_are_exact():
    row, ordered = handle_request("plain"), sorted(true_lengths())
    histogram = row["instructions"].pop("histogram")
    assert row["calls"] == len(ordered) == 5000
    assert row["instructions"] == {"min": ordered[0], "p50": ordered[2499], "p99": ordered[4949],
                                   "max": ordered[-1]}
    assert sum(bar["calls"] for bar in histogram) == 5000
    for bar in histogram:
        assert bar["calls"] == sum(bar["from"] <= length <= bar["to"] for length in ordered)
    assert [call["instructions"] for call in row["slowest"]] == ordered[:-11:-1]
    for call in row["slowest"]:
        assert call["instructions"] == true_lengths()[call["number"] - 1]


def test_all_functions_have_the_figures_of_one():
    one, among_all = handle_request("plain"), rows(requests("plain").path)["handle_request"]
    assert (among_all["instructions"], among_all["time"]) == (one["instructions"], one["time"])


@pytest.mark.parametrize("name", ["plain", "whole"])
def test_the_long_calls_are_explained_by_their_callee(name):
    calls = handle_request(name, "--user")["slowest"][:5]
    assert {call["number"] for call in calls} == LONG_CALLS
    for call in calls:
        why = call["why"][0]
        assert (why["name"], why["caller"]) == ("rehash", "lookup")
        assert why["instructions"] == pytest.approx(call["instructions"], rel=0.02)
    assert "in rehash (under lookup)" in decode("latency", "handle_request",
                                                requests(name).path).stdout


@pytest.mark.parametrize("name", ["plain", "whole"])
def test_a_call_that_slept_is_slow_too(name):
    call, = [call for call in handle_request(name)["slowest_time"] if call["number"] == SLEEPER]
    assert 3e6 <= call["at_most"] and 2.9e6 <= call["at_least"] <= call["time"] <= call["at_most"]
    assert "clock_nanosleep" in [why["name"] for why in call["why"] if why.get("time", 0) > 1e6]


@pytest.mark.parametrize("name", ["plain", "whole", "range"])
def test_the_reasons_add_up_to_what_a_call_took_more(name):
    row = handle_request(name)
    typical = decode_json("calls", requests(name).path, "--within",
                          f"handle_request#{row['typical']}")["calls"][-1]
    for ranking, key, usual in [("slowest", "instructions", typical["instructions"]),
                                ("slowest_time", "time", typical["estimated_ns"])]:
        slack = usual if key == "time" else 0  # the rest of a slow call may be quicker than usual
        for call in row[ranking][:5]:
            assert sum(why.get(key, 0) for why in call["why"]) == pytest.approx(
                call[key] - usual, abs=call[key] / 40 + slack)


def test_a_sleep_in_code_that_is_not_traced_is_said_to_be_unexplained():
    call, = [call for call in handle_request("range")["slowest_time"] if call["number"] == SLEEPER]
    assert [why["kind"] for why in call["why"]] == ["unexplained"]


def test_no_call_is_bounded_by_a_clock_that_has_stood_still():
    records = decode_json("calls", requests("range").path)["calls"]
    assert 0 not in [record.get("at_most_ns") for record in records if record.get("instructions")]


def test_cycles_are_marked_as_estimates():
    row = handle_request("cycles")
    assert row["cycles"]["estimated"] and row["time"]["estimated"]
    assert row["cycles"]["max"] > row["instructions"]["max"] > 20 * row["cycles"]["p50"]


def test_the_workers_share_out_cycles_as_a_walk_over_each_range_does():
    """They differ only in the one count at the start of each stretch."""
    path = requests("cycles").path
    summed, walked = ({row["name"]: row for row in decode_json("profile", path, *words)["rows"]}
                      for words in ([], ["--time", "start,end"]))
    assert sum(row["cycles"] for row in summed.values()) == \
        sum(row["cycles"] for row in walked.values())
    for name, row in walked.items():
        assert summed[name] == pytest.approx(row, abs=1000)
    summed, walked = (collections.Counter({bar["from"].bit_length(): bar["calls"] for bar in
                                           handle_request("cycles", *words)["cycles"]["histogram"]})
                      for words in ([], ["--time", "start,end"]))
    assert (summed - walked).total() < 5000 / 100


def test_every_call_has_a_number_a_start_and_a_duration_within_bounds():
    path = requests("plain").path
    records = decode_json("calls", path, "--within", "handle_request", "--depth", 1)["calls"]
    starts, ends = records[::2], records[1::2]
    assert [call["number"] for call in starts] == list(range(1, 5001))
    for end in ends:
        assert end.get("at_least_ns", 0) <= end["estimated_ns"] <= end["at_most_ns"]
    slow = handle_request("plain")["slowest"][0]
    assert starts[slow["number"] - 1]["start_ns"] == slow["start"]
    within = "--within", f"handle_request#{slow['number']}"
    time = decode(path, "-F", "time", *within).stdout.split()[0].lstrip("~")
    assert int(time.replace(".", "")) == slow["start"]
    assert decode("calls", path, *within).stdout.splitlines()[2].split()[:2] == [
        time, f"#{slow['number']}"]
    for call in handle_request("plain")["slowest"][:5]:
        alone = decode_json("calls", path, "--within", f"handle_request#{call['number']}")
        assert (alone["calls"][-1]["estimated_ns"], alone["calls"][-1]["at_most_ns"]) == (
            call["time"], call["at_most"])


def test_system_calls_have_the_same_names_with_and_without_the_kernel():
    user, whole, kernel = (
        {name: row["calls"] for name, row in rows(requests(name).path, "--by", "syscall",
                                                  *words).items() if row["calls"]}
        for name, *words in (["plain"], ["whole"], ["whole", "--kernel"]))
    assert user == whole and user["clock_nanosleep"] == 1
    assert kernel.items() >= user.items()


@pytest.mark.parametrize("name", ["plain", "whole"])
@pytest.mark.parametrize("view", ["latency --json", "latency --json handle_request",
                                  "export --to perfetto"])
def test_calls_that_the_workers_list_are_those_of_a_walk_over_each_range(view, name, tmp_path):
    """--time has the calling thread walk each range, and this one leaves none out."""
    for file, words in {"listed": ["-j", 2], "walked": ["--time", "start,end"]}.items():
        decode(*view.split(), requests(name).path, *words, "-o", tmp_path / file)
    assert (tmp_path / "listed").read_bytes() == (tmp_path / "walked").read_bytes()


def test_interrupts_are_named_by_their_handlers():
    path = requests("whole").path
    timer = rows(path, "--by", "interrupt", "--all")["arch_timer_handler_virt"]
    row, = [row for row in decode_json("profile", path, "--all")["rows"]
            if row["name"] == "arch_timer_handler_virt"]
    # A GICv2's driver serves all that is pending, so one interrupt may run two handlers.
    assert row["calls"] / 2 < timer["calls"] + timer["unfinished"] <= row["calls"]
    assert timer["instructions"]["max"] > row["longest"]


@pytest.mark.parametrize("isa, code, name", [
    ("a64", "mov x8, #64\nmov x0, #1\nsvc #0", "write"),
    ("a64", "mov x8, #64\nldr x8, [x1]\nsvc #0", None),
    ("a64", "mov x8, #64\nldp x7, x8, [x1]\nsvc #0", None),
    ("a64", "mov x8, #64\nsvc #1", None),
    ("a64", "mov x8, #435\nsvc #0", "clone3"),
    ("a32", "mov r7, #4\nsvc #0", "write"),
    ("a32", "movw r7, #322\nsvc #0", "openat"),
    ("a32", "mov r7, #4\nmovne r7, #3\nsvc #0", None),
    ("t32", "mov ip, #3\npush {r7}\nmov r7, ip\nsvc #0", "read"),
    ("t32", "movs r7, #4\npop {r7}\nsvc #0", None),
    ("t32", "movs r7, #4\nit ne\nmovne r7, #3\nsvc #0", None),
])
def test_a_system_call_is_named_only_where_the_code_shows_it(isa, code, name, tmp_path):
    TextTrace(f"[code {isa} 0x1000]\nmain: {code}\nend: nop\n[trace]\nstart main el0 {isa}\n"
              f"exception call end {isa}\n", tmp_path)
    assert [record.get("system_call") for record in decode_json("calls", tmp_path)["calls"]
            if record["type"] == "system-call"] == [name]


# The second call faults on its first instruction, and is then interrupted.
INTERRUPTED = """
[config]
timestamps on
[code a64 0x1000]
.type work, %function
.type main, %function
.type handler, %function
main:    bl work
         b main
work:    nop
         ret
handler: nop
         eret
[trace]
start main el0
timestamp 10
atom EE
address main+4
timestamp 20
atom EE
exception data-fault work at-target
address handler el1
atom E
address work el0
timestamp 30
exception irq work+4
address handler el1
atom E
address work+4 el0
timestamp 70
atom E
address main+4
atom EEE
address main+4
atom E
timestamp 100
"""


def test_bounds_and_causes_of_a_call_with_exceptions_in_it(tmp_path):
    TextTrace(INTERRUPTED, tmp_path)
    words = tmp_path, "--elf", tmp_path / "code1.elf"
    row = rows(*words, "work")["work"]
    slow = row["slowest"][0]
    assert [slow[key] for key in ("number", "instructions", "start", "at_least", "at_most")] == [
        2, 6, 20, 40, 80]
    assert {(why["kind"], why["name"]): why["instructions"]
            for why in slow["why"]} == {("interrupt", "IRQ"): 2, ("function", "handler"): 2}
    irq = rows(*words, "--by", "interrupt")["IRQ"]
    assert (irq["calls"], irq["handler"], irq["instructions"]["max"]) == (1, "handler", 2)
    assert "wrok" in decode("latency", *words, "wrok", status=1).stderr
    assert "interrupt or syscall" in decode("latency", *words, "--by", "cpu", status=2).stderr


# Thread 5 gives way to thread 6 in its third call.
SWITCHED = """
[config]
timestamps on
[code a64 0x1000]
.type work, %function
.type main, %function
main:    bl work
         b main
work:    isb
         ret
[trace]
start main el1 tid=5
timestamp 1
atom EEE
address main+4
atom EEEE
address main+4
timestamp 7
atom EEE
address work+4 el1 tid=6
timestamp 11
atom E
address main+4
atom EEE
timestamp 100
address work+4 el1 tid=5
atom E
address main+4
atom E
timestamp 102
"""


def test_time_off_the_cpu(tmp_path):
    TextTrace(SWITCHED, tmp_path)
    row = rows(tmp_path, "--elf", tmp_path / "code1.elf", "--tid", 5, "work")["work"]
    slow = row["slowest_time"][0]
    assert (slow["number"], slow["why"][0]["kind"]) == (3, "off-cpu")
    assert 89 <= slow["why"][0]["time"] <= slow["time"] <= 95


# An interrupt comes in thread 5's second call, and thread 6 runs before it returns.
PREEMPTED = """
[config]
timestamps on
[code a64 0x1000]
.type work, %function
.type main, %function
.type handler, %function
main:    bl work
         b main
work:    nop
         ret
handler: isb
         eret
[trace]
start main el0 tid=5
timestamp 1
atom EE
address main+4
atom EE
timestamp 7
exception irq work+4
address handler el1 tid=5
atom E
timestamp 10
address handler+4 el1 tid=6
atom E
timestamp 100
address handler+4 el1 tid=5
atom E
address work+4 el0 tid=5
atom E
address main+4
atom EEE
address main+4
atom E
timestamp 109
"""


def test_time_off_the_cpu_is_not_charged_to_the_interrupt_that_led_to_it(tmp_path):
    TextTrace(PREEMPTED, tmp_path)
    row = rows(tmp_path, "--elf", tmp_path / "code1.elf", "--tid", 5, "work")["work"]
    slow = row["slowest_time"][0]
    away, *others = slow["why"]
    assert (slow["number"], away["kind"], away["name"]) == (2, "off-cpu", "IRQ")
    assert 80 <= away["time"] <= slow["time"] - sum(why["time"] for why in others)


# Two CPUs run under one context ID, as when that is a process's. Timestamps come within calls.
SHARED_ID = """
[config]
timestamps on
[code a64 0x1000]
.type work, %function
.type main, %function
main:    bl work
         b main
work:    isb
         ret
""" + "".join(f"[{section}]\nstart main el0 tid=5\ntimestamp {start}\n" + "".join(
    f"atom EE\ntimestamp {start + 10 * n}\natom E\naddress main+4\natom E\n" for n in range(1, 5))
    + "atom EEE\naddress main+4\n" for section, start in [("trace", 10), ("trace 1", 15)])


def test_no_instruction_is_lost_where_two_cpus_share_a_thread_id(tmp_path):
    TextTrace(SHARED_ID, tmp_path)
    found = decode_json("calls", tmp_path, "--elf", tmp_path / "code1.elf")
    assert found["instructions"] == 38 == sum(
        record["instructions"] for record in found["calls"]
        if record["type"] == "return" and record["depth"] == 0)
