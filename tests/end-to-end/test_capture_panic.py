"""A real WARN, oops and panic on the virtual board, held against its record and the kernel's log.

The panic is recovered through /proc/vmcore, and on the newest kernel through /dev/crash_tmc_etr0.
"""
import re
import runpy
import struct
import tempfile
from pathlib import Path

import pytest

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
    keep $event cs-capture --kernel --stop-on $event --buffer-size 128K -o $event -- "$@"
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
mkdir stale && cp -al calm/armed stale/
keep calm cs-capture --recover calm
keep again cs-capture --recover calm
settings > after

cs-capture --arm -o panic $([ -n "$panicstop" ] || echo --buffer-size 256K) 2> panic.armed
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


def test_boots():
    CRASHES.result()
