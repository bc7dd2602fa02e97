"""Captures of programs/stacks.c, whose calls are known, and readers for the stack views."""
from support import board
from support.programs import decode, decode_json

HOSTILE = "</script><b>"
SOURCE = "tests/end-to-end/programs/stacks.c"

CAPTURES = board.Job("stacks", """
cs-capture -o user --user -- ./stacks
cs-capture -o whole --cpu 0-2 -- ./stacks
cs-capture -o static --user -- ./static.elf
cs-capture -o stripped --user -- ./stripped.elf
cs-capture -o kernel --kernel --cpu 0-2 -- ./static.elf
cs-capture -o crash-user --user -- ./stacks crash
cs-capture -o crash-whole --cpu 0 -- ./static.elf crash
cs-capture -o null --user -- ./stacks null
cs-capture -o overflow --user -- ./stacks overflow
cs-capture -o drained --user --lossless --buffer-size 1M -- ./stacks crash 30
cs-capture -o wrapped --user --buffer-size 64K --cpu 1 -- ./stacks crash 20
cs-capture -o long --user -- ./stacks crash 200
""", files={
    name: board.Program(SOURCE, "-D_GNU_SOURCE", "-O2", "-pthread", "-fexceptions", *flags)
    for name, flags in {"stacks": [], "static.elf": ["-static"],
                        "stripped.elf": ["-s"]}.items()}, timeout=400)


KPTI = board.Job("stacks-kpti", "cs-capture -o kpti --cpu 0-2 -- sh -c './stacks; true'",
                 files={"stacks": CAPTURES.files["stacks"]}, machine=board.JUNO_HOSTILE,
                 timeout=300)


def snapshot(name):
    return (KPTI if name == "kpti" else CAPTURES).result().folder / name


def profile(*words, **options):
    """Rows by name."""
    return {row["name"]: row for row in decode_json("profile", *words, **options)["rows"]}


def folded(*words, **options):
    """Instructions by call stack: a tuple of names, the thread's first."""
    lines = decode("export", "--to", "folded", "-o", "-", *words, **options).stdout.splitlines()
    pairs = [line.rsplit(" ", 1) for line in lines]
    return {tuple(stack.split(";")): int(count) for stack, count in pairs}
