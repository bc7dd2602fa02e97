"""Dumps made with echo and dd on the virtual board, each decoded by one command."""
import pytest
from support import board, by_hand
from support.by_hand import in_program, true_path
from support.paths import assert_same_path
from support.programs import decode, decode_json
from support.raw_trace import problems

RECIPE = board.Job("raw-whale2-recipe", """
devices=/sys/bus/coresight/devices
echo 1 > $devices/tmc_etb0/enable_sink
cat > steps <<END
echo 1 > $devices/etm2/enable_source
taskset -c 2 ./program
echo 0 > $devices/etm2/enable_source
END
# The shell keeps off the traced CPU, or its own work could overwrite the program's.
taskset -c 0 board-record record sh -e steps
dd if=/dev/tmc_etb0 of=cstrace.bin
""", files={"program": by_hand.PROGRAM}, machine=board.WHALE2)
SETTINGS = by_hand.job("raw-whale2-settings", """
configure 5 mode=8001040; trace return-stack tmc_etb0 5 ./program
configure 5 mode=8000050; trace branch-broadcast tmc_etb0 5 ./program
configure 5 mode=8000860 cyc_threshold=10; trace cycle-counts tmc_etb0 5 ./program
""", board.WHALE2)


def listed(folder, dump):
    result = decode(folder / dump, "--board", "whale2", "--elf", folder / "program", "-F", "addr")
    return [int(line, 16) for line in result.stdout.split()]


def test_echo_and_dd_give_the_programs_path():
    result = RECIPE.result()
    path = listed(result.folder, "cstrace.bin")
    ran = [step for step in result.record().addresses(el=0, cpu=2) if in_program(step)]
    assert len(path) > 1000
    assert_same_path(path, ran[-len(path):])
    info = decode_json("info", result.folder / "cstrace.bin", "--board", "whale2",
                       "--elf", result.folder / "program")
    assert [source["cpu"] for source in info["sources"]] == [2]
    assert "assumed-registers" in problems(info) and "-k vmlinux" in problems(info)["no-code"]


@pytest.mark.parametrize("setting", ["return-stack", "branch-broadcast", "cycle-counts"])
def test_a_setting_is_found_and_the_path_is_true(setting):
    folder = SETTINGS.result().folder
    path = listed(folder, f"{setting}/trace.bin")
    assert len(path) > 1000
    assert_same_path(path, true_path()[-len(path):])
    info = decode_json("info", folder / setting / "trace.bin", "--board", "whale2",
                       "--elf", folder / "program")
    shown = {fact["name"]: fact["value"] for fact in info["facts"]}["settings that are on"]
    assert set(shown.split(", ")) - {"context-ids", "timestamps"} == {setting}
