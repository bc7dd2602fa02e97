"""Prints what cs-capture costs beside the echo-and-dd script that it replaces, and what it
adds to a fork.

    PYTHONPATH=tests python3 -m bench.capture_overhead

The times are the virtual Juno's, so they compare the two, and say little about silicon.
"""
import statistics
import tempfile
from pathlib import Path

from bench.timing import table
from support import board
from support.captures import FLOOD
from support.programs import ROOT, run

ROUNDS = 3
FORK_ROUNDS = 5

# Raw trace of user code from all CPUs, in a buffer as large as cs-capture's. It saves no registers,
# code or mappings, and leaves the devices changed.
BY_HAND = """#!/bin/sh
cs=/sys/bus/coresight/devices
echo 0x2000000 > $cs/tmc_etr0/buffer_size
echo 1 > $cs/tmc_etr0/enable_sink
for etm in $cs/etm*; do
    echo 1 > $etm/reset
    echo c > $etm/syncfreq
    echo 6 > $etm/ns_exlevel_vinst
    echo 8000840 > $etm/mode
    echo 1 > $etm/enable_source
done
"$@"
for etm in $cs/etm*; do echo 0 > $etm/enable_source; done
echo 0 > $cs/tmc_etr0/enable_sink
dd if=/dev/tmc_etr0 of=out bs=1M
"""

WAYS = {
    "not traced": "",
    "`echo` and `dd`, user code": "./by-hand",
    "`cs-capture --user`": "cs-capture -o out --user --",
    "`cs-capture --user --lossless --buffer-size 4M`":
        "cs-capture -o out --user --lossless --buffer-size 4M --",
    "`cs-capture`, with the kernel's code": "cs-capture -o out --",
}


FORKS = {
    "30 of `fork` and `exit`": "./forks 30",
    "30 of `fork` and `exec`, of a static program": "./forks 30 /bin/true",
    "30 of `fork` and `exec`, of a dynamic program": "./forks 30 ./forks",
}
FORK_WAYS = ["--no-ptrace", ""]


def on_board(script, files, *options):
    """The words of each line that the script adds to the file `times`."""
    with tempfile.TemporaryDirectory() as share:
        for name, content in {**files, "script": script.encode()}.items():
            Path(share, name).write_bytes(content)
            Path(share, name).chmod(0o755)
        run(ROOT / "tests/virtual-board/run", *options, "--share", share, "--", "sh -e script",
            timeout=900)
        return [line.split() for line in Path(share, "times").read_text().splitlines()]


def measure():
    """{way: [(seconds in all, seconds of the workload)]}"""
    script = "".join(f"time -f %e -o all {words} time -f %e -o own ./flood 1000000 2> /dev/null\n"
                     f"echo {index} $(cat all own) >> times; rm -rf out\n"
                     for _ in range(ROUNDS) for index, words in enumerate(WAYS.values()))
    rows = on_board(script, {"flood": FLOOD.content, "by-hand": BY_HAND.encode()})
    return {way: [(float(row[1]), float(row[2])) for row in rows if int(row[0]) == index]
            for index, way in enumerate(WAYS)}


def print_forks():
    script = "".join(
        f"echo {index} " + " ".join(
            f"$(cs-capture -o out --user --buffer-size 4M {way} -- {command} 2> /dev/null "
            "| tail -n 1; rm -r out)" for way in FORK_WAYS) + " >> times\n"
        for _ in range(FORK_ROUNDS) for index, command in enumerate(FORKS.values()))
    rows = on_board(script, {"forks": board.Program("tests/bench/programs/forks.c", "-O2").content},
                    "--cpus", "2", "--in-memory")
    row = table(f"Forks on two CPUs of the virtual Juno: median ms of {FORK_ROUNDS} runs",
                "children", "`--no-ptrace`", "default", "ratio")
    for index, name in enumerate(FORKS):
        free, default = (statistics.median(float(each[column]) for each in rows
                                           if int(each[0]) == index) for column in (1, 2))
        row(name, f"{free:.0f}", f"{default:.0f}", f"{default / free:.1f}×")


def main():
    row = table(f"Capture on the virtual Juno: median seconds of {ROUNDS} runs", "way", "in all",
                "the workload", "before and after it")
    for way, times in measure().items():
        row(way, *(f"{statistics.median(column):.2f}" for column in zip(
            *((whole, own, whole - own) for whole, own in times))))
    print_forks()


if __name__ == "__main__":
    main()
