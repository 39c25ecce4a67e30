import pytest

from tests.faults.checker import violations
from tests.faults.run import run


@pytest.mark.timeout(600)
def test_the_promises_hold_while_each_part_is_killed_frozen_and_cut_off(tmp_path):
    outcome = run(tmp_path, seed=1, actions=3000, faults=15, callers=96, say=print)

    assert violations(outcome.history) == {}
    assert len(outcome.faults) == 15, "each of three harms to each of five kinds of part"
    assert {"executed", "denied"} <= set(outcome.history.stored.values())
    assert outcome.history.codes[0], "some calls were cut off"
