"""Prints what cs-capture costs beside the echo-and-dd script that it replaces.

    PYTHONPATH=tests python3 -m bench.capture_overhead

The times are the virtual Juno's, so they compare the two, and say little about silicon.
"""
import statistics
import tempfile
from pathlib import Path

from bench.timing import table
from support.captures import FLOOD
from support.programs import ROOT, run

ROUNDS = 3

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


def measure():
    """{way: [(seconds in all, seconds of the workload)]}"""
    script = "".join(f"time -f %e -o all {words} time -f %e -o own ./flood 1000000 2> /dev/null\n"
                     f"echo {index} $(cat all own) >> times; rm -rf out\n"
                     for _ in range(ROUNDS) for index, words in enumerate(WAYS.values()))
    with tempfile.TemporaryDirectory() as share:
        for name, content in {"flood": FLOOD.content, "by-hand": BY_HAND.encode()}.items():
            Path(share, name).write_bytes(content)
            Path(share, name).chmod(0o755)
        Path(share, "script").write_text(script)
        run(ROOT / "tests/virtual-board/run", "--share", share, "--", "sh -e script", timeout=900)
        rows = [line.split() for line in Path(share, "times").read_text().splitlines()]
    return {way: [(float(row[1]), float(row[2])) for row in rows if int(row[0]) == index]
            for index, way in enumerate(WAYS)}


def main():
    row = table(f"Capture on the virtual Juno: median seconds of {ROUNDS} runs", "way", "in all",
                "the workload", "before and after it")
    for way, times in measure().items():
        row(way, *(f"{statistics.median(column):.2f}" for column in zip(
            *((whole, own, whole - own) for whole, own in times))))


if __name__ == "__main__":
    main()
