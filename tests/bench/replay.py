"""gdb, the Python package and the library's seeks, on gigabytes of cc1."""
import json
import re
import shutil
import sys
import time

from bench import inputs
from bench.timing import seconds, show, table
from support.programs import BUILD, ROOT, decode, run

DECODE = BUILD / "bin/cs-decode"
A_SYNC = bytes(11) + b"\x80"
TRACE_ID = 0x12
TICKS_A_SYNC = 1000

SUM = """
import sys, numpy, cstrace
with cstrace.open(sys.argv[1]) as trace:
    print(sum(int({}.sum()) for batch in trace.{}))
"""
SUMS = {"`columns`": SUM.format("numpy.asarray(batch[0])", "columns('count')"),
        "`batches`": SUM.format("numpy.frombuffer(batch, cstrace.EVENT_FIELDS)['count']",
                                "batches()")}

SEEK = """
import itertools, sys, time, cstrace
began = time.perf_counter()
with cstrace.open(sys.argv[1]) as trace:
    found = list(itertools.islice(trace.instructions(time=(int(sys.argv[2]), "end")), 1000))
assert len(found) == 1000 and found[0].time == int(sys.argv[2])
print(time.perf_counter() - began)
"""


def deframed(frames):
    own, current = bytearray(), None
    for start in range(0, len(frames), 16):
        frame = frames[start:start + 16]
        for i in range(8):
            first, second, extra = frame[2 * i], frame[2 * i + 1:15][:1], frame[15] >> i & 1
            owner = first >> 1 if first & 1 and not extra else current
            if owner == TRACE_ID:
                own += second if first & 1 else bytes([first | extra]) + second
            current = first >> 1 if first & 1 else current
    return bytes(own)


def timestamp(ticks):
    return b"\x02" + bytes(ticks >> 7 * i & 0x7f | 0x80 for i in range(8)) + bytes([ticks >> 56])


@inputs.made
def timed(path, gib):
    """cc1's trace over and over, with a timestamp before each sync point."""
    shutil.copytree(inputs.corpus("bugfix-exact-match"), path, copy_function=shutil.copyfile)
    path.chmod(0o755)
    trace = inputs.trace_file(path)
    stretches = [A_SYNC + rest for rest in deframed(trace.read_bytes()).split(A_SYNC)[2:-1]]
    stretches[-1] += b"\x07\x04"  # the next round is as after an exception, and so no gap
    ticks = 0
    with trace.open("wb") as file:
        while file.tell() < gib * (1 << 30):
            file.write(b"".join(timestamp(ticks := ticks + TICKS_A_SYNC) + stretch
                                for stretch in stretches))
    for name, old, new in [("trace.ini", "=coresight", "=source_data"),
                           ("trace.ini", r"etm_[02-5]=etr_0\n", ""),
                           ("etm_1.ini", r"(TRCCONFIGR.*=).*", r"\g<1>0x801")]:
        (path / name).write_text(re.sub(old, new, (path / name).read_text()))
    (path / "last-tick").write_text(str(ticks))


def python(script, *words):
    return ["env", f"PYTHONPATH={BUILD}/python", sys.executable, "-c", script, *words]


def gdb_session(snapshot, gib):
    report = snapshot / "times.json"
    began = time.time()
    decode("gdb", snapshot, "--", "-nx", "-batch", "-x", ROOT / "tests/bench/in_gdb.py",
           env={"TIMES": str(report), "FEWEST_INSTRUCTIONS": str(gib * 7e9)}, timeout=1200)
    times = json.loads(report.read_text())
    return times | {"prompt": times["prompt"] - began}


def replay(gib=1):
    try:
        large, huge = timed(gib), timed(4 * gib)
    except inputs.Unavailable as why:
        print(f"left out: replay: {why}", file=sys.stderr)
        return
    row = table(f"gdb, Python and the library, on {gib} GiB of cc1", "what", "time", "beside")
    info, profile = (seconds(DECODE, command, large) for command in ("info", "profile"))
    times = gdb_session(large, gib)
    row("gdb's prompt", show(times["prompt"]), f"`profile`: {show(profile)}")
    for point in "fault", "never_reached":
        began = time.perf_counter()
        decode("gdbserver", large, "--until", point, input="", status=(0, 1), timeout=1200)
        row(f"`--until {point}`, which reads it all", show(time.perf_counter() - began),
            f"`profile`: {show(profile)}")
    row("`continue` to the end", show(times["continue"]), f"`profile`: {show(profile)}")
    row("`reverse-continue` to the start", show(times["reverse-continue"]), f"`info`: {show(info)}")
    row("`continue` to the end again", show(times["again"]), f"`info`: {show(info)}")
    for name in "stepi", "reverse-stepi", "monitor goto":
        row(f"`{name}`, the slowest of {len(times[name])}", show(max(times[name])), "")
    row("the server's peak memory", f"{times['KiB'] / 1024:.0f} MiB", "")
    for method, script in SUMS.items():
        row(f"a sum with NumPy, of {method}", show(seconds(*python(script, large))),
            f"`info`: {show(info)}")
    last = int((huge / "last-tick").read_text()) // TICKS_A_SYNC
    row(f"open {4 * gib} GiB, and 1,000 instructions at a time: the slowest of 9", show(max(
        float(run(*python(SEEK, huge, last * tenth // 10 * TICKS_A_SYNC)).stdout)
        for tenth in range(1, 10))), "")
