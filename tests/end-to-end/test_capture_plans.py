"""Plans and their order, against copies of trees: Linux 4.9, other boards, and board files."""
import json
import os
import pty
import re
import shlex
import subprocess

import pytest

from support import trees
from support.board import Program
from support.programs import ROOT, capture, decode_json, run

ETM0, ETB = "11440000.etm", "10003000.etb"
FRAME = bytes([0x03, 0xf7]) + bytes(14)  # an atom from trace ID 1


@pytest.fixture
def whale2(tmp_path):
    return trees.whale2(tmp_path / "root")


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    """For tests that change nothing."""
    return trees.whale2(tmp_path_factory.mktemp("whale2"))


def plan(tree, *options):
    """The dry run's steps: (device, file, value) for a write, (device, verb, None) for a node."""
    steps = []
    for line in capture("--root", tree.root, "--dry-run", *options).stdout.splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["echo"]:
            steps.append((*words[3].split("/", 6)[5:], words[1]))
        elif line.startswith("# Undo"):
            steps.append((None, "undo", None))
        elif found := re.match(r"exec \d< /dev/(.*)|cat <&\d > (.*)\.bin", line):
            steps.append((found[1] or found[2], "open" if found[1] else "read", None))
        elif line.endswith("<&-"):
            steps.append((None, "close", None))
    return steps


def settings(steps, device):
    """What is written to a device before it is enabled."""
    steps = steps[:steps.index((device, "enable_source", "1"))]
    return [(file, value) for name, file, value in steps if name == device]


def refusal(tree, *options, status=1):
    done = capture("--root", tree.root, "--dry-run", *options, status=status)
    assert not done.stdout
    return done.stderr


def test_on_linux_4_9_the_sink_is_read_and_closed_before_a_source_stops(pristine):
    steps = plan(pristine)
    order = [steps.index(step) for step in [
        (ETM0, "reset", "1"), (ETB, "enable_sink", "1"), (ETM0, "enable_source", "1"),
        (ETB, "open", None), (ETB, "read", None), (None, "close", None),
        (ETM0, "enable_source", "0"), (None, "undo", None)]]
    assert order == sorted(order)
    assert not [step for step in steps[:order[5]] if step[1:] == ("enable_source", "0")]
    assert sum(step[1:] == ("enable_source", "1") for step in steps) == 8


@pytest.mark.parametrize("options", [
    "", "--user --cycles", "--strobe 100/1000", "--stop-on schedule", "--stm",
    "--range schedule --start 0x1000 --stop 0x2000"])
def test_a_plan_writes_only_files_that_exist_and_ends_each_unit_with_its_mode(pristine, options):
    steps = plan(pristine, *options.split())
    for device, file, value in steps:
        assert value is None or (pristine.root / trees.DEVICES / device / file).exists()
    writes = [write for write in settings(steps, ETM0) if not write[0].startswith("cntr_")]
    assert writes[0] == ("reset", "1") and writes[-2] == ("addr_idx", "0x1")
    started = int(writes[-1][1], 16) >> 27 & 1
    assert writes[-1][0] == "mode" and started == ("--start" not in options)


@pytest.mark.parametrize("options, writes", [
    ("--user", [("s_exlevel_vinst", "0xf"), ("ns_exlevel_vinst", "0x6")]),
    ("", [("syncfreq", "0xa")]),
    ("--kernel", [("ns_exlevel_vinst", "0x5")]),
    ("--el EL2,1", [("ns_exlevel_vinst", "0x1")]),
    ("--cycles=1", [("cyc_threshold", "0x4")]),
    ("--range schedule", [("mode", "0"), ("addr_range", "0xffff000008082000 0xffff00000808213f")]),
    ("--range my-driver.ko", [("addr_range", "0xffff000000a00000 0xffff000000a0107f")]),
    ("--start probe@my_driver", [("addr_start", "0xffff000000a00000")]),
    ("--exclude 0x1000-0x2000", [("mode", "0x1"), ("addr_range", "0x1000 0x1fff")]),
    ("--start 0x9000 --stop 0x1000",
     [("addr_stop", "0x1000"), ("addr_idx", "0x1"), ("addr_start", "0x9000")]),
    ("--strobe 5000/500000",
     [("cntrldvr", "0x63"), ("cntr_ctrl", "0x8102"), ("event_vinst", "0x3")]),
])
def test_options_become_these_writes(pristine, options, writes):
    made = settings(plan(pristine, *options.split()), ETM0)
    assert any(made[at:at + len(writes)] == writes for at in range(len(made))), made


@pytest.mark.parametrize("options, status, reason", [
    ("--range 0x10-0x20 --range 0x30-0x40 --stop 0x50", 1, "need 5 address comparators"),
    ("--buffer-size 1M", 1, "the size of 10003000.etb is fixed"),
    ("--el 3", 1, "may not trace secure EL3"),
    ("--cpu 8", 1, "there is no CPU 8"),
    ("--sink tpiu", 1, "those are: 10003000.etb, 11003000.etf, 11004000.etf"),
    ("--cpu 5 --sink cluster0", 1, "no path to that --sink"),
    ("--range nothing", 1, "--range nothing: the kernel has no function of that name"),
    ("--range twice", 1, "several functions are called twice"),
    ("--user --range schedule", 1, "in the kernel, which is not traced"),
    ("--range 0x20-0x10", 1, "must lie above the start"),
    ("--start ./file", 1, "name one instruction"),
    ("--board juno", 1, "juno-r2"),
    ("--board juno-r2", 1, "this is not a juno-r2"),
    ("--strobe 70000/700000", 2, "--strobe takes"),
    ("--duration nan", 2, "--duration takes"),
    ("--buffer-size 12Q", 2, "--buffer-size takes"),
    ("--el 4", 2, "--el takes"),
    ("--dump file", 2, "FILE@0xADDRESS"),
    ("--pid 1 -- true", 2, "not both"),
    ("--lossless --start 0x10 -- true", 2, "would forget --start"),
])
def test_what_cannot_be_met_is_refused(pristine, options, status, reason):
    assert reason in refusal(pristine, *options.split(), status=status)


def test_strobe_needs_two_counters(whale2):
    whale2.set(ETM0, "nr_cntr", "0x1")
    assert "--strobe needs two" in refusal(whale2, "--strobe", "10/100")


def test_with_a_loop_the_cluster_sinks_are_flagged_one_at_a_time(tmp_path):
    tree = trees.whale2(tmp_path, loop=True)
    steps = plan(tree)
    enables = [(device, value) for device, file, value in steps[:steps.index((None, "undo", None))]
               if file.startswith("enable") and (value == "1" or device.endswith("etf"))]
    assert [device[-3:] + value for device, value in enables[2:]] == (
        ["etf1"] + ["etm1"] * 4 + ["etf0"]) * 2
    assert [verb for _, verb, value in steps if value is None][:4] == ["open"] * 2 + ["read"] * 2
    assert "loop in the device tree" in refusal(tree, "--sink", "etb")


@pytest.mark.parametrize("revision, sink", [(0, "20070000.etr"), (1, "20010000.etf"),
                                            (2, "20010000.etf")])
def test_an_old_juno_tree_reaches_the_etr_only_on_r0(tmp_path, revision, sink):
    assert (sink, "enable_sink", "1") in plan(trees.juno(tmp_path, revision))


def test_a_kernel_at_el2_is_traced_there(whale2):
    whale2.write("sys/bus/event_source/devices/cs_etm/format/contextid", "config:15")
    whale2.write("sys/bus/event_source/devices/cs_etm/format/contextid2", "config:15")
    made = dict(settings(plan(whale2, "--kernel"), ETM0))
    assert made["ns_exlevel_vinst"] == "0x1" and int(made["mode"], 16) & 0x80


def test_etmv3_and_ptm_stop_before_an_etb10_is_read(tmp_path):
    tree = trees.tc2(tmp_path)
    steps = plan(tree)
    assert settings(steps, "2201c000.ptm") == [("reset", "1"), ("mode", "0x19")]
    assert steps.index(("2203c000.etm", "enable_source", "0")) < steps.index(
        ("20010000.etb", "open", None))
    assert settings(plan(tree, "--range", "0x8000-0x9000"), "2203c000.etm")[1:] == [
        ("mode", "0x18"), ("addr_idx", "0"), ("addr_range", "0x8000 0x8fff"),
        ("addr_acctype", "0x19"), ("addr_idx", "0x1"), ("addr_acctype", "0x19")]
    assert re.search(r"2201c000.ptm +0x2201c000 +PTM +CPU 0, Cortex-A15",
                     capture("--root", tree.root, "--list").stdout)
    assert "cannot do --stop-on" in refusal(tree, "--stop-on", "0x8000")


def test_offline_and_faulty_cores_are_named_and_skipped(whale2):
    whale2.write("sys/devices/system/cpu/online", "0-2,4-7")
    whale2.set("11840000.etm", "trcidr/trcidr0", "0x0")
    done = capture("--root", whale2.root, "--dry-run")
    assert "CPU 3 (11740000.etm) is not traced: its CPU is offline" in done.stderr
    assert "CPU 4 (11840000.etm) is not traced: its ID registers" in done.stderr
    assert "11740000" not in done.stdout and "11840000" not in done.stdout


def test_a_sink_is_not_read_once_its_whole_cluster_is_offline(whale2):
    whale2.write("sys/devices/system/cpu/online", "0-3")
    listed = capture("--root", whale2.root, "--list").stdout
    assert re.search(r"11003000.etf .*64 KiB", listed)
    assert re.search(r"11004000.etf [^K]*all the CPUs that feed it are offline", listed)


@pytest.mark.parametrize("task", ["--list", "--dry-run", "--check", "--duration=0.01"])
def test_idle_is_held_off_before_any_register_is_read(whale2, tmp_path, task):
    """The file that holds idle off is made a register, which reads as 0 once it is written."""
    hold = whale2.root / "dev/cpu_dma_latency"
    hold.unlink()
    hold.symlink_to(whale2.root / trees.DEVICES / ETM0 / "trcidr/trcidr0")
    done = capture("--root", whale2.root, task, cwd=tmp_path, status=None)
    assert "its ID registers do not read" in done.stdout + done.stderr


@pytest.mark.parametrize("release, options, traced", [
    ("6.12.0", "", range(111)), ("6.12.0", "--cpu 10-127", range(10, 121)),
    ("6.1.0", "--cpu 100-127", range(100, 111))])
def test_cpus_past_the_last_trace_id_are_named_and_left_out(tmp_path, release, options, traced):
    tree = trees.server(tmp_path, 128, release)
    done = capture("--root", tree.root, "--dry-run", *options.split())
    assert f"CPUs from {traced.stop} on are not traced" in done.stderr
    assert re.findall(r"echo 1 > \S*/30(..)0000.etm/enable_source", done.stdout) == [
        f"{cpu:02x}" for cpu in traced]


def test_a_core_with_only_a_trbe_is_sent_to_perf_even_beside_an_etr(tmp_path):
    tree = trees.server(tmp_path, 0)
    tree.write("sys/devices/system/cpu/online", "0")
    tree.add("ete0", {**trees.ETE, "cpu": 0})
    tree.add("trbe0")
    said = refusal(tree)
    assert "sysfs cannot drive a TRBE" in said and "funnel" not in said


@pytest.mark.parametrize("unit, method", [(trees.ETM4, "every CPU stops"),
                                          (trees.ETE, "its CPU stops tracing at once")])
def test_stop_on_freezes_all_cpus_only_where_the_cti_reaches_the_sequencer(tmp_path, unit, method):
    tree = trees.server(tmp_path, 1, unit=unit)
    trees.wire_cti(tree, "cti_cpu0", "30000000.etm", "etm_extin")
    trees.wire_cti(tree, "cti_sys0", "20070000.etr", "snk_trigin")
    assert method in capture("--root", tree.root, "--dry-run", "--stop-on", "schedule").stdout


def test_an_earlier_users_sink_settings_are_cleared_and_put_back(whale2):
    whale2.set(ETB, "trigger_cntr", "0x4000")
    whale2.set(ETB, "stop_on_flush", "1")
    steps = plan(whale2, "--stop-on", "schedule")
    for file, before in ("trigger_cntr", "0x4000"), ("stop_on_flush", "1"):
        assert (steps.index((ETB, file, "0")) < steps.index((ETM0, "enable_source", "1"))
                < steps.index((None, "undo", None)) < steps.index((ETB, file, before)))


def test_a_dry_run_finds_libraries_without_running_the_programs_loader(pristine, tmp_path):
    """The program's interpreter is another program, which would leave a file."""
    (tmp_path / "lib").mkdir()
    for name, text, *flags in [
            ("loader", '#include <fcntl.h>\nint main() { return creat("ran", 0600); }', "-static"),
            ("lib/libinner.so", "void schedule() {}", "-shared"),
            ("lib/libouter.so", "void schedule(); void outer() { schedule(); }", "-shared", "-Llib",
             "-linner", "-Wl,-rpath,${ORIGIN}"),
            ("program", "void outer(); int main() { outer(); }", "-Llib", "-louter",
             f"-Wl,-rpath,$ORIGIN/lib,-rpath-link,lib,--dynamic-linker={tmp_path}/loader")]:
        run("cc", "-fPIC", "-xc", "-", *flags, "-o", name, input=text, cwd=tmp_path)
    planned = capture("--root", pristine.root, "--dry-run", "--range", "schedule", "./program",
                      cwd=tmp_path).stdout
    assert "known once it is loaded" in planned and "0xffff000008082000" not in planned
    assert "lib/libinner.so has no function called absent" in capture(
        "--root", pristine.root, "--dry-run", "--range", "absent@libinner.so", "./program",
        cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "ran").exists()


def test_renaming_the_unfinished_snapshot_leads_no_write_elsewhere(whale2, tmp_path):
    whale2.write(f"dev/{ETB}", FRAME)
    (tmp_path / "precious").mkdir()
    swap = 'for dir in snapshot.partial-*; do mv "$dir" moved && ln -s precious "$dir"; done'
    done = capture("--root", whale2.root, "--user", "sh", "-c", swap, cwd=tmp_path, status=1)
    assert f"the result is in {tmp_path}/moved" in done.stderr
    assert (tmp_path / "moved/snapshot.ini").exists() and not os.listdir(tmp_path / "precious")


def test_renaming_the_outputs_folder_leads_no_write_elsewhere(whale2, tmp_path):
    whale2.write(f"dev/{ETB}", FRAME)
    for folder in "out", "precious":
        (tmp_path / folder).mkdir()
    capture("--root", whale2.root, "--user", "-o", "out/snapshot", "sh", "-c",
            "mv out moved && ln -s precious out", cwd=tmp_path)
    assert os.listdir(tmp_path / "moved") == ["snapshot"] and not os.listdir(tmp_path / "precious")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a link away")
def test_root_does_not_follow_another_users_link_as_the_output(whale2, tmp_path):
    (tmp_path / "precious").mkdir()
    (tmp_path / "snapshot").symlink_to("precious")
    os.lchown(tmp_path / "snapshot", 4242, 4242)
    assert "a link that user 4242 made" in capture("--root", whale2.root, "-o", "snapshot/", "true",
                                                   cwd=tmp_path, status=1).stderr


def test_a_snapshot_that_cannot_take_its_place_is_rescued(whale2, tmp_path):
    whale2.write(f"dev/{ETB}", FRAME)
    done = capture("--root", whale2.root, "--user", "mkdir", "-p", "snapshot/mine", cwd=tmp_path,
                   status=1)
    rescued, = tmp_path.glob("snapshot.*")
    assert rescued.name.startswith("snapshot.rescued-") and str(rescued) in done.stderr
    assert (rescued / "snapshot.ini").exists() and os.listdir(tmp_path / "snapshot") == ["mine"]


def test_a_run_on_an_old_tree_writes_a_snapshot_and_puts_all_back(whale2, tmp_path):
    whale2.set("11003000.etf", "enable_sink", 1)
    whale2.write(f"dev/{ETB}", FRAME * 4)
    (tmp_path / "firmware.bin").write_bytes(bytes(64))
    done = capture("--root", whale2.root, "--stm", "--dump", "firmware.bin@0x4000000", "--",
                   "false", cwd=tmp_path)
    assert "exit status: 1" in done.stderr and "give cs-decode -k vmlinux" in done.stderr
    assert (tmp_path / "snapshot" / f"{ETB}.bin").read_bytes() == FRAME * 4
    info = decode_json("info", tmp_path / "snapshot", status=1)
    assert sorted(source["id"] for source in info["sources"]) == [*range(1, 9), 0x6f]
    assert "firmware.bin" in json.dumps(info["images"])
    assert [whale2.get(*place) for place in [
        ("11003000.etf", "enable_sink"), (ETB, "enable_sink"), (ETM0, "enable_source"),
        ("10006000.stm", "traceid"), ("10006000.stm", "hwevent_enable")]] == [
            "1", "0", "0", "0x1", "0x1"]


def test_a_full_sink_has_wrapped_even_where_the_driver_does_not_mark_it(whale2, tmp_path):
    whale2.write(f"dev/{ETB}", FRAME * 8192)
    assert "wrapped" in capture("--root", whale2.root, "--user", "true", cwd=tmp_path).stderr


def test_an_empty_sink_is_a_failure_that_leaves_nothing(whale2, tmp_path):
    done = capture("--root", whale2.root, "--duration", "0.01", cwd=tmp_path, status=1)
    assert "nothing was captured" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["root"]


def test_a_terminal_is_shown_the_bytes_and_the_fill(whale2, tmp_path):
    whale2.write(f"dev/{ETB}", FRAME)
    whale2.set(ETB, "mgmt/rwp", "0x8000")
    screen, terminal = pty.openpty()
    capture("--root", whale2.root, "--user", "--duration", "0.7", cwd=tmp_path, stderr=terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert f"32 KiB; {ETB} is 25% full" in shown


def test_firmware_gives_code_and_symbols_to_filter_by(whale2, tmp_path):
    firmware = tmp_path / "bl31.elf"
    firmware.write_bytes(Program("examples/sort.c", "examples/start.S", "-O0", "-static",
                                 "-nostdlib", "-Wl,-Ttext=0x4000000").content)
    whale2.write(f"dev/{ETB}", FRAME)
    whale2.set(ETM0, "mgmt/trcauthstatus", "0xcc")
    options = "--cpu", "0", "--el", "3", "--elf", firmware, "--range", "swap"
    made = dict(settings(plan(whale2, *options), ETM0))
    assert (made["s_exlevel_vinst"], made["ns_exlevel_vinst"]) == ("0x7", "0x7")
    assert made["addr_range"].startswith("0x4000")
    capture("--root", whale2.root, *options, "true", cwd=tmp_path)
    assert (tmp_path / "snapshot/code/bl31.elf").read_bytes() == firmware.read_bytes()


SYNC = bytes([0x03]) + bytes(11) + bytes([0x80, 0x01, 0x00, 0x00])  # A-sync and Trace Info
ATOMS = bytes([0x03]) + bytes([0xf6]) * 14 + bytes(1)
STOP_MARK = bytes([0x03, 0x71]) + ATOMS[2:]


@pytest.mark.parametrize("frames, outcome", [
    ([SYNC, STOP_MARK], "ran, and the trace ends there"),
    ([SYNC, STOP_MARK, *[ATOMS] * 5000], "ran, and the trace ends there"),
    ([SYNC], "ran, but the trace that led to it is lost"),
    ([STOP_MARK], "ran, but the trace that led to it is lost")])
def test_stop_on_claims_only_a_trigger_that_follows_a_sync_point(whale2, tmp_path, frames, outcome):
    whale2.write(f"dev/{ETB}", b"".join([ATOMS] * (8192 - len(frames)) + frames))
    whale2.set(ETB, "mgmt/sts", "0x3")
    done = capture("--root", whale2.root, "--stop-on", "schedule", cwd=tmp_path)
    assert f"schedule {outcome}" in done.stderr


def test_a_sink_that_is_stuck_on_is_recognised(whale2):
    whale2.set("11003000.etf", "mgmt/ctl", "0x1")
    assert "only a reboot mends" in capture("--root", whale2.root, "--check", status=1).stdout


def test_restore_replays_the_undo_list_of_a_killed_run(whale2, tmp_path):
    capture("--root", whale2.root, "--", "sh", "-c", "kill -KILL $PPID", cwd=tmp_path, status=-9,
            stdout=subprocess.DEVNULL)
    assert whale2.get(ETM0, "enable_source") == "1"
    assert "restored" in capture("--root", whale2.root, "--restore").stderr
    assert whale2.get(ETM0, "enable_source") == "0" and os.listdir(tmp_path) == ["root"]
    assert "nothing to restore" in capture("--root", whale2.root, "--restore").stderr


def test_a_machine_without_coresight_is_told_what_it_needs(tmp_path):
    assert "CONFIG_CORESIGHT" in capture("--root", tmp_path, "--list", status=1).stderr


def test_a_draft_is_a_board_file(tmp_path):
    tree = trees.whale2(tmp_path / "root", compatible=["acme,gadget"])
    assert "not a known one" in capture("--root", tree.root, "--list").stdout
    draft = capture("--root", tree.root, "--list", "--as-board").stdout
    assert "0x11b40000 = Cortex-A53, 7, 0x1e" in draft
    file = tmp_path / "gadget.ini"
    file.write_text(draft.replace("address = 0x10003000", "address = 0x10003000\navoid = yes"))
    assert ("11003000.etf", "enable_sink", "1") in plan(tree, "--board", file)


def test_a_board_file_reads_the_same_however_it_was_saved(pristine, tmp_path):
    text = (ROOT / "board-configs/whale2.ini").read_text()
    text = text.replace("address", "  Address").replace("[sink", "[SINK").replace("= 0x100", "=100")
    file = tmp_path / "saved.ini"
    file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " \r\n").encode())
    assert plan(pristine, "--board", file, "--sink", "etb") == plan(pristine)


@pytest.mark.parametrize("old, new, reason", [
    ("version = 1", "version = 2", "of version 2"),
    ("[board]", "[bord]", "no [board] section"),
    ("address = 0x10003000", "adress = 0x10003000", 'has no key "adress"'),
    ("0, 0x10", "0, 0x70", "bad.ini:9: trace ID 0x70 is reserved"),
    ("1, 0x12", "1, 0x10", "an earlier source has this ID"),
    ("Cortex-A53, 0", "Cortex-A99, 0", "no [core Cortex-A99] section"),
    ("Cortex-A53, 0, 0x10", "Cortex-A53", "ADDRESS = CORE, CPU, TRACE ID"),
    ("TRCIDR2", "TRCIDR99", '"TRCIDR99" is not'),
    ("ETMv4", "ETMv9", 'the protocol "ETMv9"'),
])
def test_a_bad_board_file_is_explained(pristine, tmp_path, old, new, reason):
    file = tmp_path / "bad.ini"
    file.write_text((ROOT / "board-configs/whale2.ini").read_text().replace(old, new, 1))
    assert reason in refusal(pristine, "--board", file)


def test_every_board_file_is_built_in(pristine):
    names = refusal(pristine, "--board", "none").strip().split("those are: ")[1].split(", ")
    assert names == sorted(path.stem for path in (ROOT / "board-configs").glob("*.ini"))
