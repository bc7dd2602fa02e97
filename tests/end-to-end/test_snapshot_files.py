"""Snapshots as people write them, as strangers send them, and as we export them."""
import os
import re
import resource
import shutil
import signal

import pytest
from support.hand_written import (FIXTURES, LOOP, column, edit, hand_written_snapshot,  # noqa: F401
                                  problems)
from support.programs import CORPUS, decode, run

NAMES = sorted(path.stem for path in CORPUS.glob("expected/*.json"))


def sections(text):
    return re.split(r"(?m)^(?=\[)", text)


SAVED_AS = {
    "crlf-bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "upper-case": lambda text: text.upper().encode(),
    "lower-case": lambda text: text.lower().encode(),
    "spaces": lambda text: text.replace("=", " = ").replace("\n", " \t\n  ").encode(),
    "comments": lambda text: text.replace("\n", " ; [x] = y\\\n# note\n").encode(),
    "quotes": lambda text: re.sub("=(.*)", r'="\1"', text).encode(),
    "reversed": lambda text: "".join(reversed(sections(text))).encode(),
    "twice": lambda text: (text * 2).encode(),
    "backslashes": lambda text: re.sub(r"=(\w+\.(ini|bin))", r"=.\\\1", text).encode(),
    "quoted-backslashes": lambda text: re.sub(r"=(\w+\.(ini|bin))", r'=".\\\1"', text).encode(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_saved_another_way_gives_the_same_listing(snapshot, way):
    clean = decode("list", "-F", "cpu,tid,addr,opcode", snapshot)
    for file in snapshot.glob("*.ini"):
        file.write_bytes(SAVED_AS[way](file.read_text()))
    again = decode("list", "-F", "cpu,tid,addr,opcode", snapshot / "snapshot.ini")
    assert (again.stdout, again.stderr) == (clean.stdout, clean.stderr)
    assert clean.stdout.split()[:4] == ["2", "100", "400000", "d503201f"]


@pytest.mark.parametrize("file, old, new", [
    ("cpu_2.ini", "Cortex-A53", "Neoverse-V9"),
    ("cpu_2.ini", "length=0xC\n", "[dump]\nfile=loop.bin\naddress=0x9000\noffset=4\n"),
    ("cpu_2.ini", "0x400000", "04194304"),
    ("etm_2.ini", "ETM4", "ETMv4.2"),
    ("etm_2.ini", "TRCIDR2", "TRCIDR2 (id:0x7A, size:32)"),
    ("trace.ini", "[source_buffers]\nETM_2=ETB_0", ""),
    ("trace.ini", "cpu_2=ETM_2", ""),
    ("trace.ini", "ETM_2=ETB_0", "ETM_2(stream:0)=ETB_0,"),
])
def test_other_valid_forms(snapshot, file, old, new):
    edit(snapshot / file, old, new)
    assert column("addr", snapshot) == LOOP
    assert not problems(snapshot)


@pytest.mark.parametrize("file, old, new, message", [
    ("cpu_2.ini", "0x400000", "40000O", 'cpu_2.ini:8: address is "40000O"'),
    ("cpu_2.ini", "length", "lenght", 'cpu_2.ini:9: a dump has no key "lenght"'),
    ("cpu_2.ini", "address=0x400000\n", "", "cpu_2.ini:6: [dump] needs a line address="),
    ("cpu_2.ini", "0x400000", "0xfffffffffffffffc", "cpu_2.ini:6: [dump] reaches past the highest"),
    ("etm_2.ini", "TRCIDR2=", "TRCIDR0(0x78)=", "etm_2.ini:10: TRCIDR0(0x78) has another value"),
    ("trace.ini", "source_data", "raw", "trace.ini:4: the format of [buffer0]"),
    ("trace.ini", "=buffer0", "=buffer1", "trace.ini:2: there is no section [buffer1]"),
    ("snapshot.ini", "1.0", "2.0", "snapshot.ini:1: the snapshot format is version 2.0"),
])
def test_mistake_is_named_with_its_line(snapshot, file, old, new, message):
    edit(snapshot / file, old, new)
    assert message in decode(snapshot, status=1).stderr


def test_missing_files_cost_only_what_depends_on_them(snapshot):
    edit(snapshot / "snapshot.ini", "device0", "gone=etm_9.ini\ndevice0")
    edit(snapshot / "cpu_2.ini", "[dump]", "[dump]\nfile=gone.bin\naddress=0x9000\n[dump]")
    assert column("addr", snapshot) == LOOP
    assert re.search("etm_9.ini.*gone.bin", problems(snapshot)["missing-file"])


def test_absent_id_register_is_assumed_aloud(snapshot):
    edit(snapshot / "etm_2.ini", "TRCIDR2=0x488", "")
    assert column("addr", snapshot) == LOOP
    assert "has no TRCIDR2" in problems(snapshot)["assumed-registers"]


@pytest.mark.parametrize("file", ["loop.bin", "trace.bin", "etm_2.ini", "trace.ini",
                                  "recording.json"])
def test_fifo_does_not_block(snapshot, file):
    (snapshot / file).unlink(missing_ok=True)
    os.mkfifo(snapshot / file)
    assert "not a regular file" in decode(snapshot, status=1, timeout=10).stderr


@pytest.mark.parametrize("way", ["link", "parent", "absolute"])
def test_outside_file_is_decoded_but_not_exported(snapshot, tmp_path, way):
    private = (snapshot / "loop.bin").rename(tmp_path / "private")
    if way == "link":
        (snapshot / "loop.bin").symlink_to(private)
    else:
        edit(snapshot / "cpu_2.ini", "loop.bin", "../private" if way == "parent" else str(private))
    assert column("addr", snapshot) == LOOP
    refusal = decode("export", "--to", "snapshot", "-o", tmp_path / "out", snapshot, status=1)
    assert f"{private}, which is outside" in refusal.stderr
    assert not list(tmp_path.glob("out*"))


@pytest.fixture
def ours(tmp_path):
    """Written by us: two processes with different code at 0x400000."""
    return shutil.copytree(FIXTURES / "snapshot-v1", tmp_path / "ours")


def test_each_process_is_decoded_with_its_own_code(ours):
    assert column("addr", ours) == LOOP + ["400000", "400004"] * 4
    shutil.rmtree(ours / "code")
    assert "missing-file" in problems(ours, status=1)


def test_dumps_for_other_tools_are_ignored_but_a_users_are_obeyed(ours):
    (ours / "code/loop").rename(ours / "mine.bin")
    assert column("addr", ours, "--tid", 100, status=1) == []
    with open(ours / "cpu_3.ini", "a") as file:
        file.write("[dump]\nfile=mine.bin\naddress=0x400000\n")
    assert column("addr", ours, "--tid", 100) == LOOP


@pytest.mark.parametrize("old, new, message", [
    ('"version": 1', '"version": 3', "version 3, and this cs-toolkit"),
    ('"image": 2', '"image": 9', 'spaces[2]: mappings[1]: "image" has a value'),
    ('"parent": 2', '"parent": 3', "its parent does not come before it"),
    ('"threads"', '"threads', "recording.json:"),
])
def test_bad_side_file_is_refused(ours, old, new, message):
    edit(ours / "recording.json", old, new)
    assert message in decode(ours, status=1).stderr


def export(source, target, *options, **more):
    return decode("export", "--to", "snapshot", "-o", target, source, *options, **more)


def listed_ranges(folder, buffer):
    listing = run("trc_pkt_lister", "-ss_dir", folder, "-src_name", buffer, "-decode_only",
                  "-logstdout", "-logfilename", os.devnull).stdout
    return re.findall(r"ID:(\w+);.*exec range=(\S+)", listing)


@pytest.mark.parametrize("name", NAMES or ["absent"])
def test_export_decodes_like_its_input(corpus, tmp_path, name):
    export(corpus / "snapshots" / name, tmp_path / "out")
    before, after = (decode("events", folder, status=None)
                     for folder in (corpus / "snapshots" / name, tmp_path / "out"))
    assert (after.stdout == before.stdout, after.returncode) == (True, before.returncode)


@pytest.mark.parametrize("name, buffer", [("TC2", "ETB_0"), ("juno-uname-002", "ETB_0"),
                                          ("ete-wfet", "ETB_1"), ("trace_cov_a15", "PTM_0_2")])
def test_trc_pkt_lister_decodes_the_export(corpus, tmp_path, name, buffer):
    export(corpus / "snapshots" / name, tmp_path / "out")
    expected = listed_ranges(corpus / "snapshots" / name, buffer)
    assert expected and listed_ranges(tmp_path / "out", buffer) == expected


def test_export_holds_supplied_code(snapshot, tmp_path):
    code = (snapshot / "loop.bin").rename(tmp_path / "code; [1]")
    export(snapshot, tmp_path / "out", "--dump", f"{code}@0x400000")
    code.unlink()
    assert column("addr", tmp_path / "out") == LOOP
    assert len(listed_ranges(tmp_path / "out", "ETB_0")) == 2
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700


def test_export_loses_nothing_at_its_target(snapshot, tmp_path):
    assert "input" in export(snapshot, f"{snapshot}/", status=(1, 2)).stderr
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine").touch()
    assert "is not empty" in export(snapshot, tmp_path / "notes", status=1).stderr
    export(snapshot, tmp_path / "out")
    assert "kept as" in export(snapshot, tmp_path / "out").stderr
    assert sorted(os.listdir(tmp_path)) == ["notes", "out", "out.1", "snapshot"]


def test_failed_export_leaves_nothing(snapshot, tmp_path):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    (snapshot / "loop.bin").write_bytes(bytes(8192))
    failure = export(snapshot, tmp_path / "out", status=1, preexec_fn=no_room)
    assert "cannot write" in failure.stderr
    assert os.listdir(tmp_path) == ["snapshot"]


def test_recording_with_no_source_is_not_exported(snapshot, tmp_path):
    (snapshot / "etm_2.ini").unlink()
    assert "no trace source" in export(snapshot, tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()
