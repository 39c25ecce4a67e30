"""The `execute` activity: claim, perform, seal. It is the only caller of an executor."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import Any

import orjson

from interlock_activities.claims.leases import Leases, outwait
from interlock_activities.claims.silences import Silences
from interlock_activities.executors.interface import ExecutorContext, Overdue, surroundings
from interlock_activities.executors.large_answers import LargeAnswers
from interlock_activities.executors.registry import Registry
from interlock_activities.verdicts.unrecorded import Unrecorded
from interlock_core.lifecycle.claiming import Attempt
from interlock_core.models.outcome import Originals, Outcome
from interlock_core.store import Store
from interlock_core.store.actions import progress
from interlock_core.store.tasks import memory


class Execute:
    def __init__(self, store: Store, registry: Registry, unrecorded: Unrecorded) -> None:
        self._store, self._registry, self._unrecorded = store, registry, unrecorded
        self._leases, self._silences = Leases(store), Silences()
        self._large_answers = LargeAnswers(store.config.limits.large)
        self.running: dict[asyncio.Task[None], int] = {}  # with its number of actions
        self._overdue: set[asyncio.Task[None]] = set()  # these may never end, so none is awaited

    async def execute(self, ids: list[str]) -> None:
        # What becomes of the workflow must not cut an effect off from its record.
        task = asyncio.create_task(self._execute_when_answered(ids))
        self.running[task] = len(ids)
        task.add_done_callback(self.running.pop)
        await asyncio.shield(task)

    def under_way(self) -> int:
        """How many actions it is performing, or is about to be given."""
        return sum(self.running.values()) + len(self._unrecorded)

    async def keep_leases(self) -> None:
        await self._leases.keep()

    async def _execute_when_answered(self, ids: list[str]) -> None:
        if not self._silences.silent():
            await self._execute(ids)
            return
        by_name = defaultdict(list)
        for action in await self._store.actions(ids):
            by_name[action.name].append(action.id)

        async def after_silence(name: str) -> None:
            await self._silences.wait_out(name)
            await self._execute(by_name[name])

        await asyncio.gather(*map(after_silence, by_name))

    async def _execute(self, ids: list[str]) -> None:
        verdicts, originals = self._unrecorded.take(ids)
        if unread := set(ids).difference(action_id for action_id, _ in originals):
            originals |= await self._store.originals(unread)
        attempts = await self._leases.claim(ids, self._registry.catalogue, verdicts)
        judged = {(j.seen.id, j.seen.params_hash): j.params for v in verdicts for j in v.judgements}
        # Facts and context would otherwise stay in memory for as long as the slowest target takes.
        del verdicts
        needed = {
            (a.action_id, name) for a in attempts for name in (a.params_hash, a.preview or "")
        }
        originals = {key: originals[key] for key in needed & originals.keys()}
        judged = {key: judged[key] for key in needed & judged.keys()}

        async def make(attempt: Attempt) -> None:
            with self._large_answers.of_action(attempt.name):
                parsed = judged.pop((attempt.action_id, attempt.params_hash), None)
                await self._attempt(attempt, originals, parsed)

        await asyncio.gather(*map(make, attempts))

    async def _attempt(self, attempt: Attempt, originals: Originals, parsed: Any) -> None:
        """`parsed` is the parameters as policy has just seen them, or None."""
        name, action_id = attempt.name, attempt.action_id
        try:
            if (action_id, attempt.params_hash) not in originals:
                # Its function's defaults were filled in between the first read and the claim.
                originals = await outwait(lambda: self._store.originals([action_id]))
            if (params := originals.get((action_id, attempt.params_hash))) is None:
                outcome = Outcome("failed", "not sent: its parameters were erased")
            elif attempt.is_late():
                why = "not sent: the worker stalled after its claim"
                outcome = Outcome("failed", why, retry_after=0)
            else:
                show_progress = partial(self._store.transact, progress.put, action_id)
                preview = originals.get((action_id, attempt.preview or ""))
                surroundings.set(ExecutorContext(show_progress, preview))
                parsed = parsed or orjson.loads(params)
                with self._silences.timing(name):
                    outcome = await self._registry.perform(name, action_id, parsed)
                vault, definition = self._store.vault, self._registry.catalogue.actions.get(name)
                outcome = memory.with_vouched(vault, attempt.task_id, definition, params, outcome)
            await self._leases.finish(attempt, outcome)
        finally:
            self._leases.held.discard(attempt)
        if isinstance(outcome, Overdue):
            task = asyncio.create_task(self._finish_late(attempt, outcome))
            self._overdue.add(task)
            task.add_done_callback(self._overdue.discard)

    async def _finish_late(self, attempt: Attempt, overdue: Overdue) -> None:
        await self._leases.finish(attempt, await overdue.eventual)
