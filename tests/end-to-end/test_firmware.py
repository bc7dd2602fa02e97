"""Firmware from a debugger's dump and its ELF file alone. QEMU says what truly ran."""
import json
import re
import struct
from collections import Counter
from functools import cache
from itertools import accumulate

import pytest
from support import mcu_trace
from support.firmware import MACHINES, Firmware, build
from support.mcu_trace import etm_of, framed
from support.paths import assert_same_path
from support.programs import ROOT, decode, decode_json, events, run
from support.raw_trace import problems

M_NAMES = {14: "PendSV", 15: "SysTick", 19: "IRQ3", 21: "IRQ5", 36: "IRQ20"}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """A core's firmware, and the model of its ETM."""
    @cache
    def of(core):
        firmware = Firmware(tmp_path_factory.mktemp(core), core)
        return firmware, etm_of(firmware)
    return of


@pytest.fixture
def saved(tmp_path):
    def save(content, name="dump.bin"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name
    return save


def path_of(*arguments, **options):
    return [int(line, 16) for line in decode(*arguments, "-F", "addr", **options).stdout.split()]


def facts(info):
    return {fact["name"]: fact["value"] for fact in info["facts"]}


@pytest.mark.parametrize("core", MACHINES)
@pytest.mark.parametrize("form", [framed, bytes])
def test_the_elf_file_is_all_that_it_takes(ran, saved, core, form):
    firmware, etm = ran(core)
    arguments = saved(form(etm.bytes)), "--elf", firmware.elf
    assert_same_path(path_of(*arguments), firmware.path)
    assert any(firmware.code[address].function == "in_ram" for address in firmware.path)
    info = decode_json("info", *arguments)
    assert list(problems(info)) == ["assumed-registers"]
    assert ("M-profile" in facts(info)["assumed"]) == firmware.m_profile
    assert not re.search("sysfs|cs-capture|Linux", problems(info)["assumed-registers"])


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7", "cortex-r5"])
def test_a_snapshot_keeps_what_was_found_and_opencsd_agrees(ran, saved, tmp_path, core):
    firmware, etm = ran(core)
    decode("export", saved(framed(etm.bytes)), "--elf", firmware.elf, "--core", core,
           "--to", "snapshot", "-o", tmp_path / "snapshot")
    assert_same_path(path_of(tmp_path / "snapshot"), firmware.path)
    source, = decode_json("info", tmp_path / "snapshot")["sources"]
    assert (source["core"].lower(), source["registers_assumed"]) == (core, True)
    theirs = run("trc_pkt_lister", "-ss_dir", tmp_path / "snapshot", "-decode_only", "-logstdout",
                 cwd=tmp_path).stdout
    # At a tail chain, OpenCSD 1.3 takes 0xfffffffe for a place to walk to.
    theirs = re.sub(r"range=.*\n.*ADDR_NACC", "", theirs)
    assert_same_path([address for start, end in re.findall(r"range=0x(\w+):\[0x(\w+)\]", theirs)
                      for address in range(int(start, 16), int(end, 16), 2)
                      if address in firmware.code], firmware.path)


# ---- Exceptions and tasks ----

@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7"])
def test_interrupts_have_their_numbers_and_handlers(ran, saved, core):
    firmware, etm = ran(core)
    arguments = saved(etm.bytes), "--elf", firmware.elf
    truth = [(M_NAMES[step.number], step.chained) for step in firmware.steps
             if step.what == "exception"]
    assert {("IRQ20", False), ("IRQ5", True), ("PendSV", True)} <= set(truth)
    assert [(event["name"], event.get("tail_chained", False)) for event in events(*arguments)
            if event["type"] == "exception"] == truth
    listing = decode(*arguments).stdout
    assert "exception: IRQ20 (urgent_handler), returns to uart_handler+" in listing
    assert "exception: IRQ5 (later_handler), tail-chained" in listing
    assert "/* IRQ5, tail-chained */" in decode("calls", *arguments).stdout
    slices = json.loads(decode("export", *arguments, "--to", "timeline").stdout)["traceEvents"]
    assert Counter((each["args"]["exception"], each["args"].get("tail_chained", False))
                   for each in slices if "exception" in each.get("args", ())) == Counter(truth)
    schema = ROOT / "tests/end-to-end/perfetto.proto"
    protobuf = decode("export", *arguments, "--to", "perfetto", text=False).stdout
    text = run("protoc", "--decode=Trace", f"-I{schema.parent}", schema, input=protobuf,
               text=False).stdout.decode()
    assert Counter((name, bool(chained)) for name, chained in re.findall(
        r'string_value: "(\w+)"(\s+}\s+debug_annotations {[^}]*bool_value: true)?', text)
    ) == Counter(truth)
    rows = decode_json("latency", *arguments, "--by", "interrupt")["rows"]
    assert {row["name"].split()[0]: row["calls"] for row in rows} == Counter(
        name for name, _ in truth)


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7", "cortex-r5"])
def test_stacks_are_true_or_unknown(ran, saved, core):
    firmware, etm = ran(core)
    truth = Counter(step.stack for step in firmware.steps if step.stack)
    folded = decode("export", saved(etm.bytes), "--elf", firmware.elf, "--to", "folded").stdout
    ours = Counter()
    for line in folded.splitlines():
        stack, count = line.rsplit(" ", 1)
        ours[tuple(stack.split("[unknown];")[-1].split(";"))] += int(count)
    for stack, count in ours.items():
        assert count <= sum(truth[whole] for whole in truth if whole[-len(stack):] == stack), stack
    assert sum(ours.values()) == len(firmware.path)
    nested = "task_a;uart_handler;urgent_handler;add" if firmware.m_profile else "irq_handler;add"
    assert f";{nested} " in folded


def test_armv8_1_m_is_disassembled_as_objdump_does(ran, saved):
    firmware, etm = ran("cortex-m55")
    listing = decode(saved(etm.bytes), "--elf", firmware.elf, "-F", "addr,asm").stdout
    ours = {int(words[0], 16): words[1] for words in map(str.split, listing.splitlines())}
    theirs = {address: firmware.code[address].mnemonic for address in ours
              if firmware.code[address].mnemonic in ("dls", "wls", "le", "csel", "csinc", "cinc")}
    assert "le" in theirs.values() and theirs.items() <= ours.items()
    assert ".inst" not in ours.values()


# ---- ITM and DWT ----

def test_swo_gives_text_exceptions_and_a_profile(ran, saved):
    firmware, _ = ran("cortex-m4")
    swo = b"".join(packet for _, packet in mcu_trace.itm_packets(firmware, sample_period=16))
    arguments = saved(swo), "--elf", firmware.elf
    listing = decode(*arguments).stdout
    assert 'port 0: "hello, world"' in listing and "DWT: entry to IRQ3 (uart_handler)" in listing
    profile = decode_json("profile", *arguments)
    assert profile["sampled"]
    assert {row["name"]: row["samples"] for row in profile["rows"]} == Counter(
        firmware.code[address].function for address in firmware.path[::16])
    assert "samples, not exact counts" in decode("profile", *arguments).stdout
    hits = Counter(address for address in firmware.path[::16]
                   if firmware.code[address].function == "vary")
    rows = re.findall(r"% +(\d+) +(\w+) +\+0x\w+ +([a-z]+)",
                      decode("annotate", *arguments, "vary").stdout)
    assert hits and {int(address, 16): int(count) for count, address, _ in rows} == hits
    assert {"push", "pop", "bl"} & {mnemonic for _, _, mnemonic in rows}
    for words in ["calls"], ["latency", "--by", "interrupt"]:
        result = decode(*words, *arguments, status=1)
        assert "only ITM and DWT packets" in result.stderr and not result.stdout


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7"])
def test_text_comes_in_order_with_the_instructions(ran, saved, core):
    firmware, etm = ran(core)
    tagged, sent = [], 0
    for count, packet in mcu_trace.itm_packets(firmware):
        tagged += [(2, byte) for byte in etm.bytes[sent:etm.offsets[count]]]
        tagged += [(1, byte) for byte in packet]
        sent = etm.offsets[count]
    dump = saved(mcu_trace.frames(tagged + [(2, byte) for byte in etm.bytes[sent:]]))
    *parts, _ = decode(dump, "--elf", firmware.elf).stdout.split('port 0: "hello, world"')
    calls = list(accumulate(part.count("put_char+0x0 ") for part in parts))
    assert len(calls) >= 8
    assert all(abs(count - line * len(mcu_trace.TEXT)) <= 2 for line, count in enumerate(calls, 1))


@pytest.mark.parametrize("cut", range(1, 5))
def test_swo_that_starts_inside_a_packet_invents_nothing(saved, cut):
    samples = [0x08001100 + 0x102 * (i % 5) for i in range(40)]
    swo = b"".join(struct.pack("<BI", 0x17, address) for address in samples)[cut:]
    values = [int(event["value"], 16) for event in events(saved(swo)) if "value" in event]
    assert values == samples[1:]


def test_itm_text_stays_text(saved):
    swo = b"".join(bytes([1, byte]) for byte in b"a \033[2J b\nunfinished")
    listing = decode(saved(swo)).stdout
    assert re.findall('port 0: "(.*)"', listing) == [r"a \x1b[2J b", "unfinished"]


# ---- Dumps as their owners save them ----

def circular(stream, size):
    """A buffer's memory once `stream` is written round it, and its write pointer."""
    pointer = len(stream) % size
    return stream[len(stream) - pointer:] + stream[-size:len(stream) - pointer], pointer


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7"])
@pytest.mark.parametrize("form, size", [(framed, 2048), (framed, 1536), (bytes, 2048)])
def test_a_circular_buffer_is_put_in_order(ran, saved, core, form, size):
    firmware, etm = ran(core)
    stream = bytes(form(etm.bytes))
    expected = path_of(saved(stream[-size:], "in-order.bin"), "--elf", firmware.elf, "--wrap-at", 0)
    assert_same_path(expected, firmware.path[-len(expected):])
    memory, pointer = circular(stream, size)
    arguments = saved(memory), "--elf", firmware.elf
    assert_same_path(path_of(*arguments, "--wrap-at", hex(pointer)), expected)
    found = facts(decode_json("info", *arguments))["wraps at"]
    if form is framed:
        assert found.startswith(f"{pointer:#x}, assumed")
    else:  # nothing marks the place, so the stretch around it is left out
        expected = expected[:etm.syncs[-1][1] - len(firmware.path)]
    assert_same_path(path_of(*arguments), expected)


@pytest.mark.parametrize("other_build, padding_id", [(False, 0), (True, 0), (False, 0x6f)])
def test_stale_trace_is_set_apart(ran, saved, other_build, padding_id):
    firmware, etm = ran("cortex-m7")
    offset, count = etm.syncs[3]
    fresh, earlier = framed(etm.bytes[:offset], padding_id=padding_id), framed(etm.bytes)
    if other_build:  # the other core's is as good as another build
        earlier = framed(ran("cortex-m55")[1].bytes)
    arguments = saved(fresh + earlier[len(fresh):]), "--elf", firmware.elf
    assert_same_path(path_of(*arguments), firmware.path[:count])
    found = problems(decode_json("info", *arguments))
    assert sorted(found) == ["assumed-registers", "stale-trace"]
    assert f"offset {len(fresh):#x}" in found["stale-trace"]


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7"])
def test_a_stale_tail_that_fits_the_path_is_never_joined_silently(ran, saved, core):
    """The tail takes up the same loop, a turn or more later, so only the sync period objects."""
    firmware, etm = ran(core)
    first, last = etm.syncs[6][1], etm.syncs[7][1]
    starts = [i for i in range(first + 1, last) if etm.offsets[i] - etm.offsets[i - 1] > 1]
    end, resumed = next((a, b) for a in starts for b in starts[::-1] if a < b
                        and firmware.path[a] == firmware.path[b]
                        and etm.offsets[b] - etm.offsets[a] > 32)
    fresh, stale = etm.bytes[:etm.offsets[end]], etm.bytes[etm.offsets[resumed]:]
    arguments = saved(framed(fresh) + framed(stale)), "--elf", firmware.elf
    assert_same_path(path_of(*arguments), firmware.path[:end])
    assert "left out" in problems(decode_json("info", *arguments))["stale-trace"]
    # With no padding to mark the place, only its size tells a sink's memory from a lossy stream.
    stream = fresh + stale
    arguments = saved(stream[:len(stream) // 1024 * 1024]), "--elf", firmware.elf
    assert_same_path(path_of(*arguments), firmware.path[:first])
    assert "left out" in problems(decode_json("info", *arguments))["stale-trace"]
    arguments = saved(stream), "--elf", firmware.elf
    assert_same_path(path_of(*arguments), firmware.path[:first] + firmware.path[last:])
    assert "may be from earlier" in problems(decode_json("info", *arguments))["stale-trace"]


@pytest.mark.parametrize("size", [6914, 8348, 9509, 9920])
def test_the_sync_period_shows_a_seam_that_the_path_does_not(ran, saved, size):
    firmware, etm = ran("cortex-m7")
    whole = [count for offset, count in etm.syncs if size - 2048 <= offset < size]
    assert_same_path(path_of(saved(circular(etm.bytes[:size], 2048)[0]), "--elf", firmware.elf),
                     firmware.path[whole[0]:whole[-1]])


def test_a_seam_after_the_last_sync_point_is_found(ran, saved):
    firmware, etm = ran("cortex-m4")
    for size in 8040, 8064, 8072, 8100, 8112, 8136:
        info = decode_json("info", saved(circular(etm.bytes[:size], 2048)[0]),
                           "--elf", firmware.elf)
        assert "wraps at" in facts(info) and not {"wrong-code", "no-code"} & problems(info).keys()


def test_a_unit_that_starts_again_is_no_seam(ran, saved):
    firmware, etm = ran("cortex-m4")
    end = next(i for i in range(etm.syncs[6][1] + 99, len(etm.offsets))
               if etm.offsets[i] - etm.offsets[i - 1] > 1)
    arguments = saved(etm.bytes[:etm.offsets[end]] + etm.bytes), "--elf", firmware.elf
    assert_same_path(path_of(*arguments), firmware.path[:end] + firmware.path)
    assert "stale-trace" not in problems(decode_json("info", *arguments))


def test_a_debug_halt_marks_the_end_of_unframed_trace(ran, saved):
    firmware, etm = ran("cortex-m7")
    offset, count = etm.syncs[3]
    fresh = etm.bytes[:offset] + etm.DEBUG_HALT
    fresh += bytes([0x9b, *etm.long_address(firmware.path[count])])
    arguments = saved(fresh + etm.bytes[offset + 40:]), "--elf", firmware.elf
    assert_same_path(path_of(*arguments), firmware.path[:count])
    assert "a debug halt" in problems(decode_json("info", *arguments))["stale-trace"]


def test_a_flush_in_mid_run_is_no_seam(ran, saved):
    firmware, etm = ran("cortex-m4")
    cut = etm.offsets[len(etm.offsets) // 3]
    dump = saved(framed(etm.bytes[:cut]) + framed(etm.bytes[cut:]))
    assert_same_path(path_of(dump, "--elf", firmware.elf), firmware.path)
    assert "may be from earlier" in decode("calls", dump, "--elf", firmware.elf).stderr


def listing(dump, line, size=4, per_line=4, value="{:08x}", gap=" "):
    values = [value.format(int.from_bytes(dump[at:at + size], "little"))
              for at in range(0, len(dump), size)]
    return "".join(line.format(address=0x20010000 + size * i, offset=size * i,
                               values=gap.join(values[i:i + per_line]))
                   for i in range(0, len(values), per_line))


def tool(*command):
    return lambda dump: run(*command, input=dump, text=False).stdout


def printed_by_gdb(dump):
    """The real gdb prints it as an array, in which it shortens the zeros at the end."""
    words = struct.unpack(f"<{len(dump) // 4 + 64}I", dump + bytes(256))
    script = "set print elements unlimited\nset max-value-size unlimited\n"
    script += "p/x {" + ",".join(f"{word}U" for word in words) + "}\n"
    printed = run("gdb-multiarch", "-q", "-nx", "-ex", "set prompt", input=script).stdout
    assert "<repeats" in printed
    return printed


FORMS = {
    "reversed": lambda dump: b"".join(dump[at:at + 4][::-1] for at in range(0, len(dump), 4)),
    "openocd": lambda dump: "> mdw 0x20010000 1024\r\n" + listing(
        dump, "{address:#010x}: {values} \r\n", per_line=8) + "\r\n> ",
    "openocd-halfwords": lambda dump: listing(dump, "{address:#010x}: {values}\n", 2, 16, "{:04x}"),
    "openocd-register": lambda dump: listing(dump, "0xe0042010: {values} \n", per_line=1),
    "openocd-read-memory": lambda dump: listing(dump, "{values}\n", per_line=9999, value="{:#x}"),
    "gdb": lambda dump: "(gdb) x/1024xw &buffer\n" + listing(
        dump, "{address:#x} <buffer+{offset}>:\t{values}\n", value="{:#010x}", gap="\t"),
    "gdb-bytes": lambda dump: listing(dump, "{address:#x}:\t{values}\n", 1, 8, "{:#04x}", "\t"),
    "gdb-print": lambda dump: listing(dump, "${offset} = {values}\n", per_line=1, value="{:#x}"),
    "gdb-array": printed_by_gdb,
    "j-link": lambda dump: listing(dump, "{address:08X} = {values} \n", value="{:08X}"),
    "words": lambda dump: listing(dump, "{values}\n", per_line=1),
    "utf-16": lambda dump: listing(dump, "{address:#x}: {values}\r\n").encode("utf-16"),
    "stream": lambda dump: dump.hex("\n", -30),
    "od": lambda dump: tool("od", "-Ax", "-tx1")(dump + bytes(512)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dump_in_another_form_gives_the_same_path(ran, saved, form):
    firmware, etm = ran("cortex-m4")
    dump = saved(FORMS[form](framed(etm.bytes)))
    assert_same_path(path_of(dump, "--elf", firmware.elf), firmware.path)


@pytest.mark.parametrize("text, words", [
    ("0x1000: 00000000 00000000\n0x1010: 00000000\n", "dump.bin:2: the address is 0x1010"),
    ("0x1000:\t0x00000000\tCannot access memory\n", 'dump.bin:1: "Cannot" is not a value'),
    ("00000000\n0000OOOO\n00000000\n", "dump.bin:2: this line is not all values"),
    ("$1 = {0x11223344, 0x55667788...}\n", "dump.bin:1: gdb cut this array short"),
    ("$1 = {0x1 <repeats 4000000000 times>}\n", "dump.bin:1: with its repeats"),
    ("00000000 01 02 03 04\n*\nc0000000 01 02 03 04\n", "dump.bin:3: with its repeats"),
    (":0400000000000000FD\n:00000001FF\n", "dump.bin:1: not an Intel HEX record: its checksum"),
    (":0400000000000000FC\n", "no end record"),
])
def test_a_faulty_listing_is_refused_by_its_line(saved, text, words):
    assert words in decode("info", saved(text), status=1).stderr


@pytest.mark.parametrize("option, value, status, words", [
    ("--core", "cortex-m0+", 2, "no ETM"), ("--core", "stm32", 2, "Cortex-M55"),
    ("--wrap-at", "end", 2, "write pointer"), ("--wrap-at", "0x20010000", 1, "subtract"),
])
def test_an_option_that_cannot_be_used_is_refused(ran, saved, option, value, status, words):
    assert words in decode(saved(ran("cortex-m4")[1].bytes), option, value, status=status).stderr


def test_an_arm_ds_dump_is_read(ran, saved, tmp_path):
    firmware, etm = ran("cortex-m4")
    saved(etm.bytes, "ETM_0.bin")
    saved("[trace]\r\nmetadata=trace.ini\r\nbuffer0=ETM_0.bin\r\n", "contents.ini")
    saved("[trace_2]\nname=ETM\nformat=ETM3.5\ncore=Cortex-M4\nETMCR(0x0)=0x800\n"
          "ETMIDR(0x79)=0x4114F250\nETMCCER(0x7A)=0x18541800\n[trace_1]\nname=ITM\nformat=ITM\n"
          "[buffer0]\nformat=source_data\nsources=trace_2\n[timestamp]\nfrequency=1000\n",
          "trace.ini")
    assert_same_path(path_of(tmp_path, "--elf", firmware.elf), firmware.path)
    info = decode_json("info", tmp_path / "contents.ini", "--elf", firmware.elf)
    assert (info["problems"], [source["id"] for source in info["sources"]]) == ([], [2])


# ---- The code ----

@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7"])
@pytest.mark.parametrize("form", ["ihex", "binary"])
def test_the_code_may_be_a_flash_image(ran, saved, tmp_path, core, form):
    firmware, etm = ran(core)
    run("arm-none-eabi-objcopy", "-O", form, firmware.elf, tmp_path / "image")
    assert_same_path(path_of(saved(etm.bytes), "--elf", tmp_path / "image"), firmware.path)


def test_with_no_code_the_advice_is_for_firmware(ran, saved):
    found = problems(decode_json("info", saved(framed(ran("cortex-m4")[1].bytes)), status=1))
    assert "Give firmware with --elf" in found["no-code"] and "kernel" not in found["no-code"]


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m7"])
def test_another_build_gives_no_fiction(ran, saved, tmp_path, core):
    elf = build(tmp_path / "other", core, "-DOTHER_BUILD")
    info = decode_json("info", saved(framed(ran(core)[1].bytes)), "--elf", elf, status=(1, 3))
    assert info["instructions"] == 0 and "wrong-code" in problems(info)
