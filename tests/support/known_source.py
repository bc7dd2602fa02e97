"""The program whose lines the tests of the source views know."""
from support.programs import ROOT

SOURCE = ROOT / "tests/end-to-end/programs/coverage.c"


def tagged(tag):
    """The number of the line with that comment."""
    return SOURCE.read_text().split(f"/* {tag} */")[0].count("\n") + 1
