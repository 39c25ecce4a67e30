import pytest

from tests.faults.checker import violations
from tests.faults.run import run
from tests.faults.summary import unexercised


@pytest.mark.timeout(600)
def test_the_promises_hold_while_each_part_suffers_each_fault(tmp_path):
    outcome = run(
        tmp_path, seed=1, actions=3000, faults=20, callers=96, longest=2, delay=1, say=print
    )

    assert violations(outcome.history) == {}
    assert unexercised(outcome.history) == []
    assert len(outcome.faults) == 20, "each kind of fault"
    assert outcome.history.codes[0], "some calls were cut off"
