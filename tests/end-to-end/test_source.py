"""Names and source lines from real compilers' files, with a trace of one instruction of each."""
import os
import re
import shutil

import pytest

from support.known_source import SOURCE, tagged
from support.programs import decode, run
from support.text_traces import TextTrace

A64, A32 = "aarch64-linux-gnu-", "arm-linux-gnueabihf-"


def build(folder, *words, tools=A64, source=SOURCE):
    run(tools + "gcc", "-g", "-O1", "-no-pie", source, *words, "-o", folder / "program")
    return folder / "program"


def address_of(program, label, tools=A64):
    listing = run(tools + "objdump", "-d", program).stdout
    return int(re.search(rf"^(\w+) <{re.escape(label)}>:", listing, re.M)[1], 16)


def entering(program, label, tools=A64):
    """The arguments that decode a trace of that label's first four bytes."""
    folder, address = program.parent / "snapshot", address_of(program, label, tools)
    state = "el0 t32" if tools == A32 and "@" not in label else "el0 a32" if tools == A32 else "el0"
    folder.mkdir(exist_ok=True)
    TextTrace(f"[trace]\nstart {address} {state}\nexception irq {address + 4} {state}\n", folder)
    return folder, "--elf", program


def first(arguments, fields):
    return decode(*arguments, "-F", fields).stdout.splitlines()[0]


def lines_in_annotation(arguments, function):
    """The line number of each instruction, by its address."""
    found, number = {}, None
    for line in decode("annotate", *arguments, function).stdout.splitlines():
        if match := re.match(r" +\w+\.c:(\d+)", line):
            number = int(match[1])
        elif match := re.match(r" *(?:never|[\d.]+) +\d+ +(\w+) +\+0x", line):
            found[match[1]] = number
    return found


@pytest.mark.parametrize("tools, flags", [
    (A64, "-O0 -gdwarf-4"), (A64, "-O2 -gz"), (A64, "-O2 -gdwarf-4 -gsplit-dwarf"),
    (A32, "-O2 -mthumb")])
def test_lines_are_those_of_addr2line(tmp_path, tools, flags):
    program = build(tmp_path, *flags.split(), tools=tools)
    arguments = entering(program, "work", tools)
    ours = lines_in_annotation(arguments, "work")
    theirs = run(tools + "addr2line", "-e", program, *ours).stdout
    assert len(ours) > 20 and first(arguments, "sym") == "work+0x0"
    assert list(ours.values()) == [int(number) for number in re.findall(r"\.c:(\d+)", theirs)]
    assert f"sink = value; /* inlined */  [note, inlined at coverage.c:{tagged('noted')}]" in \
        decode("annotate", *arguments).stdout + decode("annotate", *arguments, "work").stdout


def test_functions_that_the_linker_dropped_lend_no_lines(tmp_path):
    source = tmp_path / "firmware.c"
    source.write_text("volatile int port;\nvoid dropped(void) {\n" + "port++;\n" * 100 + "}\n"
                      "void kept(void) {\n" + "port--;\n" * 10 + "}\n"
                      "void _start(void) { for (;;) kept(); }\n")
    program = build(tmp_path, "-nostdlib", "-static", "-fno-inline", "-ffunction-sections",
                    "-Wl,--gc-sections,-Ttext=0x40,--build-id=none", source=source)
    arguments = entering(program, "kept")
    assert set(lines_in_annotation(arguments, "kept").values()) == set(range(105, 116))
    assert "dropped" not in decode("export", "--to", "lcov", *arguments).stdout


@pytest.mark.parametrize("tools, flags", [
    (A64, "-O1"), (A64, "-mbranch-protection=standard -Wl,-z,force-bti,-z,pac-plt"), (A32, "-O1")])
def test_plt_stubs_have_names(tmp_path, tools, flags):
    program = build(tmp_path, *flags.split(), tools=tools)
    assert first(entering(program, "printf@plt", tools), "sym") == "printf@plt+0x0"
    assert re.search(r"blx? +strtol@plt\n",
                     decode("annotate", *entering(program, "main", tools), "main").stdout)


def test_a_library_without_section_headers_keeps_its_exported_names(tmp_path):
    program = build(tmp_path, "-rdynamic")
    arguments = entering(program, "twice")
    content = program.read_bytes()
    program.write_bytes(content[:40] + bytes(8) + content[48:60] + bytes(4) + content[64:])
    assert first(arguments, "sym") == "twice+0x0"


def test_a_loop_at_a_functions_start_is_not_counted_as_calls(tmp_path):
    (tmp_path / "a.c").write_text("void spin(volatile int *p) { while (*p); }\nint main() {}\n")
    program = build(tmp_path, source=tmp_path / "a.c")
    TextTrace(f"[trace]\nstart {address_of(program, 'spin')} el0\natom EEEN\n", tmp_path)
    assert "FNDA:1,spin\n" in decode("export", "--to", "lcov", tmp_path, "--elf", program).stdout


def test_a_kernel_module_has_lines_and_coverage(tmp_path):
    module, base = build(tmp_path, "-r", "-nostdlib", "-ffunction-sections"), 0xffff800000100000
    TextTrace(f"[trace]\nstart {base} el1\nexception irq {base + 4} el1\n", tmp_path)
    arguments = tmp_path, "--elf", f"{module}@{base:#x}"
    line = run(A64 + "addr2line", "-e", module, "-j", ".text.twice", "0").stdout.split("/")[-1]
    assert first(arguments, "sym,src") == f"twice+0x0 {line.strip()}"
    assert "FNDA:1,twice\nFNDA:0,negated\n" in decode("export", "--to", "lcov", *arguments).stdout


def test_a_stack_names_inlined_calls_at_an_instruction_that_has_no_line(tmp_path):
    """clang gives merged code line 0, which LLVM's assembler keeps and GNU's does not."""
    (tmp_path / "a.c").write_text("static void put(volatile int *p) { *p = 0; *p = 0; }\n"
                                  "void outer(int *p) { put(p); }\nint main() {}\n")
    text = run(A64 + "gcc", "-gdwarf-4", "-O1", "-gno-variable-location-views", "-S", "-o", "-",
               tmp_path / "a.c").stdout
    run("llvm-mc-19", "-triple=aarch64", "-filetype=obj", "-o", tmp_path / "a.o",
        input=text.replace(".loc 1 1 ", ".loc 1 0 "))
    arguments = entering(build(tmp_path, source=tmp_path / "a.o"), "outer")
    assert first(arguments, "src") == "-"
    assert "(put, inlined at a.c:2)" in decode(*arguments, "--last", 1).stdout


def test_cplusplus_names_are_demangled(tmp_path):
    source = tmp_path / "shape.cc"
    source.write_text("namespace geo { int area(int a, long b) { return a * b; } }\nint main() {}")
    arguments = entering(build(tmp_path, source=source), "_ZN3geo4areaEil")
    assert first(arguments, "sym,src") == "geo::area+0x0 shape.cc:1"
    for name in "geo::area", "geo::area(int, long)", "_ZN3geo4areaEil":
        assert "── geo::area(int, long) · program" in decode("annotate", *arguments, name).stdout


@pytest.mark.parametrize("build_id, place, found", [
    ("none", "program.dbg", True),
    ("none", ".debug/program.dbg", True),
    ("0xab0123", "root/.build-id/ab/0123.debug", True),
    ("0xab0123", "root/usr/lib/debug/.build-id/ab/0123.debug", True),
    ("0xab0123", "root/.build-id/ab/0123/debug", True),
    ("0xab0123", "elsewhere/program.dbg", False)])
def test_separate_debug_files(tmp_path, build_id, place, found):
    program, debug = build(tmp_path, f"-Wl,--build-id={build_id}"), tmp_path / place
    arguments = (*entering(program, "twice"), "--symfs", tmp_path / "root")
    offset = address_of(program, "twice") - 0x400000
    (tmp_path / "root").mkdir()
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(A64 + "objcopy", "--only-keep-debug", program, debug)
    run(A64 + "objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    expected = r"twice\+0x0 coverage.c:\d+" if found else rf"program\+{offset:#x} -"
    assert re.fullmatch(expected, first(arguments, "sym,src"))
    decode("export", "--to", "snapshot", *arguments, "-o", tmp_path / "saved")
    debug.unlink()
    assert re.fullmatch(expected, first([tmp_path / "saved"], "sym,src"))


@pytest.mark.parametrize("build_id", ["none", "sha1"])
def test_the_debug_file_of_another_build_is_not_used(tmp_path, build_id):
    other = build(tmp_path, "-O0", f"-Wl,--build-id={build_id}").rename(tmp_path / "other")
    program, debug = build(tmp_path, f"-Wl,--build-id={build_id}"), tmp_path / "program.dbg"
    arguments = entering(program, "twice")
    shutil.copy(program, debug)
    run(A64 + "objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    shutil.copy(other, debug)
    assert re.fullmatch(r"program\+0x\w+ -", first(arguments, "sym,src"))
    assert "no source lines" in decode(*arguments, "-S").stderr
    assert "-g" in decode("export", "--to", "lcov", *arguments, status=1).stderr


def functions_in_coverage(*arguments):
    tracefile = decode("export", "--to", "lcov", *arguments).stdout
    return set(re.findall(r"^FN:\d+,(.*)", tracefile, re.M))


def shrink_with_dwz(program, shared, name):
    """Moves what `program` has in common with a copy of itself to `shared`, known as `name`."""
    shared.parent.mkdir(parents=True, exist_ok=True)
    run("dwz", "-m", shared, "-M", name, program, shutil.copy(program, program.parent / "copy"))


@pytest.mark.parametrize("name, place", [
    ("common/all.debug", "common/all.debug"),
    ("/usr/lib/debug/.dwz/all.debug", "root/usr/lib/debug/.dwz/all.debug")])
def test_dwarf_that_dwz_shares_is_found_and_goes_into_snapshots(tmp_path, name, place):
    program = build(tmp_path)
    arguments = (*entering(program, "twice"), "--symfs", tmp_path / "root")
    (tmp_path / "root").mkdir()
    whole = decode("export", "--to", "lcov", *arguments).stdout
    shrink_with_dwz(program, tmp_path / place, name)
    assert decode("export", "--to", "lcov", *arguments).stdout == whole
    decode("export", "--to", "snapshot", *arguments, "-o", tmp_path / "saved")
    (tmp_path / place).unlink()
    assert decode("export", "--to", "lcov", tmp_path / "saved").stdout == whole


@pytest.mark.parametrize("stand_in", ["FIFO", "another build's"])
def test_without_its_shared_dwarf_a_function_keeps_its_lines(tmp_path, stand_in):
    shared = tmp_path / "all.debug"
    shrink_with_dwz(build(tmp_path, "-O0"), tmp_path / "other.debug", "all.debug")
    program = build(tmp_path)
    arguments = entering(program, "twice")
    line, names = first(arguments, "src"), functions_in_coverage(*arguments)
    shrink_with_dwz(program, shared, "all.debug")
    shared.unlink()
    os.mkfifo(shared) if stand_in == "FIFO" else (tmp_path / "other.debug").rename(shared)
    found = functions_in_coverage(*arguments)
    assert first(arguments, "src") == line and len(found) == len(names)
    assert f"{address_of(program, 'twice'):#x}" in found
    assert all(name in names or name.startswith("0x") for name in found)


@pytest.mark.parametrize("version", [4, 5])
def test_a_fifo_in_place_of_a_dwo_file_is_not_opened(tmp_path, version):
    arguments = entering(build(tmp_path, f"-gdwarf-{version}", "-gsplit-dwarf"), "twice")
    line, (split,) = first(arguments, "src"), tmp_path.glob("*.dwo")
    assert "twice" in functions_in_coverage(*arguments)
    split.unlink()
    os.mkfifo(split)
    assert first(arguments, "src") == line != "-" and not functions_in_coverage(*arguments)


def test_the_nops_that_start_a_kernel_function_have_no_line_of_the_one_before(tmp_path):
    program = build(tmp_path, "-fpatchable-function-entry=2", "-fno-inline")
    for function in "twice", "negated", "work":
        lines = list(lines_in_annotation(entering(program, function), function).values())
        start = SOURCE.read_text().split(f" {function}(")[0].count("\n") + 1
        # gcc 14 counts them as the function's own.
        assert lines[:2] in ([None] * 2, [start + 1] * 2) and None not in lines[2:]


@pytest.mark.parametrize("name, text, inner", [
    ("a.c", "int main(int c, char **v) { int inner(int a) { return a + 1; } return inner(c); }",
     "inner"),
    ("a.cc", "int main(int c, char **) { struct L { static int f(int a) { return a + 1; } };"
     "return L::f(c); }", "f")])
def test_coverage_has_functions_that_are_defined_in_others(tmp_path, name, text, inner):
    (tmp_path / name).write_text(text)
    program = build(tmp_path, "-O0", source=tmp_path / name)
    assert functions_in_coverage(*entering(program, "main")) == {"main", inner}


def test_a_large_binary_has_the_same_coverage_on_any_number_of_threads(tmp_path):
    units = range(6)
    (tmp_path / "step.h").write_text(
        "static __attribute__((noipa)) int step(int a) { return a + 1; }\n"
        "enum bulk { " + ",".join(f"E{i}" for i in range(100_000)) + " };\n")
    for i in units:
        (tmp_path / f"{i}.c").write_text(
            f'#include "step.h"\nint unit{i}(enum bulk a) {{ return step(a); }}\n')
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    program = build(tmp_path, *(tmp_path / f"{i}.c" for i in units), source=tmp_path / "main.c")
    steps = re.findall(r"^(\w+) t step$", run(A64 + "nm", program).stdout, re.M)
    TextTrace("[trace]\n" + "".join(f"start 0x{at} el0\nexception irq {int(at, 16) + 4} el0\n"
                                    for at in steps[1:]), tmp_path)
    one, several = (decode("export", "--to", "lcov", tmp_path, "--elf", program, "-j", jobs).stdout
                    for jobs in (1, 3))
    assert one == several and "FNDA:5,step\nFNF:1\nFNH:1\nDA:1,5\n" in one
    assert all(f"FNDA:0,unit{i}\n" in one for i in units)


def test_source_is_found_in_a_moved_tree_however_it_was_saved(tmp_path):
    source = tmp_path / "a.c"
    source.write_bytes(b"\xef\xbb\xbf/* a */\r\nint main(void) {\treturn 0; /* \x1b[2J */ }\r\n")
    arguments = entering(build(tmp_path, source=source), "main")
    (tmp_path / "checkout").mkdir()
    source.rename(tmp_path / "checkout/a.c")
    assert "    a.c:2\n" in decode(*arguments, "-S").stdout
    assert "    a.c:2  int main(void) {        return 0; /* \\x1b[2J */ }\n" in \
        decode(*arguments, "-S", "--symfs", tmp_path / "checkout").stdout


PROGRAM = """\
#define GETTER(name) int get_##name(void) { return 1; }
#define show_one(name) int show_##name(void) { return 2; }
GETTER(a)
show_one(speed)
int
first(int a)
{
    return a + 1;
}
int main(void)
{
    int b = first(1);
    return b;
}
"""


def quotes(arguments):
    """Whether the source is quoted, on which all views agree."""
    views = [decode(*view, *arguments) for view in (["-S"], ["annotate"], ["export", "--to=html"])]
    quoted, = {re.search(r"a\.c:\d+  \S", done.stdout) is not None for done in views}
    assert all(("[wrong-source]" in done.stderr) != quoted for done in views)
    return quoted


@pytest.mark.parametrize("old, new", [
    ("int\nfirst", "/* A comment. */\nint\nfirst"), ("first", "second"),
    ("    return b;\n}\n", ""), ("    return b;", "\n    return b;")])
def test_source_that_has_moved_is_not_quoted(tmp_path, old, new):
    source = tmp_path / "a.c"
    source.write_text(PROGRAM)
    arguments = entering(build(tmp_path, "-O0", source=source), "main")
    assert quotes(arguments)
    source.write_text(PROGRAM.replace(old, new))
    assert not quotes(arguments)
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout/a.c").write_text(PROGRAM)
    assert quotes((*arguments, "--symfs", tmp_path / "checkout"))


def test_a_member_that_is_named_below_its_class_is_quoted(tmp_path):
    (tmp_path / "a.c").write_text("template <class T> struct Box { int get(); };\n"
                                  "template <class Ty> int\nBox<Ty>::\nget() { return 1; }\n"
                                  "int main() { return Box<int>().get(); }\n")
    run(A64 + "g++", "-g", "-c", "a.c", cwd=tmp_path)
    assert quotes(entering(build(tmp_path, source=tmp_path / "a.o"), "main"))


@pytest.mark.parametrize("flags", ["-gz", "-gdwarf64", "-gsplit-dwarf"])
def test_a_checksum_shows_any_change_to_the_source(tmp_path, flags):
    if flags == "-gdwarf64" and run("pkg-config", "--modversion", "libdw").stdout == "0.192\n":
        pytest.skip("libdw 0.192 cannot read 64-bit line tables")
    source = tmp_path / "a.c"
    source.write_text(PROGRAM)
    run("clang", "--target=aarch64-linux-gnu", "-gdwarf-5", *flags.split(), "-c", source,
        cwd=tmp_path)
    arguments = entering(build(tmp_path, "-gz", source=tmp_path / "a.o"), "main")
    assert quotes(arguments)
    source.write_bytes(PROGRAM.replace("\n", "\r\n").encode())
    assert quotes(arguments)
    source.write_text(PROGRAM.replace("a + 1", "a + 2"))
    assert not quotes(arguments)


def test_files_that_are_not_source_code_are_not_quoted(tmp_path):
    (tmp_path / "settings").write_text("private\n")
    (tmp_path / "a.c").write_text(f'#line 1 "{tmp_path}/settings"\nint main(void) {{ return 0; }}')
    listing = decode(*entering(build(tmp_path, source=tmp_path / "a.c"), "main"), "-S").stdout
    assert "    settings:1\n" in listing


def test_annotate_tells_an_unknown_function_from_one_that_never_ran(tmp_path):
    arguments = entering(build(tmp_path), "twice")
    assert "negated never ran" in decode("annotate", *arguments, "negated", status=1).stderr
    assert "no function is called nope" in decode("annotate", *arguments, "nope", status=1).stderr
