"""cs-capture --host, through the real ssh. One boot runs all the captures; the tests read them.

CST_SLOW=1 adds a link that falls silent, which takes half a minute to notice.
"""
import json
import os
import re
import signal
import subprocess
from types import SimpleNamespace

import pytest

from support import board
from support.captures import FLOOD, PRELUDE
from support.paths import assert_same_path
from support.programs import BUILD, ROOT, capture, decode, decode_json, run
from support.record import Record
from support.ssh_board import SshBoard, await_true

pytestmark = pytest.mark.tooling

SORT = board.Program("examples/sort.c", "-O1", "-fno-inline")
SMALL = ["--user", "--cpu", "1", "--buffer-size", "256K"]
ODD_WORDS = ["two words", "", "'\"", "$(echo no) `echo no` *", "a\nb\\", "é", "--host", "a,b"]
HOWTO, = re.findall(r"<!-- run: ssh -->\n```sh\n(.*?)```", (ROOT / "HOWTO.md").read_text(), re.S)
DROPS = {"cut": signal.SIGKILL, **({"silent": signal.SIGSTOP} if "CST_SLOW" in os.environ else {})}


class Desk:
    def __init__(self, juno):
        self.juno, self.folder = juno, juno.place / "desk"
        self.folder.mkdir()

    def capture(self, *arguments, **options):
        return capture("--host", "juno", *arguments, env=self.juno.env, cwd=self.folder,
                       timeout=300, status=None, **options)

    def start(self, *arguments, **env):
        return subprocess.Popen(
            [BUILD / "bin/cs-capture", "--host", "root@juno", *arguments], cwd=self.folder,
            env={**os.environ, **self.juno.env, **env}, text=True, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def drains_arrived(self, name):
        """Of the interim snapshots that are here whole."""
        for path in self.folder.glob(f"{name}.partial-*/recording.json"):
            try:
                buffer, = json.loads(path.read_text())["buffers"].values()
                trace, = path.parent.glob("*.bin")
                if trace.stat().st_size == buffer["file_size"]:
                    return len(buffer["segments"])
            except (OSError, ValueError):  # it is on its way in, or out
                pass
        return 0

    def start_long_run(self, name, **env):
        """Returns once a later interim snapshot has replaced the first. A line makes it go on."""
        process = self.start(*SMALL, "--lossless", "-o", name, "--", "sh", "-c",
                             "./flood 3000 20; read line; ./flood 1000", **env)
        await_true(lambda: self.drains_arrived(name) > 3 or process.poll() is not None, "trace")
        return process


def finish(process, text=""):
    stdout, stderr = process.communicate(text, timeout=300)
    return SimpleNamespace(returncode=process.returncode, stdout=stdout, stderr=stderr)


def run_scenes(juno, desk):
    seen = SimpleNamespace(folder=desk.folder, drops={})
    state = PRELUDE + "state; pidof cs-capture flood; ls -d /tmp/cs-snap* /run/cs-snap*; true"
    seen.howto = run("sh", "-ec", HOWTO, env=juno.env, cwd=desk.folder, timeout=300)
    seen.before = juno.shell(state)

    seen.typed = desk.capture(
        *SMALL, "--exit-status", "--run-as", "lab", "-o", "typed.tar.zst", "--", "sh", "-c",
        'printf "[%s]" "$@"; cat; echo $(id -u) $(id -G) $USER $HOME >&2; exit 7',
        "sh", *ODD_WORDS, input="x" * 100000)
    seen.refused = desk.capture("--cpu", "9", "-o", "refused", "true")

    process = desk.start(*SMALL, "--ready-file", "ready", "--exit-status", "-o", "stopped", "--",
                         "sleep", "300")
    await_true(lambda: (desk.folder / "ready").exists() or process.poll() is not None, "tracing")
    process.send_signal(signal.SIGUSR1)
    await_true(lambda: (desk.folder / "stopped.1").exists() or process.poll() is not None, "USR1")
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    seen.stopped = finish(process)

    process = desk.start_long_run("long")
    await_true(lambda: process.poll() is not None or juno.shell(
        "stat -c '%b * 512 < %s' /*/cs-snapshot*/*.bin | bc") == "1\n", "the board to free room")
    seen.long = finish(process, "\n")

    for name, blow in DROPS.items():
        process = desk.start_long_run(name, SSH_OPTIONS="-S none")
        os.kill(int((juno.place / "ssh.pid").read_text()), blow)
        process.wait(timeout=300)
        seen.drops[name] = finish(process)
        await_true(lambda: not juno.shell("pidof cs-capture; true"), "the board to give up")
        seen.drops[name].after = juno.shell(state)
    return seen


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    board.require_board()
    if not board.FEATURES["a network driver"]:
        pytest.skip("this kernel lacks a network driver")
    juno = SshBoard(tmp_path_factory.mktemp("ssh"), {"sort": SORT, "flood": FLOOD})
    with juno.running():
        seen = run_scenes(juno, Desk(juno))
    seen.record = Record(juno.share / "record")
    return seen


def listed_and_ran(seen, name, program, status=0):
    """For the first process that ran `program`, from its exec on."""
    path = seen.folder / name
    tid = next(thread["tid"] for thread in decode_json("info", path, status=status)["threads"]
               if thread["comm"] == program and thread["captured"])
    lines = decode(path, "--user", "--tid", tid, "-F", "addr", status=status).stdout.split()
    return [int(line, 16) for line in lines], seen.record.addresses(tid=tid, el=0)


def test_the_howto_captures_from_the_desk_what_the_board_ran(seen):
    assert re.search(r"quick_sort\+0x\w+ .* bl +partition", seen.howto.stdout)
    assert_same_path(*listed_and_ran(seen, "first", "sort"))


def test_the_program_is_sent_once(seen):
    assert seen.howto.stderr.count("sending cs-capture") == 1
    assert "sending" not in seen.typed.stderr


def test_arguments_input_output_and_status_pass_through(seen):
    assert seen.typed.stdout == "".join(f"[{word}]" for word in ODD_WORDS) + "x" * 100000
    assert "1000 1000 lab /tmp\n" in seen.typed.stderr
    assert seen.typed.returncode == 7
    assert decode_json("info", seen.folder / "typed.tar.zst")["exit_status"] == 7


def test_a_refusal_on_the_board_is_told_here_and_leaves_nothing(seen):
    assert seen.refused.returncode == 1 and "CPU 9" in seen.refused.stderr
    assert not [*seen.folder.glob("refused*"), *seen.folder.glob("*.partial-*")]


def test_ctrl_c_reaches_the_command_and_the_snapshots_arrive(seen):
    assert seen.stopped.returncode == 128 + signal.SIGINT, seen.stopped.stderr
    assert decode_json("info", seen.folder / "stopped")["exit_signal"] == signal.SIGINT
    facts = decode_json("info", seen.folder / "stopped.1", status=None)["facts"]
    assert {"name": "ended by", "value": "SIGUSR1"} in facts


def test_a_long_run_streams_back_whole(seen):
    assert seen.long.returncode == 0, seen.long.stderr
    assert not decode_json("info", seen.folder / "long")["problems"]
    assert_same_path(*listed_and_ran(seen, "long", "flood"))


@pytest.mark.parametrize("name", DROPS)
def test_after_a_dropped_link_the_board_is_as_it_was_and_what_arrived_decodes(seen, name):
    drop = seen.drops[name]
    assert drop.returncode == 1 and "the link to root@juno dropped" in drop.stderr
    assert drop.after == seen.before
    listed, ran = listed_and_ran(seen, name, "flood", status=3)
    assert len(listed) > 100000
    assert_same_path(listed, ran[:len(listed)])
    assert "link to the board dropped" in decode("info", seen.folder / name, status=3).stdout


def with_program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"env": {"PATH": f"{folder}:{os.environ['PATH']}"}, "cwd": folder}


@pytest.mark.parametrize("ssh, message", [
    ("exit 255", "cannot log in to juno"),
    ("echo Welcome; echo 'cs-toolkit: riscv64'", 'of type "riscv64"'),
    ("echo 'cs-toolkit: armv7l'; read line; echo 'cs-toolkit: full'", "no place to run"),
    (r"echo 'cs-toolkit: armv7l'; read line; echo 'cs-toolkit: ready'; echo noise", "dropped"),
    # A final snapshot, and a file in it.
    (r"echo 'cs-toolkit: armv7l'; read line; printf 'cs-toolkit: ready\n\15\0\0\0\17\4\0\0../x'",
     "../x would lie outside"),
])
def test_a_login_that_goes_wrong_is_explained_and_leaves_nothing(tmp_path, ssh, message):
    board.armhf_capture()
    said = capture("--host", "juno", "true", status=1, **with_program(tmp_path, "ssh", ssh)).stderr
    assert message in said and os.listdir(tmp_path) == ["ssh"]


@pytest.mark.parametrize("script, arguments", [("juno", ["run.tar.zst"]),
                                               ("whale2", ["lab", "main"])])
def test_the_lab_scripts_take_a_host(tmp_path, script, arguments):
    run(ROOT / f"examples/{script}-lab.sh", "--host", "root@board", *arguments, "./sort",
        **with_program(tmp_path, "cs-capture", 'echo "$1" >> calls'))
    assert (tmp_path / "calls").read_text().split() == ["--host=root@board"] * 2
