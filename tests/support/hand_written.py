"""A tiny snapshot to edit: CPU 2 goes twice round the three instructions at 0x400000."""
import shutil

import pytest

from support.programs import ROOT, decode, decode_json

FIXTURES = ROOT / "tests/fixtures"
LOOP = ["400000", "400004", "400008"] * 2


@pytest.fixture(name="snapshot")
def hand_written_snapshot(tmp_path):
    return shutil.copytree(FIXTURES / "hand-written", tmp_path / "snapshot")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def column(field, *arguments, **options):
    return decode("list", "-F", field, *arguments, **options).stdout.split()


def problems(*arguments, **options):
    """{code: its messages}"""
    found = {}
    for problem in decode_json("info", *arguments, **options)["problems"]:
        found[problem["code"]] = found.get(problem["code"], "") + problem["message"]
    return found
