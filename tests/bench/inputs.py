"""The benchmark's traces. Each is made on first use, and kept in build/bench/inputs."""
import functools
import os
import re
import shutil

from support import board
from support.programs import BUILD, CORPUS, decode, run

PLACE = BUILD / "bench/inputs"
MIB = 1 << 20

FILES = {name: board.Program("tests/bench/programs/workload.c", *flags) for name, flags in {
    "workload": ["-O2"], "unoptimised": ["-O0"], "reseeded": ["-O2", "-DSEED=2"]}.items()}
CAPTURE = "cs-capture --board juno-r2 --buffer-size 64M "
SCRIPTS = {
    "user": CAPTURE + "--user -- ./workload compute 16",
    "small": CAPTURE + "--user -- ./workload compute 1",
    **{f"{size}-{name}": f"{CAPTURE}--user {command} compute {rounds}"
       for size, rounds in [("user", 16), ("small", 1)]
       for name, command in [("again", "--cpu 1 -- ./workload"), ("O0", "-- ./unoptimised"),
                             ("reseeded", "-- ./reseeded")]},
    "kernel": CAPTURE + "--cycles -- ./workload switch 2000",
    "brief-kernel": CAPTURE + "-- ./workload switch 10",
    "mappings": CAPTURE + "--user -- sh -c 'for i in $(seq 700); do ./workload || :; done'",
    "aux": "perf record -N -e cs_etm/@tmc_etr0/u --per-thread -m 64,4096 -o perf.data "
           "./workload nap 4000",
}


class Unavailable(Exception):
    """The corpus is absent, or the board cannot run here."""


def made(function):
    """The function makes its result at the path that it is given."""
    @functools.cache
    def make(*arguments):
        path = PLACE / "-".join([function.__name__, *(str(word).replace("/", "")[-40:]
                                                      for word in arguments)])
        whole = path.with_name(path.name + ".made")
        if not whole.exists():
            PLACE.mkdir(parents=True, exist_ok=True)
            run("rm", "-rf", path, f"{path}.symfs")
            function(path, *arguments)
            whole.touch()
        return path

    return make


def corpus(name):
    if not CORPUS.is_dir():
        raise Unavailable(f"no public captures in {CORPUS}; CST_CORPUS names their folder")
    return CORPUS / "snapshots" / name


def trace_file(snapshot):
    return snapshot / re.search(r"^file *= *(\S+)", (snapshot / "trace.ini").read_text(), re.M)[1]


@made
def repeated(path, name, mib, times=1):
    """A corpus snapshot with its first buffer repeated to `mib`, and that file named `times`."""
    shutil.copytree(corpus(name), path, copy_function=shutil.copyfile)
    path.chmod(0o755)
    trace = trace_file(path)
    trace.write_bytes(trace.read_bytes() * (mib * MIB // trace.stat().st_size))
    metadata = path / "trace.ini"
    metadata.write_text(metadata.read_text().replace(trace.name, ",".join([trace.name] * times)))


def cc1(mib=1, times=1):
    return repeated("bugfix-exact-match", mib, times)


@made
def retraced(path, mib, cpus, *settings):
    run(BUILD / "bench/retrace", cc1(mib), path, cpus, *settings, timeout=600)


@made
def generated(path, protocol, million_steps, *settings):
    run(BUILD / "bench/generate", protocol, million_steps, path, *settings, timeout=600)


@made
def as_perf(path, snapshot):
    decode("export", "--to", "perf", snapshot, "-o", path, status=(0, 3), timeout=600)


@made
def as_snapshot(path, *arguments):
    decode("export", "--to", "snapshot", *arguments, "-o", path, timeout=600)


def require_board():
    if board.host_check().returncode != 0:
        raise Unavailable(board.host_check().stderr.strip())


@functools.cache
def missing_jobs():
    """They are declared together, so that one boot runs them all."""
    return {name: board.Job(f"bench-{name}", script, files=FILES, timeout=600)
            for name, script in SCRIPTS.items() if not (PLACE / f"on_board-{name}.made").exists()}


@made
def on_board(path, name):
    require_board()
    shutil.copytree(missing_jobs()[name].result().folder, path, symlinks=True)


def captured(name):
    return on_board(name) / "snapshot"


def with_vmlinux():
    if "BENCH_VMLINUX" not in os.environ:
        raise Unavailable("set BENCH_VMLINUX to the vmlinux of the board kernel's -dbg package")
    return [captured("kernel"), "-k", os.environ["BENCH_VMLINUX"]]


def small_aux_records():
    """The arguments that name a perf.data from the board, with its code."""
    folder = on_board("aux")
    return [folder / "perf.data", "--elf", folder / "workload", "--symfs", board.SYSROOT]
