"""The timeline export, as Chromium reads it."""
import collections
import json

import pytest

from support.programs import decode
from support.stacks import HOSTILE, snapshot

# The parser behind the Performance panel of Chromium's developer tools.
PARSE_TIMELINE = """
const [events, done] = arguments;
import("./models/trace/trace.js").then(async trace => {
    const model = trace.TraceModel.Model.createWithAllHandlers();
    await model.parse(events);
    const parsed = model.parsedTrace(), stacks = [];
    const walk = (node, path) => {
        stacks.push([...path, node.entry.name]);
        node.children.forEach(child => walk(child, [...path, node.entry.name]));
    };
    for (const process of (parsed.data || parsed).Renderer.processes.values())
        for (const thread of process.threads.values())
            thread.tree.roots.forEach(root => walk(root, [thread.name]));
    done(stacks);
}).catch(error => done(String(error)));
"""


def timeline(*words):
    return json.loads(decode("export", "--to", "timeline", "-o", "-", *words).stdout)


def test_chromium_reads_the_timeline(browser):
    exported = timeline(snapshot("user"))["traceEvents"]
    browser.get("devtools://devtools/bundled/devtools_app.html")
    stacks = browser.execute_async_script(PARSE_TIMELINE, exported)
    browser.get_log("browser")
    assert isinstance(stacks, list), stacks
    ends = collections.Counter(tuple(stack[-2:]) for stack in stacks)
    assert (ends["worker", "step"], ends["main", "nap"], ends["main", HOSTILE]) == (23, 1, 1)
    assert sum(stack[-1] == "fibonacci" for stack in stacks) == 177
    assert {stack[0] for stack in stacks} == {"stacks"}


@pytest.mark.parametrize("name", ["user", "whole", "wrapped"])
def test_timeline_calls_nest(name):
    open_until = collections.defaultdict(list)
    spans = [(round(1000 * event["ts"]), -round(1000 * event["dur"]), event["tid"])
             for event in timeline(snapshot(name))["traceEvents"] if event["ph"] == "X"]
    assert spans
    for start, minus_length, tid in sorted(spans):
        ends = open_until[tid]
        while ends and ends[-1] <= start:
            ends.pop()
        assert not ends or start - minus_length <= ends[-1]
        ends.append(start - minus_length)


@pytest.mark.parametrize("name", ["user", "whole", "wrapped"])
def test_a_slice_ends_exactly_when_its_times_are_added_as_doubles(name):
    slices = [event for event in timeline(snapshot(name))["traceEvents"] if event["ph"] == "X"]
    assert slices
    for event in slices:
        end = round(1000 * event["ts"]) + round(1000 * event["dur"])
        assert event["ts"] + event["dur"] == end / 1000


def test_the_timeline_says_what_its_axis_is(corpus):
    timed = timeline(snapshot("user"))
    nap, = [event for event in timed["traceEvents"] if event["name"] == "nap"]
    assert nap["dur"] >= 50000 and "Estimated" in timed["otherData"]["time"]
    assert "no timestamps" in timeline(corpus / "snapshots/csal-juno")["otherData"]["time"]
