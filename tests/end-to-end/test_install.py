"""From a clone of the last commit to programs that work far from any checkout."""
import os
import re
import shutil
import time

import pytest

from support import trees
from support.programs import ROOT, decode_json, run

pytestmark = pytest.mark.tooling
PROGRAMS = ["cs-capture", "cs-decode"]


def make(clone, *arguments, **options):
    return run("make", "-s", f"-j{os.cpu_count()}", "CFLAGS=-O0", *arguments, cwd=clone,
               timeout=900, **options)


def files_below(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """Holds `installed`, `uninstalled` and `unpacked` trees, whose clone is gone."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    place = tmp_path_factory.mktemp("install")
    clone = place / "clone"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    # Building the static programs again would take a minute.
    run("make", "-s", f"-j{os.cpu_count()}", "cross", cwd=ROOT, timeout=900)
    shutil.copytree(ROOT / "build/cross", clone / "build/cross")
    now = time.time()
    for path in files_below(clone / "build/cross"):
        os.utime(path, (now, now))
    make(clone, "install", f"PREFIX={place}/installed")
    staged = ["PREFIX=/opt/trace", f"DESTDIR={place}/uninstalled tree"]
    make(clone, "install", *staged)
    (place / "uninstalled tree/opt/trace/bin/bystander").touch()
    make(clone, "uninstall", *staged)
    make(clone, "deb")
    [package] = (clone / "build").glob("*.deb")
    shutil.move(package, place / "package.deb")
    run("dpkg-deb", "--extract", place / "package.deb", place / "unpacked")
    shutil.copytree(place / "unpacked/usr/share/doc/cs-toolkit/examples/snapshot",
                    place / "snapshot")
    shutil.rmtree(clone)
    return place


@pytest.fixture(params=["installed", "unpacked/usr"])
def prefix(place, request):
    return place / request.param


def test_cs_decode_lists_a_snapshot(place, prefix):
    listing = run(prefix / "bin/cs-decode", "snapshot", "-F", "sym", cwd=place).stdout.split()
    assert (len(listing), listing[:2]) == (1291, ["_start+0x0", "main+0x0"])


def test_cs_capture_plans_for_a_built_in_board(tmp_path, place, prefix):
    plan = run(prefix / "bin/cs-capture", "--root", trees.whale2(tmp_path).root,
               "--board", "whale2", "--dry-run", cwd=place).stdout
    assert plan.count("enable_source") >= 8 and "enable_sink" in plan


@pytest.mark.parametrize("machine, qemu, architecture",
                         [("aarch64", "qemu-aarch64", "arm64"), ("armv7l", "qemu-arm", "armhf")])
def test_cs_capture_has_a_program_to_send_to_a_board(tmp_path, prefix, machine, qemu, architecture):
    (tmp_path / "ssh").write_text(f"#!/bin/sh\necho 'cs-toolkit: {machine}'; head -n 1 > offer\n")
    (tmp_path / "ssh").chmod(0o755)
    run(prefix / "bin/cs-capture", "--host", "board", "--list", cwd=tmp_path, status=1,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    program = prefix / "lib/cs-toolkit" / architecture / "cs-capture"
    assert int((tmp_path / "offer").read_text().split()[1]) == program.stat().st_size
    assert run(qemu, program, "--version").stdout.startswith("cs-capture ")


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_example_builds_against_the_library(tmp_path, place, linking):
    prefix = place / "installed"
    flags = run("pkg-config", "--cflags", "--libs", f"--{linking}", "cstrace",
                env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).stdout
    flags = flags.replace("-lcstrace", "-l:libcstrace.a") if linking == "static" else flags
    run("cc", "-Wall", "-Werror", prefix / "share/doc/cs-toolkit/examples/longest-call.c",
        *flags.split(), "-o", tmp_path / "longest-call")
    said = run(tmp_path / "longest-call", place / "snapshot", "partition",
               env={"LD_LIBRARY_PATH": f"{prefix}/lib" * (linking == "shared")}).stdout
    row, = [row for row in decode_json("profile", place / "snapshot")["rows"]
            if row["name"] == "partition"]
    assert said == f"{row['calls']} calls, the longest of {row['longest']} instructions\n"


def test_the_python_package_finds_its_library(place, prefix):
    packages, = prefix.glob("lib/python3*/dist-packages")
    said = run(prefix / "share/doc/cs-toolkit/examples/gate.py", place / "snapshot", "main", 1,
               env={"PYTHONPATH": str(packages)}, status=1).stdout
    assert said.startswith("main#1 took ")


def test_the_library_exports_what_its_header_and_man_page_name(place):
    def named(text):
        return set(re.findall(r"\b(cstrace_\w+)(?:\(|@@CSTRACE_0)", text))

    prefix = place / "installed"
    symbols = run("nm", "-D", prefix / "lib/libcstrace.so").stdout
    declared = named((prefix / "include/cstrace.h").read_text())
    assert named(symbols) == declared - {"cstrace_progress"}
    assert not re.search(r" [TDB] (?!cstrace_)| U (fork|stdout)\b", symbols)
    page = (prefix / "share/man/man3/libcstrace.3").read_text()
    assert all(name in page for name in named(symbols))


def test_uninstall_removes_all_that_install_wrote_and_nothing_else(place):
    assert [path.name for path in files_below(place / "uninstalled tree")] == ["bystander"]


def test_the_package_names_the_libraries_that_it_needs(place):
    depends = run("dpkg-deb", "--field", place / "package.deb", "Depends").stdout
    assert all(name in depends for name in ("libopencsd1", "libiniparser", "libelf1", "libdw1"))


@pytest.mark.parametrize("arguments, loaded", [(["list"], set()), (["list", "-S"], {"libdw"})])
def test_cs_decode_loads_a_large_library_only_when_it_needs_it(place, arguments, loaded):
    said = run(place / "installed/bin/cs-decode", *arguments, place / "snapshot",
               env={"LD_DEBUG": "files"}).stderr
    assert set(re.findall(r"file=(libdw|libcapstone|libopencsd|libstdc)", said)) == loaded


def options_of(program):
    options = set(re.findall(r"--[a-z][a-z0-9-]*", run(program, "--usage").stdout))
    assert len(options) > 20
    return options


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_man_page_has_an_entry_for_every_option(place, program):
    page = (place / f"installed/share/man/man1/{program}.1").read_text()
    entries = " ".join(re.findall(r"^\.TP\n(.*)", page.replace("\\-", "-"), re.M))
    described = set(re.findall(r"--[a-z0-9-]+", entries))
    assert described == options_of(place / "installed/bin" / program)
    assert '.SH "EXIT STATUS"' in page


def test_a_command_has_a_man_page_of_its_own(place):
    page = (place / "installed/share/man/man1/cs-decode-profile.1").read_text().replace("\\-", "-")
    assert "--by" in page and "--fields" not in page and "cs-decode profile snapshot" in page


def complete(place, *words):
    """The candidates for the last word, as bash asks for them."""
    script = """
        . "share/bash-completion/completions/$1"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        read -r _ _ _ _ function _ < <(complete -p "$1")
        $function "bin/$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}" """
    return set(run("bash", "-c", script, "bash", *words, cwd=place / "installed").stdout.split())


@pytest.mark.parametrize("program", PROGRAMS)
def test_completion_offers_every_option(place, program):
    assert complete(place, program, "--") == options_of(place / "installed/bin" / program)


@pytest.mark.parametrize("words, expected", [
    (["cs-decode", "p"], {"packets", "profile"}),
    (["cs-decode", "export", "--to", "ti"], {"timeline"}),
    (["cs-decode", "export", "--to", "=", "ht"], {"html"}),
    (["cs-decode", "profile", "--b"], {"--board", "--by"}),
    (["cs-decode", "info", "--b"], {"--board"}),
    (["cs-decode", "export", "--to", "html", "--ke"], {"--keep-private", "--kernel"}),
    (["cs-decode", "export", "--to", "=", "lcov", "--ke"], {"--kernel"}),
    (["cs-decode", "info", "p"], set()),  # bash goes on to file names
    (["cs-capture", "--board", "wh"], {"whale2"}),
    (["cs-capture", "--", "ls", "--l"], set()),
])
def test_completion_follows_the_place_on_the_line(place, words, expected):
    assert complete(place, *words) == expected


def test_a_missing_libdw_is_named(place, tmp_path):
    run("cc", "-shared", "-x", "c", os.devnull, "-o", tmp_path / "libdw.so.1")
    done = run(place / "installed/bin/cs-decode", "-S", place / "snapshot", status=1,
               env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert done.stderr.endswith("; install libdw\n")
