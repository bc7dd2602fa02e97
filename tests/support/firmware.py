"""Firmware that is built here and run on QEMU, whose log is the truth of what ran."""
import re
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import NamedTuple

from support.programs import ROOT, run

SOURCES = ROOT / "tests/end-to-end/programs/firmware"
MACHINES = {"cortex-m4": "mps2-an386", "cortex-m7": "mps2-an500", "cortex-m55": "mps3-an547",
            "cortex-r5": "versatilepb"}
CONDITION = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
R_PROFILE_IRQ = 14


class Instruction(NamedTuple):
    size: int
    thumb: bool
    function: str
    mnemonic: str
    operands: str

    @property
    def kind(self):
        """"direct", "indirect" or "barrier" for what a trace unit gives an atom; else None."""
        if re.fullmatch(f"(bl?|blx){CONDITION}|cbn?z|le|wls", self.mnemonic):
            return "direct" if "<" in self.operands else "indirect"
        if re.match("bx|tb[bh]", self.mnemonic) or re.search(r"^pc,|pc}", self.operands):
            return "indirect"
        return "barrier" if self.mnemonic == "isb" else None


@dataclass
class Step:
    """An instruction that ran, an exception, or a return from one."""
    what: str
    address: int = None  # of the instruction; or where the exception returns to, if it is known
    number: int = 0
    chained: bool = False
    stack: tuple = ()


def build(folder, core, *flags):
    """Returns the ELF file."""
    m_profile, elf = "-m" in core, folder / "firmware.elf"
    folder.mkdir(exist_ok=True)
    run("arm-none-eabi-gcc", f"-mcpu={core}", "-O2", "-g", "-fno-optimize-sibling-calls",
        "-fno-ipa-cp", "-fno-ipa-sra", "-ffreestanding", "-nostdlib", *flags,
        "-T", SOURCES / "firmware.ld",
        f"-Wl,--defsym=RAM={0x20000000 if m_profile else 0x100000}",
        SOURCES / ("cortex_m.c" if m_profile else "cortex_r.c"), "-o", elf)
    return elf


def disassemble(elf):
    """{address: Instruction}, as objdump has them."""
    code, function = {}, None
    for line in run("arm-none-eabi-objdump", "-d", elf).stdout.splitlines():
        if label := re.match(r"\w+ <(.*)>:", line):
            function = label[1]
        elif found := re.match(r" *(\w+):\t([0-9a-f ]+?) *\t([^\t]+)\t?([^@]*)", line):
            code[int(found[1], 16)] = Instruction(
                len(found[2].replace(" ", "")) // 2, len(found[2]) != 8, function,
                re.sub(r"\.[nw]$", "", found[3]), found[4].strip())
    return code


def read_log(log, code, m_profile):
    steps = []
    for line in log.splitlines():
        if line.startswith("Trace"):
            address = int(line.split("/")[1], 16)
            if address in code:  # and not the magic one of an exception return
                steps.append(Step("instruction", address))
                if not m_profile and code[address].operands.endswith("pc}^"):
                    steps.append(Step("return"))
        elif undone := re.match(r"(?:Stopped execution.*\[|cpu_io_recompile.* )(\w+)", line):
            if steps[-1].what == "instruction" and steps[-1].address == int(undone[1], 16):
                steps.pop()
        elif taken := re.match(r"\.\.\.taking pending \w+ exception (\d+)", line):
            steps.append(Step("exception", number=int(taken[1]),
                              chained=steps[-1].what == "return" and steps[-1].chained))
        elif line.startswith("Exception return: magic"):
            steps.append(Step("return"))
        elif line.startswith("...tailchaining"):
            steps[-1].chained = True
        elif not m_profile and re.match(r"Taking exception \d+ \[IRQ", line):
            steps.append(Step("exception", number=R_PROFILE_IRQ))
    return steps


@dataclass
class Context:
    """A task or a handler."""
    frames: list
    waits_for: list  # the exceptions that will return to it


def follow_contexts(steps, code):
    """Gives each instruction its call stack, and each exception the address that it returns to."""
    running, interrupted, parked, stacks = Context([], []), [], Context([], []), []
    switched = False
    for step in steps:
        if step.what == "exception":
            running.waits_for += [] if step.chained else [step]
            interrupted.append(running)
            running = Context([], [])
        elif step.what == "return":
            if switched:
                parked, interrupted[-1] = interrupted[-1], parked
            running, switched = interrupted.pop(), False
        else:
            here = code[step.address]
            for exception in running.waits_for:
                exception.address = step.address
            # The handlers' stacks share the old list, which only now shows where it stood.
            frames = running.frames if running.waits_for else running.frames[:]
            frames[:] = [*takewhile(lambda name: name != here.function, frames), here.function]
            running.frames, running.waits_for = frames[:], []
            stacks.append((step, [*(context.frames for context in interrupted), frames]))
            switched = here.function == "switch_handler"
    for step, parts in stacks:
        step.stack = tuple(chain(*parts))


def silent_single_step():
    """QEMU 8 replaced both options."""
    if "-singlestep" in run("qemu-system-arm", "-help").stdout:
        return ["-audiodev", "none,id=none", "-singlestep"]
    return ["-audio", "none", "-accel", "tcg,one-insn-per-tb=on"]


class Firmware:
    def __init__(self, folder, core):
        self.core, self.m_profile = core, "-m" in core
        self.elf = build(folder, core)
        self.code = disassemble(self.elf)
        run("qemu-system-arm", "-M", MACHINES[core], "-cpu", core, "-display", "none", "-nic",
            "none", "-semihosting", "-icount", "0", *silent_single_step(),
            "-d", "exec,nochain,int", "-D", folder / "log", "-kernel", self.elf)
        steps = read_log((folder / "log").read_text(), self.code, self.m_profile)
        follow_contexts(steps, self.code)
        # The task that is left waiting never shows where it was interrupted.
        end = next((i for i, step in enumerate(steps) if step.what == "exception"
                    and not step.chained and step.address is None), len(steps) - 1)
        while steps[end - 1].what != "instruction" or not self.code[steps[end - 1].address].kind \
                or steps[end].what != "instruction":
            end -= 1
        self.steps, self.end = steps[:end], steps[end].address
        self.path = [step.address for step in self.steps if step.what == "instruction"]

    def with_next(self):
        """Each step, and the address that the core goes on to or would have; None at a return."""
        for step, after in zip(self.steps, self.steps[1:] + [Step("instruction", self.end)]):
            yield step, after.address
