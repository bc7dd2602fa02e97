"""export --to perf and splice, with the real perf as the judge."""
import json
import random
import re
import shlex
import shutil

import pytest

from support.paths import by_source, path_hash
from support.perf_data import (CONTEXT_ID, IDENTIFIER, KERNEL, PERFS, RAW, SPIN, SYNC, TID, TIMED,
                               PerfData, Spin, enter, ete, etm4, frames, perf, perf_addresses,
                               spin_trace, turns)
from support.programs import CORPUS, decode, decode_json, events, run

judged = pytest.mark.parametrize("judge", PERFS)
FIELDS = ("-F", "cpu,event,ip,sym,symoff")
TIMESTAMPS = 1 << 11  # in TRCCONFIGR


@pytest.fixture(scope="module")
def kernel(symfs):
    return Spin(symfs / "kernel", 4, KERNEL)


def export(source, target, *options):
    decode("export", "--to", "perf", source, "-o", target, *options)
    return target, "--symfs", f"{target}.symfs"


def our_addresses(*arguments):
    """By CPU, for A64 code."""
    sources = decode_json("info", *arguments, status=(0, 3))["sources"]
    cpus = {(source["buffer"], source["id"]): source["cpu"] for source in sources}
    addresses = {}
    for event in events(*arguments, status=(0, 3)):
        if event["type"] == "range":
            addresses.setdefault(cpus[event["buffer"], event["id"]], []).extend(
                range(int(event["start"], 16), int(event["end"], 16), 4))
    return addresses


# ---- Export ----

@judged
def test_the_printed_command_opens_the_export_of_a_juno(judge, corpus, tmp_path):
    snapshot, target = corpus / "snapshots/csal-juno", tmp_path / "it's a.data"
    command = shlex.split(decode("export", "--to", "perf", snapshot, "-o", target).stdout)
    assert command[:2] == ["perf", "script"] and tuple(command[-2:]) == FIELDS
    lines = perf(judge, *command[1:]).stdout.splitlines()
    assert len(lines) == 64978
    assert all("instructions:" in line and " _text+0x" in line for line in lines)
    exported = target, "--symfs", f"{target}.symfs"
    assert "branches:" in perf(judge, "script", "-i", *exported, *FIELDS).stdout
    assert perf_addresses(judge, *exported) == our_addresses(snapshot)


@judged
@pytest.mark.parametrize("name", ["juno-uname-002", "src_addr", "ete_spec_2"])
def test_perf_gives_our_addresses(judge, name, corpus, tmp_path):
    snapshot = corpus / "snapshots" / name
    assert perf_addresses(judge, *export(snapshot, tmp_path / "out")) == our_addresses(snapshot)


REFUSED = {"armv8_1m_branches": "M-profile", "itm_only_raw": "no ETM trace",
           "stm-issue-27": "no ETM trace", "stm_only": "no ETM trace",
           "stm_only-juno": "no ETM trace"}
SNAPSHOTS = sorted(path.name for path in CORPUS.glob("snapshots/*"))


@pytest.mark.parametrize("name", SNAPSHOTS or ["absent"])
def test_a_snapshot_keeps_its_path_through_perf_data_and_back(name, corpus, tmp_path):
    snapshot, target = corpus / "snapshots" / name, tmp_path / "perf.data"
    if name in REFUSED:
        assert REFUSED[name] in decode("export", "--to", "perf", snapshot, "-o", target,
                                       status=1).stderr
        assert not list(tmp_path.iterdir())
        return
    export(snapshot, target)
    decode("export", "--to", "snapshot", target, "-o", tmp_path / "back")
    expected = [entry for entry in json.loads((corpus / f"expected/{name}.json").read_text())
                if entry["instructions"]]
    if name == "bugfix-exact-match":  # too long to hash here, so ranges are counted instead
        back, first = (decode_json("info", path) for path in (tmp_path / "back", snapshot))
        assert (back["instructions"], back["ranges"]) == (7581461, first["ranges"])
        return
    got = events(tmp_path / "back", "--trust-code", status=(0, 3) if expected else (1, 3))
    ranges = by_source(event for event in got if event["type"] == "range")
    assert sorted(map(path_hash, ranges.values())) == sorted(entry["path"] for entry in expected)


@judged
def test_perf_shows_the_last_ranges_where_its_queue_fills(judge, tmp_path, symfs, spin):
    """Its queue holds 1,023 ranges, and it asks for no more once it has read the last frame."""
    data, counts = PerfData().info(etm4(0)).process(100, spin), range(1020, 1036)
    for count in counts:
        data.trace(frames(0x10, spin_trace(count)))
    exported = export(data.save(tmp_path / "in"), tmp_path / "out", "--symfs", symfs)
    assert len(perf_addresses(judge, *exported)[0]) == len(spin.addresses(sum(counts)))


@judged
def test_processes_on_two_cpus_keep_their_own_code(judge, tmp_path, symfs, spin, other):
    """Their frames alternate, which perf cannot follow as it stands."""
    data = PerfData().info(etm4(0, config=CONTEXT_ID), etm4(1, config=CONTEXT_ID))
    data.process(100, spin).process(200, other, "/other")
    trace = frames(0x10, SYNC + enter(context_id=100)) + frames(0x12, SYNC + enter(context_id=200))
    trace += (frames(0x10, b"\xf7" * 5) + frames(0x12, b"\xf7" * 5)) * 3
    source = data.trace(trace).save(tmp_path / "in")
    exported = export(source, tmp_path / "out", "--symfs", symfs)
    expected = {0: spin.addresses(15), 1: other.addresses(15)}
    assert perf_addresses(judge, *exported) == expected == our_addresses(exported[0])
    assert (tmp_path / "out.symfs/other").read_bytes() == other.path.read_bytes()


@judged
@pytest.mark.parametrize("overlap", [False, True])
def test_a_thread_that_was_not_chosen_is_not_decoded(judge, overlap, tmp_path, symfs, spin):
    elsewhere = SPIN if overlap else SPIN + 0x8000
    data = PerfData().info(etm4(0, config=CONTEXT_ID)).process(100, spin)
    data.comm(200, "bystander").mmap(200, "/absent", elsewhere)
    data.trace(frames(0x10, spin_trace(4, context_id=100) + enter(elsewhere, 200) + turns(9)))
    exported = export(data.save(tmp_path / "in"), tmp_path / "out", "--symfs", symfs, "--pid", 100)
    assert perf_addresses(judge, *exported) == {0: spin.addresses(4)}
    if not overlap:  # then perf need not know of the switch, which it would place too early
        names = perf(judge, "script", "-i", *exported, "--itrace=i1i", "-F", "comm,ip,sym").stdout
        assert names.split().count("spin") == 2 * 12


@judged
def test_kernel_modules_and_user_code_all_get_symbols(judge, tmp_path, symfs, spin, kernel):
    low, high = KERNEL - 0x100000, KERNEL + 0x200000
    code = kernel.path.read_bytes()[kernel.offset:kernel.offset + 20]
    (tmp_path / "module").write_bytes(code)
    (tmp_path / "kallsyms").write_text(f"{low:x} t below\t[a]\n{high:x} t above\t[b]\n")
    (tmp_path / "image").write_bytes(code.ljust(4096, b"\0"))
    trace = spin_trace(2, context_id=100) + b"".join(
        enter(address, level=1) + turns(1) for address in (KERNEL, low, high))
    data = PerfData().info(etm4(0, config=CONTEXT_ID)).process(100, spin)
    exported = export(data.trace(frames(0x10, trace)).save(tmp_path / "in"), tmp_path / "out",
                      "--symfs", symfs, "--kallsyms", tmp_path / "kallsyms",
                      "--dump", f"{tmp_path}/image@{KERNEL:#x}",
                      "--dump", f"{tmp_path}/module@{low:#x}",
                      "--dump", f"{tmp_path}/module@{high:#x}")
    names = perf(judge, "script", "-i", *exported, "--itrace=i1i", "-F", "ip,sym").stdout.split()
    assert [int(ip, 16) for ip in names[::2]] == our_addresses(exported[0])[0]
    assert names[1::2][10:] == ["below"] * 4 + ["above"] * 4


@judged
def test_android_recordings_become_files_that_perf_opens(judge, corpus, tmp_path):
    for name, syncs in ("kernel", 14), ("unformatted-trace", 1):
        target = export(corpus / f"perf/simpleperf-{name}.data", tmp_path / name)[0]
        assert perf(judge, "report", "-D", "-i", target).stdout.count("I_ASYNC") == syncs


def test_a_name_from_the_input_cannot_leave_the_folder(tmp_path, spin):
    (tmp_path / "root/a").mkdir(parents=True)
    shutil.copy(spin.path, tmp_path / "root/a/spin")
    data = PerfData().info(etm4(0)).process(100, spin, "/../../spin")
    source = data.trace(frames(0x10, spin_trace(2))).save(tmp_path / "root/in")
    (tmp_path / "x/y").mkdir(parents=True)
    target = export(source, tmp_path / "x/y/out", "--elf", tmp_path / "root/a/spin")[0]
    assert our_addresses(target) == {0: spin.addresses(2)}
    assert [path.parts[-3] for path in (tmp_path / "x").rglob("spin")] == ["out.symfs"]


def test_a_failed_export_leaves_what_was_there(tmp_path, spin):
    source = PerfData().info(etm4(0)).trace(frames(0x10, spin_trace(2))).save(tmp_path / "in")
    before = source.read_bytes()
    assert "input" in decode("export", "--to", "perf", source, "-o", source, status=1).stderr
    (tmp_path / "out").write_text("earlier")
    (tmp_path / "out.symfs").mkdir()
    (tmp_path / "out.symfs/mine").write_text("mine")
    decode("export", "--to", "perf", source, "-o", tmp_path / "out", status=1)
    assert (source.read_bytes(), (tmp_path / "out").read_text()) == (before, "earlier")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "mine", "out", "out.symfs"]


# ---- Splice ----

def template(spin, **form):
    data = PerfData(**form).info(etm4(0, config=CONTEXT_ID), etm4(1, config=CONTEXT_ID))
    return data.process(100, spin)


def splice(tmp_path, dump, into, *options, status=0):
    """Returns the result's path and what was said, and checks that the inputs stay as they are."""
    content = into.as_file() if isinstance(into, PerfData) else into
    (tmp_path / "dump.bin").write_bytes(dump)
    (tmp_path / "into.data").write_bytes(content)
    done = decode("splice", tmp_path / "dump.bin", "--into", tmp_path / "into.data",
                  "-o", tmp_path / "perf.data", *options, status=status)
    assert (tmp_path / "dump.bin").read_bytes() == dump
    assert (tmp_path / "into.data").read_bytes() == content
    assert (tmp_path / "perf.data").exists() == (status == 0)
    return tmp_path / "perf.data", done.stderr


OWN = frames(0x10, spin_trace(500, context_id=100))
TEMPLATES = {
    "per CPU": lambda spin: template(spin, config=TIMED).trace(OWN).trace(OWN, cpu=1),
    "per thread": lambda spin: template(spin, sample_type=1 | TID | IDENTIFIER).trace(OWN, cpu=-1),
    "zstd": lambda spin: template(spin).trace(OWN).compress(),
    "pipe": lambda spin: template(spin).trace(OWN).as_pipe(),
}


@judged
@pytest.mark.parametrize("form", TEMPLATES)
@pytest.mark.parametrize("count", [40, 4000])
def test_a_smaller_and_a_larger_dump_decode_in_perf(judge, form, count, tmp_path, symfs, spin):
    """The dump is from another run, so its thread ID differs too."""
    dump = frames(0x12, spin_trace(count, context_id=777) * 2)
    result = splice(tmp_path, dump, TEMPLATES[form](spin))[0], "--symfs", symfs
    assert perf_addresses(judge, *result) == {1: spin.addresses(2 * count)}
    assert our_addresses(*result) == {1: spin.addresses(2 * count)}


@judged
@pytest.mark.parametrize("copies, syncs", [(3, 45), (0.5, 8)])
def test_a_public_recording_takes_its_own_trace_resized(judge, copies, syncs, corpus, tmp_path):
    content = (corpus / "perf/n1sdp-sort.data").read_bytes()
    dump = (content[1824:1824 + 37392] * 3)[:int(37392 * copies) // 16 * 16]
    result = splice(tmp_path, dump, content)[0]
    assert perf(judge, "report", "-D", "-i", result).stdout.count("I_ASYNC") == syncs


@judged
def test_a_dump_with_another_trace_id_is_mended(judge, tmp_path, symfs, spin):
    dump = frames(0x24, spin_trace(400, context_id=100) * 2)
    result = splice(tmp_path, dump, template(spin).trace(OWN))[0], "--symfs", symfs
    assert list(perf_addresses(judge, *result).values()) == [spin.addresses(800)]


@judged
def test_an_unframed_dump_goes_into_a_recording_from_a_trbe(judge, tmp_path, symfs, spin):
    into = PerfData().info(ete(0), ete(1)).process(100, spin).trace(spin_trace(3), RAW)
    result = splice(tmp_path, spin_trace(401) * 2, into)[0], "--symfs", symfs
    assert list(perf_addresses(judge, *result).values()) == [spin.addresses(802)]


@judged
@pytest.mark.parametrize("slide", [0, 0x200000])
def test_the_recipe_for_a_spliced_kernel_trace(judge, slide, tmp_path, spin, kernel):
    """As docs/perf.md gives it, with and without KASLR."""
    into = template(spin).kernel(KERNEL + slide, KERNEL + slide).trace(OWN)
    splice(tmp_path, frames(0x10, spin_trace(100, KERNEL + slide, level=1, context_id=0) * 2), into)
    shutil.copy(kernel.path, tmp_path / "vmlinux")
    (tmp_path / "System.map").write_text(run("nm", "-n", kernel.path).stdout)

    def script(*options):
        return perf(judge, "script", *FIELDS, *options, "-k", "vmlinux", cwd=tmp_path)

    assert script("--itrace=b").stdout.count(f"{KERNEL + slide + 12:x} spin+0xc") >= 198
    lines = script("--itrace=i1i").stdout.splitlines()
    assert [line.split()[-1] for line in lines] == [f"spin+{i:#x}" for i in range(0, 16, 4)] * 200
    overridden = script("--kallsyms", "System.map")
    assert "spin" not in overridden.stdout and "Missing DSO" in overridden.stderr

    (tmp_path / "Image").write_bytes(kernel.path.read_bytes()[kernel.offset:][:20])
    exported = export(tmp_path / "perf.data", tmp_path / "trace.data", "--kallsyms",
                      tmp_path / "System.map", "--dump", f"{tmp_path}/Image@{KERNEL + slide:#x}")
    lines = perf(judge, "script", "-i", *exported, "--itrace=i1i", *FIELDS).stdout.splitlines()
    assert len(lines) == 800 and "[unknown]" not in lines[-1]


@judged
def test_a_kernel_snapshot_goes_into_a_recording_of_user_code(judge, corpus, tmp_path):
    """Registers, trace IDs, the count of CPUs and the kernel's mapping all differ."""
    snapshot, result = corpus / "snapshots/csal-juno", tmp_path / "spliced"
    export(snapshot, tmp_path / "for-its-kernel")
    decode("splice", snapshot, "--into", corpus / "perf/n1sdp-sort.data", "-o", result)
    vmlinux = tmp_path / "for-its-kernel.symfs/vmlinux"
    assert perf_addresses(judge, result, "-k", vmlinux) == our_addresses(snapshot)


@judged
def test_a_recording_brings_its_own_mappings(judge, tmp_path, symfs, spin):
    moved = SPIN + 0x5000
    source = PerfData().info(etm4(0)).comm(100, "again").mmap(100, "/spin", moved, spin.offset)
    source.trace(frames(0x10, spin_trace(6, moved)))
    result = splice(tmp_path, source.as_file(), template(spin).trace(OWN))[0], "--symfs", symfs
    expected = {0: [address + 0x5000 for address in spin.addresses(6)]}
    assert perf_addresses(judge, *result) == expected == our_addresses(*result)


ETM3 = 0x30, 0, [0, 0x10, 0, 0x410cf250]
JUNK = b"".join(spin_trace(9) + b"\x84" + random.Random(i).randbytes(300) for i in range(20))
PAIRS = {
    "another protocol": (lambda spin, other: (template(spin).trace(OWN).as_file(),
                                              PerfData().info(ETM3)), "ETMv4.*ETMv3"),
    "another build": (lambda spin, other: (template(other).trace(OWN).as_file(), template(spin)),
                      "build ID 0505.*build ID 0303"),
    "other trace": (lambda spin, other: (OWN, PerfData().info(etm4(0), kind=4)), "Arm SPE"),
    "no perf.data": (lambda spin, other: (OWN, OWN), "not a perf.data"),
    "cut off": (lambda spin, other: (OWN, template(spin).trace(OWN).as_file()[:900]), "cut off"),
    "not ETMv4": (lambda spin, other: (frames(0x10, JUNK), template(spin).trace(OWN)),
                  "does not parse"),
    "no trace": (lambda spin, other: (bytes(4096), template(spin).trace(OWN)), "zero|no .*trace"),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_a_pair_that_cannot_go_together_is_refused(pair, tmp_path, spin, other):
    make, reason = PAIRS[pair]
    assert re.search(reason, splice(tmp_path, *make(spin, other), status=1)[1])


def test_splice_never_writes_over_an_input(tmp_path, spin):
    splice(tmp_path, OWN, template(spin).trace(OWN))
    for name in "dump.bin", "into.data":
        before = (tmp_path / name).read_bytes()
        decode("splice", "dump.bin", "--into", "into.data", "-o", f"./{name}", cwd=tmp_path,
               status=1)
        assert (tmp_path / name).read_bytes() == before


@judged
def test_no_perf_is_told_to_decode_by_timestamps(judge, spin, tmp_path):
    """perf 6 would go by bit 28 of the event, and perf 7 by the register, as Linux 7 sets it."""
    data = PerfData(config=1 << 4).info(etm4(0, config=TIMESTAMPS)).process(100, spin)
    source = data.trace(frames(0x10, spin_trace(9))).save(tmp_path / "perf.data")
    assert "--itrace=Zi1i" in decode("info", source, "--symfs", spin.path.parent).stdout
    exported = export(source, tmp_path / "out", "--symfs", spin.path.parent)
    assert "--itrace=Zi1i" not in decode("info", *exported).stdout
    done = perf(judge, "script", "-i", *exported, "--itrace=i1i", "-F", "ip")
    assert [int(word, 16) for word in done.stdout.split()] == spin.addresses(9)
    assert "NRCPUS" not in done.stderr
    decode("export", "--to", "snapshot", *exported, "-o", tmp_path / "back")
    assert re.search(r"TRCCONFIGR.*=0x0*800\b", (tmp_path / "back/etm0.ini").read_text())
