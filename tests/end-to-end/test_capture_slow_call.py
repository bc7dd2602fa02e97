"""--stop-on NAME --slower-than CYCLES stops at the slow call and no other, by the board's record.

CST_SLOW=1 adds more shapes of function.
"""
import os
import re

import pytest

from support import board, trees
from support.captures import PROGRAMS, Capture, job
from support.paths import assert_same_path
from support.programs import capture, decode_json

BUILD = f"{PROGRAMS}/slow_calls.c", "-O2", "-D_GNU_SOURCE"
SLOW_CALLS = board.Program(*BUILD)
MORE = "CST_SLOW" in os.environ

# A round of spin() takes 13 cycles, so the slow call takes 39,000, and the one before it 19,500.
HUNT = """
hunt() {
    name=$1 function=$2 limit=$3
    shift 3
    take "$name" --stop-on "$function" --slower-than "$limit" "$@"
}
"""
SMALL = "" if board.IS_OLD else "--buffer-size 1M"
SHAPES = {"recursive": "back in its caller", "by_pointer": "for as long as its own code runs",
          **({"in_parts": "to its return", "tail_calling": "back in its caller",
              "jumping": "to its return", "many_returns": "back in its caller"} if MORE else {})}

JUNO = job("slow-call", f"""{HUNT}
hunt plain plain 30000 {SMALL} -- ./slow_calls plain 10000 7381 3000
for shape in {" ".join(SHAPES)}; do
    hunt $shape $shape 30000 {SMALL} -- ./slow_calls $shape 100 76 3000
done
hunt moving moving 30000 {SMALL} -- ./slow_calls moving 1 1 3000
hunt threaded plain 200000 {SMALL} -- ./slow_calls threaded 100 76 20000
hunt none plain 30000 {SMALL} -- ./slow_calls plain 100 0 3000
hunt launched plain@./slow_calls 30000 {SMALL} \
    -- sh -c './slow_calls plain 10 10 3000; exec ./slow_calls plain 10 0 3000'
keep kernel cs-capture -o kernel --kernel --cpu 1 {SMALL} --stop-on __arm64_sys_getrandom \
    --slower-than 400000 -- ./slow_calls getrandom 20 16 20000
keep elsewhere cs-capture -o elsewhere --user --sink etf0 --stop-on plain \
    -- ./slow_calls elsewhere 1 1 700000
""", files={"slow_calls": SLOW_CALLS}, timeout=300, needs="the ETM driver of Linux 6.3")

WHALE2 = job("slow-call-whale2", f"""{HUNT}
hunt plain plain 300000 -- ./slow_calls plain 1000 738 30000
keep long cs-capture -o long --user --stop-on spin --slower-than 10000000 \
    -- ./slow_calls elsewhere 1 1 1000000
""", files={"slow_calls": SLOW_CALLS}, machine=board.WHALE2_LOOP)


def assert_caught(caught, function, number, tid=None):
    """The trace is what ran, up to the end of that call, and latency names it."""
    tid = tid or caught.pid()
    got = caught.addresses("--tid", tid)
    ran = caught.record().addresses(tid=tid, el=0)
    caller = caught.extent("slow_calls", f"call_{function}")
    entry = caught.extent("slow_calls", function).start
    starts = [at for at, address in enumerate(ran) if address == entry and ran[at - 1] in caller]
    start = starts[number - 1]
    end = next(at for at in range(start, len(ran)) if ran[at] in caller)
    traced_end = len(caught.record().addresses(tid=tid, el=0, traced=True))
    assert end <= traced_end < end + 50 and len(got) > traced_end - starts[number - 3]
    assert_same_path(got, ran[traced_end - len(got):traced_end])

    row, = decode_json("latency", caught.path, function, "--tid", tid)["rows"]
    assert row["slowest"][0]["instructions"] == end - start
    assert f"a call of {function} took more than" in caught.said
    assert "the trace holds it from its start" in caught.said
    return row


def test_one_slow_call_in_ten_thousand():
    caught = Capture(JUNO, "plain")
    row = assert_caught(caught, "plain", 7381)
    assert row["calls"] == row["slowest"][0]["number"] == 7381
    assert row["cycles"]["max"] > 30000
    assert "from its entry to its return (2 places)" in caught.said
    assert "the cycles of user code on the call's CPU count" in caught.said


@pytest.mark.parametrize("function", SHAPES)
def test_functions_whose_returns_do_not_tell_when_a_call_ends(function):
    caught = Capture(JUNO, function)
    assert_caught(caught, function, 76)
    assert SHAPES[function] in caught.said


def test_two_counters_time_a_second_threads_call():
    caught = Capture(JUNO, "threaded")
    tid, = [thread["tid"] for thread in caught.info()["threads"]
            if thread["pid"] == caught.pid() != thread["tid"]]
    assert_caught(caught, "plain", 76, tid)


def test_without_cross_triggers_the_command_is_kept_on_one_cpu():
    caught = Capture(WHALE2, "plain")
    assert_caught(caught, "plain", 738)
    assert "runs on CPU 0 alone" in caught.said


def test_two_quick_calls_that_change_cpu_are_not_taken_for_a_slow_one():
    caught = Capture(JUNO, "moving")
    assert "made the trace start afresh 1 time" in caught.said
    row, = decode_json("latency", caught.path, "moving")["rows"]
    assert row["calls"] == 1 and row["cycles"]["max"] > 30000


def test_the_next_run_of_the_program_does_not_undo_the_catch():
    caught = Capture(JUNO, "launched")
    row, = decode_json("latency", caught.path, "plain")["rows"]
    assert row["slowest"][0]["number"] == row["calls"] == 10
    assert "the trace holds it from its start" in caught.said


def test_a_kernel_function():
    caught = Capture(JUNO, "kernel")
    row, = decode_json("latency", caught.path, "__arm64_sys_getrandom")["rows"]
    assert row["slowest"][0]["number"] == row["calls"] and row["cycles"]["max"] > 400000
    assert "all cycles of the call's CPU" in caught.said


def test_it_says_when_no_call_was_slow():
    caught = Capture(JUNO, "none")
    assert "no call of plain was seen to take more than 30,000 cycles" in caught.said
    caught.assert_exact()


def test_it_says_when_the_calls_start_did_not_fit():
    caught = Capture(WHALE2, "long")
    assert "10,000,000 cycles, but its start did not fit in the buffer" in caught.said
    assert 0 < caught.info()["instructions"] < 9 * 1000000  # nine in a round


def test_stop_on_does_not_claim_a_cpus_trace_that_has_no_sync_point():
    """That CPU has a sync point only if something else has run there."""
    caught = Capture(JUNO, "elsewhere")
    (last,), = caught.fields("sym", "--last", "1")
    assert ("plain ran, and the trace ends there" if last.startswith("plain+")
            else "plain ran, but the trace that led to it is lost") in caught.said


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Plans for a copy of a board's tree, with the program built for an address."""
    place = tmp_path_factory.mktemp("plans")
    program = board.Program(*BUILD, "-no-pie", "-march=armv8.3-a",
                            "-mbranch-protection=standard")
    (place / "slow_calls").write_bytes(program.content)
    (place / "slow_calls").chmod(0o755)
    roots = {"new": trees.server(place / "new", 1).root, "old": trees.whale2(place / "old").root}

    def plan(kernel, function, *options, limit=1000, status=0):
        done = capture("--root", roots[kernel], "--dry-run", "--stop-on", function, "--slower-than",
                       limit, *options, "./slow_calls", cwd=place, status=status)
        return done.stdout + done.stderr

    return plan


@pytest.mark.parametrize("kernel, function, said", [
    ("new", "plain", "to its return (2 places)"),  # one of them is a retaa
    ("new", "in_parts", "to its return (1 place)"),
    ("new", "tail_calling", "back in its caller (1 place)"),
    ("new", "many_returns", "back in its caller (1 place)"),
    ("new", "call_plain", "to its return"),
    ("new", "0x400000-0x400100", "for as long as its own code runs"),
    ("new", "schedule", "for as long as its own code runs"),
    ("old", "by_pointer", "only 3 of the 16 ways out of by_pointer can be watched")])
def test_the_method_suits_the_function_and_the_board(desk, kernel, function, said):
    assert said in desk(kernel, function)


@pytest.mark.parametrize("limit", [1, 65535, 65536, 65537, 10**6 + 1, 65536 * 65535])
def test_the_counters_hold_the_limit(desk, limit):
    reloads = [int(value, 16) for value in re.findall(r"echo (\w+) > .*/cntrldvr",
                                                      desk("new", "plain", limit=limit))]
    cycles = reloads[0] if len(reloads) == 1 else (reloads[0] + 1) * reloads[1]
    assert max(reloads) <= 0xffff and limit <= cycles <= limit * 1.0001


@pytest.mark.parametrize("kernel, function, options, limit, status, said", [
    ("new", "plain", [], 65536 * 65535 + 1, 2, "from 1 to the 4294901760 that two counters hold"),
    ("new", "plain", ["--strobe", "10/100"], 9, 2, "cannot go with --strobe"),
    ("new", "plain", ["--timestamp-period", "99"], 65536, 1, "--timestamp-period takes one"),
    ("new", "0x400000", [], 9, 1, "expected 0xSTART-0xEND"),
    ("old", "schedule", [], 9, 1, "its code is not A64, or cannot be read")])
def test_what_cannot_be_timed_is_refused(desk, kernel, function, options, limit, status, said):
    assert said in desk(kernel, function, *options, limit=limit, status=status)
