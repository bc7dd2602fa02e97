"""annotate and the coverage and profile exports, on captures of a program with known counts."""
import re

import pytest

from support import board
from support.known_source import SOURCE, tagged
from support.programs import ROOT, decode, run

UNTIDY = ROOT / "tests/end-to-end/programs/untidy.cc"
JOB = board.Job("coverage", """
    cs-capture --user -o plain -- ./at-O0
    cs-capture --user -o plain-7 -- ./at-O0 7
    cs-capture --user -o optimised -- ./at-O2
    cs-capture --user -o fixed -- ./at-O2-fixed
    cs-capture --user -o ranged --range work --range never_called -- ./at-O0
    cs-capture --user -o untidy-0 -- ./untidy-O0
    cs-capture --user -o untidy-2 -- ./untidy-O2
""", files={"untidy-O0": board.Program(UNTIDY, "-O0", compiler="aarch64-linux-gnu-g++"),
            "untidy-O2": board.Program(UNTIDY, "-O2", compiler="aarch64-linux-gnu-g++"),
            "at-O0": board.Program(SOURCE, "-O0"),
            "at-O2": board.Program(SOURCE, "-O2", "-gdwarf-4"),
            "at-O2-fixed": board.Program(SOURCE, "-O2", "-gdwarf-4", "-no-pie")})


@pytest.fixture
def captures():
    return JOB.result().folder


def coverage(*inputs):
    """The tracefile's record for our source."""
    text = decode("export", "--to", "lcov", *inputs).stdout
    return text.split(f"SF:{SOURCE}\n")[1].split("end_of_record")[0]


def line_counts(record):
    return {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", record, re.M)}


def test_annotate_gives_counts_branch_shares_and_targets(captures):
    text = decode("annotate", captures / "plain", "work").stdout
    under = {part.split("\n")[0].split("/* ")[-1][:-3]: part for part in text.split("coverage.c:")}
    assert "taken 90.0% (90 of 100)" in under["tenth"]
    assert re.search(r"→ twice +75.0% \(75\)\n +→ negated +25.0% \(25\)", text)
    assert re.search(r"never +0 .* bl +never_called\n", text)
    total = re.search(r"── work · at-O0 · ([\d,]+) instructions", text)[1].replace(",", "")
    listed = decode(captures / "plain", "-F", "sym").stdout.count("\nwork+")
    assert sum(map(int, re.findall(r"^ *\d+\.\d\d +(\d+) ", text, re.M))) == int(total) == listed


def test_annotate_without_a_name_shows_the_hottest_first(captures):
    text = decode("annotate", captures / "optimised").stdout
    counts = [int(n.replace(",", "")) for n in re.findall(r" · ([\d,]+) instructions", text)]
    assert len(counts) == 10 and counts == sorted(counts, reverse=True)
    assert "branch" in text.splitlines()[0]


def test_the_listing_interleaves_source(captures):
    text = decode(captures / "plain", "-S", "--function", "work").stdout
    assert text.count(f"/* inlined */  [note, inlined at coverage.c:{tagged('noted')}]") == 10


def test_line_counts_are_those_of_gcov(captures, tmp_path):
    run("aarch64-linux-gnu-gcc", "--coverage", "-static", SOURCE, "-o", "coverage", cwd=tmp_path)
    run("qemu-aarch64", "./coverage", cwd=tmp_path)
    report = run("aarch64-linux-gnu-gcov", "--stdout", "coverage.gcda", cwd=tmp_path).stdout
    theirs = {int(line): int(count.replace("#####", "0"))
              for count, line in re.findall(r"^ *(\d+|#####)\*?: *(\d+):", report, re.M)}
    ours, text = line_counts(coverage(captures / "plain")), SOURCE.read_text().splitlines()
    assert len(theirs) > 20 and {line: ours.get(line) for line in theirs} == theirs
    assert {text[line - 1] for line in ours.keys() - theirs.keys()} <= {"}"}


def test_optimised_code_has_the_known_coverage(captures):
    record = coverage(captures / "optimised")
    counts = line_counts(record)
    assert [counts[tagged(tag)] for tag in ("tenth", "noted", "indirect", "skipped", "dead")] == \
        [100, 10, 100, 0, 0]
    assert {"FNDA:75,twice", "FNDA:25,negated", "FNDA:0,never_called"} <= set(record.split())


def test_a_filtered_capture_has_only_the_lines_that_it_would_have_seen(captures):
    whole, ranged = (line_counts(coverage(captures / name)) for name in ("plain", "ranged"))
    assert ranged.items() < whole.items()
    assert [ranged.get(tagged(tag)) for tag in ("indirect", "skipped", "dead", "argument")] == \
        [100, 0, 0, None]


def test_several_inputs_are_summed(captures):
    record = coverage(captures / "plain", captures / "plain-7")
    counts = line_counts(record)
    assert (counts[tagged("indirect")], counts[tagged("argument")]) == (107, 1)
    assert re.findall(rf"BRDA:{tagged('tenth')},0,\d,(\d+)", record) == ["11", "96"]

    def ranges(*inputs):
        text = decode("export", "--to", "autofdo", *inputs).stdout
        return sum((int(end, 16) - int(start, 16) + 4) * int(count)
                   for start, end, count in re.findall(r"^(\w+)-(\w+):(\d+)", text, re.M))

    assert ranges(captures / "plain", captures / "plain-7") == \
        ranges(captures / "plain") + ranges(captures / "plain-7") > 0


def genhtml(capture, folder):
    decode("export", "--to", "lcov", capture, "-o", folder / "trace.info")
    done = run("genhtml", "--branch-coverage", "-o", folder / "html", folder / "trace.info")
    # lcov 2 remarks that it works out where functions end.
    assert re.sub(r".*\bunsupported\b.*\n", "", done.stderr) == ""
    return done.stdout


def test_genhtml_reads_the_tracefile(captures, tmp_path):
    said = genhtml(captures / "plain", tmp_path)
    assert "(5 of 6 functions)" in said and "(6 of 10 branches)" in said


@pytest.mark.tooling
def test_genhtml_reads_the_tracefile_of_optimised_cplusplus(captures, tmp_path):
    assert "branches)" in genhtml(captures / "untidy-2", tmp_path)


@pytest.mark.parametrize("name", ["optimised", "untidy-0", "untidy-2"])
def test_lines_functions_and_branches_agree_as_lcov_2_insists(captures, name):
    for record in decode("export", "--to", "lcov", captures / name).stdout.split("SF:")[1:]:
        lines, branch_ran, function_ran = line_counts(record), {}, {}
        for line, count in re.findall(r"^BRDA:(\d+),.*,(.*)", record, re.M):
            branch_ran[int(line)] = branch_ran.get(int(line)) or count not in "-0"
        assert branch_ran == {line: lines[line] > 0 for line in branch_ran}

        starts = {name: int(line) for line, name in re.findall(r"^FN:(\d+),(.*)", record, re.M)}
        assert len(starts) == record.count("\nFN:") and set(starts.values()) <= lines.keys()
        for count, name in re.findall(r"^FNDA:(\d+),(.*)", record, re.M):
            function_ran[starts[name]] = function_ran.get(starts[name]) or count != "0"
        owners = {max((start for start in function_ran if start <= line), default=0)
                  for line, count in lines.items() if count}
        assert owners - {0} == {start for start, ran in function_ran.items() if ran}


@pytest.mark.parametrize("name", ["untidy-0", "untidy-2"])
def test_calls_are_counted_for_inlined_and_overloaded_functions(captures, name):
    text = decode("export", "--to", "lcov", captures / name).stdout
    record = text.split(f"SF:{UNTIDY}\n")[1].split("end_of_record")[0]
    assert {"FNDA:4,_Z16inlined_and_kepti", "FNDA:0,_Z12never_calledi", "FNDA:5,scaled",
            "FNDA:1,scaled (line 16)"} <= set(record.splitlines())


@pytest.mark.parametrize("name, program", [("optimised", "at-O2"), ("fixed", "at-O2-fixed")])
@pytest.mark.parametrize("form", ["autofdo", "llvm-profgen"])
def test_compilers_tools_read_the_profiles(captures, tmp_path, form, name, program):
    ours, theirs, binary = tmp_path / "ranges.txt", tmp_path / "profile.txt", captures / program
    assert program in decode("export", "--to", form, captures / name, "-o", ours).stderr
    if form == "autofdo":
        run("create_gcov", "--profiler=text", f"--profile={ours}", f"--binary={binary}",
            f"--gcov={theirs}")
        profile = run("dump_gcov", theirs).stdout
        assert "twice total:75 head:75\n" in profile and " 100  twice:75  negated:25\n" in profile
    else:
        run("llvm-profgen-19", f"--unsymbolized-profile={ours}", f"--binary={binary}",
            "--format=text", f"--output={theirs}")
        profile = theirs.read_text()
        assert re.search(r"^twice:\d+:75$", profile, re.M)
        assert " 100 twice:75 negated:25\n" in profile


def test_image_chooses_the_binary_of_a_profile(captures):
    arguments = "export", "--to", "autofdo", captures / "plain", "--image"
    assert re.search("describes .*libc.so.6", decode(*arguments, "libc.so.6").stderr)
    assert "no ELF file called libz.so" in decode(*arguments, "libz.so", status=1).stderr
