"""Looks for a request that breaks a claim, by asking the engine that the gateway uses."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from interlock.errors import SetupError
from interlock_core.clock import MINUTE
from interlock_core.models.verdict import Verdict
from interlock_core.policy.engine import Engine
from interlock_core.workbench.search.domains import size
from interlock_core.workbench.search.explorer import Explorer
from interlock_core.workbench.search.space import Input, Space

PATIENCE = MINUTE
_ROUND = 100
_AHEAD = 4  # rounds with OPA at one time
_SENDING_SECONDS = 0.001  # drawing holds the event loop, so a round must leave before the next
_MOST_SHRINKS = 100

Holds = Callable[[Verdict], bool]


class SearchOptions(NamedTuple):
    tries: int  # for each claim
    seed: int


class SearchResult(NamedTuple):
    tried: int
    errors: int  # how many ended in a policy error
    breaking: Input | None
    samples: list[Input]  # one for each way in which they came out


async def search(engine: Engine, space: Space, holds: Holds, effort: SearchOptions) -> SearchResult:
    explorer, tries = Explorer(space, effort.seed), effort.tries
    tried, errors, breaking = 0, 0, None
    asked: deque[tuple[list[Input], asyncio.Task[list[Verdict]]]] = deque()
    while True:
        # OPA judges some while the next are drawn. They are learnt in order, so a seed repeats.
        inputs = [] if breaking else explorer.propose(min(_ROUND, tries - tried))
        if inputs:
            asked.append((inputs, asyncio.create_task(verdicts_of(engine, inputs))))
            tried += len(inputs)
            await asyncio.sleep(_SENDING_SECONDS)
            if explorer.kept and len(asked) < _AHEAD:
                continue
        if not asked:
            break
        inputs, answer = asked.popleft()
        judged = list(zip(inputs, await answer, strict=True))
        for one, verdict in judged:
            if verdict.rule == "policy_error":
                errors += 1
            else:
                outcome = (verdict.result, verdict.rule, verdict.fired)
                explorer.learn(one, outcome, _obstacles(verdict))
        breaking = breaking or min(
            (one for one, verdict in judged if not holds(verdict)), key=size, default=None
        )
    if breaking:
        breaking = await _smallest(engine, explorer, holds, breaking)
    return SearchResult(tried, errors, breaking, [kept[0] for kept in explorer.kept.values()][:20])


async def verdicts_of(engine: Engine, inputs: list[Input]) -> list[Verdict]:
    verdicts = await engine.evaluate(inputs)
    if outage := next((one for one in verdicts if one.is_outage), None):
        # An outage denies, so `never: ALLOW` would pass.
        raise SetupError(f"a claim could not be tried: {outage.reason}")
    return verdicts


def _obstacles(verdict: Verdict) -> int:
    if verdict.result == "ALLOW":
        return 0
    fired = len(verdict.fired) or 1
    return fired + 100 if verdict.result == "DENY" and verdict.rule != "no_matching_rule" else fired


async def _smallest(engine: Engine, explorer: Explorer, holds: Holds, breaking: Input) -> Input:
    for _ in range(_MOST_SHRINKS):
        smaller = explorer.smaller(breaking)
        for start in range(0, len(smaller), _ROUND):
            some = smaller[start : start + _ROUND]
            judged = zip(some, await verdicts_of(engine, some), strict=True)
            if found := next((one for one, verdict in judged if not holds(verdict)), None):
                breaking = found
                break
        else:
            break
    return breaking
