"""The HTML report and the timeline export, in headless Chromium."""
import collections
import json
import os
import shutil

import pytest

from support.programs import decode, decode_json
from support.stacks import HOSTILE, profile, snapshot

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
           --disable-component-update --disable-sync --window-size=1400,1100""".split()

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


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser, path, *words):
        decode("export", "--to", "html", "-o", path, *words)
        self.browser, self.path = browser, path
        browser.get(path.as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def named(self, selector, text):
        elements = self.browser.find_elements("css selector", selector)
        return elements[self.texts(selector).index(text)]

    def drawing(self):
        return self.browser.execute_script("return document.querySelector('#ruler').toDataURL()")


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path / "report.html", snapshot("user"))
    assert browser.get_log("browser") == []


def test_summary_needs_nothing_else(page):
    total = decode_json("info", snapshot("user"))["instructions"]
    assert f"{total:,}" in page.find("#figures").text
    assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_hostile_name_stays_text_and_leads_to_its_code(page):
    page.named("#functions td button", HOSTILE).click()
    assert page.find("#code-title").text.startswith(HOSTILE)
    assert "20,000" in page.texts("#code td")
    assert any("sink++" in line for line in page.texts("#code .source"))
    assert HOSTILE in page.texts("#flame .frame") and page.texts("b") == []


def test_the_flame_graph_zooms(page):
    width = page.find("#flame").size["width"]
    assert page.named(".frame", HOSTILE).size["width"] < width / 2
    page.named(".frame", HOSTILE).click()
    assert page.named(".frame", HOSTILE).size["width"] == width
    assert "step" not in page.texts(".frame") and "main" in page.texts(".frame")
    page.find("#flame-reset").click()
    assert "step" in page.texts(".frame")


def test_the_table_sorts_and_searches(page):
    def column(number):
        return page.texts(f"#functions td:nth-child({number})")

    assert column(1)[0] == next(iter(profile(snapshot("user"))))
    for descending in True, False:
        page.named("#functions th", "calls").click()
        counts = [int(text.replace(",", "")) for text in column(4)]
        assert counts == sorted(counts, reverse=descending) and counts[0] != counts[-1]
    page.find("#search").send_keys("FIBO")
    assert (column(1), column(4)) == (["fibonacci"], ["177"])


def test_the_timeline_has_a_lane_for_each_thread_and_zooms(page):
    assert len(page.texts(".lane h3")) == 4 and "Estimated" in page.find("#axis").text
    whole = page.drawing()
    page.find("#timeline-in").click()
    assert page.drawing() != whole
    page.find("#timeline-reset").click()
    assert page.drawing() == whole


def test_light_and_dark(page):
    before = page.find("body").value_of_css_property("background-color")
    page.find("#theme").click()
    assert page.find("body").value_of_css_property("background-color") != before


def test_a_long_trace_gives_a_small_page_that_says_what_it_left_out(browser, tmp_path):
    page = Page(browser, tmp_path / "report.html", snapshot("long"))
    assert page.path.stat().st_size < 3e6
    assert "Timeline:" in page.find("#omitted").text


def test_problems_are_shown(browser, tmp_path, corpus):
    page = Page(browser, tmp_path / "report.html", corpus / "snapshots/juno-uname-002")
    assert "no-code" in page.texts("#problems code")
    assert browser.get_log("browser") == []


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


def test_the_timeline_says_what_its_axis_is(corpus):
    timed = timeline(snapshot("user"))
    nap, = [event for event in timed["traceEvents"] if event["name"] == "nap"]
    assert nap["dur"] >= 50000 and "Estimated" in timed["otherData"]["time"]
    assert "no timestamps" in timeline(corpus / "snapshots/csal-juno")["otherData"]["time"]
