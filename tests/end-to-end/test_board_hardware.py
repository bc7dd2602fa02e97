"""The virtual board's trace hardware does what the architecture says.

Other tests trust the board, so these use neither of our programs: a shell script sets the
registers, trc_pkt_lister decodes, and qemu-aarch64 single-steps the workload for the true path.
"""
import itertools
import re

import pytest

from support import board, by_hand
from support.by_hand import Capture, branches, functions, true_path
from support.paths import assert_same_path

pytestmark = pytest.mark.tooling
WRAPPED, TRIGGERED = 1, 2
WINDOW, PERIOD = 500, 3

JUNO = by_hand.job("hardware-juno", f"""
run() {{ trace "$1" tmc_etr0 "${{2:-1}}" ./program; }}
range() {{ echo "addr_range=$(at "$1") $(at "$1".last) $2"; }}
on_milestone="addr_idx=0 addr_single=$(at first_milestone) res_idx=4 res_ctrl=40001 event=4"
until_state_1="res_idx=6 res_ctrl=20010 event_vinst=6 seq_idx=0 seq_event=5"

configure 1; run etr
configure 2; trace etf tmc_etf0 2 ./program
configure 4 mode=8000050; trace wrapped tmc_etf0 4 ./program x x
configure 1 syncfreq=8 mode=8001040; run return-stack
configure 1 mode=8000050; run broadcast
configure 3 mode=8000860 cyc_threshold=10; run cycles 3
configure 1 mode=8000840 cntr_idx=0 cntrldvr=3e7 cntr_val=3e7 cntr_ctrl=10001 \\
    res_idx=2 res_ctrl=20001 event_ts=2
run periodic-time

configure 1 addr_idx=0 "$(range collatz 0)" addr_idx=2 "$(range touch 0)"; run include
configure 1 addr_idx=0 "$(range fibonacci 1)"; run exclude
configure 1 addr_idx=0 "addr_range=$(at touch 8) $(at touch 8) 0"; run one-instruction
configure 1 addr_idx=0 addr_start=$(at first_milestone) addr_idx=1 \\
    addr_stop=$(at second_milestone) mode=40
run start-stop
configure 1 mode=40; run stopped
configure 1 addr_idx=0 addr_single=$(at first_milestone) res_idx=5 res_ctrl=40001 $until_state_1
run sequencer
configure 1 ns_exlevel_vinst=4 res_idx=2 res_ctrl=20001 res_idx=3 res_ctrl=20002 \\
    cntr_idx=0 cntrldvr={WINDOW - 1:x} cntr_val=0 cntr_ctrl=10001 \\
    cntr_idx=1 cntrldvr={PERIOD - 1:x} cntr_val=0 cntr_ctrl=8102 event_vinst=3
run strobe

mkfifo go
taskset -c 1 sh -c 'read -r _ < go; exec ./program' &
configure 1 ctxid_idx=0 ctxid_pid=$(printf %x $!) "ctxid_masks=0 0" \\
    addr_idx=0 "addr_range=0 ffffffffffff 0" addr_ctxtype=ctxid addr_idx=1 addr_ctxtype=ctxid
echo $! > chosen
trace context tmc_etr0 1 sh -c "./program; echo > go; while [ -e /proc/$!/exe ]; do sleep .1; done"

configure 1 $on_milestone event_instren=1; run event
configure 1 $on_milestone mode=8080040; run bus-trigger
put cti_cpu1 "channels/trigin_attach=0 4"
put cti_cpu2 "channels/trigout_attach=0 4"
put cti_sys0 "channels/trigout_attach=0 1"
configure 1 $on_milestone
configure 2 res_idx=5 res_ctrl=1 $until_state_1
trace cross-trigger tmc_etr0 "2 1" sh -c './program; taskset -c 1 ./program; ./program'
put cti_cpu1 channels/chan_gate_disable=0
configure 1 $on_milestone; run gated
for cti in cti_cpu1 cti_cpu2 cti_sys0; do put $cti channels/chan_xtrigs_reset=1; done

put tmc_etf1 enable_sink=1
put stm0 port_enable=ffffffff enable_source=1
devmem 0x28000118 32 0xcafe0001
devmem 0x28000200 8 0x5a
cat $devices/stm0/mgmt/tcsr > tcsr
put stm0 enable_source=0
cat /dev/tmc_etf1 > stm.bin
""")
WHALE2 = by_hand.job("hardware-whale2", """
configure 3; trace cluster0 tmc_etb0 3 ./program
configure 7; trace cluster1 tmc_etb0 7 ./program
""", board.WHALE2)
WHALE2_LOOP = by_hand.job("hardware-whale2-loop", """
configure 5; trace cluster1 tmc_etf1 5 ./program
""", board.WHALE2_LOOP)

PATCHING = board.Job("hardware-patching", "./cross_patch 500", files={
    "cross_patch": board.Program("tests/end-to-end/programs/cross_patch.c", "-O1", "-pthread")})


@pytest.mark.parametrize("job, name, evidence", [
    (JUNO, "etr", "I_ATOM_F4"), (JUNO, "etf", "I_ATOM_F5"), (JUNO, "return-stack", "I_ASYNC"),
    (JUNO, "broadcast", "I_ADDR_MATCH"), (JUNO, "cycles", "I_CCNT_F2"),
    (JUNO, "periodic-time", "I_TIMESTAMP"), (WHALE2, "cluster0", "I_ATOM_F6"),
    (WHALE2, "cluster1", "I_EXCEPT"), (WHALE2_LOOP, "cluster1", "I_TRACE_ON"),
], ids=lambda value: getattr(value, "name", value))
def test_trace_and_record_equal_the_true_path(job, name, evidence):
    capture = Capture(job, name)
    assert_same_path(capture.decoded, true_path())
    assert_same_path([address for address, _ in capture.ran], true_path())
    assert evidence in capture.listing
    assert "OCSD_ERR" not in capture.listing
    assert capture.sink_status & (WRAPPED | TRIGGERED) == 0


def test_a_wrapped_buffer_holds_the_end():
    capture = Capture(JUNO, "wrapped")
    path = [address for address, _ in capture.ran]
    assert capture.sink_status & WRAPPED
    assert 0 < len(capture.decoded) < len(path)
    assert_same_path(capture.decoded, path[-len(capture.decoded):])


def test_return_stack_saves_addresses_and_broadcast_adds_them():
    def addresses(name):
        return len(re.findall(r"I_ADDR_[SM]\w+ .*Addr=0x0000000010", Capture(JUNO, name).listing))

    assert addresses("return-stack") < addresses("etr") / 2
    assert addresses("broadcast") > addresses("etr") * 1.5


def within(*names):
    return [any(address in functions()[name] for name in names) for address in true_path()]


def between(first, last):
    path = true_path()
    start = path.index(functions()[first].start) if first else 0
    return [start <= i <= path.index(functions()[last].start) for i in range(len(path))]


VIEW_INST = {
    "include": lambda: within("collatz", "touch"),
    "exclude": lambda: [not inside for inside in within("fibonacci")],
    "one-instruction": lambda: [at == functions()["touch"].start + 8 for at in true_path()],
    "start-stop": lambda: between("first_milestone", "second_milestone"),
    "sequencer": lambda: between(None, "first_milestone"),
}


@pytest.mark.parametrize("name", VIEW_INST)
def test_a_filter_starts_exactly_and_stops_at_the_next_waypoint(name):
    capture = Capture(JUNO, name)
    assert_same_path([address for address, _ in capture.ran], true_path())
    assert_same_path(capture.decoded, [address for address, piece in capture.ran if piece.traced])
    may_run_on = False
    for (address, piece), active in zip(capture.ran, VIEW_INST[name]()):
        assert piece.traced == active or (piece.traced and may_run_on), hex(address)
        may_run_on = piece.traced and address not in branches()


def test_nothing_is_traced_until_the_start_stop_logic_has_started():
    capture = Capture(JUNO, "stopped")
    assert capture.ran and not capture.decoded


def test_two_counters_strobe():
    capture = Capture(JUNO, "strobe")
    assert_same_path(capture.decoded, [address for address, piece in capture.ran if piece.traced])
    slices = capture.record.slices(cpu=1)
    lengths = [(traced, sum(piece.cycles for piece in group))
               for traced, group in itertools.groupby(slices, lambda piece: piece.traced)]
    windows = [(on, off) for (traced, on), (_, off) in itertools.pairwise(lengths[1:-1]) if traced]
    assert len(windows) > 10
    # A window opens at an instruction's start, and the longest instruction takes 12 cycles.
    assert all(on > WINDOW - 12 and abs(on + off - WINDOW * PERIOD) < 12 for on, off in windows)


def test_the_context_comparator_picks_one_thread():
    capture = Capture(JUNO, "context")
    assert len(capture.ran) == 2 * len(true_path())
    assert_same_path(capture.decoded, true_path())
    assert set(capture.numbers(r"CTXTID=(\w+)")) == {int(JUNO.result().text("chosen"))}


def test_cycle_counts_add_up_to_the_cycles_in_the_record():
    capture = Capture(JUNO, "cycles")
    # Not at the packet: the lister may print the last count of one stretch after it.
    stretches = capture.listing.split("ELEM_TRACE_ON")
    longest = max(stretches, key=lambda text: text.count("exec range"))
    counts = [int(count) for count in re.findall(r"CYCLE_COUNT\( \[CC=(\d+)\]", longest)][1:]
    instructions = sum(map(int, re.findall(r"num_i\((\d+)\)", longest)))
    assert min(counts) >= 16
    piece = max(capture.record.slices(cpu=3, traced=True), key=lambda each: each.instructions)
    assert piece.instructions == instructions < piece.cycles
    assert piece.cycles - 200 < sum(counts) <= piece.cycles


def test_a_counter_asks_for_timestamps():
    capture = Capture(JUNO, "periodic-time")
    times = capture.numbers(r"TS=(\w+)")
    assert times == sorted(times)
    steps = re.findall(r"num_i\((\d+)\)|TS=", capture.listing)
    gaps = [sum(map(int, group)) for ran, group in itertools.groupby(steps, bool) if ran]
    piece = max(capture.record.slices(cpu=1, traced=True), key=lambda each: each.instructions)
    # The period is in cycles, and exceptions bring timestamps of their own.
    assert 950 < max(gaps) * piece.cycles / piece.instructions and max(gaps) < 950


def test_an_event_is_traced_where_it_occurs():
    before, after = Capture(JUNO, "event").listing.split("ELEM_EVENT")
    following = re.search(r"exec range=(\w+):", after)[1]
    assert int(following, 16) == functions()["first_milestone"].start


@pytest.mark.parametrize("name, expected", [
    ("event", 0), ("bus-trigger", TRIGGERED), ("cross-trigger", TRIGGERED), ("gated", 0)])
def test_a_trigger_reaches_the_sink_only_by_an_open_route(name, expected):
    assert Capture(JUNO, name).sink_status & TRIGGERED == expected


def test_a_cross_trigger_stops_another_cpu():
    capture = Capture(JUNO, "cross-trigger")
    assert sum(piece.cpu == 2 for _, piece in capture.ran) == 2 * len(true_path())
    assert_same_path(capture.decoded, true_path())


def test_stimulus_writes_become_software_trace():
    result = JUNO.result()
    listing = by_hand.list_trace(result.folder / "stm.bin", "STM", {"stmtcsr": result.text("tcsr")})
    events = re.findall(r"ELEM_SWTRACE\( \(Ma:0x41; Ch:(\w+)\) (\w+);(.*)", listing)
    assert [(int(channel, 16), int(value, 16), "+Mrk" in rest, "TS=" in rest)
            for channel, value, rest in events] == [(1, 0xcafe0001, False, False),
                                                    (2, 0x5a, True, True)]


def test_every_cpu_runs_a_patch_once_the_cache_is_invalidated():
    assert PATCHING.result().stdout == "0\n"
