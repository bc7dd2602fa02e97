"""Each filter keeps what it should and nothing else, by the virtual board's record of what ran."""
import pytest

from support import board
from support.captures import LIBRARY, PHASES, PROGRAMS, Capture, job
from support.paths import assert_same_path
from support.programs import decode, decode_json

FILES = {"phases": PHASES, "library.so": LIBRARY,
         "linked": board.Program(f"{PROGRAMS}/phases.c", "-O1", "-no-pie")}

KERNEL_FUNCTION = "do_file_open" if board.IS_NEWEST else "do_filp_open"

JUNO = job("filters", f"""
small='--buffer-size 1M'
take range $small --range wanted --range in_library@library.so -- ./phases 50 ./library.so
take file $small --range library.so -- ./phases 50 ./library.so
take launched $small --range wanted -- sh -c './phases; ./phases; true'
take fixed $small --range wanted@./linked -- ./linked
take exclude $small --exclude early --exclude late -- ./phases
take start-stop $small --start between --stop marker -- ./phases
take strobe $small --strobe 1000/10000 -- ./phases 50000
take stop-on --sink etf0 --stop-on marker -- ./phases 150000
take stop-on-late --sink etf0 --stop-on marker -- ./phases 1
take limited $small --max-size 16K -- ./phases
take never $small --range no_such_function -- ./phases
take idle $small --range call_library@./linked -- ./linked
keep kernel board-record kernel.record cs-capture -o kernel $small --cpu 1 \
    --range {KERNEL_FUNCTION} -- ./phases
""", files=FILES, timeout=300)

WHALE2 = job("stop-on-whale2", "take stop-on --stop-on marker -- ./phases 300000",
             files=FILES, machine=board.WHALE2_LOOP)


def only(addresses, *extents):
    return [address for address in addresses if any(address in extent for extent in extents)]


def test_range_follows_symbols_of_a_program_and_of_a_library_that_it_loads_later():
    capture = Capture(JUNO, "range")
    extents = capture.extent("phases", "wanted"), capture.extent("library.so", "in_library")
    assert only(capture.ran(), extents[1])
    assert_same_path(capture.addresses(), only(capture.ran(), *extents))


def test_range_takes_a_whole_file():
    capture = Capture(JUNO, "file")
    start = capture.extent("library.so", "in_library").start & ~0xfff
    assert_same_path(capture.addresses(), only(capture.ran(), range(start, start + 0x1000)))


def test_range_follows_each_run_of_a_program_under_a_launcher():
    lines = Capture(JUNO, "launched").fields("pid,sym")
    pids = [pid for pid, _ in lines]
    assert {symbol.split("+")[0] for _, symbol in lines} == {"wanted"}
    assert [pids.count(pid) for pid in set(pids)] == [len(Capture(JUNO, "fixed").addresses())] * 2


def test_range_in_a_program_that_is_linked_for_an_address():
    capture = Capture(JUNO, "fixed")
    assert_same_path(capture.addresses(), only(capture.ran(), capture.extent("linked", "wanted")))


def test_range_in_the_kernel():
    capture = Capture(JUNO, "kernel")
    symbols = [line.split() for line in (capture.path / "kallsyms.txt").read_text().splitlines()]
    start, = [int(line[0], 16) for line in symbols if line[2] == KERNEL_FUNCTION]
    end = min(int(line[0], 16) for line in symbols if int(line[0], 16) > start)
    ran = capture.record().addresses(tid=capture.pid(), el=1)
    assert_same_path(capture.addresses(), only(ran, range(start, end)))


def test_exclude_leaves_all_the_rest():
    capture = Capture(JUNO, "exclude")
    early, late = capture.extent("phases", "early"), capture.extent("phases", "late")
    assert_same_path(capture.addresses(), [address for address in capture.ran()
                                           if address not in early and address not in late])


def test_start_and_stop_bound_the_trace():
    capture = Capture(JUNO, "start-stop")
    ran, got = capture.ran(), capture.addresses()
    first = ran.index(capture.extent("phases", "between").start)
    last = ran.index(capture.extent("phases", "marker").start)
    assert_same_path(got, ran[first:first + len(got)])
    # Trace goes on to the end of the block in which it is stopped.
    assert last < first + len(got) < last + 20
    assert "runs on CPU 0 alone" in capture.said


def test_strobe_keeps_a_window_out_of_each_period():
    capture = Capture(JUNO, "strobe")
    got = capture.addresses()
    assert_same_path(got, capture.record().addresses(tid=capture.pid(), el=0, traced=True))
    assert 0.07 < len(got) / len(capture.ran()) < 0.14


BY_FLAG = "a stop comparator and the sink's trigger"


@pytest.mark.parametrize("machine, method", [
    (JUNO, BY_FLAG if board.IS_OLD else "cross triggers"), (WHALE2, BY_FLAG)],
    ids=["juno", "whale2"])
def test_stop_on_keeps_what_led_to_it(machine, method):
    capture = Capture(machine, "stop-on")
    ran, got = capture.ran(), capture.addresses()
    marker = capture.extent("phases", "marker").start
    after = len(got) - got.index(marker)
    assert 0 < after <= 1000 and len(got) > 100000
    end = ran.index(marker) + after
    assert_same_path(got, ran[end - len(got):end])
    assert f"--stop-on uses {method}" in capture.said
    assert "marker ran, and the trace ends there" in capture.said
    assert "wrapped" in capture.said
    assert "ended by: --stop-on" in decode("info", capture.path).stdout


def test_stop_on_is_named_as_the_ending_though_the_workload_ends_just_after():
    assert "ended by: --stop-on" in decode("info", Capture(JUNO, "stop-on-late").path).stdout


def test_the_tools_own_work_takes_no_room_from_the_command():
    capture = Capture(JUNO, "limited")
    capture.assert_exact()
    assert [thread["comm"] for thread in decode_json("info", capture.path, "--all")["threads"]
            if thread["instructions"] and thread["comm"] == "cs-capture"] == []


def test_a_symbol_that_never_turns_up_is_a_failure():
    capture = Capture(JUNO, "never", status=1)
    assert "--range no_such_function: the workload never loaded such code" in capture.said
    assert not capture.path.exists()


def test_a_range_that_never_runs_captures_nothing():
    assert "the code that the filters name did not run" in Capture(JUNO, "idle", status=1).said
