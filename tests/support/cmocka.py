"""Presents each case of a cmocka program as a pytest test."""
import re
import subprocess

import pytest

from support.programs import BUILD, ROOT, SANITIZER_REPORT

TIMEOUT = 300


class Case(pytest.Item):
    def __init__(self, *, verdict, output, **rest):
        super().__init__(**rest)
        self.verdict = verdict
        self.output = output

    def runtest(self):
        if self.verdict == "SKIPPED":
            pytest.skip(self.output.strip())
        if self.verdict != "OK":
            pytest.fail(self.output, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class Program(pytest.File):
    """cmocka cannot list its cases, so the program runs while it is collected."""

    def collect(self):
        try:
            done = subprocess.run([BUILD / "tests" / self.path.stem], cwd=ROOT, timeout=TIMEOUT,
                                  stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                  stderr=subprocess.STDOUT, text=True, errors="backslashreplace")
        except (OSError, subprocess.TimeoutExpired) as error:
            yield self.failure(f"{error}\n`make unit-tests` builds the unit tests")
            return
        cases = [self.case(part) for part in done.stdout.split("[ RUN      ] ")[1:]]
        yield from cases
        explained = any(case.verdict == "FAILED" for case in cases)
        unclean = done.returncode != 0 or SANITIZER_REPORT.search(done.stdout)
        if not cases or (unclean and not explained):
            yield self.failure(f"exit status {done.returncode}\n{done.stdout}")

    def case(self, part):
        name, _, output = part.partition("\n")
        verdict = re.search(rf"\[ +(OK|FAILED|SKIPPED) +\] {re.escape(name)}$", output, re.M)
        return Case.from_parent(self, name=name, verdict=verdict[1] if verdict else "FAILED",
                                output=output[:verdict.start()] if verdict else output)

    def failure(self, output):
        return Case.from_parent(self, name="ends cleanly", verdict="FAILED", output=output)
