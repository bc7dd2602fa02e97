"""Load addresses worked out from the trace. tests/bench/placement makes many more runs."""
import re
import shutil

import pytest
from support import board, roaming
from support.hand_written import column, edit, problems
from support.paths import assert_same_path
from support.programs import decode_json, run

RUNS = roaming.job("placement", len(roaming.SETTINGS), board.JUNO_HOSTILE, """
configure 1
trace twice tmc_etr0 1 env LD_PRELOAD=./libroam.so sh -c './roaming; ./roaming; :' > twice.maps
cp /lib/modules/brd.ko .
insmod brd.ko
configure 1 ns_exlevel_vinst=5
trace module tmc_etr0 1 dd if=/dev/zero of=/dev/ram0 count=16 conv=fsync
""", last="rmmod brd")
WITH_KERNEL = 1
LINKED_AT = 0xffff800080000000


def bases(*arguments, **options):
    return [(image["file"].split("/")[-1], int(image["base"], 16))
            for image in decode_json("info", *arguments, **options)["images"]]


@pytest.mark.parametrize("number", range(len(roaming.SETTINGS)))
def test_all_that_ran_is_placed_and_nothing_else(tmp_path, number):
    outcome = roaming.judge(RUNS.result().folder, number, tmp_path / "snapshot")
    assert outcome.wrong == []
    # Where a library lands decides how little of it the trace shows.
    assert len(outcome.right) >= 4 and len(outcome.missed) <= 1


def test_other_builds_are_refused_even_with_no_rival(tmp_path):
    work = RUNS.result().folder
    snapshot = roaming.write_snapshot(work / "0", tmp_path / "snapshot")
    options = [f"--elf={work / name}" for name in roaming.DECOYS]
    assert bases(snapshot, *options, status=(1, 3)) == []
    assert "other-build is not used" in problems(snapshot, *options, status=(1, 3))["not-placed"]


def test_program_that_ran_twice_has_two_bases(tmp_path):
    work = RUNS.result().folder
    true = re.findall(r"^(\w+)-\S+ r-xp 0+ .*/roaming$", RUNS.result().text("twice.maps"), re.M)
    found = bases(roaming.write_snapshot(work / "twice", tmp_path / "s"), "--elf", work / "roaming")
    assert sorted(found) == sorted(("roaming", int(base, 16)) for base in true) and len(true) == 2


def test_system_map_follows_the_kaslr_offset(tmp_path):
    work, vmlinux = RUNS.result().folder, tmp_path / "vmlinux"
    base = roaming.true_bases(work, WITH_KERNEL)[roaming.kernel_image().name]
    run("aarch64-linux-gnu-gcc", "-nostdlib", "-static", "-x", "assembler", "-", "-o", vmlinux,
        f"-Wl,-N,-Ttext={LINKED_AT:#x},-e,_text,--build-id=none",
        input=f'.globl _text, _stext\n_text: .incbin "{roaming.kernel_image()}"\n'
              "_stext = _text + 0x10000\n")
    run("aarch64-linux-gnu-objcopy", "--strip-all", vmlinux)
    rows = re.findall(r"^(\w+) (\w \S+)$", (work / "kallsyms").read_text(), re.M)
    (tmp_path / "System.map").write_text("".join(
        f"{int(address, 16) - base + LINKED_AT:x} {rest}\n" for address, rest in rows))
    arguments = [roaming.write_snapshot(work / str(WITH_KERNEL), tmp_path / "s"), "-k", vmlinux,
                 "--kallsyms", tmp_path / "System.map"]
    [image] = decode_json("info", *arguments, status=(0, 3))["images"]
    assert int(image["base"], 16) == base != LINKED_AT
    assert f"KASLR offset {base - LINKED_AT:#x}" in image["evidence"]
    rows = decode_json("profile", *arguments, status=(0, 3))["rows"]
    assert "__arm64_sys_execve" in [row["name"] for row in rows]


def test_module_is_linked_and_placed_by_kallsyms(tmp_path):
    result = RUNS.result()
    arguments = [roaming.write_snapshot(result.folder / "module", tmp_path / "s"),
                 "--kallsyms", result.folder / "kallsyms", "--elf", result.folder / "brd.ko"]
    listed = [int(address, 16) for address in column("addr", *arguments, status=(0, 3))]
    module = range(min(listed), max(listed) + 4)
    runs = result.record("module/record").runs(cpu=1, traced=True)
    assert len(listed) > 100
    assert_same_path(listed, [address for start, end in runs if start in module
                              for address in range(start, end, 4)])


@pytest.fixture
def uname(corpus, tmp_path):
    folder = shutil.copytree(corpus / "snapshots/juno-uname-002", tmp_path / "uname",
                             copy_function=shutil.copyfile)
    folder.chmod(0o700)
    return folder


def test_real_trace_finds_its_loader(uname):
    """Only the loader runs in this trace."""
    for file in uname.glob("cpu_*.ini"):
        edit(file, "[dump", "[nothing")
    files = "uname.bin", "libc-2.21.bin", "ld-2.21.bin", "vdso.bin"
    options = [f"--elf={uname / file}" for file in files]
    assert bases(uname, *options) == [("ld-2.21.bin", 0x7f8e58f000)]
    assert decode_json("info", uname, *options)["instructions"] == 31566


def test_real_trace_finds_its_libc(corpus, uname):
    assert ("libc-2.21.bin", 0x7f87349000) in bases(corpus / "snapshots/juno-uname-001", "--elf",
                                                    uname / "libc-2.21.bin")


@pytest.mark.parametrize("name, true, given", [
    ("csal-juno", 0xffffffc000081000, 0xffffffc0000a4000),
    ("TC2", 0xc0008000, 0xd0008208),  # AArch32, and at the wrong offset in its page
])
def test_dump_at_the_wrong_address_is_told_where_it_fits(corpus, tmp_path, name, true, given):
    folder = shutil.copytree(corpus / "snapshots" / name, tmp_path / name,
                             copy_function=shutil.copyfile)
    for file in folder.glob("cpu_*.ini"):
        file.write_text(re.sub(r"address=\w+", f"address={given:#x}", file.read_text()))
    assert f"it ran at {true:#x}" in problems(folder, status=(1, 3))["wrong-address"]


def test_real_raw_dump_finds_its_loader(uname):
    assert bases(uname / "trace.bin", "--board", "juno-r1", "--elf", uname / "ld-2.21.bin",
                 "--elf", uname / "libc-2.21.bin") == [("ld-2.21.bin", 0x7f8e58f000)]


def test_32_bit_thumb_image_with_two_segments(corpus, tmp_path):
    snapshot, elf = corpus / "snapshots/TC2", tmp_path / "firmware"
    run("arm-linux-gnueabihf-gcc", "-nostdlib", "-static", "-x", "assembler", "-", "-o", elf,
        "-Wl,-e,low,-Ttext=0xc0008000,--section-start=.high=0xc0028000,--build-id=none",
        input="".join(f'.section {section}, "ax"\n.globl {name}\n.thumb_func\n{name}: '
                      f'.incbin "{snapshot}/kernel_dump.bin", {part}\n.size {name}, . - {name}\n'
                      for section, name, part in [(".text", "low", "0, 0x20000"),
                                                  (".high", "high", "0x20000")]))
    rows = decode_json("profile", snapshot, "--elf", elf)["rows"]
    assert {row["name"] for row in rows} == {"low", "high"}
    assert sum(row["instructions"] for row in rows) == 26171
