"""Starts and wakes waiting actions' own workflows, in the background.

An update wakes one, which Temporal writes down once, with the steps that follow. A signal takes
three writes, and one that arrives during a workflow's last steps has them left out of its history.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio.client import (
    Client,
    WorkflowExecutionStatus,
    WorkflowUpdateRPCTimeoutOrCancelledError,
    WorkflowUpdateStage,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from interlock.errors import Unavailable
from interlock_core.models.action import Action
from interlock_core.store import Store
from interlock_workflows.own import OwnWorkflow

_Call = Callable[[str], Awaitable[None]]

_NO_USE_RETRYING = (RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT)
_TAKES_NO_UPDATES = (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED)
_RPC_TIMEOUT = timedelta(seconds=5)
# An update is answered only after the steps that it sets off, which go on without its caller.
_UPDATE_TIMEOUT = timedelta(seconds=1)


class _Calls:
    """At most one for each action. The newest goes first, so a burst holds up nothing later."""

    def __init__(self) -> None:
        self.pending: dict[str, _Call] = {}
        self.added = asyncio.Event()

    async def call_temporal(self) -> None:
        while not self.pending:
            self.added.clear()
            await self.added.wait()
        action_id, call = self.pending.popitem()
        try:
            await call(action_id)
        except (RPCError, Unavailable) as error:
            if error.status not in _NO_USE_RETRYING:  # the store's status is none of them
                self.pending = {action_id: call} | self.pending
                raise


class OwnWorkflows:
    def __init__(self, client: Client, task_queue: str, store: Store) -> None:
        self._client, self._task_queue, self._store = client, task_queue, store
        self.urgent = _Calls()  # for actions that can go on now
        self.unhurried = _Calls()  # for those that wait, or have ended
        self.in_a_step: set[str] = set()  # here and now; it ends with a look at the store

    def wake(self, action: Action, *, overdue: bool) -> None:
        if action.id in self.in_a_step or (overdue and action.id in self.urgent.pending):
            return
        if action.is_final:
            call = self._update
        elif overdue:
            call = self._recover
        else:
            call = self._start if action.stage == "waiting" else self._update_or_start
        calls = self.unhurried if action.stage in ("waiting", "sealed") else self.urgent
        self.unhurried.pending.pop(action.id, None)
        calls.pending[action.id] = call
        calls.added.set()

    async def _start(self, action_id: str, *, replacing: bool = False) -> None:
        if (await self._store.action(action_id)).is_final:
            return  # a second run would hide the history of the one that ended it
        policy = WorkflowIDConflictPolicy
        try:
            await self._client.start_workflow(
                OwnWorkflow.run,
                id=action_id,
                task_queue=self._task_queue,
                id_conflict_policy=policy.TERMINATE_EXISTING if replacing else policy.FAIL,
                request_eager_start=True,
                rpc_timeout=_RPC_TIMEOUT,
            )
        except WorkflowAlreadyStartedError:
            await self._update(action_id)

    async def _update(self, action_id: str) -> None:
        handle = self._client.get_workflow_handle(action_id)
        try:
            with suppress(WorkflowUpdateRPCTimeoutOrCancelledError):
                await handle.start_update(
                    OwnWorkflow.look_again,
                    wait_for_stage=WorkflowUpdateStage.ACCEPTED,
                    rpc_timeout=_UPDATE_TIMEOUT,
                )
        except RPCError as error:
            if error.status not in _TAKES_NO_UPDATES:
                raise
            await handle.signal(OwnWorkflow.look_again_by_signal, rpc_timeout=_RPC_TIMEOUT)

    async def _update_or_start(self, action_id: str) -> None:
        try:
            await self._update(action_id)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            await self._start(action_id)

    async def _recover(self, action_id: str) -> None:
        """Replaces whatever else runs under the id: an earlier version's workflow, or a forgery."""
        with suppress(RPCError):  # such as that there is none
            handle = self._client.get_workflow_handle(action_id)
            found = await handle.describe(rpc_timeout=_RPC_TIMEOUT)
            ours = (OwnWorkflow.__name__, self._task_queue)
            running = found.status == WorkflowExecutionStatus.RUNNING
            if running and (found.workflow_type, found.task_queue) != ours:
                await self._start(action_id, replacing=True)
                return
        await self._update_or_start(action_id)
