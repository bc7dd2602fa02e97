"""A selection means the same in every command, and --last and --until find how it got there."""
import collections
import re

import pytest

from support.programs import ROOT, decode, decode_json, events
from support.stacks import SOURCE, folded, profile, snapshot


def listed(*words, fields="sym"):
    return decode("list", "-F", fields, *words).stdout.splitlines()


def functions(*words):
    return [line.strip().split("+0x")[0] for line in listed(*words)]


def last_stack(*words):
    """The innermost frame first."""
    text = decode("list", *words).stdout.split("call stack of")[-1]
    return re.findall(r"^  #\d+ +(\S+?)(?:\+0x\w+)?(?: |$)", text, re.MULTILINE)


def thread_rows(name):
    return decode_json("profile", snapshot(name), "--by", "thread")["rows"]


@pytest.mark.parametrize("selection", [
    "--user", "--function fibonacci", "--function leaf --function step", "--within signals",
    "--within nap --kernel", "--last 100", "--last 7 --user", "--until tail_last --user",
])
def test_every_command_counts_the_same_instructions(selection):
    words = [snapshot("whole"), *selection.split()]
    total = decode_json("info", *words)["instructions"]
    assert total == len(listed(*words, fields="addr"))
    assert total == sum(event["count"] for event in events(*words) if event["type"] == "range")
    assert total == sum(row["instructions"] for row in decode_json("profile", *words)["rows"])
    assert total == sum(folded(*words).values())
    assert total == sum(record["instructions"] for record in decode_json("calls", *words)["calls"]
                        if record["type"] == "return" and record["depth"] == 0)


def test_user_and_kernel_divide_the_trace():
    def count(*words):
        return decode_json("info", snapshot("whole"), *words)["instructions"]

    assert count("--user") + count("--kernel") == count() == count("--user", "--kernel")
    assert count("--all") > count()
    assert not [address for address in listed(snapshot("whole"), "--user", fields="addr")
                if int(address, 16) >> 63]


def test_a_command_starts_at_its_first_user_instruction():
    def first_range(name):
        return next(event for event in events(snapshot(name), "--until", "main")
                    if event["type"] == "range")

    whole, user = (int(first_range(name)["start"], 16) for name in ("whole", "user"))
    assert whole >> 63 == 0 and whole % 4096 == user % 4096


def test_function_and_within():
    rows = profile(snapshot("user"))
    assert set(functions(snapshot("user"), "--function", "tail_last")) == {"tail_last"}
    assert profile(snapshot("user"), "--function", "fibonacci") == {"fibonacci": rows["fibonacci"]}
    assert functions(snapshot("user"), "--within", "tail_last").count("leaf") * 2 == \
        rows["leaf"]["instructions"]
    assert len(listed(snapshot("user"), "--within", "signals")) == rows["signals"]["inclusive"]


def test_threads():
    rows = thread_rows("user")
    assert len(rows) == 4
    for row in rows:
        assert decode_json("info", snapshot("user"), "--tid", row["tid"])["instructions"] == \
            row["instructions"]
    assert decode_json("info", snapshot("user"), "--pid", rows[0]["pid"])["instructions"] == \
        sum(row["instructions"] for row in rows)


@pytest.mark.parametrize("selection, message", [
    ("--pid 999999", r"The trace has .*stacks \d+"),
    ("--kernel", "all user code"),
    ("--function crash_inner", "crash_inner does not run"),
    ("--function crash_iner", "No function is called crash_iner"),
    ("--until crash_inner", "never reach"),
    ("--until crash_iner", "no function has that name"),
])
def test_a_selection_that_matches_nothing_says_why(selection, message):
    result = decode("profile", snapshot("user"), *selection.split(), status=1)
    assert re.search(message, result.stderr) and not result.stdout


def test_loss_is_never_filtered_away(corpus):
    def overflows(*words):
        found = events(corpus / "snapshots/juno-uname-002", *words)
        return sum(event.get("reason") == "overflow" for event in found)

    assert overflows("--user") == overflows("--function", "calloc") == overflows() > 0


def test_trace_without_levels_refuses_to_guess(corpus):
    result = decode("profile", corpus / "snapshots/TC2", "--user", status=1)
    assert "does not say at which privilege level" in result.stderr


@pytest.mark.parametrize("count", [1, 3, 1000, 10 ** 9])
def test_last_gives_exactly_the_end_of_each_thread(count):
    def by_thread(*words):
        lines = collections.defaultdict(list)
        for line in listed(snapshot("user"), *words, fields="tid,addr"):
            lines[line.split()[0]].append(line)
        return lines

    assert by_thread("--last", count) == {tid: lines[-count:] for tid, lines in by_thread().items()}


@pytest.mark.parametrize("words", [
    ("crash-user",), ("crash-user", "--until", "fault"), ("crash-whole", "--until", "fault"),
    ("crash-whole", "--user"), ("wrapped",), ("long",),
])
def test_the_stack_of_a_crash(words):
    words = [snapshot(words[0]), *words[1:], "--last", "5"]
    assert last_stack(*words)[:3] == ["crash_inner", "crash_outer", "main"]
    assert functions(*words, "--user")[-1] == "crash_inner"


def test_a_crash_names_the_line_that_faulted():
    text = decode("list", snapshot("crash-user"), "--last", "5").stdout
    line = int(re.search(r"#0 +crash_inner\+.* stacks\.c:(\d+)", text)[1])
    assert "*nowhere = 1" in (ROOT / SOURCE).read_text().splitlines()[line - 1]


def test_until_a_symbol_stops_before_its_first_instruction():
    words = [snapshot("user"), "--until", "leaf", "--last", "40"]
    whole = listed(snapshot("user"))
    first = next(i for i, line in enumerate(whole) if line.strip().startswith("leaf"))
    assert listed(*words) == whole[first - 40:first]
    assert last_stack(*words)[:4] == ["tail_last", "tail_middle", "tail_first", "main"]


def test_until_exception_stops_at_the_first():
    kinds = [event["type"] for event in events(snapshot("user"), "--until", "exception")]
    assert kinds[kinds.index("range"):].count("exception") == 1 and kinds[-1] == "exception"


def test_last_reads_only_the_end_of_a_long_trace():
    words = [snapshot("long"), "--last", "50"]
    text = decode("list", *words).stdout
    assert "only the last" in text and "gap" not in text
    assert listed(*words) == listed(*words, "--from-start")
    assert last_stack(*words)[-1] == "[unknown]"
    assert "[unknown]" not in last_stack(*words, "--from-start")


def test_until_fault_finds_a_call_of_null_though_a_handler_ran_after_it():
    assert last_stack(snapshot("null"), "--last", "1")[0] == "_exit"
    assert last_stack(snapshot("null"), "--last", "1", "--until", "fault")[:3] == [
        "[unknown]", "call_nothing", "main"]


def test_an_overflowed_stack_is_shown_by_its_ends():
    stack = last_stack(snapshot("overflow"), "--last", "1")
    assert len(stack) == 200 and stack[0] == "overflow" and "main" in stack
    assert max(folded(snapshot("overflow")), key=len)[-2:] == ("overflow", "[more]")


@pytest.mark.parametrize("name", ["bugfix-exact-match", "trace_cov_a15", "001-ack_test"])
def test_last_is_the_end_of_the_listing_of_a_cpu(corpus, name):
    path = corpus / "snapshots" / name
    assert listed(path, "--last", "33", fields="addr") == listed(path, "--last", "99999",
                                                                 fields="addr")[-33:]
