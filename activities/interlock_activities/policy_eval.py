"""The `policy_eval` activity: validate, look up facts, ask OPA, record the verdict."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import orjson
from msgspec.structs import replace

from interlock_activities.executors.large_answers import LargeAnswers
from interlock_activities.executors.registry import Registry
from interlock_activities.verdicts.batches import Batches
from interlock_activities.verdicts.cases import Case, prepare
from interlock_activities.verdicts.live_policy import LivePolicy
from interlock_activities.verdicts.spending import Spending
from interlock_activities.verdicts.unrecorded import Unrecorded, is_plain
from interlock_core.lifecycle import previewing
from interlock_core.lifecycle.judging import Recorded, VerdictBatch, needs_verdict, record_verdicts
from interlock_core.models.action import Action
from interlock_core.models.outcome import Originals
from interlock_core.store import Store
from interlock_core.store.actions import sweep
from interlock_core.store.tasks import memory


class PolicyEval:
    def __init__(self, store: Store, registry: Registry, policy: LivePolicy) -> None:
        self._store, self._registry = store, registry
        self._policy, self.unrecorded = policy, Unrecorded()
        self._originals = Batches(self._read_originals)
        self._free = Batches(partial(self._judge_batch, self._ask_and_record))
        self._charged = Batches(partial(self._judge_batch, Spending(store, policy).judge))
        self._large_answers = LargeAnswers(store.config.limits.large)
        self.running: dict[str, asyncio.Task[Action]] = {}
        self._running_before: set[str] = set()

    def start(
        self, action: Action, workflow_id: str | None, at_hand: Originals | None = None
    ) -> asyncio.Task[Action]:
        """Gives the action with its verdict. One that is being judged is not judged twice."""
        if action.id not in self.running:
            self.running[action.id] = asyncio.create_task(self._judge(action, workflow_id, at_hand))
        return self.running[action.id]

    async def keep_from_sweep(self) -> None:
        """Or another worker would take an action whose facts are slow, and fetch them again."""
        slow, self._running_before = self._running_before & self.running.keys(), set(self.running)
        if slow:
            await self._store.transact(sweep.postpone, list(slow))

    async def _judge(
        self, action: Action, workflow_id: str | None, at_hand: Originals | None
    ) -> Action:
        try:
            while needs_verdict(action, self._store.now()):
                action.workflow = workflow_id
                originals = at_hand or await self._originals.submit(action, action.size)
                at_hand = None  # a verdict may add to them
                params = originals.get((action.id, action.params_hash))
                if params and previewing.is_due(action):  # the verdict denies an erased one
                    action = await self._with_preview(action, params)
                    continue
                with self._large_answers.of_action(action.name):
                    case = await prepare(action, originals, self._registry, self._store.config)
                    size = sum(len(each.data) for each in case.originals) + action.size
                    batches = self._charged if case.charges else self._free
                    judged = await batches.submit(case, size)
                if judged is None:
                    await self._store.transact(sweep.leave_to_others, [action.id])
                    break
                action = judged
            return action
        finally:
            del self.running[action.id]

    async def _with_preview(self, action: Action, params: bytes) -> Action:
        action = await self._store.transact(previewing.deny_if_halted, action.id)
        if not previewing.is_due(action):
            return action
        preview = await self._registry.preview(action.name, orjson.loads(params))
        return await self._store.transact(previewing.keep_preview, action.id, preview)

    async def _read_originals(self, actions: list[Action]) -> list[Originals]:
        return [await self._store.originals([a.id for a in actions])] * len(actions)

    async def _judge_batch(
        self, judge: Callable[[list[Case], str], Awaitable[Recorded]], cases: list[Case]
    ) -> list[Action | None]:
        """Gives None for a case that was prepared with a catalogue that is no longer live."""
        catalogue = self._registry.catalogue
        current = [
            c for c in cases if c.definition == catalogue.offered(c.action.name, c.action.agent)
        ]
        await self._add_provenance(current)
        judged: dict[str, Action] = {}
        while isinstance(recorded := await judge(current, catalogue.revision), str):
            if recorded == "old catalogue":
                return [None] * len(cases)
            if recorded == "old policy":
                await self._policy.catch_up()
            # One that has moved on meanwhile would spoil the batch at every try.
            judged |= {a.id: a for a in await self._store.actions(c.action.id for c in current)}
            current = [c for c in current if c.action.version == judged[c.action.id].version]
        judged |= {action.id: action for action in recorded}
        return [judged.get(case.action.id) for case in cases]

    async def _add_provenance(self, cases: list[Case]) -> None:
        asked = [(case.action, case.watched) for case in cases if case.watched]
        found = await memory.provenances(self._store, asked) if asked else []
        for case, provenance in zip((c for c in cases if c.watched), found, strict=True):
            case.provenance = provenance

    async def _ask_and_record(self, cases: list[Case], catalogue: str) -> Recorded:
        revision, now = self._policy.revision, self._store.now()
        asked = [case for case in cases if not case.refusal]
        verdicts = await self._policy.evaluate([case.input({}, now) for case in asked])
        judgements = [*filter(None, (case.refused(revision, now) for case in cases))]
        plain, cleared = [], []
        for case, verdict in zip(asked, verdicts, strict=True):
            if is_plain(judgement := case.judged(verdict, {}, now)):
                plain.append((VerdictBatch([judgement], catalogue, revision, {}), case.params_data))
                cleared.append(replace(case.action, stage="cleared"))
            else:
                judgements.append(judgement)
        batch = VerdictBatch(judgements, catalogue, revision, {})
        recorded = await self._store.write(record_verdicts, batch) if judgements else []
        if isinstance(recorded, str):
            return recorded
        self.unrecorded.hold(plain)
        return recorded + cleared
