"""Lets tests share boots of the virtual board.

A module declares jobs when it is imported. The first call of a job's result() boots its machine
once, for every declared job that still needs it:

    SORT = board.Job("sort", "cs-capture -- ./sort", record="--user",
                     files={"sort": board.Program("examples/sort.c", "-O1")})

    def test_sort():
        result = SORT.result()
        decode(result.folder / "snapshot")

Results stay in build/board/results, and serve later runs of pytest until the job, cs-capture or
the board changes. So tests must only read them.
"""
import concurrent.futures
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from support.old_kernel import Translation
from support.programs import ROOT, run
from support.record import Record

BOARD = ROOT / "tests/virtual-board"
MORE_OPTIONS = shlex.split(os.environ.get("CST_BOARD_OPTIONS", ""))  # for every machine
RESULTS = ROOT / "build/board" / ("results-with-options" if MORE_OPTIONS else "results")
CS_CAPTURE = ROOT / "build/cross/arm64/bin/cs-capture"
SYSROOT = Path("/usr/aarch64-linux-gnu")  # the guest's /lib is a copy of its lib/
SECONDS_TO_BOOT = 300
JOBS_IN_A_BOOT = 12
IS_OLD = "--old-bindings" in MORE_OPTIONS
IS_NEWEST = "newest" in MORE_OPTIONS
IS_IMAGE = any(Path(word).is_file() for word in MORE_OPTIONS)

# What only some kernels have, and whether this one does.
FEATURES = {
    "spare modules": not IS_IMAGE,
    "a driver that notices a dead trace unit": not IS_OLD,
    "a driver for the Neoverse N1": not IS_OLD,
    "the CoreSight interface of today's perf": not IS_OLD,
    "trace units that stay enabled while offline": not IS_OLD and not IS_NEWEST,
    # It keeps a trace ID through a reset.
    "the ETM driver of Linux 6.3": not IS_OLD and "6.1" not in MORE_OPTIONS,
    "a driver that sets three address ranges": "6.1" not in MORE_OPTIONS,
    "an ETR that can be resized": not IS_OLD,
    "a way to stop a process when it maps code": not IS_OLD and "6.1" not in MORE_OPTIONS,
    "writes to code through /proc/PID/mem with no tracer": not IS_NEWEST,
    "a network driver": not IS_IMAGE and "6.1" not in MORE_OPTIONS,
    "kdump": not IS_IMAGE and "6.1" not in MORE_OPTIONS,
    "fanotify": not IS_IMAGE and "6.1" not in MORE_OPTIONS,
}


def needs(feature):
    """Marks a test."""
    return pytest.mark.skipif(not FEATURES[feature], reason=f"this kernel lacks {feature}")


class Machine(NamedTuple):
    """Options of tests/virtual-board/run. Each costs a boot, so prefer those below."""
    options: str
    needs: str | None = None  # one of FEATURES

    def words(self):
        return shlex.split(self.options) + MORE_OPTIONS

    def translation(self):
        return Translation(self.words()[self.words().index("--board") + 1])


JUNO = Machine("--board juno-r2 --perf")
JUNO_HOSTILE = Machine("--board juno-r2 --kaslr --kpti --cpus 4 --dead-etm 3 --clock system")
JUNO_EL2 = Machine("--board juno-r2 --cpus 2 --el2 --quirks", "a driver for the Neoverse N1")
JUNO_OVERFLOWING = Machine("--board juno-r2 --cpus 2 --overflow --clock stopped --power-down "
                           "--stale")
JUNO_CRASHING = Machine("--board juno-r2 --cpus 2", "kdump")  # for one job alone
WHALE2 = Machine("--board whale2")
WHALE2_LOOP = Machine("--board whale2-loop")


class Program:
    """A program or library. The words are gcc's, with paths relative to the checkout."""

    def __init__(self, *words, compiler="aarch64-linux-gnu-gcc"):
        self.compiler, self.words = compiler, [str(word) for word in words]

    @functools.cached_property
    def content(self):
        with tempfile.TemporaryDirectory() as folder:
            run(self.compiler, "-g", *self.words, "-o", f"{folder}/program", cwd=ROOT)
            return Path(folder, "program").read_bytes()


@functools.cache
def armhf_capture():
    """cs-capture for 32-bit boards, as one of a job's files."""
    run("make", "-s", f"-j{os.cpu_count()}", "cross-armhf", cwd=ROOT, timeout=900)
    return ROOT / "build/cross/armhf/bin/cs-capture"


class Result:
    """`folder` is the job's working folder, as the script left it."""

    def __init__(self, place, machine):
        self.folder, self.machine = place / "work", machine
        self.status = int((place / "status").read_text())
        self.stdout = (place / "stdout").read_text(errors="backslashreplace")
        self.stderr = (place / "stderr").read_text(errors="backslashreplace")

    def text(self, name):
        text = (self.folder / name).read_text(errors="backslashreplace")
        return self.machine.translation().to_new(text) if IS_OLD else text

    def record(self, name="record"):
        return Record(self.folder / name)


class Job:
    """A script for busybox's `sh -e`, run as root in a folder of its own.

    `files` maps names in that folder to a Program, a Path, text, bytes, or a function that gives
    one of these; all become executable.
    `record` holds options for board-record ("" for none), to record the whole script. A script can
    also call board-record itself. Sources and sinks are switched off after each job.
    `needs` is one of FEATURES, without which the job's tests are skipped.
    With `after_panic`, the script must end in a panic, and that one goes on in the crash kernel.
    """

    declared = {}

    def __init__(self, name, script, files=None, machine=JUNO, record=None, timeout=120,
                 needs=None, after_panic=None):
        assert name not in Job.declared, f"two jobs are called {name}"
        Job.declared[name] = self
        self.name, self.files = name, files or {}
        self.script = machine.translation().to_old(script) if IS_OLD else script
        self.lacks = [each for each in (needs, machine.needs) if each and not FEATURES[each]]
        self.machine, self.record, self.timeout = machine, record, timeout
        self.after_panic = after_panic
        self.place = RESULTS / name
        self.tried = False
        self.board_said = ""

    def result(self):
        """Fails the test unless the script exits with 0; skips it where the board cannot run."""
        __tracebackhide__ = True
        require_board()
        if self.lacks:
            pytest.skip(f"this kernel lacks {self.lacks[0]}")
        if self.is_due():
            boot(self.machine, [job for job in Job.declared.values()
                                if job.machine == self.machine and job.is_due()])
        if not (self.place / "status").exists():
            pytest.fail(f"job {self.name} did not finish\n{self.board_said}", pytrace=False)
        result = Result(self.place, self.machine)
        if result.status != 0:
            pytest.fail(f"job {self.name}: exit status {result.status}, in {result.folder}\n"
                        f"{result.stdout}{result.stderr}", pytrace=False)
        return result

    @functools.cached_property
    def inputs(self):
        def content(source):
            source = source() if callable(source) else source
            if isinstance(source, Program):
                return source.content
            if isinstance(source, Path):
                return source.read_bytes()
            return source.encode() if isinstance(source, str) else source

        recorder = "" if self.record is None else f"board-record {self.record} record "
        files = {f"work/{name}": source for name, source in self.files.items()}
        files.update(script=self.script, start=f"{recorder}sh -e ../script",
                     timeout=str(self.timeout))
        if self.after_panic:
            files["after-panic"] = self.after_panic
        return {name: content(source) for name, source in files.items()}

    @functools.cached_property
    def key(self):
        return hashlib.sha256(
            repr((board_key(), self.machine.words(), self.inputs)).encode()).hexdigest()

    def is_due(self):
        key = self.place / "key"
        return not (self.tried or self.lacks) and not (key.exists() and key.read_text() == self.key)

    def write(self, folder):
        (folder / "work").mkdir(parents=True)
        for name, content in self.inputs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o755)

    def keep(self, folder, board_said):
        self.tried, self.board_said = True, board_said
        shutil.rmtree(self.place, ignore_errors=True)
        folder.rename(self.place)
        if (self.place / "status").exists() and Result(self.place, self.machine).status == 0:
            (self.place / "key").write_text(self.key)


@functools.cache
def host_check():
    return run(BOARD / "run", "--check", *MORE_OPTIONS, status=(0, 125), timeout=900)


def require_board():
    """Skips the test where the board cannot run, except in CI, where that is a failure."""
    if host_check().returncode != 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(host_check().stderr.strip())


@functools.cache
def board_key():
    run(BOARD / "run", "--prepare", timeout=900)
    parts = sorted(path for path in [*BOARD.rglob("*"), CS_CAPTURE, *map(Path, MORE_OPTIONS)]
                   if path.is_file() and path.suffix != ".pyc")
    return hashlib.sha256(b"".join(path.read_bytes() for path in parts)).hexdigest()


def words_to_run(jobs):
    if not jobs[0].after_panic:
        return ["--in-memory", "--", "board-jobs", *(job.name for job in jobs)]
    job, = jobs
    step = f"cd {job.name}/work; sh -e ../%s >> ../stdout 2>> ../stderr; echo %s > ../status"
    return ["--after-panic", step % ("after-panic", "$?"), "--", step % ("script", 1)]


def boot(machine, jobs):
    RESULTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=RESULTS.parent) as share:
        for job in jobs:
            job.write(Path(share, job.name))
        done = subprocess.run(
            [BOARD / "run", *machine.words(), "--share", share,
             "--timeout", str(SECONDS_TO_BOOT + sum(job.timeout for job in jobs)),
             *words_to_run(jobs)],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="backslashreplace")
        for job in jobs:
            job.keep(Path(share, job.name), done.stdout)


def boot_all():
    """Runs every job that is due. A board often waits, so two run side by side."""
    require_board()
    due = [job for job in Job.declared.values() if job.is_due()]
    boots = []
    for machine in dict.fromkeys(job.machine for job in due):
        jobs = [job for job in due if job.machine == machine]
        count = -(-len(jobs) // JOBS_IN_A_BOOT)
        boots += [(machine, jobs[first::count]) for first in range(count)]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each: boot(*each), sorted(boots, key=lambda each: -len(each[1]))))
