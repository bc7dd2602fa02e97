"""However a capture ends, the board is as it was, and what was drained is kept."""
import os
import re

import pytest

from support import board
from support.captures import FLOOD, PROGRAMS, SORT, Capture, job
from support.programs import decode, decode_json

# A first capture leaves the trace units at their base configuration, which is what later ones keep.
BASE = "cs-capture --check > check; echo 1 > $cs/tmc_etf0/enable_sink; state > before\n"
END = "echo 0 > $cs/tmc_etf0/enable_sink\n"
OPTIONS = "--user --cpu 1 --buffer-size 64K --stop-on 0x1000 --duration 0.01"
FAIL_WRITE = board.Program(f"{PROGRAMS}/fail_write.c", "-O1", "-static")
WRITE_STEP = int(os.environ.get("CST_WRITE_STEP", 4))  # 1 lets each of the writes fail in turn

WRITES = job("failed-writes", BASE + f"""
for n in $(seq 1 {WRITE_STEP} 1000); do
    keep run ./fail_write "$n" cs-capture {OPTIONS} -o out > failed
    [ -s failed ] || break
    state | diff before - > changes || true
    cat run.status failed changes run.said >> runs
    echo ==== >> runs
    rm -rf out
done
ls > left
""" + END, files={"fail_write": FAIL_WRITE}, timeout=1600 // WRITE_STEP)

ENDINGS = job("endings", BASE + """
small='--user --buffer-size 256K'
for signal in INT TERM HUP; do
    (await ready; od -An -td4 /dev/cpu_dma_latency > latency; kill -$signal "$(pidof cs-capture)") &
    keep $signal cs-capture $small --ready-file ready -o $signal
    state > $signal.state
    rm ready
done

(await ready; kill -USR1 "$(pidof cs-capture)"; await numbered.1; ./sort > /dev/null
 kill "$(pidof cs-capture)") &
keep numbered cs-capture --user --buffer-size 4M --ready-file ready -o numbered
rm ready
keep outlived cs-capture $small --duration 0.1 -o outlived -- sleep 100

cs-capture $small --lossless --ready-file ready -o killed -- ./flood 2> /dev/null &
await ready
keep second cs-capture $small -o second -- ./sort
until grep -q 'State:.t' "/proc/$(pidof flood)/status" && kill -STOP $! &&
      { grep -q 'State:.t' "/proc/$(pidof flood)/status" || ! kill -CONT $!; }; do :; done
kill -KILL $!
wait $! || true
grep State "/proc/$(pidof flood)/status" > workload
killall flood
state > killed.state
keep restore cs-capture --restore
state > restore.state
rm -r ready killed.*-* || true

cs-capture $small --ready-file ready -o killed &
await ready
kill -KILL $!
wait $! || true
keep next cs-capture $small -o next -- ./sort
state > next.state

mkdir disk
mount -t tmpfs -o size=9m tmpfs disk
keep full cs-capture --user --buffer-size 4M --lossless -o disk/full -- ./flood
state > full.state
cp -a disk/full .
umount disk
""" + END, files={"sort": SORT, "flood": FLOOD})

REFUSALS = job("refusals", BASE + """
small='--user --buffer-size 256K'
keep huge cs-capture --buffer-size=1500M -- ./sort
keep comparators cs-capture $(for n in 1 2 3 4 5; do echo --range 0x${n}000-0x${n}100; done)
keep missing cs-capture -- ./no-such-program
keep wrong-board cs-capture --board whale2 -- ./sort
keep unprivileged su lab -c 'cs-capture -- ./sort'
mkdir precious && touch precious/notes
keep precious cs-capture -o precious -- ./sort
state > refused.state

echo 1 > $cs/etm2/enable_source
keep busy cs-capture $small --cpu 1 -- ./sort
keep busy-check cs-capture --check > busy-check
cat $cs/etm2/enable_source > still-on
echo 0 > $cs/etm2/enable_source
""" + END + """
echo 0 > /sys/devices/system/cpu/cpu4/online
keep offline env SUDO_UID=1000 SUDO_GID=1001 cs-capture $small -o twice -- sh -c 'exit 7'
echo 1 > /sys/devices/system/cpu/cpu4/online
find twice -exec stat -c '%u %g %a' {} + | sort -u > owners
keep again cs-capture $small -o twice -- ./sort
ls > left
""", files={"sort": SORT})

UNDER_PERF = job("under-perf", """
perf record -q -e cs_etm/@tmc_etr0/u --per-thread -o /tmp/perf.data -- \
    sh -c 'touch recording; exec sleep 100' &
await recording
keep perf cs-capture --user -- true
kill $!
wait $! || true
""", needs="the CoreSight interface of today's perf")


def test_check_tries_every_cpu():
    text = ENDINGS.result().text("check")
    assert text.count("reaches tmc_etr0") == 6
    assert text.endswith("The board is ready.\n")


def test_sysfs_is_restored_whichever_write_fails():
    result = WRITES.result()
    runs, failures = result.text("runs").split("====\n")[:-1], 0
    assert len(runs) > 80 // WRITE_STEP
    for text in runs:
        status, file, *said = text.splitlines()
        assert all(line.startswith("cs-capture: ") for line in said), f"sysfs changed:\n{text}"
        if "Input/output error" in text:
            assert status == "1" or "a test trace failed" in text
            assert text.count(file.rsplit("/")[-1]) > 1
            failures += 1
    # The rest are undo's own writes, which are tried again, and those of the closing test trace.
    assert failures > 30 // WRITE_STEP
    assert "partial" not in result.text("left")


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_signal_ends_the_capture_in_order(name):
    capture = Capture(ENDINGS, name)
    assert capture.result.text(f"{name}.state") == capture.result.text("before")
    assert capture.info()["instructions"] > 1000
    assert int(capture.result.text("latency")) == 0


def test_sigusr1_writes_a_numbered_snapshot_and_goes_on():
    path = Capture(ENDINGS, "numbered").path
    numbered, last = ({thread["comm"] for thread in decode_json("info", each)["threads"]
                       if thread["instructions"]} for each in (f"{path}.1", path))
    assert "sort" in last - numbered


def test_a_command_that_outlives_the_capture_is_ended():
    assert "outlived the capture, and was ended by SIGTERM" in Capture(ENDINGS, "outlived").said


def test_a_second_capture_leaves_the_first_alone():
    assert re.search(r"another cs-capture \(process \d+\)", Capture(ENDINGS, "second", 1).said)


def test_after_sigkill_the_workload_runs_and_restore_puts_all_back():
    result = ENDINGS.result()
    assert "running" in result.text("workload")
    assert result.text("killed.state") != result.text("before")
    assert "restored the devices" in Capture(ENDINGS, "restore").said
    assert result.text("restore.state") == result.text("before")
    assert not (result.folder / "killed").exists()


def test_after_sigkill_the_next_run_puts_all_back():
    capture = Capture(ENDINGS, "next")
    assert "restored the devices" in capture.said
    assert not list(capture.result.folder.glob("*partial*"))
    assert capture.result.text("next.state") == capture.result.text("before")


def test_a_full_disk_keeps_what_was_drained():
    capture = Capture(ENDINGS, "full", status=3)
    assert "No space left on device" in capture.said
    assert capture.result.text("full.state") == capture.result.text("before")
    assert capture.trace_size() > 4 << 20
    assert capture.info(status=(0, 3))["instructions"] > 1000000


@pytest.mark.parametrize("name, reason", [
    ("huge", "fixed by the device tree" if board.IS_OLD else "over half of the"),
    ("comparators", "need 10 address comparators"),
    ("missing", "cannot run ./no-such-program"), ("wrong-board", "this is not a whale2"),
    ("unprivileged", "run this with sudo"), ("precious", "is not empty"),
    ("busy", "etm2 is already in use")])
def test_a_refusal_names_its_reason_and_touches_nothing(name, reason):
    capture = Capture(REFUSALS, name, status=1)
    assert reason in capture.said
    assert capture.result.text("refused.state") == capture.result.text("before")
    assert capture.result.text("still-on") == "1\n"
    assert not re.search("snapshot|partial", capture.result.text("left"))


def test_a_capture_leaves_perf_alone():
    capture = Capture(UNDER_PERF, "perf", status=1)
    assert "perf (process" in capture.said
    assert not list(capture.result.folder.glob("snapshot*"))


def test_check_names_a_busy_device():
    capture = Capture(REFUSALS, "busy-check", status=1)
    assert re.search(r"FIX +devices: .*etm2 is already in use", capture.result.text("busy-check"))


def test_an_offline_cpu_is_named_and_the_commands_status_is_not_the_tools():
    said = Capture(REFUSALS, "offline").said
    assert "CPU 4 (etm4) is not traced: its CPU is offline" in said
    assert "exit status: 7" in said


def test_a_snapshot_is_private_to_whoever_ran_sudo():
    assert REFUSALS.result().text("owners") == "1000 1001 600\n1000 1001 700\n"


def test_an_earlier_snapshot_is_kept():
    capture = Capture(REFUSALS, "again")
    assert "the earlier twice is kept as twice.1" in capture.said
    assert "exit status: 7" in decode("info", capture.result.folder / "twice.1").stdout
