"""A capture lists the code that ran then, keeps no secrets of others, and disturbs nothing.

CST_SEEDS=FIRST-LAST runs more of the random workloads.
"""
import json
import os
from collections import Counter

import pytest

from support import board
from support.captures import PROGRAMS, Capture, job
from support.programs import decode, events

SOURCE = f"{PROGRAMS}/changes.c"
CHANGES = {
    "changes": board.Program(SOURCE, "-O1", "-D_GNU_SOURCE"),
    **{f"line{n}.so": board.Program(SOURCE, "-O1", "-shared", "-fPIC", f"-DLIBRARY={n}")
       for n in (3, 8)}}

# An ETR that cannot be resized has enough room as it is.
# Linux 6.1 scatters one of 1 MiB or more, whose fill is then unknown, so it is often drained.
LARGE, FLAT, SMALL = (
    f"--buffer-size {size}" if board.FEATURES["an ETR that can be resized"] else ""
    for size in ("4M", "1000K", "256K"))

TAKE = f"""
take() {{
    name=$1
    shift
    keep "$name" board-record --user --details "$name.record" \
        cs-capture --user {LARGE} -o "$name" "$@"
}}
"""
PAGES = 40
STOPS_AT_MAPS = board.FEATURES["a way to stop a process when it maps code"]

KINDS = job("code", TAKE + f"""
take sure -- ./changes call seal reuse-slowly memfd file move dlopen dlopen thread patch \
    fork call patch-as-data
take unsure -- ./changes reuse reuse write-file undo poke patch undo
take moved -- ./changes move-unwatched move-over-file grow
take restored -- ./changes poke-undo discard
take brood -- ./changes ask-child brood ask-child spawn ask-child > brood.seen
take let-go -- ./changes brood fork move-over-file poke-thread
take debugged --no-ptrace -- ./changes debug move-over-file
take contained -- unshare -pf --mount-proc ./changes poke exec
take hotplug --lossless {FLAT} -- ./changes hotplug fork dlopen seal
small='--lossless --cpu 0-1 {SMALL}'
take drained $small -- ./changes unplug fill-sink plug fork dlopen
for step in plug plug-unseen; do
    keep $step cs-capture --user $small --range line3.so --range ./changes -o $step -- \
        ./changes unplug dlopen $step call
done
take unfollowed --no-ptrace -- ./changes move-later write-file
take early --no-ptrace -- ./changes fork poke call call
take overflow --no-ptrace -- ./changes dlopen pause overflow pause dlopen
PAGES={PAGES} take many -- ./changes many

for n in 3 8; do
    mkdir root$n && mount -t tmpfs tmpfs root$n && cp app$n root$n/app
done
stat -c %i root3/app root8/app > inodes
take builds -- sh -c 'chroot root3 /app; chroot root8 /app; true'
umount root3 root8
""", files={**CHANGES, **{
    f"app{n}": board.Program(SOURCE, "-O1", "-static", f"-DLIBRARY={n}", "-Wl,--defsym=main=line",
                             "-Wl,--build-id=none") for n in (3, 8)}})

FIRST_SEED, LAST_SEED = map(int, os.environ.get("CST_SEEDS", "1-2").split("-"))
SEEDS = range(FIRST_SEED, LAST_SEED + 1)
RANDOM = job("random", TAKE + "".join(
    f"take seed{seed} {'' if seed % 2 else '--no-ptrace'} -- ./changes {seed} 12\n"
    for seed in SEEDS), files=CHANGES, timeout=120 * len(SEEDS))

OTHERS = job("others", f"""
mkdir -m 755 /tmp/open && mkdir -m 700 /tmp/shut && chown lab /tmp/shut
for path in open/public open/private shut/hidden; do
    cp bystander /tmp/$path && chown lab /tmp/$path
done
chmod 700 /tmp/open/private
for path in open/public open/private shut/hidden; do
    su lab -c "exec /tmp/$path ${{path#*/}}" &
    await /tmp/ready-${{path#*/}}
done
keep default cs-capture --user {LARGE} -o default -- sleep 0.2
keep all cs-capture --user {LARGE} --all -o all -- sleep 0.2
keep system cs-capture --user {LARGE} --duration 0.2 -o system
killall public private hidden

cp undisturbed /tmp/open/ && chown lab /tmp/open/undisturbed && chmod u+s /tmp/open/undisturbed
keep undisturbed cs-capture --user {LARGE} -o undisturbed.snapshot -- \
    /tmp/open/undisturbed > seen
""", files={"bystander": board.Program(f"{PROGRAMS}/bystander.c", "-O1"),
            "undisturbed": board.Program(f"{PROGRAMS}/undisturbed.c", "-O1", "-D_GNU_SOURCE")})


def listed_and_ran(capture, *options):
    """For each of the command's threads, two lists of (address, word)."""
    listed = {}
    for tid, address, word in capture.fields("tid,addr,opcode", *options):
        listed.setdefault(int(tid), []).append((int(address, 16), int(word, 16)))
    record = capture.record()
    threads = json.loads((capture.path / "recording.json").read_text())["threads"]
    tids = {thread["tid"] for thread in threads if thread.get("targeted")}
    return [(listed.get(tid, []), [each[:2] for each in record.details(tid=tid, el=0)])
            for tid in sorted(tids | set(listed))]


def left_out(capture):
    """What ran but is not listed, and how much ran. All that is listed must have run, in order."""
    missing, total = [], 0
    for listed, ran in listed_and_ran(capture):
        matched = 0
        for instruction in ran:
            if matched < len(listed) and listed[matched] == instruction:
                matched += 1
            else:
                missing.append(instruction)
        assert matched == len(listed), "0x%x: %08x did not run then" % listed[matched]
        total += len(ran)
    return missing, total


def is_generated(word):
    """`add x9, x9, #N`, of which every version of the changing code is made."""
    return word & 0xffc003ff == 0x91000129


def test_code_that_changes_at_a_known_time_is_listed_whole():
    capture = Capture(KINDS, "sure")
    missing, _ = left_out(capture)
    assert not missing
    assert not capture.problems()


def test_patched_code_keeps_its_name_and_goes_with_a_fork():
    lines = Capture(KINDS, "sure").fields("tid,opcode,sym")
    versions = Counter((tid, word) for tid, word, place, *_ in lines if place == "patched+0x0")
    # The original and two patches in the parent; in the child, the first patch and its own.
    assert sorted(Counter(tid for tid, _ in versions).values()) == [2, 3]


def test_only_code_that_changed_at_an_unknown_time_is_a_gap():
    capture = Capture(KINDS, "unsure")
    missing, _ = left_out(capture)
    patched = capture.extent("changes", "patched")
    # The rewritten file is whole if the command happens to stop at the write, as before Linux 6.10.
    assert {address >> 24 for address, _ in missing if address not in patched} - {0x15} == {0x11}
    assert capture.problems() == {"changed-code"}
    assert {event["reason"] for event in events(capture.path)
            if event["type"] == "gap"} - {"trace-off"} == {"changed-code"}


def test_trusted_code_is_the_last_copy():
    (listed, ran), = listed_and_ran(Capture(KINDS, "unsure"), "--trust-code")
    last = [word for address, word in ran if address == 0x11 << 24][-1]
    assert [word for address, word in listed if address == 0x11 << 24] == [last] * 20


KEEPS_OFFLINE_UNITS = board.needs("trace units that stay enabled while offline")


@pytest.mark.skipif(not board.IS_NEWEST, reason="this kernel restarts a trace unit with its CPU")
def test_a_trace_unit_that_the_kernel_disabled_with_its_cpu_is_a_loss():
    capture = Capture(KINDS, "hotplug", status=3)
    assert "CPU 1 came back online with its trace unit off" in capture.said
    assert ["1", "changes"] in capture.fields("cpu,comm", status=3)


@KEEPS_OFFLINE_UNITS
def test_a_cpu_that_comes_back_online_is_followed():
    capture = Capture(KINDS, "hotplug")
    missing, _ = left_out(capture)
    if not STOPS_AT_MAPS:
        missing = [each for each in missing if each[0] >> 24 != 0x10]  # what the child seals
    assert not missing
    first = capture.pid()
    assert len([tid for tid in capture.record().threads(cpu=1) if tid >= first]) >= 2


@KEEPS_OFFLINE_UNITS
def test_a_cpu_that_was_offline_at_a_drain_is_traced_when_it_returns():
    capture = Capture(KINDS, "drained")
    assert " drains" in capture.said
    assert capture.record().instructions(cpu=1, tid=capture.pid(), el=0)
    assert not left_out(capture)[0]


def test_a_cpu_that_was_offline_when_a_filter_moved_is_started_when_it_returns():
    capture = Capture(KINDS, "plug", status=3)
    assert "CPU 1 (etm1) is not traced" in capture.said
    assert capture.fields("cpu,sym", status=3).count(["1", "patched+0x0"]) == 10


def test_what_runs_on_it_before_then_is_a_loss():
    """No record shows this run, as the CPU's perf events are not yet open again."""
    capture = Capture(KINDS, "plug-unseen", status=3)
    assert "CPU 1 came back online with its trace unit off" in capture.said
    assert "lost-trace" in capture.problems(status=3)


# That kernel has them, but its tracefs is not mounted.
NEEDS_TRACEPOINTS = pytest.mark.skipif(board.IS_OLD, reason="no tracepoints are at hand")


def places_left_out(capture):
    return {address >> 24 for address, word in left_out(capture)[0] if is_generated(word)}


def test_without_ptrace_rewritten_code_is_a_gap_and_moved_code_is_right_or_a_gap():
    """Nothing stops the process, so it can move its code before the tool has copied it."""
    capture = Capture(KINDS, "unfollowed")
    assert places_left_out(capture) in ({0x15}, {0x15, 0x16})
    assert "changed-code" in capture.problems()


def test_code_that_is_moved_and_then_unmapped_is_listed_whole():
    missing, _ = left_out(Capture(KINDS, "moved"))
    assert not missing or not STOPS_AT_MAPS


@NEEDS_TRACEPOINTS
def test_code_that_is_written_and_put_back_is_not_taken_to_be_unchanged():
    assert places_left_out(Capture(KINDS, "restored")) <= {0x19, 0x1a}


POKES_ITSELF = [board.needs("fanotify"),
                board.needs("writes to code through /proc/PID/mem with no tracer")]


@pytest.mark.parametrize("name", [
    pytest.param("let-go", marks=POKES_ITSELF),
    pytest.param("debugged", marks=NEEDS_TRACEPOINTS),
    pytest.param("contained", marks=POKES_ITSELF)])
def test_a_change_that_no_stop_follows_is_noticed(name):
    capture = Capture(KINDS, name)
    missing, total = left_out(capture)
    assert "exit status: 0" in capture.said
    assert len(missing) < total / 2


@NEEDS_TRACEPOINTS
def test_children_are_let_go_only_while_they_map_no_code():
    capture = Capture(KINDS, "brood")
    assert capture.result.text("brood.seen").split() == ["traced", "free", "traced"]
    assert places_left_out(capture) <= (set() if STOPS_AT_MAPS else {0x10})


@board.needs("fanotify")
@board.needs("writes to code through /proc/PID/mem with no tracer")
def test_a_write_just_after_a_fork_is_not_missed_without_ptrace():
    capture = Capture(KINDS, "early")
    missing, total = left_out(capture)
    assert 0 < len(missing) < total / 2
    assert "changed-code" in capture.problems()


def test_only_a_snapshot_that_would_mislead_older_readers_is_of_version_2():
    def version(capture):
        return json.loads((capture.path / "recording.json").read_text())["version"]

    assert version(Capture(KINDS, "sure")) == version(Capture(KINDS, "unsure")) == 2
    assert version(Capture(KINDS, "builds")) == 1


def test_lost_records_are_a_gap_and_a_loss():
    capture = Capture(KINDS, "overflow")
    missing, _ = left_out(capture)
    assert "dropped records" in capture.said
    # Of three loads, only the second was made while records were lost.
    assert [word >> 10 & 0xfff for _, word in missing if is_generated(word)].count(8) == 8
    assert [word for word, in capture.fields("opcode")].count("91000d29") == 2 * 3


def test_each_page_is_copied_once():
    capture = Capture(KINDS, "many")
    assert not left_out(capture)[0]
    copies = [path for path in capture.path.rglob("*") if "anon" in path.name]
    assert sum(path.stat().st_size for path in copies) == PAGES * 4096


def test_files_with_one_path_and_inode_are_told_apart():
    capture = Capture(KINDS, "builds")
    if len(set(capture.result.text("inodes").split())) > 1:
        pytest.skip("this kernel numbers the inodes of all tmpfs mounts together")
    assert not left_out(capture)[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_workload_lists_nothing_false_and_leaves_little_out(seed):
    missing, total = left_out(Capture(RANDOM, f"seed{seed}"))
    assert len(missing) < total / (20 if seed % 2 else 2)


def kept_by(capture):
    """The bystanders whose files are in the snapshot, and those whose memory is."""
    files = [path for path in capture.path.rglob("*") if path.is_file()]
    names = ["public", "private", "hidden"]
    return ({name for name in names if any(path.name == name for path in files)},
            {name for name in names
             if any(f"token of {name}".encode() in path.read_bytes() for path in files)})


def test_of_other_processes_only_public_files_are_kept():
    capture = Capture(OTHERS, "default")
    assert kept_by(capture) == ({"public"}, set())
    assert "public" in decode(capture.path, "--all", "-F", "dso").stdout


def test_the_tools_own_program_is_left_out():
    capture = Capture(OTHERS, "default")
    assert not list(capture.path.rglob("cs-capture*"))
    assert not capture.problems()


@pytest.mark.parametrize("name", ["all", "system"])
def test_all_and_a_capture_of_the_system_keep_everything(name):
    assert kept_by(Capture(OTHERS, name)) == ({"public", "private", "hidden"},) * 2


def test_a_traced_command_sees_what_an_untraced_one_sees():
    assert Capture(OTHERS, "undisturbed").result.text("seen").splitlines() == [
        "child: time-out", "ignored: time-out", "handled: EINTR", "ignored, then handled: EINTR",
        "stopped: EINTR", "storm: EAGAIN", "signalfd: EAGAIN", "effective user: 1000"]
