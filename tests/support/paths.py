"""The executed path, in forms that do not depend on where a decoder cuts its ranges."""
import hashlib
from collections import defaultdict


def join(ranges):
    """Joins each (start, end) to the one before it, where it starts at that one's end."""
    runs = []
    for start, end in ranges:
        if runs and runs[-1][1] == start:
            runs[-1] = (runs[-1][0], end)
        else:
            runs.append((start, end))
    return runs


def runs_of(events):
    """The joined (start, end) runs of the range events among `events`."""
    return join((int(event["start"], 16), int(event["end"], 16))
                for event in events if event["type"] == "range")


def path_hash(events):
    """The `path` of the corpus's expected answers, for the events of one source."""
    text = "".join("%x %x\n" % run for run in runs_of(events))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def by_source(events):
    """Splits events into {(buffer name, trace ID): events}."""
    sources = defaultdict(list)
    for event in events:
        sources[event["buffer"], event["id"]].append(event)
    return dict(sources)


def assert_same_path(got, expected):
    """Compares long lists of addresses or runs, and shows only where they part."""
    __tracebackhide__ = True
    assert expected, "the expected path is empty"
    if got == expected:
        return

    def show(steps):
        return " ".join("%x-%x" % step if isinstance(step, tuple) else "%x" % step
                        for step in steps[max(at - 3, 0):at + 4])

    at = next((i for i, pair in enumerate(zip(got, expected)) if pair[0] != pair[1]),
              min(len(got), len(expected)))
    raise AssertionError(f"paths of {len(got)} and {len(expected)} steps part at step {at}:\n"
                         f"     got {show(got)}\nexpected {show(expected)}")
