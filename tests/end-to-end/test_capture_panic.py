"""A real WARN, oops and panic on the virtual board, held against its record and the kernel's log.

The panic is recovered through /proc/vmcore, and on the newest kernel through /dev/crash_tmc_etr0.
"""
import json
import re
import runpy
import shutil
import struct
import tempfile
from pathlib import Path

from support import board
from support.captures import Capture, PRELUDE, job
from support.paths import assert_same_path
from support.programs import decode, decode_json, run

PACIASP, CLEAR_X0, STORE_AT_X0 = 0xd503233f, 0xd2800000, 0xf9000000


def broken_module():
    """The spare module `dummy`, unsigned, and made to write to address 0 as it starts."""
    kernel = runpy.run_path(board.BOARD / "guest.py")["Kernel"](
        "newest" if board.IS_NEWEST else "6.12")
    module = bytearray(kernel.module("dummy").removesuffix(b"~Module signature appended~\n"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "dummy.ko").write_bytes(module)
        listing = run("aarch64-linux-gnu-objdump", "-dF", "-j", ".init.text", "dummy.ko",
                      cwd=folder).stdout
    start = int(re.search(r"<\w*init\w*> \(File Offset: (\w+)\):", listing)[1], 16)
    struct.pack_into("<2I", module, module.index(struct.pack("<I", PACIASP), start), CLEAR_X0,
                     STORE_AT_X0)
    return bytes(module)


# The driver warns if a device that it disables has lost its claim tag. This CTI is otherwise idle.
WARN = """
cti=$(echo /sys/bus/amba/devices/20160000.cti/cti_*)
echo 1 > /sys/kernel/debug/clear_warn_once
echo 1 > $cti/enable
devmem 0x20160fa4 32 2
echo 0 > $cti/enable
"""

# CPU 1 spins while CPU 0 panics.
CRASH = """
taskset 2 sh -c 'touch /tmp/spinning; while :; do :; done' &
until [ -e /tmp/spinning ]; do :; done
taskset 1 sh -c 'echo $$ > crasher; echo c > /proc/sysrq-trigger'
"""

CRASHES = job("panic", r"""
watch() {
    event=$1
    shift
    keep $event cs-capture --kernel --stop-on $event -C 0 --buffer-size 1M -o $event -- "$@"
    board-record --end || true # the capture may have ended it with SIGTERM
    dmesg -c > $event.log
}
settings() {
    state
    cat /dev/null $panicstop
}
mount -t debugfs none /sys/kernel/debug
mount -t tracefs none /sys/kernel/tracing
panicstop=$(ls /sys/kernel/config/cs-syscfg/configurations/panicstop/enable) || true
[ -z "$panicstop" ] || echo 1 > $panicstop
dmesg -c > /dev/null

watch warning board-record --traced warning.record sh -e warn.sh
watch oops board-record --traced oops.record sh -ec '. ./warn.sh; insmod broken.ko'

settings > before
cs-capture --arm -o calm --range __set_task_comm --stop-on warning 2> calm.armed
keep second cs-capture -d 0.1
keep restore cs-capture --restore
keep check cs-capture --check > check.report
echo 1 > /sys/kernel/tracing/events/task/task_rename/enable
board-record --traced calm.record sh -c 'echo name > /proc/self/comm'
sh -e warn.sh
mkdir stale && cp -al calm/armed stale/
keep calm cs-capture --recover calm
keep again cs-capture --recover calm
settings > after

cs-capture --arm -o panic $([ -n "$panicstop" ] || echo --buffer-size 2M) 2> panic.armed
echo 1 > /sys/kernel/tracing/events/sched/sched_process_exec/enable
board-record --traced panic.record sh -e crash.sh
""", after_panic=PRELUDE + r"""
mkdir foreign && cp -al panic/armed foreign/
sed -i 's/"boot_id": "./"boot_id": "x/' foreign/armed/arming.json
keep foreign cs-capture --recover foreign
keep stale cs-capture --recover stale
rm -r foreign stale
keep panic cs-capture --recover panic
keep repeated cs-capture --recover panic
""", machine=board.JUNO_CRASHING, timeout=600,
              files={"warn.sh": WARN, "crash.sh": CRASH, "broken.ko": broken_module})


def names(stack):
    return [frame["function"] for frame in stack]


def logged_stack(log):
    """The callers in the last backtrace that the kernel printed, up to its system call."""
    functions = re.findall(r"\]  (\S+)\+0x\w+/0x", log.rpartition("Call trace:")[2])
    return functions[:next(n for n, name in enumerate(functions) if "_sys_" in name) + 1]


def assert_ends_as_it_ran(capture, tid, missing=0, count=1000):
    """Up to `missing` instructions may not have reached the sink. Returns the last that did."""
    got = capture.addresses("--tid", tid, "--trust-code", "--last", count)
    record, ran = capture.record(), []
    for piece in reversed(record.slices(tid=tid, el=1, traced=True)):
        if len(ran) < count + missing:
            ran[:0] = record.addresses_in(piece)
    end = next((end for end in range(len(ran), len(ran) - missing, -1)
                if ran[end - count:end] == got), len(ran))
    assert len(got) == count
    assert_same_path(got, ran[end - count:end])
    return got[-1]


def test_a_warning_ends_the_trace_and_is_no_crash():
    capture = Capture(CRASHES, "warning")
    assert "warning ran, and the trace ends there" in capture.said
    log = capture.result.text("warning.log")
    tid = int(re.search(r"PID: (\d+)", log)[1])
    assert_ends_as_it_ran(capture, tid)
    stack = re.findall(r"#\d+ +(\S+)\+0x", decode(capture.path, "--tid", tid, "--last", 1).stdout)
    assert stack[0] == "__warn"
    assert_within(logged_stack(log), stack)
    assert not decode_json("crash", capture.path)["crashed"]


def assert_within(logged, stack):
    """The kernel's backtrace lacks tail calls, and the caller of a function with no frame yet."""
    rest = iter(stack)
    assert len(logged) >= 4 and all(name in rest for name in logged), (logged, stack)


def test_an_oops_is_shown_at_its_fault_and_a_warning_before_it_does_not_stop_the_trace():
    capture = Capture(CRASHES, "oops")
    log = capture.result.text("oops.log")
    assert "WARNING" in log.partition("Oops")[0] or board.IS_NEWEST  # that warns only once
    crash = decode_json("crash", capture.path)
    assert_ends_as_it_ran(capture, crash["tid"])
    tid, offset = re.search(r"PID: (\d+) Comm: insmod.*?pc : \w+(\+0x\w+)", log, re.DOTALL).groups()
    assert (crash["cause"], crash["tid"], crash["exception"]) == ("oops", int(tid), "data fault")
    assert crash["stack"][0]["place"].endswith("init_module" + offset)
    assert_within(logged_stack(log)[1:], names(crash["stack"]))


def test_code_beyond_a_module_does_not_get_the_name_of_its_last_function():
    listed = [line.split() for line in
              (Capture(CRASHES, "panic").path / "kallsyms.txt").read_text().splitlines()]
    symbols = sorted(words for words in listed if words[-1] == "[coresight_tmc]")
    last = max(n for n, words in enumerate(symbols) if words[1] in "tT")
    assert "_etext" in [words[2] for words in symbols[last + 1:last + 3]]


def test_the_report_finds_an_oops_outside_the_command_as_crash_does(tmp_path):
    snapshot = shutil.copytree(Capture(CRASHES, "oops").path, tmp_path / "oops")
    side = json.loads((snapshot / "recording.json").read_text())
    for thread in side["threads"]:
        thread["targeted"] = thread.get("targeted", False) and thread.get("name") != "insmod"
    (snapshot / "recording.json").write_text(json.dumps(side))
    summary = decode_json("crash", snapshot)["summary"]
    assert summary.startswith("oops in insmod")
    decode("export", snapshot, "--to", "html", "-o", tmp_path / "page.html")
    assert summary in (tmp_path / "page.html").read_text()


def test_an_armed_capture_keeps_the_devices_until_it_is_recovered():
    result = CRASHES.result()
    assert "calm is armed" in Capture(CRASHES, "second", status=1).said
    assert "calm is armed" in Capture(CRASHES, "restore", status=1).said
    assert "calm is armed" in result.text("check.report")
    assert "has its trace already" in Capture(CRASHES, "again").said
    assert result.text("after") == result.text("before")


def test_code_that_was_patched_after_arming_is_a_gap():
    capture = Capture(CRASHES, "calm")
    assert capture.problems() == {"changed-code"}
    assert "has run, and the trace ends there" in capture.said or board.IS_NEWEST
    tid = capture.record().slices(traced=True)[-1].tid
    ran = capture.record().addresses(tid=tid, traced=True)
    trusted = capture.addresses("--tid", tid, "--trust-code")
    assert_same_path(trusted[-len(ran):], ran)
    assert len(capture.addresses("--tid", tid)) < len(trusted)


def test_a_panic_is_recovered_in_the_crash_kernel():
    capture = Capture(CRASHES, "panic")
    assert ("reserved memory" if board.IS_NEWEST else "/proc/vmcore") in capture.said
    assert "has its trace already" in Capture(CRASHES, "repeated").said
    crash = decode_json("crash", capture.path)
    assert (crash["cause"], crash["cpu"]) == ("panic", 0)
    assert crash["tid"] == int(capture.result.text("crasher"))
    assert_within(["panic", "sysrq_handle_crash", "write_sysrq_trigger", "vfs_write",
                   "__arm64_sys_write", "vectors"], names(crash["stack"]))
    other, = crash["other_cpus"]
    assert_ends_as_it_ran(capture, crash["tid"])
    assert int(other["address"], 16) == assert_ends_as_it_ran(capture, other["tid"], missing=5000)
    # It has no kernel stack if the trace stopped while it was in user code.
    assert (names(other["stack"]) or ["ret_to_user"])[0] == other["function"]
    assert abs(other["time_ns"] - crash["time_ns"]) < 10e9


def test_the_folder_of_another_boot_or_of_an_earlier_capture_is_refused():
    assert "another boot than the one that crashed" in Capture(CRASHES, "foreign", status=1).said
    assert re.search("no longer point to the buffer|another capture's",
                     Capture(CRASHES, "stale", status=1).said)
