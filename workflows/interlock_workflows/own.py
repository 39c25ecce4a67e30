"""The workflow of one action that waits, for people, a retry or its target. It has the same id."""

import asyncio
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ActivityError

from interlock_workflows.steps import Own, notify


# It holds nothing that the store does not, so any fault may simply fail it.
@workflow.defn(failure_exception_types=[Exception])
class OwnWorkflow:
    def __init__(self) -> None:
        self._action_id = workflow.info().workflow_id
        self._woken = False
        self._deliveries: dict[str, asyncio.Task[None]] = {}

    @workflow.run
    async def run(self) -> str:
        """Returns the action's final status."""
        while True:
            self._woken = False
            action = await Own.approval(self._action_id)
            if action.stage == "unjudged":  # the votes are in, or a retry is due
                action = await Own.policy_eval(self._action_id)
            if action.stage in ("cleared", "claimed"):  # if claimed, its lease may have died
                action = await Own.execute(self._action_id)
            if action.stage == "confirming":  # its target is due to be asked how it went
                action = await Own.confirm(self._action_id)
            if action.stage == "ending":  # denied, or expired
                action = await Own.seal(self._action_id)
            if action.stage == "sealed":
                return action.status

            self._deliver_in_background(action.notices)
            with suppress(TimeoutError):  # a retry, a look, a notice or the expiry
                await workflow.wait_condition(lambda: self._woken, timeout=action.look_again_in)
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new()

    @workflow.update
    def look_again(self) -> None:
        """Carries nothing, so a forged one can only cause another look at the store."""
        self._woken = True

    @workflow.signal(name="look_again")
    def look_again_by_signal(self) -> None:
        """For a Temporal that takes no updates."""
        self._woken = True

    def _deliver_in_background(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._deliveries or self._deliveries[notice].done():
                self._deliveries[notice] = asyncio.create_task(self._deliver(notice))

    async def _deliver(self, notice: str) -> None:
        with suppress(ActivityError):  # the history shows it, and the action must go on
            await notify(self._action_id, notice)
