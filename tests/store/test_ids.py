"""Ids are ULIDs, by the library's own reading, with all 80 of their random bits."""

import pytest
from ulid import ULID

from interlock_core.models.action import ACTION_ID, first_id_at, new_id, new_ulid


@pytest.mark.parametrize("now", [0, 1, 1_798_761_600_123, 2**48 - 1])
def test_an_id_holds_its_time_and_sorts_by_it(now):
    made = new_id(now)
    assert ACTION_ID.fullmatch(made)
    assert ULID.from_str(made.removeprefix("DEC-")).milliseconds == now
    assert first_id_at(now) == f"DEC-{ULID.from_bytes(now.to_bytes(6) + bytes(10))}"
    assert new_id(max(now - 1, 0))[:14] <= first_id_at(now) <= made


def test_each_random_place_takes_every_symbol():
    made = [new_ulid(5)[10:] for _ in range(2000)]
    assert len(set(made)) == len(made)
    assert [len(set(place)) for place in zip(*made, strict=True)] == [32] * 16
