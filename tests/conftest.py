"""Fixtures and reporting for all tests."""
import shutil

import pytest

from support import board, browser as chromium, cmocka
from support.perf_data import Spin
from support.programs import CORPUS


@pytest.fixture
def tmp_path(tmp_path, request):
    """pytest's own, but kept only after a failure: together they would take gigabytes."""
    failures = request.session.testsfailed
    yield tmp_path
    if request.session.testsfailed == failures:
        shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture(scope="session")
def corpus():
    """The folder of public captures, which is no part of the project."""
    if not CORPUS.is_dir():
        pytest.skip(f"no public captures in {CORPUS}; CST_CORPUS names their folder")
    return CORPUS


@pytest.fixture(scope="session")
def browser():
    yield from chromium.start()


@pytest.fixture(scope="module")
def symfs(tmp_path_factory):
    return tmp_path_factory.mktemp("symfs")


@pytest.fixture(scope="module")
def spin(symfs):
    return Spin(symfs / "spin", 3)


@pytest.fixture(scope="module")
def other(symfs):
    """Other code at the same address."""
    return Spin(symfs / "other", 5)


def pytest_addoption(parser):
    parser.addoption("--boot-only", action="store_true",
                     help="run the tests' jobs on the virtual board, and no test")


def pytest_runtestloop(session):
    if not session.config.option.boot_only:
        return None
    board.boot_all()
    return True


def pytest_collect_file(file_path, parent):
    if file_path.match("unit/test_*.c"):
        return cmocka.Program.from_parent(parent, path=file_path)
    return None


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    option = config.option
    if reporter is None or option.help or option.collectonly or option.boot_only:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    line = f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed"
    if skipped := count("skipped", "xfailed"):
        line += f", {skipped} skipped"
    reporter.write_line(line)
