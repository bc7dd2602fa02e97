"""Captures of small programs that run twice with a known difference, and of C++ names."""
from support import board
from support.programs import ROOT

PROGRAMS = ROOT / "tests/end-to-end/programs"
BUILDS = {"v1": ["-O1"], "v2": ["-O1", "-DV2"], "optimised": ["-O2"], "stripped": ["-O1", "-s"]}

# Each moves the lines after it, and gives its function other branches.
EDITS = {
    "static void tally": "/* Sorts a number\n   by its sign. */\nstatic void tally",
    "    total++;\n": "    total++;\n    if (x > 1000)\n        rare++;\n",
    "        low++;\n": "        rare += 3;\n        low++;\n",
    "    rare = 0;\n": "    if (rare > 1000)\n        low = 0;\n    rare = 0;\n",
}


def edited(name, edits):
    """The path of another version of tally.c."""
    text = (PROGRAMS / "tally.c").read_text()
    for old, new in edits.items():
        text = text.replace(old, new)
    path = ROOT / "build/edited" / name / "tally.c"  # for every build, so that they share the job
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return path


TALLIES = {
    **{level: [PROGRAMS / "tally.c", f"-{level}"] for level in ("O0", "O1", "O2")},
    "edited": [edited("edited", EDITS), "-O1"],
    "longer": [edited("longer", {**EDITS, "i < 30": "i < 31"}), "-O1"],
}

CAPTURES = board.Job("two-runs", """
board-record --user good.record cs-capture -o good --user -- v1/app -1
board-record --user bad.record cs-capture -o bad --user -- v1/app 150
cs-capture -o good-whole --cpu 1 -- v1/app -1
cs-capture -o v2-bad --user -- v2/app 150
cs-capture -o optimised-bad --user -- optimised/app 150
cs-capture -o stripped-good --user -- stripped/app 400
cs-capture -o stripped-bad --user -- stripped/app 150
cs-capture -o slow-5 --user -- ./workers 5
cs-capture -o slow-none --cpu 0-1 -- ./workers 9
for build in O0 O1 O2 edited longer; do cs-capture -o tally-$build --user -- $build/tally; done
for build in O2 edited; do cs-capture -o tally-$build-bad --user -- $build/tally bad; done
cs-capture -o odd-records --user -- ./records
cs-capture -o even-records --user -- ./records even
cs-capture -o names --user -- ./names.elf
""", files={
    **{f"{name}/app": board.Program(PROGRAMS / "regression.c", *flags)
       for name, flags in BUILDS.items()},
    **{f"{name}/tally": board.Program(*words) for name, words in TALLIES.items()},
    "records": board.Program(PROGRAMS / "records.c", "-O1"),
    "workers": board.Program(PROGRAMS / "workers.c", "-O1", "-pthread"),
    "names.elf": board.Program(PROGRAMS / "names.cc", "-O1", "-Wl,--as-needed",
                               compiler="aarch64-linux-gnu-g++"),
})


def snapshot(name):
    return CAPTURES.result().folder / name


def line_of(file, text):
    """Such as "names.cc:12", for the one line of a program that holds `text`."""
    [number] = [number for number, line in enumerate((PROGRAMS / file).read_text().splitlines(), 1)
                if text in line]
    return f"{file}:{number}"
