"""`cs-decode gdb` and `gdbserver`, with the real gdb. test_gdb_seeded.py has the single moves."""
import re
import shutil
import subprocess

import pytest

from support.programs import BUILD, ROOT, decode, run
from support.replays import CAPTURES, SOURCE, backtrace, gdb, snapshot
from support.text_traces import TextTrace

EXAMPLE = ROOT / "examples/snapshot"
HANDLER = "<signal handler called>"


def line_of(words):
    lines = (ROOT / SOURCE).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


def own(text):
    return [name for name in backtrace(text) if name != "??"]


def test_a_crash_is_debugged_backwards_from_its_fault():
    # From the middle of a line, gdb 13 goes back to its start, and gdb 16 to the line before.
    start, stack, *_, back, _, inner = gdb(
        snapshot("O0"), "bt", f"tbreak {line_of('the fault')}", "reverse-continue", "reverse-next",
        "reverse-finish", "bt", options=["--until", "fault"])
    assert "data fault" in start and start.count("stack addresses are invented") == 1
    assert "error" not in start
    assert backtrace(stack) == ["crash", "main"] and f":{line_of('the fault')}\n" in stack
    assert "sink = leaf(1);" in back
    assert backtrace(inner) == ["main"]


def test_data_is_unavailable_and_cannot_be_written():
    *_, registers, argument, variable, _, outer, _, finished, history, write, watch, code, source \
        = gdb(snapshot("O0"), "break leaf", "continue", "info registers x0 x8 cpsr v0", "print n",
              "print sink", "up", "info locals", "down", "finish", "show values", "set $pc = 0",
              "print $d0", "disassemble leaf", "list leaf")
    assert registers.count("<unavailable>") == 4 and "<unavailable>" in watch
    assert argument == "$1 = <unavailable>\n" and variable == "$2 = <unavailable>\n"
    assert outer == "i = <unavailable>\nsum = <unavailable>\n"
    assert "no return values" in finished and history == argument + variable
    assert "Could not write" in write and "\tret" in code and "return n + 1;" in source


def test_finish_ends_in_the_caller_of_the_selected_frame_of_a_recursion():
    out = gdb(snapshot("O0"), "monitor goto recurse#9", "bt", "up", "finish", "bt", "finish", "bt")
    assert [backtrace(out[i]).count("recurse") for i in (2, 5, 7)] == [4, 2, 1]
    assert "Value returned" not in out[4] + out[6]


def test_libraries_signals_and_threads():
    out = gdb(snapshot("O0"), f"break {line_of('sink = in_library')}", "continue", "step", "step",
              "step", "bt", "delete", "break handler", "continue", "bt", "finish", "bt",
              "break worker", "continue", "continue", "info threads", "thread 1", "bt",
              "thread 2", "bt", "reverse-stepi", "print $_thread")
    assert backtrace(out[6]) == ["loop", "in_library", "main"]
    assert own(out[10]) == ["handler", HANDLER, "raise", "main"]
    assert own(out[12]) == [HANDLER, "raise", "main"]
    # gdb names no thread if the second has not run yet.
    hits = [re.search(r"(?:Thread (\d) .* hit )?Breakpoint \d, worker", hit) for hit in out[14:16]]
    assert {hit[1] or "1" for hit in hits} == {"1", "2"}
    assert out[16].count('"O0.elf ') == 2
    assert own(out[18])[-2:] == ["threads", "main"]
    assert own(out[20])[-2:] == ["worker", "[start of thread]"] and out[22] == "$1 = 2\n"


def test_breakpoints_are_hit_in_time_order_both_ways():
    listed = decode(snapshot("O2"), "-F", "tid,sym").stdout.splitlines()
    calls = [number for number, line in enumerate(listed, 1) if line.endswith(" leaf+0x0")]
    out = gdb(snapshot("O2"), "break *leaf", 'dprintf *leaf,"at %d\\n",$instruction', "delete 1",
              "continue", "reverse-continue")
    assert len({listed[number - 1].split()[0] for number in calls}) == 2
    assert [int(number) for number in re.findall(r"^at (\d+)", out[4], re.M)] == calls
    assert [int(number) for number in re.findall(r"^at (\d+)", out[5], re.M)] == calls[::-1]


def test_each_process_has_its_program_where_it_ran():
    listed = decode(snapshot("shell"), "-F", "addr,sym", "--function", "handler").stdout
    entries = [int(address, 16) for address in re.findall(r"(\w+) +handler\+0x0$", listed, re.M)]
    out = gdb(snapshot("shell"), "break handler", *["continue", "bt", "print/d &handler"] * 3,
              "reverse-continue", "bt", "print/d &handler")
    assert len(set(entries)) == 3
    assert [own(stack)[:4] for stack in out[3::3]] == [["handler", HANDLER, "raise", "main"]] * 4
    assert [int(value.split()[-1]) for value in out[4::3]] == [*entries, entries[1]]


def test_the_kernel_lies_on_its_caller_and_only_stepi_enters_it():
    out = gdb(snapshot("whole"), "break main", "continue", "break __arm64_sys_tgkill", "continue",
              "bt", "reverse-finish", "bt", "delete", "monitor goto raise#1", "next",
              "monitor goto main#1", "next 12", "bt")
    kernel = own(out[5])
    assert kernel[0] == "__arm64_sys_tgkill" and "el0_svc" in kernel
    assert kernel[-3:] == [HANDLER, "raise", "main"] and own(out[7]) == kernel[1:]
    assert backtrace(out[13]) == ["main"]
    listed = decode(snapshot("whole"), "-F", "addr,sym,asm").stdout.splitlines()
    main = next(at for at, line in enumerate(listed) if " main+0x0 " in line)
    call = next(at for at in range(main, len(listed)) if " svc " in listed[at]) + 1
    out = gdb(snapshot("whole"), f"monitor goto {call}", "stepi", "print $instruction",
              "reverse-stepi", "nexti", "print/x $pc", "reverse-nexti", "print $instruction")
    assert [int(out[i].split()[-1], 0) for i in (3, 6, 8)] == [
        call + 1, int(listed[call - 1].split()[0], 16) + 4, call]


def test_monitor_goes_to_a_number_a_call_and_a_time():
    rows = [line.lstrip("~").split() for line in
            decode(snapshot("O0"), "-F", "time,sym").stdout.splitlines()]
    third = [number for number, row in enumerate(rows, 1) if row[-1] == "loop+0x0"][2]
    time = rows[third][0]
    out = gdb(snapshot("O0"), "monitor goto loop#3", "bt", "monitor goto -5", "monitor goto end",
              f"monitor time {time}", "monitor goto nothing#1", "monitor goto 99999999",
              "monitor goto loop#999", "monitor position")
    numbers = [int(re.search(r"Instruction (\d+)", out[i])[1]) for i in (1, 3, 4, 5, 9)]
    first = next(number for number, row in enumerate(rows, 1) if row[0] == rows[third][0])
    assert numbers == [third, third - 5, len(rows), first, first]
    assert backtrace(out[2])[0] == "loop"
    assert "nothing" in out[6] and "does not reach" in out[7] and "loop" in out[8]


def test_it_stops_at_missing_code_both_ways(tmp_path):
    folder = shutil.copytree(snapshot("O0"), tmp_path / "snapshot")
    (folder / "code/library.so").unlink()
    out = gdb(folder, "monitor goto grow_stack#1", "finish", "next", "next", "bt", "reverse-stepi",
              "bt")[1:]
    for stop in out[3], out[5]:
        assert "not at hand" in stop and "[no-code]" in stop and "library.so" in stop
    assert backtrace(out[4]) == ["loop", "[code not traced]", "main"]
    assert backtrace(out[6])[-1] == "main"


FIRMWARE = """
[config]
profile m

[code v8m 0x1000]
.global main, leaf, tick
.thumb_func
main:   bl leaf
        b main
.thumb_func
leaf:   nop
        bx lr
.thumb_func
tick:   push {lr}
        bl leaf
        pop {pc}

[trace]
start main el0 t32
atom E
exception systick leaf+2 t32
address tick el3 t32
atom EE
address tick+6 t32
atom E
exception-return
address leaf+2 el0 t32
atom E
address main+4 t32
atom E
overflow
start leaf el0 t32
atom E
"""


def test_firmware_with_an_interrupt_and_an_overflow(tmp_path):
    TextTrace(FIRMWARE, tmp_path)
    out = gdb(tmp_path, "break *leaf", "continue", "continue", "bt", "x/i $pc", "delete", "finish",
              "finish", "bt", "continue", "reverse-continue", "monitor goto 2", "nexti",
              "print $instruction", options=["--elf", tmp_path / "code1.elf"], status=(0, 3))
    assert backtrace(out[4]) == ["leaf", "tick", HANDLER, "leaf", "main"]
    assert "nop" in out[5] and backtrace(out[9])[:2] == ["leaf", "main"]
    assert "[overflow]" in out[10] and "in leaf" in out[10]
    assert "[overflow]" in out[11] and "in main" in out[11]
    assert out[14].endswith("= 8\n")


A32 = """
[config]
protocol ptm

[code a32 0x8000]
reset:  blx thumb
done:   b done
.thumb
.thumb_func
thumb:  nop
        bx lr

[trace]
start reset
atom E
address done a32
atom E
"""


def test_a_dump_of_a32_and_thumb_code_with_no_elf_file(tmp_path):
    TextTrace(A32, tmp_path)
    out = gdb(tmp_path, "x/i $pc", "stepi", "x/i $pc", "bt", "finish", "x/i $pc", "reverse-nexti",
              "print $instruction")
    assert "blx" in out[1] and "nop" in out[3] and "\tb\t" in out[6] and out[8].endswith("= 1\n")
    assert backtrace(out[4]) == ["??", "??", "[callers not traced]"]


TURNS = 1000000
ROUND = f"atom EE{'E' * (TURNS - 1)}NE\naddress outer+4\natom EE\naddress outer+8\natom E\n" \
        "address main+4\natom E\n"
LONG = f"""
[code a64 0x1000]
.global main, outer, spin, rare, late
main:   bl outer
        cbnz x0, main
late:   b late
outer:  bl spin
        bl rare
        ret
spin:   cbnz x0, spin
        ret
rare:   ret

[trace]
start main el0
{ROUND}{ROUND[:-2]}N
atom E
"""


def test_far_places_are_found_both_ways_with_their_callers(tmp_path):
    TextTrace(LONG, tmp_path)
    options = ["--elf", tmp_path / "code0.elf"]
    first, length = TURNS + 5, TURNS + 7
    moves = ["continue", "continue", "continue", "reverse-continue", "reverse-continue",
             "reverse-continue", "continue"]
    out = gdb(tmp_path, "break *rare", *(command for move in moves for command in
                                         (move, "print $instruction", "bt")), options=options)
    assert [int(value.split()[-1]) for value in out[3::3]] == [
        first, first + length, 2 * length + 1, first + length, first, 1, first]
    assert [backtrace(out[i])[:3] for i in (4, 7, 13, 16)] == [["rare", "outer", "main"]] * 4
    assert gdb(tmp_path, "print $instruction", options=[*options, "--until", "late"])[1] == \
        f"$1 = {2 * length + 1}\n"


def test_the_first_value_of_a_variable_is_not_served_with_the_code(tmp_path):
    (tmp_path / "one.c").write_text("int counter = 7;\nvoid _start(void) { for (;;) counter++; }\n")
    run("aarch64-linux-gnu-gcc", "-g", "-nostdlib", "-static", "-Wl,-N,-Ttext=0x20000",
        tmp_path / "one.c", "-o", tmp_path / "one")
    TextTrace("[code a64 0x1000]\nnop\n[trace]\nstart 0x20000 el1\natom E\n", tmp_path)
    shown = gdb(tmp_path, "print counter", "echo", options=["--elf", tmp_path / "one"])[1]
    assert "unavailable" in shown or "Cannot access memory" in shown


def test_a_module_has_its_source_where_it_ran(tmp_path):
    (tmp_path / "module.c").write_text("int first(void) { return 1; }\n"
                                       "int second(void)\n{\n    return 2;\n}\n")
    module = tmp_path / "a module.ko"
    run("aarch64-linux-gnu-gcc", "-g", "-O1", "-c", tmp_path / "module.c", "-o", module)
    TextTrace("[code a64 0x1000]\nnop\n[trace]\nstart 0x20008 el1\natom E\n", tmp_path)
    _, stack = gdb(tmp_path, "bt", options=["--elf", f"{module}@0x20000"])
    assert re.search(r"#0 +second \(\) at .*module.c:\d", stack)


@pytest.mark.parametrize("has_file", [True, False])
def test_gdbserver_serves_a_gdb_that_has_no_settings(has_file):
    program = [CAPTURES.result().folder / "O2.elf"] * has_file
    commands = [f"target remote | {BUILD}/bin/cs-decode gdbserver {snapshot('O2')}",
                "sharedlibrary", "break in_library", "continue", "break leaf", "continue", "bt",
                "finish", "print sink", "delete", "finish", "show values"]
    said = run("gdb-multiarch", "-nx", "-batch", *program,
               *(word for command in commands for word in ("-ex", command)),
               stderr=subprocess.STDOUT).stdout
    assert backtrace(said)[:4] == ["leaf", "loop", "in_library", "main"]
    assert said.count("no return values") == 2
    assert not re.search(r"^\$\d+ = |Value ret", said, re.M)


def packet(text):
    return f"${text}#{sum(text.encode()) % 256:02x}"


def test_bad_packets_are_refused_and_nothing_is_left_behind(tmp_path):
    asked = ["$g#00", packet("m" + "0" * 20000), packet("mzz"), packet("Z2,1000,4"),
             packet("M1000,1:00"), packet("Hg7fff"), packet("unknown"), packet("bs"), "$cut"]
    said = decode("gdbserver", EXAMPLE, input="".join(asked), env={"TMPDIR": str(tmp_path)}).stdout
    assert re.sub(r"#..|thread:\w+;", "", said) == \
        "--" + "+$E01" * 4 + "+$" + "+$T05replaylog:begin;"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words, status, cause", [
    (["--until", "nowhere"], 1, "nowhere"),
    (["--last", "5"], 2, "monitor goto"),
    (["--pid", "1"], 1, "no selected instruction"),
])
def test_gdb_is_not_started_in_vain(words, status, cause):
    assert cause in decode("gdb", EXAMPLE, *words, status=status).stderr


def test_a_missing_gdb_is_named():
    assert "install gdb-multiarch" in decode("gdb", EXAMPLE, env={"PATH": "/none"}, status=1).stderr
