"""Holds the stacks of `cs-decode calls` to the virtual board's record, at every instruction."""
import collections
import functools
import re
from typing import NamedTuple

from support.programs import decode, decode_json

UNKNOWN = "[unknown]"
PROBE_LENGTH = 200


class Verdict(NamedTuple):
    false: dict  # instructions by (our stack, the true one)
    instructions: int
    named: float  # the share of all true frames that we name


def plain(name):
    """The function of "function+0x10", or the file of code that has no symbols."""
    name = name.replace("(anonymous namespace)", "anonymous")
    while re.search("<[^<>]*>", name):
        name = re.sub("<[^<>]*>", "", name)
    if template := re.search(r"std::[\w:]+(?=\()", name):  # its return type may surround it
        return template[0]
    return re.sub(r"\(.*\)( const)?|\+0x\w+$", "", name).replace(";", ":")


def our_stacks(records, length):
    """For each instruction, a tuple of (name, by), the outermost first."""
    changes, open_calls = [], []
    for record in records:
        if record["type"] == "call":
            open_calls.append(record)
        elif record["type"] == "return":
            call = open_calls.pop()
            changes.append((call["position"], -record["instructions"], -len(changes), call))
    stacks, ends, stack = [], [], ()
    for start, minus_length, _, call in [*sorted(changes), (length, 0, 0, None)]:
        while ends and ends[-1] <= start:
            stacks += [stack] * (ends.pop() - len(stacks))
            stack = stack[:-1]
        stacks += [stack] * (start - len(stacks))
        if call:
            stack += ((plain(call["name"]), call["by"]),)
            ends.append(start - minus_length)
    return stacks


def frames_of(stack):
    """A function that has left by a tail call is not on the true stack."""
    names = []
    for name, by in stack:
        if by == "tail-call":
            names.pop()
        names.append(name)
    return names


def fits(ours, truth):
    """Our unknown frame stands for any number of frames, and a true "?" for any name."""
    for at, name in enumerate(ours):
        if name == UNKNOWN:
            return any(fits(ours[at + 1:], truth[end:]) for end in range(at, len(truth) + 1))
        if at == len(truth) or truth[at] not in (name, "?"):
            return False
    return len(ours) == len(truth)


def true_stacks(record, addresses, **selection):
    """For each listed instruction. Those that ran before, after or in missing code are left out."""
    listed = set(addresses)
    ran, stacks = zip(*(pair for pair in zip(record.addresses(**selection),
                                             record.stacks(**selection)) if pair[0] in listed))
    probe = tuple(addresses[:PROBE_LENGTH])
    first = next(at for at, address in enumerate(ran)
                 if address == probe[0] and ran[at:at + len(probe)] == probe)
    assert ran[first:first + len(addresses)] == tuple(addresses)
    return stacks[first:]


def judge(snapshot, record, *options, **selection):
    """`options` are for cs-decode, and `selection` picks the same instructions from the record."""
    words = {"status": (0, 3), "timeout": 300}
    listed, names = collections.defaultdict(list), {}
    for line in decode(snapshot, "-F", "tid,addr,sym", *options, **words).stdout.splitlines():
        tid, address, place = line.split(None, 2)
        listed[int(tid)].append(int(address, 16))
        names[int(address, 16)] = place
    calls = decode_json("calls", snapshot, *options, **words)["calls"]

    @functools.cache
    def name_of(address):
        """A revealed caller's call ran before the trace. "?" is code that was never listed."""
        return next((plain(names[at]) for at in (address, address + 4, address + 2)
                     if at in names), "?")

    pairs = collections.Counter()
    for tid, addresses in listed.items():
        truths = true_stacks(record, addresses, tid=tid, traced=True, **selection)
        ours = our_stacks([call for call in calls if call.get("tid") == tid], len(addresses))
        stacks = {id(stack): stack for stack in (*ours, *truths)}
        for (our, truth, name), count in collections.Counter(
                zip(map(id, ours), map(id, truths), map(name_of, addresses))).items():
            pairs[stacks[our], (*(name_of(frame.site) for frame in stacks[truth]), name)] += count

    false, named, frames = {}, 0, 0
    for (our, truth), count in pairs.items():
        if "__switch_to" in truth:  # the context ID changes some way ahead of SP
            continue
        names = frames_of(our)
        if not fits(names, truth):
            false[";".join(name for name, _ in our), ";".join(truth)] = count
        named += (len(names) - names.count(UNKNOWN)) * count
        frames += len(truth) * count
    return Verdict(false, sum(pairs.values()), named / frames)
