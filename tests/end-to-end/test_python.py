"""The Python package, and through it the library, give what cs-decode does."""
import ctypes
import os
import random
import re
import shutil
import sys
import threading

import numpy
import pytest

from support.programs import BUILD, ROOT, decode, decode_json, events, run
from support.replays import CAPTURES, import_cstrace, snapshot

pytestmark = pytest.mark.tooling
EXAMPLE = ROOT / "examples/snapshot"


@pytest.fixture(name="cstrace")
def package():
    return import_cstrace()


def listing(*words):
    return [line.lstrip("~").split(None, 3) for line in
            decode(*words, "-F", "time,tid,addr,asm").stdout.splitlines()]


def test_the_library_cannot_print_exit_or_fork():
    imported = set(re.findall(r" U (\w+)", run("nm", "-D", BUILD / "lib/libcstrace.so").stdout))
    assert "pthread_create" in imported
    assert not {name for name in imported if re.fullmatch(
        r"std(out|err)|_*v?d?printf(_chk)?|put(s|char)|perror|v?(err|warn)x?|error|v?syslog|"
        r"(_|quick_)?exit|_Exit|v?fork|clone|system|popen|posix_spawnp?|exec\w+|wordexp", name)}


def test_closing_a_trace_closes_its_copies_in_memory(cstrace, tmp_path):
    (tmp_path / "swo.txt").write_text("42014101\n" * 64)
    before = os.listdir("/proc/self/fd")
    with cstrace.open(tmp_path / "swo.txt"):
        assert len(os.listdir("/proc/self/fd")) > len(before)
    assert os.listdir("/proc/self/fd") == before


@pytest.mark.parametrize("name, options", [
    ("O2", {"within": "threads"}), ("thumb", {"function": ["loop", "leaf"]}),
    ("whole", {"kernel": True, "last": 500})])
def test_instructions_are_those_of_the_listing(cstrace, name, options):
    words = [word for key, value in options.items()
             for each in (value if isinstance(value, list) else [value])
             for word in [f"--{key}", each][:2 - (each is True)]]
    with cstrace.open(snapshot(name), **options) as trace:
        ours = [[str(insn.context.tid), insn.address, insn.text.split()]
                for insn in trace.instructions()]
    listed = decode(snapshot(name), *words, "-F", "tid,addr,asm").stdout.splitlines()
    assert len(ours) > 100
    assert ours == [[tid, int(address, 16), text] for tid, address, *text in map(str.split, listed)]


def test_ranges_and_exceptions_are_those_of_events(cstrace):
    stream = events(snapshot("O0"), "--symbols", "--within", "main")
    with cstrace.open(snapshot("O0"), within="main") as trace:
        assert [(r.address, r.end, r.count, r.taken, r.function, r.symbol.offset,
                 r.line and tuple(r.line)) for r in trace.ranges()] == [
            (int(e["start"], 16), int(e["end"], 16), e["count"], e.get("taken"), e.get("function"),
             e["offset"], (e["file"], e["line"]) if "line" in e else None)
            for e in stream if e["type"] == "range"]
        taken = list(trace.exceptions())
        assert [e.name for e in taken] == [e["name"] for e in stream if e["type"] == "exception"]
        assert (taken[-1].name, taken[-1].function) == ("data fault", "crash")


def test_calls_have_numbers_and_times(cstrace):
    with cstrace.open(snapshot("O0")) as trace:
        calls = list(trace.calls("loop"))
        assert sorted(call.number for call in calls) == list(range(1, len(calls) + 1))
        assert len(calls) == 3 * 5 + 2 * 3
        for call in calls[::5]:
            inside = list(trace.ranges(within=f"loop#{call.number}"))
            assert sum(r.count for r in inside) == call.instructions
            assert call.at_least <= call.duration <= call.at_most
            assert inside[0].time <= call.start <= inside[0].time + call.at_most


def test_batches_reach_numpy_without_a_copy(cstrace):
    with cstrace.open(snapshot("whole")) as trace:
        batches = list(trace.batches())
        arrays = [numpy.frombuffer(batch, cstrace.EVENT_FIELDS) for batch in batches]
        assert len(arrays) > 1 and numpy.shares_memory(arrays[0], numpy.asarray(batches[0]))
        assert sum(int(array["count"].sum()) for array in arrays) == \
            decode_json("info", snapshot("whole"))["instructions"]
        row, first = arrays[0][0], next(trace.ranges())
        assert (row["tid"], trace.symbol(row["mapping"], row["address"])) == \
            (first.context.tid, first.symbol)


@pytest.mark.parametrize("selection", [{}, {"first": 1002}, {"function": "loop"}, {"user": True}])
def test_columns_have_what_batches_have(cstrace, selection):
    names = "address end count flags mapping tid cpu".split()
    with cstrace.open(snapshot("whole")) as trace:
        rows = numpy.concatenate([numpy.frombuffer(batch, cstrace.EVENT_FIELDS)
                                  for batch in trace.batches(**selection)])
        for name, parts in zip(names, zip(*trace.columns(*names, **selection)), strict=True):
            assert numpy.shares_memory(numpy.asarray(parts[0]), parts[0].obj)
            assert numpy.array_equal(numpy.concatenate(parts), rows[name]), name
        with pytest.raises(cstrace.Error, match="name some of the columns address, end"):
            next(trace.columns("size"))


class Position(ctypes.Structure):
    _fields_ = [("instruction", ctypes.c_uint64), ("since", ctypes.c_uint64)]


def test_the_library_seeks_to_a_time_and_back_to_a_position_after_it(cstrace):
    rows = listing(snapshot("O0"))
    at = next(at for at in range(len(rows) - 2000, len(rows)) if rows[at][0] != rows[at - 1][0])
    time = int(rows[at][0].replace(".", ""))
    expected = [int(row[2], 16) for row in listing(snapshot("O0"), "--time", f"{rows[at][0]},end")]
    library, error = cstrace._native.library, ctypes.byref(cstrace._native.Error())
    library.cstrace_tell.restype = Position
    event = cstrace._native.Event()
    with cstrace.open(snapshot("O0")) as trace, trace._cursor({}) as handle:
        cursor = ctypes.c_void_p(handle)

        def next_address():
            assert library.cstrace_read_events(cursor, 1, ctypes.byref(event), 1, error) == 1
            return event.address

        assert library.cstrace_seek_time(cursor, ctypes.c_uint64(time), error) == 0
        assert next_address() == expected[0]
        saved = library.cstrace_tell(cursor)
        assert library.cstrace_seek_instruction(cursor, 1, error) == 1
        assert next_address() == int(rows[0][2], 16)
        assert library.cstrace_seek(cursor, saved, error) == 1
        assert next_address() == expected[saved.instruction - 1]


def test_an_iterator_starts_at_any_instruction(cstrace):
    addresses = CAPTURES.result().record("thumb.record").addresses(aarch32=True)
    with cstrace.open(snapshot("thumb")) as trace:
        for first in random.Random(1).sample(range(1, 5000), 20):
            insn = next(trace.instructions(first=first))
            assert (insn.number, insn.address) == (first, addresses[first - 1])


def test_errors_have_their_codes(cstrace):
    def code_of(action):
        with pytest.raises(cstrace.Error) as raised:
            action()
        return raised.value.code.name

    trace = cstrace.open(EXAMPLE)
    running, kept = trace.ranges(), next(trace.ranges())
    next(running)
    assert code_of(lambda: cstrace.open("/nonexistent")) == "CANNOT_OPEN"
    assert code_of(lambda: cstrace.open(EXAMPLE, colour=True)) == "MISUSED"
    assert code_of(lambda: cstrace.open(EXAMPLE, pid=[])) == "MISUSED"
    assert code_of(lambda: list(trace.ranges(until="nowhere"))) == "CANNOT_DECODE"
    trace.close()
    assert code_of(lambda: kept.line) == code_of(lambda: list(running)) == "MISUSED"


def test_missing_code_is_a_gap_and_a_warning(cstrace, tmp_path):
    folder = shutil.copytree(snapshot("O0"), tmp_path / "snapshot")
    (folder / "code/library.so").unlink()
    with cstrace.open(folder) as trace, pytest.warns(cstrace.TraceWarning, match="library.so"):
        assert "no-code" in {gap.reason for gap in trace.gaps()}


def test_a_tar_file_is_unpacked_only_while_it_is_open(cstrace, tmp_path, monkeypatch):
    run("tar", "-cf", tmp_path / "snapshot.tar", "-C", EXAMPLE.parent, EXAMPLE.name)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with cstrace.open(tmp_path / "snapshot.tar") as trace:
        assert sum(r.count for r in trace.ranges()) == 1291 and len(list(tmp_path.iterdir())) == 2
    assert len(list(tmp_path.iterdir())) == 1


def test_threads_may_share_a_trace(cstrace):
    totals = []
    with cstrace.open(EXAMPLE) as trace:
        threads = [threading.Thread(target=lambda: totals.append(
            sum(bool(insn.text) for insn in trace.instructions()))) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert totals == [1291] * 4


def example(name, *words, status=0):
    done = run(sys.executable, ROOT / f"examples/python/{name}.py", *words, status=status,
               env={"PYTHONPATH": str(BUILD / "python")})
    return done.stdout + done.stderr


def test_the_example_of_trip_counts():
    trips = [n for turn in (1, 2, 3) for n in (turn + 2, turn + 1, 2, turn, turn + 1)] + [2] * 6
    said = example("trip-counts", snapshot("O2"), "loop")
    assert re.findall(r"(\d+) trips, (\d+) times", said) == [
        (str(n), str(trips.count(n))) for n in sorted(set(trips))]


def test_the_example_of_a_gate():
    row, = [row for row in decode_json("profile", EXAMPLE)["rows"] if row["name"] == "partition"]
    assert example("gate", EXAMPLE, "partition", row["longest"]) == ""
    assert f"took {row['longest']} " in example("gate", EXAMPLE, "partition", row["longest"] - 1,
                                                status=1)
    assert "cannot tell" in example("gate", EXAMPLE, "partitoin", 1, status=1)


def test_the_example_of_a_function_that_must_not_run_inside_another():
    assert example("never-inside", snapshot("O0"), "recurse", "threads") == ""
    assert example("never-inside", snapshot("O0"), "leaf", "handler", status=1).count("\n") == 1
    assert "cannot tell" in example("never-inside", snapshot("O0"), "leaf", "nothing", status=1)
