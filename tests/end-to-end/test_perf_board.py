"""Real perf on the virtual board: what it records, we decode; what we capture, it reads."""
import re

import pytest

from support import board, by_hand
from support.paths import assert_same_path, join, runs_of
from support.perf_data import PERFS, addresses_by_cpu, perf, perf_addresses
from support.programs import decode, decode_json, events

FREESTANDING = ("tests/end-to-end/programs/freestanding.c", "-static", "-nostdlib")
PROGRAMS = {"first": board.Program(*FREESTANDING, "-O1"),
            "second": board.Program(*FREESTANDING, "-O2"),
            "naps": board.Program("tests/end-to-end/programs/naps.c", "-O1", "-static"),
            "sort": board.Program("examples/sort.c", "-O1")}

RECORDED = board.Job("perf-record", """
    record() {
        name=$1
        shift
        board-record --user $name.record perf record -q -N -e cs_etm/@tmc_etr0/u -o $name.data "$@"
    }
    record per-thread --per-thread ./first x
    record per-cpu ./first x
    # Where two CPUs leave a shared sink at once, the kernel can drop what it holds.
    taskset -p -c 2 $$
    record processes sh -c './first & ./second; wait; exec ./first'
    taskset -p -c 0-5 $$
    record naps ./naps
    record compressed -z ./first
    record snapshot-mode -Se --per-thread ./first
    record dynamic ./sort > /dev/null
    board-record --user pipe.record perf record -q -e cs_etm/@tmc_etr0/u -o - ./first > pipe.data
    board-record kcore.record perf record -q -N --kcore -e cs_etm/@tmc_etr0/ -o kcore.data ./first
    mkdir -p symfs$PWD symfs/bin
    cp first second naps sort symfs$PWD
    cp /bin/busybox symfs/bin
    """, files=PROGRAMS, timeout=300)

CAPTURED = board.Job("perf-export", """
    taskset -c 0 cs-capture -o user --user --cpu 0 -- ./first
    cs-capture -o dynamic --user -- ./sort
    taskset -c 0 cs-capture -o kernel --cpu 1 -- ./first
    perf record -q -N -e cs_etm/@tmc_etr0/k -o template.data true
    """, files=PROGRAMS)

DUMPED = by_hand.job("perf-splice", """
    taskset -c 4 perf record -q -N -e cs_etm/@tmc_etr0/u -o short.data ./program
    perf record -q -N -e cs_etm/@tmc_etr0/u -o long.data ./program x
    configure 1
    trace short tmc_etr0 1 ./program
    trace long tmc_etr0 1 ./program x
    mkdir -p symfs$PWD
    cp program symfs$PWD
    """)


def events_of(result, name, *options):
    path, symfs = result.folder / f"{name}.data", result.folder / "symfs"
    return events(path, "--symfs", symfs, "--symfs", board.SYSROOT, *options)


def path_of(result, name, *options):
    return runs_of(events_of(result, name, *options))


def assert_nearly_all_of(got, expected):
    """A thread that leaves its CPU in mid-exec has gaps where both programs have code."""
    ours, ran = ([address for run in runs for address in range(*run, 4)]
                 for runs in (got, expected))
    rest = iter(ran)
    assert all(address in rest for address in ours) and len(ours) > 0.95 * len(ran)


@pytest.mark.parametrize("name", ["per-thread", "per-cpu", "processes", "compressed", "pipe",
                                  "snapshot-mode", "dynamic"])
def test_our_path_equals_the_boards_record(name):
    result = RECORDED.result()
    record = result.record(f"{name}.record")
    threads = record.threads(traced=True, el=0)
    assert len(threads) == (3 if name == "processes" else 1)
    for tid in threads:
        expected = record.runs(tid=tid, el=0, traced=True)
        if name == "processes":  # the shell returns from signals through the vDSO, which we lack
            expected = join(run for run in expected if run[0] < 1 << 32)
        decoded = events_of(result, name, "--tid", tid)
        if name == "dynamic":  # glibc 2.41's malloc calls it too
            vdso = {int(event["address"], 16) >> 12 for event in decoded
                    if event["type"] == "gap" and event.get("image") == "[vdso]"}
            expected = join(run for run in expected if run[0] >> 12 not in vdso)
        if name == "processes" and any(event.get("reason") == "ambiguous" for event in decoded):
            assert_nearly_all_of(runs_of(decoded), expected)
        else:
            assert_same_path(runs_of(decoded), expected)


def test_what_the_kernel_loses_at_a_shared_sink_is_counted_and_nothing_is_listed_twice():
    result = RECORDED.result()
    report = decode_json("info", result.folder / "naps.data", "--symfs", result.folder / "symfs")
    record = result.record("naps.record")
    missing = [record.instructions(traced=True, el=0, tid=thread["tid"]) - thread["instructions"]
               for thread in report["threads"] if thread["instructions"]]
    assert len(missing) == 4 and min(missing) >= 0
    assert report["losses"] or not any(missing)


def test_a_recording_with_kcore_needs_no_kernel_file():
    result = RECORDED.result()
    report = decode_json("info", result.folder / "kcore.data", "--symfs", result.folder / "symfs")
    record = result.record("kcore.record")
    assert report["undecoded_share"] == 0
    # The last instructions before a trace unit stops never leave it.
    assert report["instructions"] == pytest.approx(record.instructions(traced=True), abs=200)
    assert_same_path(path_of(result, "kcore", "--user"), record.runs(el=0, traced=True))


def test_a_recording_becomes_a_snapshot_with_the_same_path(tmp_path):
    result = RECORDED.result()
    decode("export", "--to", "snapshot", result.folder / "per-thread.data", "-o", tmp_path / "out",
           "--symfs", result.folder / "symfs")
    assert_same_path(runs_of(events(tmp_path / "out")), path_of(result, "per-thread"))


def our_addresses(*arguments):
    return addresses_by_cpu(decode("list", "-F", "cpu,addr", *arguments).stdout)


@pytest.mark.parametrize("judge", PERFS)
@pytest.mark.parametrize("name", ["per-thread", "kcore"])
def test_the_export_of_a_newer_perfs_recording_suits_any_perf(judge, name, tmp_path):
    folder, target = RECORDED.result().folder, tmp_path / "out"
    source = folder / f"{name}.data", "--symfs", folder / "symfs"
    decode("export", "--to", "perf", *source, "-o", target)
    assert perf_addresses(judge, target, "--symfs", f"{target}.symfs") == our_addresses(*source)


def export(name, tmp_path):
    """perf shows the kernel code of all threads, and follows it where the kernel patched it."""
    options = ["--all", "--trust-code"] if name == "kernel" else []
    source, target = (CAPTURED.result().folder / name, *options), tmp_path / "out"
    decode("export", "--to", "perf", *source, "-o", target)
    return source, ("-i", target, "--symfs", f"{target}.symfs", "--itrace=i1i")


@pytest.mark.parametrize("judge", PERFS)
@pytest.mark.parametrize("name", ["user", "dynamic", "kernel"])
def test_perf_script_gives_our_addresses_for_a_capture(judge, name, tmp_path):
    source, exported = export(name, tmp_path)
    theirs = addresses_by_cpu(perf(judge, "script", *exported, "-F", "cpu,ip").stdout)
    assert theirs == our_addresses(*source) == our_addresses(exported[1], *source[1:])


@pytest.mark.parametrize("judge", PERFS)
@pytest.mark.parametrize("name, function", [("user", "collatz"), ("kernel", "el0_svc")])
def test_perf_report_and_annotate_work_on_a_capture(judge, name, function, tmp_path):
    source, exported = export(name, tmp_path)
    rows = decode_json("profile", *source)["rows"]
    count = next(row["instructions"] for row in rows if row["name"] == function)
    report = perf(judge, "report", *exported, "--stdio", "-n", "--sort", "sym").stdout
    assert re.search(rf" {count} +\[.\] {function}\s", report), report
    listing = perf(judge, "annotate", *exported, "--stdio", "-s", function,
                   "--objdump", "aarch64-linux-gnu-objdump").stdout
    assert f"<{function}>:" in listing and re.search(r"\d\.\d\d +: +\w+: +\w+", listing)


@pytest.mark.parametrize("judge", PERFS)
@pytest.mark.parametrize("dump, into", [("long", "short"), ("short", "long")])
def test_a_dump_from_sysfs_decodes_in_a_recording_of_another_run(judge, dump, into, tmp_path):
    result = DUMPED.result()
    folder, record = result.folder, result.record(f"{dump}/record")
    decode("splice", folder / dump / "trace.bin", "--into", folder / f"{into}.data",
           "-o", tmp_path / "out")
    expected = [address for address in record.addresses(el=0) if by_hand.in_program(address)]
    assert_same_path(perf_addresses(judge, tmp_path / "out", "--symfs", folder / "symfs")[1],
                     expected)


@pytest.mark.parametrize("judge", PERFS)
def test_the_recipe_for_a_kernel_dump_works_with_a_real_template(judge, tmp_path):
    source, _ = export("kernel", tmp_path)
    (tmp_path / "vmlinux").symlink_to("out.symfs/vmlinux")
    decode("splice", source[0] / "tmc_etr0.bin", "--into", source[0].parent / "template.data",
           "-o", tmp_path / "perf.data")
    lines = perf(judge, "script", "-F", "cpu,event,ip,sym,symoff", "-k", "vmlinux", "--itrace=i1i",
                 cwd=tmp_path).stdout
    ours = decode("list", *source, "--function", "el0_svc", "-F", "addr,sym").stdout
    expected = re.findall(r"(\w+) +(el0_svc\+\w+)", ours)
    assert expected and re.findall(r"(\w+) (el0_svc\+\w+)", lines) == expected
