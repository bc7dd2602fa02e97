"""--arm and --recover against copies of trees, in cases that the virtual board cannot stage."""
import json
import struct

import pytest

from support import trees
from support.perf_data import frames
from support.programs import capture, decode, run

ETR, ETF, ETM = "20070000.etr", "20010000.etf", "23040000.etm"
BOOT_ID = "proc/sys/kernel/random/boot_id"
CRASH_LOADED = "sys/kernel/kexec_crash_loaded"
PAGE, RAM, SIZE = 4096, 0x80000000, 4 * 4096
BARRIER = b"\xff\xff\xff\x7f" * 4
FUNCTIONS = {name: 0xffff000008082000 + 0x100 * n for n, name in enumerate(
    "die die_kernel_fault oops_enter report_bug __warn panic crash_kexec vpanic".split())}


def list_functions(tree, *lacking):
    tree.write("proc/kallsyms", "\n".join(
        f"{address:x} T {name}" for name, address in FUNCTIONS.items() if name not in lacking))


@pytest.fixture
def juno(tmp_path):
    tree = trees.juno(tmp_path / "root", 2)
    tree.write(f"{trees.NODES}/compatible", b"acme,board\0")  # Juno's own file avoids the ETR
    list_functions(tree)
    tree.write(BOOT_ID, "first")
    tree.write(CRASH_LOADED, 1)
    for file, value in ("rsz", SIZE // 4), ("dba", RAM), ("rwp", RAM), ("axictl", 0):
        tree.set(ETR, f"mgmt/{file}", hex(value))
    return tree


def reserve_memory(tree, sink):
    tree.write(f"{trees.NODES}/{sink}/memory-region-names", b"tracedata\0metadata\0")
    tree.set(sink, "stop_on_flush", 0)


def on(tree, *options, **expected):
    return capture("--root", tree.root, *options, cwd=tree.root.parent, **expected).stderr


def arm(tree, *options):
    """Returns the folder, and trace that has its signature."""
    on(tree, "--arm", "-o", "run", *options)
    folder = tree.root.parent / "run"
    return folder, trace_with(json.loads((folder / "armed/arming.json").read_text())["signature"])


def trace_with(threshold):
    sync = bytes(11) + bytes([0x80, 0x01, 0x09, 0x01, threshold & 0x7f | 0x80, threshold >> 7])
    return frames(1, b"".join(sync + bytes([0xc0 + n % 20]) * 300 for n in range(60)))[:SIZE]


def crash(tree, memory, pointer, wrapped=False):
    tree.write(BOOT_ID, "second")
    tree.write("proc/vmcore", struct.pack(
        "<4sBBB9xHHIQQQIHHH6xIIQQQQQQ", b"\x7fELF", 2, 1, 1, 4, 183, 1, 0, 64, 0, 0, 64, 56, 1,
        1, 7, 120, 0, RAM, len(memory), len(memory), 0) + memory)
    tree.set(ETR, "mgmt/rwp", hex(RAM + pointer))
    tree.set(ETR, "mgmt/sts", int(wrapped))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("options, lacking, expected", [
    ("--stop-on warning", [], ["__warn"]),
    ("--stop-on oops", [], ["die_kernel_fault", "oops_enter"]),
    ("--stop-on oops", ["die_kernel_fault"], ["oops_enter"]),
    ("--arm", [], ["crash_kexec", "vpanic"]),
    ("--arm --stop-on panic", ["vpanic", "crash_kexec"], ["panic"]),
    ("--arm --stop-on warning", ["vpanic"], ["__warn", "panic", "crash_kexec"]),
])
def test_an_event_is_the_functions_that_this_kernel_has(juno, options, lacking, expected):
    list_functions(juno, *lacking)
    plan = capture("--root", juno.root, "--dry-run", *options.split()).stdout.splitlines()
    assert [int(line.split()[1], 16) for line in plan if line.endswith(f"{ETM}/addr_stop")] == [
        FUNCTIONS[name] for name in expected]


@pytest.mark.parametrize("options, files, message", [
    ("--stop-on panic", {}, "Use --arm"),
    ("--stop-on vpanic@vmlinux", {}, "Use --arm"),
    ("--stop-on oops", {"proc/sys/kernel/panic_on_oops": 1}, "kernel.panic_on_oops is set"),
    ("--stop-on warning", {"proc/sys/kernel/panic_on_warn": 1}, "kernel.panic_on_warn is set"),
    ("--arm", {CRASH_LOADED: 0}, "no crash kernel is loaded"),
    ("--arm", {f"sys/devices/platform/{ETR}/iommu_group/type": "DMA"}, "behind an SMMU"),
    ("--arm --sink etf", {}, f"It would last in --sink {ETR}"),
    ("--arm", {f"{trees.DEVICES}/20040000.main-funnel/mgmt/{name}": 1
               for name in ("sladdr", "control")}, "behind a CATU"),
])
def test_a_capture_that_a_panic_would_lose_is_refused(juno, options, files, message):
    for name, value in files.items():
        juno.write(name, value)
    assert message in on(juno, *options.split(), status=1)
    assert [path.name for path in juno.root.parent.iterdir()] == ["root"]
    assert juno.get(ETM, "enable_source") == "0"


@pytest.mark.parametrize("options, message", [
    ("--arm --host board", "on the board's own disk"),
    ("--recover run --host board", "on the board's own disk"),
    ("--arm -o run.tar.zst", "needs a directory"),
    ("--arm -o -", "needs a directory"),
    ("--recover run -o other", "its own folder"),
    ("--arm --user", "cannot trace user code"),
    ("--arm -- true", "run the workload afterwards"),
    ("--arm --recover run", "takes only the folder"),
])
def test_wrong_usage(tmp_path, options, message):
    assert message in capture(*options.split(), status=2, cwd=tmp_path).stderr


def test_an_armed_folder_says_what_to_do_and_is_given_up_only_once_it_is_removed(juno):
    folder, _ = arm(juno)
    run("tar", "-cf", "run.tar", "run", cwd=folder.parent)
    for path in folder, folder.with_suffix(".tar"):
        assert "cs-capture --recover" in decode("crash", path, status=1).stderr
    assert "is armed" in on(juno, "--restore", status=1)
    folder.rename(folder.with_name("moved"))
    assert "is armed" in on(juno, "-d", 0.01, status=1)
    assert juno.get(ETM, "enable_source") == "1"
    on(juno, "--restore")
    assert juno.get(ETM, "enable_source") == "0"
    assert "no longer armed" in on(juno, "--recover", "moved", status=1)


def test_a_flat_buffer_that_has_not_wrapped_ends_at_the_write_pointer(juno):
    folder, trace = arm(juno)
    crash(juno, trace, 0x1230)
    on(juno, "--recover", folder)
    assert (folder / f"{ETR}.bin").read_bytes() == trace[:0x1230]
    assert not (folder / "armed").exists()
    assert "--recover" not in decode("info", folder, status=None).stdout.partition("Problems")[2]


def test_a_scattered_buffer_is_put_in_order(juno):
    folder, trace = arm(juno)
    order, end = [5, 2, 4, 3], PAGE + 0x40  # pages 0 and 1 have the table
    stored = trace[-end:] + trace[:-end]
    entries = [(RAM // PAGE + page) << 4 | kind
               for page, kind in zip([*order[:2], 1, *order[2:]], [2, 2, 3, 2, 1])]
    pages = {0: struct.pack("<3I", *entries[:3]), 1: struct.pack("<2I", *entries[3:]),
             **{page: stored[n * PAGE:][:PAGE] for n, page in enumerate(order)}}
    crash(juno, b"".join(pages[n].ljust(PAGE, b"\0") for n in range(6)), order[1] * PAGE + 0x40,
          wrapped=True)
    juno.set(ETR, "mgmt/axictl", 0x80)
    on(juno, "--recover", folder)
    assert (folder / f"{ETR}.bin").read_bytes() == BARRIER + trace[16:]


def test_a_recovery_that_fails_changes_nothing_and_can_be_repeated(juno):
    folder, trace = arm(juno)
    armed = contents(folder)
    juno.write(BOOT_ID, "second")
    assert "no /proc/vmcore" in on(juno, "--recover", folder, status=1)
    crash(juno, trace_with(256), 0x2000)
    assert "another capture's" in on(juno, "--recover", folder, status=1)
    crash(juno, trace[:PAGE], 0x2000)
    assert "lacks its buffer" in on(juno, "--recover", folder, status=1)
    crash(juno, trace, 0x2000)
    juno.set(ETR, "mgmt/dba", 0)
    assert "has lost power" in on(juno, "--recover", folder, status=1)
    assert contents(folder) == armed
    juno.set(ETR, "mgmt/dba", hex(RAM))
    on(juno, "--recover", folder)
    whole = contents(folder)
    assert "has its trace already" in on(juno, "--recover", folder)
    assert contents(folder) == whole


def test_a_trace_that_can_be_read_only_once_outlasts_a_failure_to_write_the_snapshot(juno):
    folder, trace = arm(juno)
    juno.write(f"dev/{ETR}", trace)
    for name in "trace.ini", "trace.ini.earlier/kept":
        (folder / name / "kept").mkdir(parents=True)
    assert "the trace is saved" in on(juno, "--recover", folder, status=1)
    assert juno.get(ETM, "enable_source") == "0"
    juno.write(f"dev/{ETR}", b"")
    (folder / "trace.ini").rename(folder / "mine")
    on(juno, "--recover", folder)
    assert (folder / f"{ETR}.bin").read_bytes() == trace and (folder / "mine/kept").exists()


def test_reserved_memory_is_read_after_a_reboot(juno):
    reserve_memory(juno, ETF)
    assert "crash_kexec_post_notifiers" in on(juno, "--arm", "--sink", "etf", status=1)
    juno.write(CRASH_LOADED, 0)
    folder, trace = arm(juno, "--sink", "etf")
    juno.write(BOOT_ID, "second")
    assert "did not panic" in on(juno, "--recover", folder, status=1)
    juno.write(f"dev/crash_{ETF}", trace_with(256))
    assert "another capture's" in on(juno, "--recover", folder, status=1)
    juno.write(f"dev/crash_{ETF}", trace)
    on(juno, "--recover", folder)
    assert (folder / f"{ETF}.bin").read_bytes() == trace


def test_arming_does_not_erase_the_trace_of_an_earlier_panic(juno):
    reserve_memory(juno, ETR)
    juno.set(ETR, "buf_mode_preferred", "auto")
    juno.set(ETR, "buffer_size", hex(SIZE))
    juno.write(CRASH_LOADED, 0)
    juno.write(f"dev/crash_{ETR}", trace_with(256))
    assert "an earlier panic" in on(juno, "--arm", status=1)
    assert juno.get(ETR, "buf_mode_preferred") == "auto"


def test_idle_states_are_off_for_as_long_as_it_is_armed(juno):
    state = juno.root / "sys/devices/system/cpu/cpu1/cpuidle/state1/disable"
    juno.write(state, 0)
    folder, trace = arm(juno)
    assert state.read_text() == "1\n"
    juno.write(f"dev/{ETR}", trace)
    on(juno, "--recover", folder)
    assert state.read_text() == "0\n"


def test_threads_are_unknown_where_the_trace_does_not_name_them(juno):
    folder, _ = arm(juno)
    assert json.loads((folder / "armed/recording.json").read_text())["switches"] == [
        [0, 0, -1], [0, 1, -1]]


@pytest.mark.parametrize("status, stopped, said", [(2, 0, "has run"), (0, 2, "has run"),
                                                   (0, 0, "was not seen to run")])
def test_recovery_says_whether_the_trigger_came(juno, status, stopped, said):
    juno.set(ETR, "stop_on_flush", 0)
    folder, trace = arm(juno, "--stop-on", "warning")
    juno.write(f"dev/{ETR}", trace)
    juno.set(ETR, "mgmt/sts", status)
    juno.set(ETR, "mgmt/ffsr", stopped)
    assert said in on(juno, "--recover", folder)
