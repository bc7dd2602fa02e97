"""Reads what programs/by-hand.sh captured, with tools that share no code with the project."""
import functools
import os
import re
import tempfile
from pathlib import Path

from support import board
from support.programs import ROOT, run

BASE = 0x10000000  # clear of busybox, which is traced too
PROGRAM = board.Program("tests/end-to-end/programs/freestanding.c", "-O1", "-static", "-nostdlib",
                        f"-Wl,-Ttext-segment={BASE:#x}")
REGISTER_NAMES = {"trcconfig": "trcconfigr", "trctraceid": "trctraceidr"}


def in_program(address):
    return BASE <= address < BASE + 0x10000


def inspect(*command):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program").write_bytes(PROGRAM.content)
        Path(folder, "program").chmod(0o755)
        return run(*command, cwd=folder).stdout


@functools.cache
def functions():
    """{name: range of its addresses}"""
    rows = re.findall(r"(\w+) (\w+) T (\w+)", inspect("aarch64-linux-gnu-nm", "-S", "program"))
    return {name: range(int(start, 16), int(start, 16) + int(size, 16))
            for start, size, name in rows}


@functools.cache
def branches():
    listing = inspect("aarch64-linux-gnu-objdump", "-d", "program")
    found = re.findall(r"(\w+):\t\w+ \t(?:b|b\.\w+|bl|br|blr|ret|cbn?z|tbn?z)\b", listing)
    return {int(address, 16) for address in found}


@functools.cache
def true_path(*arguments):
    """The program's addresses in order, from single-stepping it without the board."""
    # QEMU 8.1 renamed the setting.
    log = inspect("env", "QEMU_SINGLESTEP=1", "QEMU_ONE_INSN_PER_TB=1", "qemu-aarch64",
                  "-d", "exec,nochain", "-D", "/dev/stdout", "./program", *arguments)
    return [int(address, 16) for address in re.findall(r"\[[0-9a-f]+/([0-9a-f]+)/", log)]


def symbol_list():
    return "".join(f"{name} {span.start}\n{name}.last {span.stop - 1}\n"
                   for name, span in functions().items())


def job(name, script, machine=board.JUNO):
    files = {"program": PROGRAM, "symbols": symbol_list,
             "by-hand.sh": ROOT / "tests/end-to-end/programs/by-hand.sh"}
    return board.Job(name, ". ./by-hand.sh\n" + script, files=files, machine=machine)


def list_trace(trace, kind, registers):
    """What trc_pkt_lister prints for one source of a sink's dump."""
    files = {
        "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\na=cpu.ini\nb=source.ini\n"
                        "[trace]\nmetadata=trace.ini\n",
        "cpu.ini": "[device]\nname=cpu\nclass=core\ntype=Cortex-A53\n"
                   f"[dump]\nfile=program\naddress={BASE:#x}\n",
        "source.ini": f"[device]\nname=source\nclass=trace_source\ntype={kind}\n[regs]\n" +
                      "".join(f"{name.upper()}={value}\n" for name, value in registers.items()),
        "trace.ini": "[trace_buffers]\nbuffers=b\n[b]\nname=sink\nfile=trace.bin\n"
                     "format=coresight\n[source_buffers]\nsource=sink\n" +
                     ("[core_trace_sources]\ncpu=source\n" if kind == "ETM4" else ""),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        Path(folder, "program").write_bytes(PROGRAM.content)
        Path(folder, "trace.bin").symlink_to(trace)
        return run("trc_pkt_lister", "-ss_dir", folder, "-decode", "-logstdout",
                   "-logfilename", os.devnull).stdout


class Capture:
    """One folder that `trace` left."""

    def __init__(self, job, name):
        result = job.result()
        rows = re.findall(r"/(\w+):(\w+)", result.text(f"{name}/registers"))
        registers = {REGISTER_NAMES.get(file, file): value for file, value in rows}
        self.listing = list_trace(result.folder / name / "trace.bin", "ETM4", registers)
        self.sink_status = int(result.text(f"{name}/status"), 16)
        self.record = result.record(f"{name}/record")
        ranges = re.findall(r"exec range=0x(\w+):\[0x(\w+)\]", self.listing)
        self.decoded = [address for start, end in ranges
                        for address in range(int(start, 16), int(end, 16), 4)]
        # Each instruction of the program, with the slice of the record that holds it.
        self.ran = [(address, piece) for piece in self.record.slices(el=0)
                    for start, end in self.record.runs_in(piece) if in_program(start)
                    for address in range(start, end, 4)]

    def numbers(self, pattern):
        return [int(number, 0) for number in re.findall(pattern, self.listing)]
