"""The activities of a wait: `approval` looks at it, `hand_over` and `release` start and end it."""

import asyncio
from functools import partial

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from interlock.lifecycle.voting import review
from interlock.notices import next_moment, untold
from interlock.steps import LOOK_AGAIN, OWN_WORKFLOW, Plan
from interlock.store import Store
from interlock_activities.planning import plan_for


class Waits:
    def __init__(self, store: Store, client: Client) -> None:
        self._store, self._client = store, client
        # A burst of waits must leave Temporal time for the actions that run at once.
        self._calls = asyncio.Semaphore(4)

    async def approval(self, ids: list[str]) -> Plan:
        """Counts the votes again, and ends a wait that has expired or lost its agent."""
        actions, now = await self._store.write(review, ids), self._store.now()
        plan = plan_for(actions, now)
        if not actions:
            plan["finished"] = []
        elif len(actions) == 1 and "wait" in plan:
            wake_at, approval = actions[0].resume_at or now, actions[0].approval
            if approval and actions[0].stage == "waiting":
                wake_at = next_moment(approval, now)
                plan["notices"] = [n.key for n in untold(approval, self._store.config.notify, now)]
            plan["seconds"] = max(wake_at - now, 1) / 1000
        return plan

    async def hand_over(self, ids: list[str]) -> None:
        for action_id in ids:
            start = partial(
                self._client.start_workflow,
                OWN_WORKFLOW,
                action_id,
                id=action_id,
                task_queue=self._store.config.temporal.task_queue,
            )
            async with self._calls:
                try:
                    await start(request_eager_start=True)  # cheaper, but it can carry no signal
                except WorkflowAlreadyStartedError:
                    await start(start_signal=LOOK_AGAIN)

    async def release(self, ids: list[str]) -> None:
        for action_id in ids:
            try:
                async with self._calls:
                    await self._client.get_workflow_handle(action_id).signal(LOOK_AGAIN)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
