"""Every shape of perf.data gives the instructions that its trace holds."""
import shutil

import pytest

from support.perf_data import (CONTEXT_ID, IDENTIFIER, KERNEL, OVERWRITE, RAW, SPIN, SYNC, TID,
                               TIMED, TRUNCATED, VMID, PerfData, Spin, enter, ete, etm4, frames,
                               perf, spin_trace, stamp, turns)
from support.programs import decode, decode_json, events


@pytest.fixture
def info(tmp_path, symfs):
    def read(content, *options, status=0):
        path = tmp_path / "perf.data"
        path.write_bytes(content.as_file() if isinstance(content, PerfData) else content)
        return decode_json("info", path, "--symfs", symfs, *options, status=status)
    return read


def by_thread(report):
    return {(thread["tid"], thread["comm"]): thread["instructions"]
            for thread in report["threads"] if thread["instructions"]}


def by_cpu(report):
    return {source["cpu"]: source["instructions"]
            for source in report["sources"] if source["instructions"]}


def codes(report):
    return [problem["code"] for problem in report["problems"]]


def simple(spin, *, order="<", version=1):
    data = PerfData(order).info(etm4(0), etm4(1), version=version).process(100, spin)
    return data.trace(frames(0x10, spin_trace(7))).trace(frames(0x12, spin_trace(4)), cpu=1)


FORMS = {
    "version 0": lambda spin: simple(spin, version=0),
    "version 1": simple,
    "version 2": lambda spin: simple(spin, version=2),
    "no index": lambda spin: simple(spin).as_file(index=False),
    "pipe": lambda spin: simple(spin).as_pipe(),
    "zstd": lambda spin: simple(spin).compress(),
    "later zstd": lambda spin: simple(spin).compress(83),
    "big-endian": lambda spin: simple(spin, order=">"),
    "big-endian pipe": lambda spin: simple(spin, order=">").as_pipe(),
    "32-bit": lambda spin: simple(spin).as_file(long_size=4),
    "32-bit big-endian": lambda spin: simple(spin, order=">").as_file(long_size=4),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_file_gives_the_same(form, info, spin):
    report = info(FORMS[form](spin))
    assert by_cpu(report) == {0: 21, 1: 12}
    assert by_thread(report) == {(100, "spin"): 33}
    assert [image["build_id"] for image in report["images"]] == [spin.build_id.hex()]
    assert {"name": "architecture", "value": "aarch64"} in report["facts"]
    assert codes(report) == []


def test_a_pipe_is_read_from_standard_input(spin, symfs):
    done = decode("info", "-", "--symfs", symfs, input=simple(spin).as_pipe(), text=False)
    assert b"33 instructions" in done.stdout


def test_each_kind_of_trace_unit_is_known(info):
    etm3, ptm = (0x30, 0, [0, 0x10, 0, 0x410cf250]), (0x30, 1, [0, 0x12, 0, 0x411cf312])
    report = info(PerfData().info(etm3, ptm, etm4(2, more=[1, 99]), ete(3)), status=1)
    assert [(source["cpu"], source["id"], source["protocol"]) for source in report["sources"]] == [
        (0, 0x10, "ETMv3"), (1, 0x12, "PTM"), (2, 0x14, "ETMv4"), (3, 0x16, "ETE")]


@pytest.mark.parametrize("sample_type", [1 | TID | IDENTIFIER, 1 | TID])
def test_a_thread_keeps_its_order_as_it_moves_and_execs(sample_type, tmp_path, symfs, spin, other):
    """Per-thread mode has no times, no timestamps and no context IDs."""
    data = PerfData(sample_type=sample_type).info(etm4(0), etm4(1)).process(100, spin)
    data.trace(frames(0x12, spin_trace(2)), cpu=-1).trace(frames(0x10, spin_trace(1)), cpu=-1)
    data.process(100, other, "/other").trace(frames(0x12, spin_trace(1)), cpu=-1)
    got = events(data.save(tmp_path / "perf.data"), "--symfs", symfs)
    assert [(event["id"], event["count"]) for event in got if event["type"] == "range"] == [
        (0x12, 3), (0x12, 3), (0x10, 3), (0x12, 5)]


def test_raw_trace_belongs_to_the_cpu_of_its_buffer(info, spin):
    data = PerfData().info(ete(0), ete(1)).process(100, spin)
    data.trace(spin_trace(7), RAW).trace(spin_trace(4), RAW, cpu=1).trace(spin_trace(2), RAW)
    report = info(data)
    assert by_cpu(report) == {0: 27, 1: 12}
    assert codes(report) == []


def test_a_shared_sink_puts_trace_in_the_buffer_of_another_cpu(info, spin):
    data = PerfData().info(etm4(0), etm4(1)).process(100, spin)
    data.trace(frames(0x12, spin_trace(4)) + frames(0x10, spin_trace(7)))
    assert by_cpu(info(data)) == {0: 21, 1: 12}


def test_hardware_ids_replace_those_of_the_metadata(info, spin):
    data = PerfData().info(etm4(0, 0x80000010), etm4(1, 0x80000012), etm4(2, 0x80000001))
    data.process(100, spin).hw_id(0, 0x12).hw_id(1, 1)
    data.trace(frames(0x12, spin_trace(7)) + frames(1, spin_trace(4)))
    report = info(data)
    assert by_cpu(report) == {0: 21, 1: 12}
    assert codes(report) == []


def test_an_id_is_unique_only_within_its_sink(info, spin):
    data = PerfData().info(etm4(0), etm4(1)).process(100, spin)
    data.hw_id(0, 1, sink=0xaa).hw_id(1, 1, sink=0xbb)
    data.trace(frames(1, spin_trace(7))).trace(frames(1, spin_trace(4)), cpu=1)
    assert by_cpu(info(data)) == {0: 21, 1: 12}


def test_snapshot_mode_decodes_what_two_snapshots_share_once(info, spin):
    one, two, three = (frames(0x10, spin_trace(count)) for count in (1, 10, 100))
    data = PerfData().info(etm4(0), snapshot=1).process(100, spin)
    head = 0x4000
    data.aux(head, head, OVERWRITE)  # the ring holds only its end
    for piece in (two, three):
        head += len(piece)
        data.aux(head, len(piece), OVERWRITE)
    data.auxtrace(0x4000 - len(one), one + two).auxtrace(0x4000, two + three)
    report = info(data)
    assert report["instructions"] == 333
    assert report["buffers"][0]["wrapped"]


def test_a_fragment_may_span_two_payloads(info, spin):
    trace = frames(0x10, spin_trace(100))
    data = PerfData().info(etm4(0)).process(100, spin).aux(0, len(trace))
    assert info(data.auxtrace(0, trace[:64]).auxtrace(64, trace[64:]))["instructions"] == 300


def test_nothing_is_followed_across_truncation(info, spin):
    data = PerfData().info(etm4(0)).process(100, spin)
    data.trace(frames(0x10, SYNC + enter() + b"\xf7"), TRUNCATED)
    data.trace(frames(0x10, b"\xf7" * 9 + spin_trace(2)))
    report = info(data)
    assert report["instructions"] == 9
    assert "truncated" in codes(report)


@pytest.mark.parametrize("config, field", [(CONTEXT_ID, "context_id"), (VMID, "vmid")])
def test_instructions_before_a_switch_belong_to_the_old_thread(config, field, info, spin, other):
    data = PerfData(config=TIMED).info(etm4(0, config=config | 0x800))
    data.process(100, spin).process(200, other, "/other")
    data.trace(frames(0x10, SYNC + enter(**{field: 100}) + stamp(5) + turns(7)
                      + enter(**{field: 200}) + stamp(9) + turns(2)))
    assert by_thread(info(data)) == {(100, "spin"): 21, (200, "other"): 10}


def test_records_count_in_time_order_not_file_order(info, spin, other):
    data = PerfData().info(etm4(0), etm4(1)).process(100, spin).trace(frames(0x10, spin_trace(7)))
    data.fork(200, 100).trace(frames(0x12, spin_trace(1)), tid=200, cpu=1)
    data.process(200, other, "/other").trace(frames(0x12, spin_trace(2)), tid=200, cpu=1)
    data.records[1:] = reversed(data.records[1:])
    assert by_thread(info(data)) == {(100, "spin"): 21, (200, "spin"): 3, (200, "other"): 10}


def test_virtual_timestamps_tell_the_two_sides_of_an_exec_apart(info, spin, other):
    data = PerfData(config=TIMED).info(etm4(0, config=CONTEXT_ID | 0x800, more=[1]))
    data.add(79, data.pack("5QB7x", 10, 20 << 10, 0, 0, 0, 1))  # 20 ns to a tick
    data.process(100, spin).start(100)
    data.time = 1_000_000
    data.process(100, other, "/other")
    trace = frames(0x10, SYNC + enter(context_id=100) + stamp(1000) + turns(7) + stamp(1100)
                   + enter(context_id=100) + stamp(60_000) + turns(2) + stamp(60_100))
    data.time = 2_000_000
    data.aux(0, len(trace)).auxtrace(0, trace)
    assert by_thread(info(data)) == {(100, "spin"): 21, (100, "other"): 10}


def test_a_thread_that_moves_at_exec_is_placed_without_a_clock(info, spin, other):
    """With a shared sink that stays on, one fragment spans both programs."""
    data = PerfData().info(*(etm4(cpu, config=CONTEXT_ID) for cpu in range(3)))
    data.process(100, spin).start(100, cpu=0)
    data.start(100, cpu=1).process(100, other, "/other").start(100, cpu=2)
    trace = (frames(0x10, spin_trace(1, SPIN + 4, context_id=100))
             + frames(0x14, spin_trace(1, SPIN + 4, context_id=100)))
    data.aux(0, len(trace), cpu=2).auxtrace(0, trace, cpu=2)
    assert by_thread(info(data)) == {(100, "spin"): 2, (100, "other"): 4}


def test_a_directory_brings_its_kernel(tmp_path):
    folder = tmp_path / "perf.data"
    Spin(folder / "kcore_dir/kcore", 4, KERNEL)
    (folder / "kcore_dir/kallsyms").write_text(f"{KERNEL:x} T idle_loop\n{KERNEL + 20:x} T next\n")
    data = PerfData().info(etm4(0)).kernel(KERNEL, KERNEL)
    data.trace(frames(0x10, spin_trace(5, KERNEL, level=1))).save(folder / "data")
    for path in (folder, folder / "data"):
        assert decode_json("info", path)["instructions"] == 20


def test_an_unpacked_perf_archive_needs_no_option(tmp_path, spin):
    entry = tmp_path / ".debug/.build-id" / spin.build_id[:1].hex() / spin.build_id[1:].hex()
    entry.mkdir(parents=True)
    shutil.copy(spin.path, entry / "elf")
    path = simple(spin).save(tmp_path / "perf.data")
    assert decode_json("info", path, env={"HOME": str(tmp_path)})["instructions"] == 33


def test_a_file_with_another_build_id_is_never_used(info, spin, other):
    data = PerfData().info(etm4(0)).process(100, spin, "/other").trace(frames(0x10, spin_trace(7)))
    report = info(data, status=1)
    assert report["instructions"] == 0
    assert spin.build_id.hex() in str(report["problems"])


def test_the_hosts_own_file_at_the_same_path_is_never_used(tmp_path):
    data = PerfData().info(etm4(0)).mmap(100, "/bin/sh", SPIN).trace(frames(0x10, spin_trace(7)))
    report = decode_json("info", data.save(tmp_path / "perf.data"), status=1)
    assert [(image["file"], image["path"]) for image in report["images"]] == [("/bin/sh", None)]


def test_thousands_of_fragments_and_mappings(info, spin):
    data = PerfData().info(etm4(0)).process(100, spin)
    trace = frames(0x10, spin_trace(2))
    for i in range(5000):
        data.mmap(100, f"/lib/{i}.so", 0x7000_0000 + 0x1000 * i).trace(trace)
    assert info(data)["instructions"] == 30_000


# The sources with trace, the A-sync packets, a thread, its program, and the count of images.
def two_threads(spin):
    data = PerfData().info(etm4(0), etm4(1)).process(100, spin).process(200, spin)
    return data.trace(frames(0x10, spin_trace(2))).switch_out(100)


def test_trace_that_a_shared_sink_gave_twice_is_listed_once(info, spin):
    again = frames(0x10, spin_trace(2))
    report = info(two_threads(spin).trace(again, tid=200, cpu=1))
    assert (by_cpu(report), report["losses"], codes(report)) == ({0: 6}, 1, ["truncated"])
    report = info(two_threads(spin).trace(again))
    assert (by_cpu(report), report["losses"], codes(report)) == ({0: 12}, 0, [])


@pytest.mark.parametrize("collected", [False, True])
def test_trace_that_two_cpus_left_to_each_other_is_a_loss(info, spin, collected):
    data = two_threads(spin).start(100, 0).start(200, 1).switch_out(100, 0).switch_out(200, 1)
    if collected:
        trace = frames(0x12, spin_trace(5))
        data.aux(0, len(trace), tid=200, cpu=1).auxtrace(0, trace, 200, 1)
    report = info(data.trace(frames(0x10, spin_trace(3))))
    assert report["instructions"] == 3 * (2 + 5 * collected + 3)
    assert report["losses"] == len(report["problems"]) == (not collected)
    assert all("shared sink" in problem["message"] for problem in report["problems"])


def test_a_snapshot_keeps_the_cause_of_a_loss_at_a_shared_sink(spin, symfs, tmp_path):
    data = two_threads(spin).trace(frames(0x10, spin_trace(2)), tid=200, cpu=1)
    decode("export", "--to", "snapshot", data.save(tmp_path / "in"), "--symfs", symfs,
           "-o", tmp_path / "out")
    report = decode_json("info", tmp_path / "out")
    problem, = report["problems"]
    assert report["losses"] == 1 and "shared sink" in problem["message"]


def test_a_thread_that_takes_over_a_running_trace_unit_has_its_own_code(info, spin, other):
    """It has no ITRACE_START, and here it calls exec in a turn that only a SWITCH tells of."""
    data = PerfData().info(etm4(0, config=CONTEXT_ID)).process(100, spin).fork(200, 100)
    data.trace(frames(0x10, spin_trace(2, SPIN + 4, context_id=200)), tid=200)
    data.start(100).switch_out(100).switch_in(200).process(200, other, "/other")
    trace = frames(0x10, spin_trace(3, context_id=100) + enter(context_id=200) + turns(7))
    data.aux(data.heads[0, 0], len(trace), tid=200).auxtrace(data.heads[0, 0], trace)
    assert by_thread(info(data)) == {(100, "spin"): 9, (200, "spin"): 5,
                                     (200, "other"): 7 * other.length}


CORPUS = {
    "n1sdp-sort": ({(1, 0x12, "ETMv4")}, 15, (265475, "sort"),
                   "/home/gergom01/target/bubblesort_singlethread/sort", 2),
    "simpleperf-etm": ({(7, 0x1e, "ETMv4")}, 4, (17235, "etm_test_loop"),
                       "/data/local/tmp/etm_test_loop", 9),
    "simpleperf-kernel": ({(0, 0x10, "ETMv4"), (6, 0x1c, "ETMv4")}, 14, (15320, "sleep"),
                          "[kernel.kallsyms]", 347),
    "simpleperf-unformatted-trace": ({(0, 0x10, "ETE")}, 1, (319, "etm_test_loop"),
                                     "/data/local/tmp/etm_test_loop", 26),
}


@pytest.mark.parametrize("name", CORPUS)
def test_public_recordings_give_their_contents_and_name_what_is_missing(name, corpus, tmp_path):
    sources, syncs, thread, program, images = CORPUS[name]
    path = corpus / f"perf/{name}.data"
    report = decode_json("info", path, status=1, env={"HOME": str(tmp_path)})
    assert {(source["cpu"], source["id"], source["protocol"])
            for source in report["sources"] if source["bytes"]} == sources
    assert decode("packets", path).stdout.count("I_ASYNC") == syncs
    assert thread in [(each["tid"], each["comm"]) for each in report["threads"]]
    assert len(report["images"]) == images
    build_id = next(image["build_id"] for image in report["images"] if image["file"] == program)
    assert build_id in perf("perf", "buildid-list", "-f", "-i", path, status=None).stdout
    assert any(program in problem["message"] and build_id in problem["message"]
               for problem in report["problems"] if problem["code"] == "no-code")


def test_a_public_recording_without_trace_still_gives_its_threads(corpus):
    report = decode_json("info", corpus / "perf/simpleperf-missing-aux-data.data", status=1)
    assert [source["protocol"] for source in report["sources"]] == ["ETE"] * 8
    assert (26421, "sleep") in [(each["tid"], each["comm"]) for each in report["threads"]]
    assert "/system/bin/toybox" in [image["file"] for image in report["images"]]
    assert codes(report) == ["empty-trace"]
