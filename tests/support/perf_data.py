"""Makes perf.data files of every shape, and runs the real perf as a judge."""
import os
import shutil
import struct
from collections import defaultdict
from pathlib import Path

import pytest

from support.programs import ROOT, run

# CST_PERFS lists other builds of perf to judge by, such as 6.12 beside Debian's 6.1.
PERFS = ["perf", *filter(None, os.environ.get("CST_PERFS", "").split(":"))]

TID, TIME, CPU, IDENTIFIER = 0x2, 0x4, 0x80, 0x10000
TIMED = 1 << 28
TRUNCATED, OVERWRITE, RAW = 1, 2, 0x100
CONTEXT_ID, VMID = 0x40, 0x8080
SPIN = 0x401000
KERNEL = 0xffff800080001000
SYNC = bytes(11) + b"\x80\x01\x01\x00"


def perf(program, *arguments, **options):
    """Runs perf with no configuration and no cache of build IDs."""
    __tracebackhide__ = True
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return run(program, *arguments, env={"HOME": "/nonexistent", "PERF_CONFIG": "/dev/null",
                                         "DEBUGINFOD_URLS": ""}, **options)


def addresses_by_cpu(listing):
    """For the lines of `perf script -F cpu,ip` and of `cs-decode -F cpu,addr`."""
    addresses = defaultdict(list)
    for line in listing.splitlines():
        cpu, address = line.split()
        addresses[int(cpu.strip("[]"))].append(int(address, 16))
    return dict(addresses)


def perf_addresses(program, path, *options):
    __tracebackhide__ = True
    return addresses_by_cpu(
        perf(program, "script", "-i", path, "--itrace=i1i", "-F", "cpu,ip", *options).stdout)


class Spin:
    """An ELF file whose code, at `address`, is a loop of `length` instructions."""

    def __init__(self, path, length=3, address=SPIN):
        if not shutil.which("aarch64-linux-gnu-gcc"):
            pytest.skip("there is no arm64 compiler")
        self.path, self.length, self.address = Path(path), length, address
        self.build_id = bytes([length]) * 20
        self.path.parent.mkdir(parents=True, exist_ok=True)
        run("aarch64-linux-gnu-gcc", "-static", "-nostdlib", f"-DLENGTH={length}",
            f"-Wl,-Ttext={address:#x},--section-start=.note.gnu.build-id={address - 0x100:#x}",
            f"-Wl,-z,max-page-size=4096,--build-id=0x{self.build_id.hex()}",
            ROOT / "tests/end-to-end/programs/spin.S", "-o", path)
        self.offset = self.path.read_bytes().index(b"\x1f\x20\x03\xd5")

    def addresses(self, turns):
        return list(range(self.address, self.address + 4 * self.length, 4)) * turns


def enter(address=SPIN, context_id=None, vmid=None, level=0):
    """ETMv4: trace on, at an address and in a context."""
    info = level | 0x30 | (0x40 if vmid is not None else 0) | (context_id is not None) << 7
    ids = b"".join(struct.pack("<I", value) for value in (vmid, context_id) if value is not None)
    return (bytes([0x04, 0x85, address >> 2 & 0x7f, address >> 9 & 0x7f])
            + (address >> 16).to_bytes(6, "little") + bytes([info]) + ids)


def turns(count):
    """ETMv4: so many turns of a Spin's loop."""
    return b"\xf7" * (count - 1) + b"\xf6"


def stamp(ticks):
    """ETMv4: a timestamp."""
    return bytes([2, *(ticks >> 7 * i & 0x7f | 0x80 for i in range(8)), ticks >> 56])


def spin_trace(count, *place, **context):
    return SYNC + enter(*place, **context) + turns(count)


def frames(trace_id, stream):
    """CoreSight frames, each of which starts with the ID."""
    result = bytearray()
    for at in range(0, len(stream), 14):
        frame, flags = bytearray([trace_id << 1 | 1]) + stream[at:at + 14], 0
        end = len(frame)
        if end < 15 and end % 2:  # the padding's ID goes ahead of the last byte
            frame[end - 1:], flags = [1, frame[end - 1]], 1 << end // 2
            end -= 1
        elif end < 15:
            frame.append(1)
        for slot in range(2, end, 2):
            flags |= (frame[slot] & 1) << slot // 2
            frame[slot] &= 0xfe
        result += frame.ljust(15, b"\0") + bytes([flags])
    return bytes(result)


def etm4(cpu, trace_id=None, config=0, idr2=0x20001088, more=()):
    trace_id = 0x10 + 2 * cpu if trace_id is None else trace_id
    return 0x40, cpu, [config, trace_id, 0x28000ea1, 0x4100f421, idr2, 0, 0xcc, *more]


def ete(cpu, config=0):
    return 0x50, cpu, [config, 0x10 + 2 * cpu, 0x288006a1, 0x4100fff0, 0xc0001088, 0, 0xcc,
                       0x47715a13]


class PerfData:
    """Records are added in file order. Those of the kernel carry `time`, which then advances."""

    PMU = 9

    def __init__(self, order="<", sample_type=1 | TID | TIME | CPU | IDENTIFIER, config=0):
        self.order, self.sample_type, self.config = order, sample_type, config
        self.records = []
        self.features = {3: self.text("board"), 6: self.text("aarch64")}
        self.time = 1000
        self.heads = defaultdict(int)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def text(self, text):
        return self.pack("I", 64) + text.encode().ljust(64, b"\0")

    def add(self, kind, body, misc=0, name=None, tid=0, cpu=0, payload=b""):
        if name is not None:
            body += name.encode().ljust(len(name.encode()) // 8 * 8 + 8, b"\0")
        if kind < 64:
            self.time += 1000
            fields = {TID: self.pack("ii", tid, tid), TIME: self.pack("Q", self.time),
                      CPU: self.pack("ii", cpu, 0), IDENTIFIER: self.pack("Q", 7)}
            body += b"".join(field for bit, field in fields.items() if self.sample_type & bit)
        self.records.append((kind, self.pack("IHH", kind, misc, 8 + len(body)) + body + payload))
        return self

    def info(self, *units, version=1, kind=3, pmu=PMU, snapshot=0, spare=b""):
        words = [version, pmu << 32 | len(units), snapshot]
        for magic, cpu, values in units:
            words += [magic * 0x0101010101010101, cpu, *[len(values)] * (version > 0), *values]
        return self.add(70, self.pack(f"II{len(words)}Q", kind, 0, *words) + spare)

    def comm(self, tid, name, by_exec=False):
        return self.add(3, self.pack("ii", tid, tid), 0x2000 * by_exec, name, tid)

    def fork(self, tid, parent):
        return self.add(7, self.pack("iiiiQ", tid, parent, tid, parent, 0), tid=parent)

    def mmap(self, tid, name, start, offset=0, size=0x1000):
        body = self.pack("iiQQQIIQQII", tid, tid, start, size, offset, 8, 1, 99, 0, 5, 2)
        return self.add(10, body, 2, name, tid)

    def process(self, tid, spin, name="/spin"):
        self.comm(tid, name[1:], by_exec=True).mmap(tid, name, spin.address, spin.offset)
        return self.build_id(name, spin.build_id)

    def kernel(self, start, offset):
        body = self.pack("iiQQQ", -1, 0, start, 0x100000, offset)
        return self.add(1, body, 1, "[kernel.kallsyms]_text", -1)

    def build_id(self, name, build_id):
        entry = self.pack("IHHi20sB3x64s", 0, 0x8002, 100, -1, build_id, 20, name.encode())
        self.features[2] = self.features.get(2, b"") + entry
        return self

    def hw_id(self, cpu, trace_id, sink=None):
        word = trace_id | (0 if sink is None else 1 << 56 | sink << 8)
        return self.add(21, self.pack("Q", word), cpu=cpu)

    def start(self, tid, cpu=0):
        return self.add(12, self.pack("ii", tid, tid), tid=tid, cpu=cpu)

    def switch_in(self, tid, cpu=0):
        return self.add(14, b"", tid=tid, cpu=cpu)

    def switch_out(self, tid, cpu=0):
        return self.add(14, b"", 0x2000, tid=tid, cpu=cpu)

    def aux(self, offset, size, flags=0, tid=100, cpu=0):
        return self.add(11, self.pack("QQQ", offset, size, flags), tid=tid, cpu=cpu)

    def auxtrace(self, offset, payload, tid=100, cpu=0):
        payload += bytes(-len(payload) % 8)
        body = self.pack("QQQiiii", len(payload), offset, 0, max(cpu, 0), tid, cpu, 0)
        return self.add(71, body, payload=payload)

    def trace(self, payload, flags=0, tid=100, cpu=0):
        """One fragment, from its start to its copy. A CPU of -1 is per-thread mode."""
        stream = (cpu, tid if cpu < 0 else 0)
        offset, self.heads[stream] = self.heads[stream], self.heads[stream] + len(payload)
        self.start(tid, cpu).aux(offset, len(payload), flags, tid, cpu)
        return self.auxtrace(offset, payload, tid, cpu)

    def compress(self, kind=81):
        """Puts the kernel's records in one zstd stream, whose wrappers cut through them."""
        plain = b"".join(record for number, record in self.records if number < 64)
        packed = run("zstd", "-c", input=plain, text=False).stdout
        self.records = [item for item in self.records if item[0] >= 64]
        for piece in (packed[at:at + 37] for at in range(0, len(packed), 37)):
            padded = self.pack("Q", len(piece)) + piece + bytes(-len(piece) % 8)
            self.add(kind, padded if kind == 83 else piece)
        self.features[27] = self.pack("5I", 0, 1, 1, 1, 1 << 20)
        return self

    def attr(self):
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        return self.pack("IIQQQQQ", self.PMU, 128, self.config, 1, self.sample_type, 0,
                         sample_id_all).ljust(128, b"\0")

    def as_pipe(self):
        head = PerfData(self.order).add(64, self.attr() + self.pack("Q", 7))
        for bit, content in self.features.items():
            head.add(80, self.pack("Q", bit) + content)
        return (self.pack("QQ", 0x32454c4946524550, 16)
                + b"".join(record for _, record in head.records + self.records))

    def as_file(self, index=True, long_size=8):
        at, places = 256, []
        for kind, record in self.records:
            places += [at, 48] * (kind == 71)
            at += len(record)
        features = dict(self.features)
        if index:
            features[18] = self.pack(f"{len(places) + 1}Q", len(places) // 2, *places)
        bits, width = sum(1 << bit for bit in features), 8 * long_size
        parts = [self.pack("9Q", 0x32454c4946524550, 104, 144, 112, 144, 256, at - 256, 0, 0),
                 *(self.pack("Q" if long_size == 8 else "I", bits >> low & (1 << width) - 1)
                   for low in range(0, 256, width)),
                 self.pack("Q", 7), self.attr(), self.pack("QQ", 104, 8),
                 *(record for _, record in self.records)]
        at += 16 * len(features)
        for bit in sorted(features):
            parts.append(self.pack("QQ", at, len(features[bit])))
            at += len(features[bit])
        return b"".join(parts + [features[bit] for bit in sorted(features)])

    def save(self, path, **options):
        path.write_bytes(self.as_file(**options))
        return path
