"""Where a worker's new actions meet the shared workflow whose turn it is."""

import asyncio
import logging
import secrets
from datetime import timedelta
from functools import partial
from itertools import islice

from temporalio import activity
from temporalio.client import Client

from interlock_activities.policy_eval import PolicyEval
from interlock_core.faults import describe
from interlock_core.models.action import Action
from interlock_core.models.progress import Verdicts
from interlock_core.store.wakeups import Work
from interlock_worker.own_workflows import OwnWorkflows
from interlock_worker.pacing import Pacing
from interlock_workflows.shared import SharedWorkflow

log = logging.getLogger(__name__)

# A workflow's steps reach Temporal only when it ends. So its successor is started a second after
# its first action, and if Temporal cannot start one, actions stop a second after that.
_TURN_SECONDS = 1
# Temporal Cloud bills a heartbeat at 80% of a task's timeout, and two minutes is the longest that
# it allows. A workflow that gets no action ends before then, and the next action starts another.
_TASK_TIMEOUT = timedelta(minutes=2)
_IDLE_SECONDS = 90
_START_SECONDS = 3
_LOOK_AGAIN_SECONDS = 0.009  # at actions that were left queued


class _Turn:
    def __init__(self) -> None:
        self.workflow_id = f"shared-{secrets.token_hex(12)}"
        self.begun, self.changed = asyncio.Event(), asyncio.Event()
        self.has_had_actions = False
        self.judging: set[str] = set()
        self.verdicts: Verdicts | None = None  # that its workflow has yet to hear of


class Arrivals:
    def __init__(
        self,
        client: Client,
        task_queue: str,
        judge: PolicyEval,
        own_workflows: OwnWorkflows,
        pacing: Pacing,
    ) -> None:
        """Only this worker polls `task_queue`, since only it holds these actions."""
        self._client, self._task_queue, self._judge = client, task_queue, judge
        self._own_workflows, self._pacing = own_workflows, pacing
        self.queued: dict[str, Work] = {}
        self._turns: dict[str | None, _Turn] = {}
        self._current: _Turn | None = None
        self._next: _Turn | None = None
        self._needs_workflow = asyncio.Event()
        self._needs_workflow.set()
        self.cannot_start = False

    def put(self, work: Work) -> None:
        self.queued[work.action.id] = work
        (self._current.changed if self._current else self._needs_workflow).set()

    async def start_shared_workflow(self) -> None:
        """Starts the next one while the present one is still taking actions."""
        await self._needs_workflow.wait()
        turn = self._next = _Turn()
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._client.start_workflow(
                    SharedWorkflow.run,
                    id=turn.workflow_id,
                    task_queue=self._task_queue,
                    request_eager_start=True,
                    task_timeout=_TASK_TIMEOUT,
                    run_timeout=timedelta(days=2),  # ends it, if this worker is killed
                )
                await turn.begun.wait()
        finally:
            self._next, self.cannot_start = None, not turn.begun.is_set()
            if self.cannot_start:  # they could be cancelled and erased before they are judged
                self.queued = {key: Work(work.action) for key, work in self.queued.items()}

    def end_turn(self) -> None:
        if self._current:
            self._close(self._current)

    async def policy_eval(self, _: None) -> Verdicts:
        """Starts judging each action as it arrives, and returns once any have their verdicts."""
        workflow_id = activity.info().workflow_id
        if self._next and self._next.workflow_id == workflow_id and not self._next.begun.is_set():
            self._begin(self._next)
        if (turn := self._turns.get(workflow_id)) is None:
            return Verdicts(more_to_come=False)
        try:
            while turn is self._current or turn.judging or turn.verdicts:
                if turn is self._current and self.queued:
                    self._take_queued(turn)
                if verdicts := turn.verdicts:
                    turn.verdicts = None
                    return verdicts
                turn.changed.clear()
                await turn.changed.wait()
        except asyncio.CancelledError:  # its workflow was terminated
            self._close(turn)
            turn.judging.clear()
            raise
        finally:
            if turn is not self._current and not turn.judging:
                self._turns.pop(workflow_id, None)
        return Verdicts(more_to_come=False)

    def _begin(self, turn: _Turn) -> None:
        self.end_turn()
        self._current = self._turns[turn.workflow_id] = turn
        self._needs_workflow.clear()
        turn.begun.set()
        asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._close_if_idle, turn)

    def _take_queued(self, turn: _Turn) -> None:
        if not turn.has_had_actions:
            turn.has_had_actions, loop = True, asyncio.get_running_loop()
            loop.call_later(_TURN_SECONDS, self._needs_workflow.set)
            loop.call_later(2 * _TURN_SECONDS, self._close, turn)
        for action_id in list(islice(self.queued, self._pacing.take(len(self.queued)))):
            work = self.queued.pop(action_id)
            if action_id not in turn.judging:
                turn.judging.add(action_id)
                judging = self._judge.start(work.action, turn.workflow_id, work.originals)
                judging.add_done_callback(partial(self._judged, turn, action_id))
        if self.queued:
            asyncio.get_running_loop().call_later(_LOOK_AGAIN_SECONDS, turn.changed.set)

    def _judged(self, turn: _Turn, action_id: str, judging: asyncio.Task[Action]) -> None:
        turn.judging.discard(action_id)
        turn.changed.set()
        if judging.cancelled():
            return
        verdicts = turn.verdicts = turn.verdicts or Verdicts()
        if error := judging.exception():
            log.warning("%s will be judged again: %s", action_id, describe(error))
            verdicts.faults.append(f"{action_id}: {describe(error)}")
        elif (action := judging.result()).has_waited:
            verdicts.waiting.append(action_id)
            self._own_workflows.wake(action, overdue=False)
        elif action.stage in ("cleared", "claimed"):  # if claimed, its lease may have died
            verdicts.allowed.append(action_id)
        elif action.stage == "ending":
            verdicts.denied.append(action_id)

    def _close_if_idle(self, turn: _Turn) -> None:
        if not turn.has_had_actions:
            self._close(turn)

    def _close(self, turn: _Turn) -> None:
        turn.changed.set()
        if turn is self._current:
            self._current = None
            if self.queued:
                self._needs_workflow.set()
