"""How long a commit waits for company, on a clock that moves only when it sleeps."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from interlock_core.store import gathering


class Commits:
    def __init__(self):
        self.ms, self.gathering, self._arriving = 1000, gathering.Gathering(), iter(())

    async def sleep(self, seconds):
        if seconds:
            self.ms += round(seconds * 1000)
            self.gathering.waiting.update(next(self._arriving, {}))

    def commit(self, at_first, *each_millisecond):
        """Gives how many writes shared it, and for how many milliseconds it waited."""
        began, self._arriving = self.ms, iter(each_millisecond)
        self.gathering.waiting.update(at_first)
        asyncio.run(self.gathering.wait())
        taken = Counter(self.gathering.waiting)
        self.gathering.note_commit(taken.elements(), others_wait=False)
        return taken.total(), self.ms - began


@pytest.fixture
def commits(monkeypatch):
    made = Commits()
    monkeypatch.setattr(gathering, "time", SimpleNamespace(monotonic=lambda: made.ms / 1000))
    monkeypatch.setattr(gathering, "asyncio", SimpleNamespace(sleep=made.sleep))
    return made


def test_a_batch_that_comes_back_bit_by_bit_stays_whole(commits):
    assert commits.commit({"admit": 30}) == (30, 0)
    assert commits.commit({"admit": 3}, *[{"admit": 9}] * 5) == (30, 3)


def test_a_few_callers_by_themselves_never_wait(commits):
    for count in (1, 1, 4, 1, 3, 4):
        assert commits.commit({"admit": count}, {"admit": 1}) == (count, 0)


def test_a_batch_that_lacks_only_a_few_goes_at_once(commits):
    commits.commit({"admit": 32})
    assert commits.commit({"admit": 30}) == (30, 0)


@pytest.mark.parametrize("arriving", [{}, {"admit": 1}])
def test_no_crowd_makes_a_write_wait_over_six_milliseconds(commits, arriving):
    commits.commit({"admit": 512})
    assert commits.commit({"admit": 1}, *[arriving] * 100)[1] == 6


def test_a_kind_that_comes_singly_ends_the_wait(commits):
    commits.commit({"admit": 32})
    assert commits.commit({"admit": 1, "claim": 1}) == (2, 0)
    assert commits.commit({"admit": 1}, {"claim": 1}) == (2, 1)


def test_a_crowd_that_has_left_is_soon_forgotten(commits):
    commits.commit({"admit": 32})
    waits = [commits.commit({"admit": 1})[1] for _ in range(100)]
    assert 0 < sum(waits) < 260
    assert waits[-1] == 0
