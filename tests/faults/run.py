"""The seeded run: mixed load on a cluster, while each part is killed, frozen and cut off."""

import itertools
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from tests.faults import harms
from tests.faults.history import History, history_of, unsettled
from tests.faults.traffic import Traffic
from tests.faults.wired import wired
from tests.harness import eventually

_LONGEST_STALL_SECONDS = 90


class Mix(NamedTuple):
    faults: list
    lease: str | None = None
    worker_freezes_longer_by: float = 0


MIXES = {
    "all": Mix(harms.EVERY_FAULT),
    # A frozen worker may hold the store's lock for 5 s. Then the other takes over its claims, and
    # it comes back to act on them.
    "takeover": Mix(harms.CRASHES, lease="2s", worker_freezes_longer_by=7),
}


class Outcome(NamedTuple):
    history: History
    faults: Counter  # (kind of part, harm) -> how many
    lost_commits: int  # whose answers a link dropped
    load_seconds: float
    settle_seconds: float


def plan(parts, seed, mix, longest):
    """Every fault of the mix, in a shuffled order, again and again."""
    chance = random.Random(seed)
    while True:
        for harm, kind in chance.sample(mix.faults, len(mix.faults)):
            part, seconds = chance.choice(parts[kind]), 0.1 + longest * chance.random() ** 2
            if (harm, kind) == ("freeze", "worker"):
                seconds += mix.worker_freezes_longer_by
            links = chance.choice([part.links, [chance.choice(part.links)]])
            lose = chance.choice(["everything", "answers"])
            yield harms.Fault(harm, kind, part, seconds, lose, links)


def run(
    folder,
    *,
    seed,
    actions,
    faults,
    say,
    on_healed=lambda: None,
    mix=MIXES["all"],
    delay=0,
    longest=4,
    at_once=2,
    **load,
):
    """Goes on until both numbers are reached. The faults are spread evenly over the actions."""
    with wired(folder, mix.lease, delay) as stack:
        cluster = stack.cluster
        with Traffic(stack.background, cluster, stack.urls, seed=seed, **load) as traffic:
            began = time.monotonic()
            eventually(
                traffic.has_run_each_errand, 240
            )  # so that no feature goes unused by bad luck
            planned = list(itertools.islice(plan(stack.parts, seed, mix, longest), faults))
            _inflict_all(planned, cluster, traffic, actions, at_once, say)
            traffic.stop_asking()
            healed = time.monotonic()
            on_healed()
            assert not stack.ended_by_themselves(), f"{stack.ended_by_themselves()} crashed"
            settle(cluster, traffic, 240)
            settled = time.monotonic()
        say("settled; exporting the ledger")
        done = Counter((fault.kind, fault.harm) for fault in planned)
        history = history_of(cluster, traffic, stack.target, stack.sink)
        history.leases_outlast_faults = mix.lease is None
        lost = sum(link.lost_commits for link in stack.parts["PostgreSQL"][0].links)
        return Outcome(history, done, lost, healed - began, settled - healed)


def settle(project, traffic, seconds):
    """Waits that long at most. What is left then is for the checker to find."""
    traffic.stop_asking()
    pause = 0.3 + traffic.acknowledged / 50_000  # each look reads the whole store
    with suppress(AssertionError):
        eventually(lambda: traffic.is_quiet() and not unsettled(project), seconds, every=pause)


def _inflict_all(planned, cluster, traffic, actions, at_once, say):
    busy = defaultdict(threading.Lock)  # one fault at a time to a part
    room = threading.Semaphore(at_once)

    def inflict(fault):
        try:
            with busy[fault.part.name]:
                harms.inflict(fault, cluster)
        finally:
            room.release()

    with ThreadPoolExecutor(at_once) as threads:
        under_way = []
        for number, fault in enumerate(planned, 1):
            room.acquire()
            _reach(traffic, actions * number // (len(planned) + 1))
            say(f"{traffic.acknowledged:>7} actions; fault {number}: {fault}")
            under_way.append(threads.submit(inflict, fault))
            for each in under_way:
                if each.done():
                    each.result()
        for each in under_way:
            each.result()
    _reach(traffic, actions)


def _reach(traffic, actions):
    while (so_far := traffic.acknowledged) < actions:
        eventually(lambda: traffic.acknowledged > so_far, _LONGEST_STALL_SECONDS)
