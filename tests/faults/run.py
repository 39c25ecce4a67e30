"""The seeded run: mixed load on a cluster, while each part is killed, frozen and cut off."""

import itertools
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from tests.faults.checker import History, history_of, unsettled
from tests.faults.traffic import Traffic
from tests.faults.wired import Part, wired
from tests.harness import eventually

HARMS = ("kill", "freeze", "cut")
_AT_ONCE = 2
_LONGEST_SECONDS = 4
# A frozen worker may hold the store's lock for 5 s. Only then can the other take over its claims.
_TAKEOVER_SECONDS = 7
_LONGEST_STALL_SECONDS = 90


class Fault(NamedTuple):
    harm: str
    kind: str
    part: Part
    seconds: float
    lose: str  # for a cut
    links: list


class Outcome(NamedTuple):
    history: History
    faults: Counter  # (kind of part, harm) -> how many
    load_seconds: float
    settle_seconds: float


def plan(parts, seed):
    """Every harm to every kind of part, in a shuffled order, again and again."""
    chance = random.Random(seed)
    pairs = list(itertools.product(HARMS, parts))
    while True:
        for harm, kind in chance.sample(pairs, len(pairs)):
            part, seconds = (
                chance.choice(parts[kind]),
                0.1 + _LONGEST_SECONDS * chance.random() ** 2,
            )
            if (harm, kind) == ("freeze", "worker"):
                seconds += _TAKEOVER_SECONDS
            links = chance.choice([part.links, [chance.choice(part.links)]])
            yield Fault(harm, kind, part, seconds, chance.choice(["everything", "answers"]), links)


def run(folder, *, seed, actions, faults, callers, say):
    """Goes on until both numbers are reached. The faults are spread evenly over the actions."""
    with wired(folder) as stack:
        cluster = stack.cluster
        with Traffic(stack.background, cluster, stack.urls, seed=seed, callers=callers) as traffic:
            began = time.monotonic()
            planned = list(itertools.islice(plan(stack.parts, seed), faults))
            _inflict_all(planned, traffic, actions, say)
            traffic.stop_asking()
            healed = time.monotonic()
            assert not stack.ended_by_themselves(), f"{stack.ended_by_themselves()} crashed"
            settle(cluster, traffic, 120)
            settled = time.monotonic()
        say("settled; exporting the ledger")
        done = Counter((fault.kind, fault.harm) for fault in planned)
        history = history_of(cluster, traffic, stack.target)
        return Outcome(history, done, healed - began, settled - healed)


def settle(project, traffic, seconds):
    """Waits that long at most. What is left then is for the checker to find."""
    traffic.stop_asking()
    with suppress(AssertionError):
        eventually(lambda: traffic.is_quiet() and not unsettled(project), seconds, every=0.3)


def _inflict_all(planned, traffic, actions, say):
    busy = defaultdict(threading.Lock)  # one fault at a time to a part
    room = threading.Semaphore(_AT_ONCE)

    def inflict(fault):
        try:
            with busy[fault.part.name]:
                _inflict(fault)
        finally:
            room.release()

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        under_way = []
        for number, fault in enumerate(planned, 1):
            room.acquire()
            _reach(traffic, actions * number // (len(planned) + 1))
            say(f"{traffic.acknowledged:>7} actions; fault {number}: {_describe(fault)}")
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


def _describe(fault):
    whom = f"the OPA of {fault.part.name}" if fault.kind == "OPA" else fault.part.name
    return f"{fault.harm} {whom}" + ("" if fault.harm == "kill" else f", {fault.seconds:.1f} s")


def _inflict(fault):
    process = fault.part.process
    assert fault.kind == "OPA" or process.alive, f"{fault.part.name} crashed:\n{process.log}"
    if fault.harm == "cut":
        with ThreadPoolExecutor(len(fault.links)) as threads:
            list(threads.map(lambda link: link.cut(fault.seconds, fault.lose), fault.links))
    elif fault.harm == "freeze":
        process.freeze()
        time.sleep(fault.seconds)
        process.thaw()
    else:
        process.kill()
        _restart(process, may_refuse=fault.kind in ("gateway", "worker"))


def _restart(process, *, may_refuse):
    """As a supervisor would: a process refuses to start while what it needs is down."""
    for _ in range(5 if may_refuse else 0):
        with suppress(AssertionError):
            return process.start()
    return process.start()
