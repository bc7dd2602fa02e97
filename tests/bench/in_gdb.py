"""Runs inside gdb, whose parent is the server, and writes what each move takes to $TIMES."""
import json
import os
import re
import time
from pathlib import Path

import gdb

PLACES, STEPS = 10, 20


def timed(command):
    began = time.perf_counter()
    gdb.execute(command, to_string=True)
    return time.perf_counter() - began


def instruction():
    return int(gdb.parse_and_eval("$instruction"))


times = {"prompt": time.time(), "stepi": [], "reverse-stepi": [], "monitor goto": []}
gdb.execute("break *0x400000")  # never reached
times["continue"] = timed("continue")
last = instruction()
assert last > float(os.environ["FEWEST_INSTRUCTIONS"]), "it stopped at a gap"
for place in range(last // (PLACES + 1), last - STEPS, last // (PLACES + 1))[:PLACES]:
    times["monitor goto"].append(timed(f"monitor goto {place}"))
    for command in "reverse-stepi", "stepi":
        times[command] += [timed(command) for _ in range(STEPS)]
gdb.execute("monitor goto end")
times["reverse-continue"] = timed("reverse-continue")
assert instruction() == 1
times["again"] = timed("continue")
status = Path(f"/proc/{os.getppid()}/status").read_text()
times["KiB"] = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
Path(os.environ["TIMES"]).write_text(json.dumps(times))
