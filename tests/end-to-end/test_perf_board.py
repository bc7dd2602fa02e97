"""Real perf on the virtual board: what it records, we decode; what we capture, it reads."""
import pytest

from support import board
from support.paths import assert_same_path, join, runs_of
from support.perf_data import PERFS, addresses_by_cpu, perf_addresses
from support.programs import decode, decode_json, events

FREESTANDING = ("tests/end-to-end/programs/freestanding.c", "-static", "-nostdlib")
PROGRAMS = {"first": board.Program(*FREESTANDING, "-O1"),
            "second": board.Program(*FREESTANDING, "-O2"),
            "sort": board.Program("examples/sort.c", "-O1")}

RECORDED = board.Job("perf-record", """
    record() {
        name=$1
        shift
        board-record --user $name.record perf record -q -N -e cs_etm/@tmc_etr0/u -o $name.data "$@"
    }
    record per-thread --per-thread ./first x
    record per-cpu ./first x
    record processes sh -c './first & ./second; wait; exec ./first'
    record compressed -z ./first
    record snapshot-mode -Se --per-thread ./first
    record dynamic ./sort > /dev/null
    board-record --user pipe.record perf record -q -e cs_etm/@tmc_etr0/u -o - ./first > pipe.data
    board-record kcore.record perf record -q -N --kcore -e cs_etm/@tmc_etr0/ -o kcore.data ./first
    mkdir -p symfs$PWD symfs/bin
    cp first second sort symfs$PWD
    cp /bin/busybox symfs/bin
    """, files=PROGRAMS, timeout=300)


def path_of(result, name, *options):
    path, symfs = result.folder / f"{name}.data", result.folder / "symfs"
    return runs_of(events(path, "--symfs", symfs, "--symfs", board.SYSROOT, *options))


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
        assert_same_path(path_of(result, name, "--tid", tid), expected)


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
