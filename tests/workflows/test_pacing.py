"""When a worker takes up its queued actions and reports on them, on a clock that tests move."""

import asyncio
from types import SimpleNamespace

import pytest

from benchmarks.load import load
from benchmarks.refunds import check_effects, refunds, running
from interlock_core.store import gathering
from interlock_worker import pacing, registration


class Worker:
    def __init__(self):
        self.seconds, self._under_way = 1000.0, 0
        self._pacing = pacing.Pacing(lambda: self._under_way)

    def takes(self, queued, *, after_ms=0, under_way=0):
        self.seconds += after_ms / 1000
        self._under_way = under_way
        return self._pacing.take(queued)

    async def sleep(self, seconds):
        self.seconds += seconds


@pytest.fixture
def worker(monkeypatch):
    made = Worker()
    for module in (gathering, pacing, registration):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: made.seconds))
    monkeypatch.setattr(registration, "asyncio", SimpleNamespace(sleep=made.sleep))
    return made


def test_without_a_crowd_nothing_is_held(worker):
    sizes = [1, 16, 1, 23, 2]
    assert [worker.takes(count, after_ms=1) for count in sizes] == sizes


def test_a_few_between_full_batches_go_with_the_next(worker):
    assert worker.takes(32) == 32
    for _ in range(3):
        assert worker.takes(3, after_ms=10) == 0
        assert worker.takes(3, after_ms=20) == 0
        assert worker.takes(3 + 29) == 32


def test_once_a_crowd_has_gone_only_one_caller_waits_for_it(worker):
    worker.takes(32)
    assert [worker.takes(1, after_ms=ms) for ms in (1, 24, 2, 1)] == [0, 0, 1, 1]


def test_a_crowd_of_a_moment_ago_holds_nobody(worker):
    worker.takes(32)
    assert worker.takes(1, after_ms=251) == 1


@pytest.mark.parametrize(
    ("queued", "under_way", "taken"),
    [(64, 0, 32), (56, 8, 28), (500, 0, 250), (48, 0, 24), (47, 0, 47), (64, 32, 64)],
)
def test_only_a_large_batch_that_is_most_of_the_load_is_cut(worker, queued, under_way, taken):
    assert worker.takes(queued, under_way=under_way) == taken


@pytest.mark.parametrize("queued", [43, 48, 49, 55, 500])
def test_what_a_cut_leaves_is_taken_whole_and_not_held(worker, queued):
    rest = queued - (first := worker.takes(queued))
    assert not rest or worker.takes(rest, after_ms=5, under_way=first) == rest


def test_holding_a_steady_stream_does_not_keep_itself_going(worker):
    worker.takes(24)
    queued, left = 0, []
    for _ in range(200):
        queued += 3
        queued -= worker.takes(queued, after_ms=2)
        left.append(queued)
    assert any(left[:125])
    assert not any(left[125:])


def test_steps_that_end_within_a_tick_report_at_its_end(worker):
    def reports_at(ends_at):
        worker.seconds = ends_at
        asyncio.run(registration._ending_with_others(lambda _: worker.sleep(0), []))
        return worker.seconds

    assert [reports_at(end) for end in (7.01, 7.09, 7.11)] == pytest.approx([7.1, 7.1, 7.2])


def test_no_action_of_a_crowd_or_after_one_is_left_to_the_sweep():
    with running(lambda _: '[worker]\noverdue_after = "10m"\n') as (project, target):
        requests = refunds(project.agent().token)
        runs = [
            load(project.url, requests, callers=callers, count=count).expect("executed")
            for callers, count in ((100, 301), (1, 3), (45, 91))
        ]
        assert check_effects(target, runs) == 395
