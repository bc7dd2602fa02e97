"""The expected lines of tests/traces/ come from the architecture's rules."""
import pytest
from support.programs import ROOT
from support.text_traces import TextTrace


@pytest.mark.parametrize("path", sorted((ROOT / "tests/traces").glob("*.trace")),
                         ids=lambda path: path.stem)
def test_trace_gives_its_expected_lines(path, tmp_path):
    trace = TextTrace(path.read_text(), tmp_path)
    assert trace.decoded() == trace.lines["expect"]
