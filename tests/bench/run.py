"""make bench: times each command beside its peer, and prints Markdown tables.

Arguments name the parts to run; without any, all but `capture` run.
"""
import functools
import json
import os
import sys
import time

from bench import capture_overhead, inputs
from bench.inputs import as_perf, captured, cc1, corpus, generated, repeated, retraced
from bench.replay import replay
from bench.samples import spe
from bench.timing import Refused, machine, peak_memory, seconds, show, table
from support.programs import BUILD, run

DECODE = BUILD / "bin/cs-decode"
OPENCSD = BUILD / "bench/opencsd_count"
LIBDW = BUILD / "bench/libdw_walk"
LISTER = ["trc_pkt_lister", "-logstdout", "-logfilename", os.devnull, "-ss_dir"]
SCREEN = 50  # lines

A64 = {
    "cc1 on a Juno": lambda: cc1(64),
    "cc1, as captured": cc1,
    "cc1, return stack": lambda: retraced(16, 1, "return-stack"),
    "cc1, branch broadcast": lambda: retraced(8, 1, "broadcast"),
    "cc1, timestamps and cycles": lambda: retraced(16, 1, "timestamps", "cycles"),
    "cc1, six interleaved CPUs": lambda: retraced(4, 6, "timestamps"),
    "Juno kernel, filtered": lambda: repeated("csal-juno", 16),
    "ETE": lambda: repeated("001-ack_test", 16),
    "ETE with speculation": lambda: repeated("maxspec78_commopt0", 16),
    "board: user program": lambda: captured("user"),
    "board: kernel, context switches, cycles": lambda: captured("kernel"),
    "board: kernel, with `vmlinux` and its DWARF": inputs.with_vmlinux,
    "board: 700 processes": lambda: captured("mappings"),
    "board: perf.data, small AUX records": inputs.small_aux_records,
}
OTHER_PROTOCOLS = {
    "ETMv3 and PTM": lambda: repeated("TC2", 16),
    "ETMv3, generated": lambda: generated("ETMv3", 8),
    "ETMv3, generated, cycles": lambda: generated("ETMv3", 8, "cycles"),
    "PTM, generated": lambda: generated("PTM", 8),
    "PTM, generated, cycles": lambda: generated("PTM", 8, "cycles"),
    "ETMv4, Thumb": lambda: repeated("armv8_1m_branches", 4),
    "STM": lambda: repeated("stm_only", 16),
}


def each(cases):
    """Yields the name and arguments of each input that can be had here."""
    for name, make in cases.items():
        try:
            made = make()
            yield name, made if isinstance(made, list) else [made]
        except inputs.Unavailable as why:
            print(f"left out: {name}: {why}", file=sys.stderr)


def times(ours, theirs):
    return f"{theirs / ours:.1f}×"


@functools.cache
def opencsd(snapshot):
    return seconds(OPENCSD, snapshot)


def info(cases=A64, title="`info` against OpenCSD's full decoder"):
    row = table(title, "trace", "MiB", "M instructions", "OpenCSD", "`-j 1`", "", "`-j 2`", "",
                "peak MiB")
    for name, arguments in each(cases):
        snapshot = arguments[0] if arguments[0].is_dir() else inputs.as_snapshot(*arguments)
        command = [DECODE, "info", "--all", *arguments]
        summary = json.loads(run(*command, "--json", status=(0, 3), timeout=600).stdout)
        peer = opencsd(snapshot)
        one, two = (seconds(*command, "-j", jobs) for jobs in (1, 2))
        row(name, f"{sum(buffer['bytes'] for buffer in summary['buffers']) / inputs.MIB:.1f}",
            f"{summary['instructions'] / 1e6:.1f}", show(peer), show(one), times(one, peer),
            show(two), times(two, peer), f"{peak_memory(command):.0f}")


def protocols():
    info(OTHER_PROTOCOLS, "Other protocols against OpenCSD's full decoder")


def threads():
    row = table("Two threads against one", "command", "trace", "`-j 1`", "`-j 2`", "gain",
                "`-j 2` against OpenCSD")
    for trace, commands in {
            "cc1 on a Juno": ["info", "profile", "annotate", "list", "events",
                              "export --to folded"],
            "board: user program": ["export --to lcov", "export --to autofdo"]}.items():
        for name, (snapshot,) in each({trace: A64[trace]}):
            for words in commands:
                one, two = (seconds(DECODE, *words.split(), snapshot, "-j", n) for n in (1, 2))
                row(f"`{words}`", name, show(one), show(two), times(two, one),
                    times(two, opencsd(snapshot)))


def summing():
    row = table("`profile` over many kernel snapshots", "snapshots", "peak MiB")
    for _, (snapshot,) in each({"summing": lambda: captured("brief-kernel")}):
        for count in (1, 100):
            row(count, f"{peak_memory([DECODE, 'profile', *[snapshot] * count]):.0f}")


def packets():
    row = table("`packets` against `trc_pkt_lister`", "trace", "peer", "ours", "")
    for name, arguments in each({
            "ETMv4, cc1, 4 MiB": lambda: cc1(4),
            "ETMv4, board, 1 MiB": lambda: captured("small"),
            "ETE, 4 MiB": lambda: repeated("001-ack_test", 4),
            "ETMv3 and PTM, 4 MiB": lambda: repeated("TC2", 4),
            "STM, 4 MiB": lambda: repeated("stm_only", 4),
            "ETMv4, csal-juno, 64 KiB": lambda: corpus("csal-juno")}):
        peer, ours = seconds(*LISTER, *arguments), seconds(DECODE, "packets", *arguments)
        row(name, show(peer), show(ours), times(ours, peer))


def perf():
    row = table("Against perf, on the same perf.data", "trace", "command", "peer", "perf", "ours",
                "")
    peers = {"list": ["script"], "profile": ["report", "--stdio"],
             "annotate": ["annotate", "--stdio", "--objdump", "aarch64-linux-gnu-objdump"]}
    for name, (data,) in each({"cc1, 4 MiB": lambda: as_perf(cc1(4)),
                               "board, 1 MiB": lambda: as_perf(captured("small")),
                               "csal-juno, 64 KiB": lambda: as_perf(corpus("csal-juno"))}):
        code = ["--symfs", f"{data}.symfs"]
        for command, words in peers.items():
            peer = seconds("perf", *words, "--itrace=i1i", "-i", data, *code)
            ours = seconds(DECODE, command, data, *code)
            row(name, f"`{command}`", f"`perf {words[0]}`", show(peer), show(ours),
                times(ours, peer))


def views():
    cases = dict(each({name: A64[name] for name in (
        "cc1, six interleaved CPUs", "board: user program",
        "board: kernel, context switches, cycles")}))
    row = table("Each command's time, and its multiple of `info`'s", "command", *cases)
    base = [seconds(DECODE, "info", *arguments) for arguments in cases.values()]
    row("`info`", *map(show, base))
    for words in ["list", "list -F addr,sym", "list -S", "list --last 100", "events", "profile",
                  "profile --by line", "annotate", "calls", "calls --depth 1",
                  "export --to perfetto",
                  *(f"export --to {to}" for to in ["folded", "timeline", "timeline --depth 1",
                                                   "lcov", "autofdo", "html"])]:
        cells = []
        for arguments, info_time in zip(cases.values(), base):
            command = [DECODE, *words.split(), *arguments]
            try:
                taken = seconds(*command, fewest=1)
                cells.append(f"{show(taken)}, {times(info_time, taken)}")
            except Refused:
                cells.append("needs DWARF or `--image`")
        row(f"`{words}`", *cells)


def questions():
    row = table("`latency` and `crash` against `profile`", "trace", "`profile`", "`latency`",
                "`crash`")
    large = "cc1, six interleaved CPUs", "board: user program", \
        "board: kernel, context switches, cycles"
    for name, (snapshot,) in each({"csal-juno, 64 KiB": lambda: corpus("csal-juno"),
                                   "board, 1 MiB": lambda: captured("small"),
                                   **{name: A64[name] for name in large}}):
        base = seconds(DECODE, "profile", snapshot)
        row(name, show(base), *(times(base, seconds(DECODE, command, snapshot))
                                for command in ("latency", "crash")))


def diff():
    pairs = {f"{name}, {size}": lambda a=first, b=f"{first}-{other}": [captured(a), captured(b)]
             for size, first in [("1 MiB", "small"), ("19 MiB", "user")]
             for name, other in [("a second run", "again"), ("`-O0` against `-O2`", "O0"),
                                 ("other data", "reseeded")]}
    for name in "cc1, six interleaved CPUs", "board: kernel, context switches, cycles":
        pairs[f"{name}, against itself"] = lambda name=name: [A64[name]()] * 2
    row = table("`diff` against `profile` of the first run", "runs", "`profile`", "`diff`", "")
    for name, (a, b) in each(pairs):
        alone, both = seconds(DECODE, "profile", a), seconds(DECODE, "diff", a, b)
        row(name, show(alone), show(both), times(alone, both))


def coverage():
    row = table("`lcov` on a whole kernel", "what", "time", "peak MiB")
    for _, arguments in each({"lcov on a kernel": inputs.with_vmlinux}):
        lcov = [DECODE, "export", "--to", "lcov", *arguments]
        for name, command in {"`info -j 1`": [DECODE, "info", *arguments, "-j", 1],
                              "libdw alone, on one thread": [LIBDW, arguments[-1]],
                              "`lcov -j 1`": [*lcov, "-j", 1],
                              "`lcov -j 2`": [*lcov, "-j", 2]}.items():
            row(name, show(seconds(*command)), f"{peak_memory(command):.0f}")


def formats():
    row = table("Formats, on cc1 at 64 MiB", "command", "time", "peer", "its time")
    for _, (snapshot,) in each({"formats": lambda: cc1(64)}):
        data, trace, out = as_perf(snapshot), inputs.trace_file(snapshot), inputs.PLACE / "out"
        copy = functools.partial(seconds, "sh", "-c", 'rm -rf "$0" "$0".symfs; exec "$@"', out)
        dd = show(copy("dd", f"if={trace}", f"of={out}", "bs=1M"))
        own = show(seconds(DECODE, "info", snapshot))
        raw = [trace, "--board", "juno-r2", "--dump", f"{snapshot}/cc1.text_dump.bin@0x400200"]
        for name, words in {"perf.data": [data], "raw dump": raw}.items():
            row(f"`info` on a {name}", show(seconds(DECODE, "info", *words)), "on the snapshot",
                own)
        for name, words in {"export --to snapshot": [snapshot], "export --to perf": [snapshot],
                            "splice": [snapshot, "--into", as_perf(cc1())]}.items():
            row(f"`{name}`", show(copy(DECODE, *name.split(), *words, "-o", out)), "`dd`", dd)


def latency():
    row = table("Waiting for the first lines", "what", "time")
    for name, (small,) in each({"csal-juno": lambda: corpus("csal-juno"),
                                "a57_single_step": lambda: corpus("a57_single_step")}):
        row(f"`trc_pkt_lister -decode`, all of {name}", show(seconds(*LISTER, small, "-decode")))
        row(f"`list`, all of {name}", show(seconds(DECODE, small)))
    for name, (large,) in each({"1 GiB of cc1": lambda: cc1(64, 16),
                                "the board's kernel capture": lambda: captured("kernel")}):
        row(f"`list`, {SCREEN} lines of {name}", show(seconds(DECODE, large, lines=SCREEN)))


def scaling():
    row = table("`info` as the trace grows", "MiB of cc1", "time", "peak MiB")
    for name, (snapshot,) in each({64 * n: functools.partial(cc1, 64, n) for n in (1, 8, 64)}):
        row(name, show(seconds(DECODE, "info", snapshot)),
            f"{peak_memory([DECODE, 'info', snapshot]):.0f}")


def capture():
    for _ in each({"capture": inputs.require_board}):
        capture_overhead.main()


def main(names):
    parts = {part.__name__: part for part in (
        info, protocols, threads, summing, packets, perf, views, questions, diff, coverage, formats,
        latency, scaling, capture, spe, replay)}
    if set(names) - set(parts):
        sys.exit(f"the parts are: {' '.join(parts)}")
    print(machine())
    for name in names or [name for name in parts if name != "capture"]:  # that needs its own boot
        began = time.monotonic()
        parts[name]()
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
