"""Raw dumps of a small program, made here, so that what ran is known without a decoder."""
import random
import re
import struct

BASE = 0x400000
MAIN, BACK, SKIPPED, AGAIN, LEAF, END = (BASE + 4 * i for i in (0, 1, 2, 3, 4, 6))
NOP = 0xd503201f
# main: bl leaf;  cbz x0, again;  nop;  again: b main;  leaf: nop;  ret
CODE = struct.pack("<6I", 0x94000004, 0xb4000040, NOP, 0x17fffffd, NOP, 0xd65f03c0)
SYNC = bytes(11) + b"\x80"
FSYNC, HSYNC = b"\xff\xff\xff\x7f", b"\xff\x7f"
TAKEN, NOT_TAKEN = b"\xf7", b"\xf6"
OVERFLOW = b"\x00\x05"


def address(value, header=0x9d):
    low = bytes([header, value >> 2 & 0x7f, value >> 9 & 0x7f])
    return low + (value >> 16).to_bytes(6, "little")


class Run:
    """ETMv4 trace of the program. `periods` has the bytes from each sync point to the next, and
    `paths` the addresses that ran in each."""

    def __init__(self, periods=6, turns=20, seed=0, base=BASE, level=0, return_stack=False,
                 broadcast=False, timestamps=False, cycles=False, context_id=None, vmid_bytes=0):
        choices, shift = random.Random(seed), base - BASE
        context = bytes([0x30 | level | (context_id is not None) << 7 | bool(vmid_bytes) << 6])
        context += (1).to_bytes(4, "little")[:vmid_bytes]
        context += b"" if context_id is None else context_id.to_bytes(4, "little")

        def branch(target, direct=True):
            told = broadcast if direct else not return_stack
            return TAKEN + address(target + shift) * told

        self.periods, self.paths = [], []
        for period in range(periods):
            trace = SYNC + (b"\x01\x09\x01\x04" if cycles else b"\x01\x01\x00")
            trace += b"\x04" * (period == 0) + address(MAIN + shift, 0x85) + context
            trace += bytes([0x02, period % 128]) * timestamps
            path = []
            for _ in range(turns):
                skips = choices.random() < 0.5
                trace += branch(LEAF) + branch(BACK, direct=False)
                trace += (branch(AGAIN) if skips else NOT_TAKEN) + branch(MAIN) + b"\x11" * cycles
                path += [MAIN, LEAF, LEAF + 4, BACK] + [SKIPPED] * (not skips) + [AGAIN]
            self.periods.append(trace)
            self.paths.append([step + shift for step in path])
        self.trace = b"".join(self.periods)
        self.path = sum(self.paths, [])


def armv7_trace(protocol, cycles, context_id_bytes, periods=8):
    """ETMv3 or PTM trace of a loop of `nop` and `bne` at 0x8000, and its count of instructions."""
    context, info = bytes([0x34, 0x12, 0x00, 0x00][:context_id_bytes]), b"\x09"
    start, trace = (0x8000).to_bytes(4, "little"), b""
    for period in range(periods):
        turns = 40 + period
        trace += bytes(5) + b"\x80\x08"
        if protocol == "PTM":
            trace += start + info + context + (b"\x88" if cycles else b"\x80") * turns
        else:
            trace += context + info + start + (b"\x84\x84" if cycles else b"\x88") * turns
    return trace, 2 * sum(40 + period for period in range(periods))


ARMV7_CODE = struct.pack("<2I", 0xe320f000, 0x1afffffd)


def frames(streams, turn=40):
    """16-byte frames of {trace ID: bytes}, which take turns. Every frame starts with an ID."""
    dump, at = bytearray(), 0
    while any(at < len(stream) for stream in streams.values()):
        for trace_id, stream in streams.items():
            for start in range(at, min(at + 14 * turn, len(stream)), 14):
                dump += frame(trace_id, stream[start:start + 14])
        at += 14 * turn
    return bytes(dump)


def frame(trace_id, data):
    slots, flags = bytearray([trace_id << 1 | 1]) + data, 0
    if len(slots) < 15 and len(slots) % 2:  # the change to padding takes effect a byte late
        flags |= 1 << len(slots) // 2
        slots.insert(-1, 0x01)
        changes = {0, len(slots) - 2}
    else:
        changes = {0, len(slots)}
        slots += b"\x01"
    slots = slots.ljust(15, b"\0")[:15]
    for slot in set(range(0, 15, 2)) - changes:
        flags |= (slots[slot] & 1) << slot // 2
        slots[slot] &= 0xfe
    return bytes(slots) + bytes([flags])


def port(dump):
    """As a TPIU sends it: FSYNCs between some frames, and HSYNCs inside others."""
    pieces = [dump[at:at + 16] for at in range(0, len(dump), 16)]
    return b"".join(FSYNC * (i % 3 == 0) + piece[:6] + HSYNC * (i % 7 == 3) + piece[6:]
                    for i, piece in enumerate(pieces))


def dstream(dump):
    sent = port(dump)
    sent += FSYNC * 126
    return b"".join(sent[at:at + 504] + b"\0\0\0\0\x7e\x00\xfe\x0f"
                    for at in range(0, len(sent) - 503, 504))


def addresses(events, trace_id=None):
    return [step for event in events if event["type"] == "range" and trace_id in (None, event["id"])
            for step in range(int(event["start"], 16), int(event["end"], 16), 4)]


def problems(info):
    """{code: its messages}, from the output of info --json."""
    found = {}
    for problem in info["problems"]:
        found[problem["code"]] = found.get(problem["code"], "") + problem["message"] + "\n"
    return found


def advised(message):
    """The options that a message gives, ready to use."""
    return [word for value in re.findall(r"--set (\S+=\w+)", message) for word in ("--set", value)]


def write_snapshot(folder, trace, framing="coresight", kind="ETM4", code=CODE, at=BASE, **regs):
    """A snapshot as people write one by hand, with one source."""
    usual = {
        "ETM4": {"TRCCONFIGR": 1, "TRCTRACEIDR": 0x10, "TRCIDR0": 0x28000ea1, "TRCIDR2": 0x488},
        "PTM": {"ETMCR": 0, "ETMTRACEIDR": 0x10, "ETMIDR": 0x411cf312, "ETMCCER": 0x34c01ac2},
    }
    lines = "".join(f"{name}={value:#x}\n" for name, value in (usual[kind] | regs).items())
    files = {
        "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\na=cpu.ini\nb=etm.ini\n"
                        "[trace]\nmetadata=trace.ini\n",
        "cpu.ini": "[device]\nname=cpu_0\nclass=core\ntype=ARMv8-A\n" +
                   (f"[dump]\nfile=code.bin\naddress={at:#x}\n" if code else ""),
        "etm.ini": f"[device]\nname=etm\nclass=trace_source\ntype={kind}\n[regs]\n{lines}",
        "trace.ini": "[trace_buffers]\nbuffers=b\n[b]\nname=sink\nfile=trace.bin\n"
                     f"format={framing}\n[source_buffers]\netm=sink\n"
                     "[core_trace_sources]\ncpu_0=etm\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "trace.bin").write_bytes(trace)
    (folder / "code.bin").write_bytes(code or b"")
    return folder
