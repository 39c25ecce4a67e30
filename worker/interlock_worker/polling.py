"""Takes one kind of workflow, and its activities, from one of Temporal's task queues."""

import asyncio
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from interlock_core import background
from interlock_worker.registration import Activity

_STOP_SECONDS = 3  # with Temporal gone, a shutdown would never end


class Polling:
    """Temporal's worker, made again after a pause, or if it ever gives up."""

    def __init__(
        self, client: Client, task_queue: str, workflow: type, activities: list[Activity]
    ) -> None:
        self._client, self._task_queue = client, task_queue
        self._workflow, self._activities = workflow, activities
        self._wanted, self._unwanted = asyncio.Event(), asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        self.want(True)
        self._task = background.start(self._poll_temporal)

    def want(self, tasks: bool) -> None:
        (self._wanted if tasks else self._unwanted).set()
        (self._unwanted if tasks else self._wanted).clear()

    async def stop(self) -> None:
        self.want(False)
        if self._running:
            await asyncio.wait([self._running], timeout=_STOP_SECONDS)
        await background.stop(self._task)

    async def _poll_temporal(self) -> None:
        await self._wanted.wait()
        worker = self._new_worker()

        async def shut_down() -> None:
            await self._unwanted.wait()
            await worker.shutdown()

        self._running = asyncio.create_task(worker.run())
        shutting_down = asyncio.create_task(shut_down())
        try:
            await asyncio.shield(self._running)
        finally:
            shutting_down.cancel()

    def _new_worker(self) -> Worker:
        return Worker(
            self._client,
            task_queue=self._task_queue,
            workflows=[self._workflow],
            activities=self._activities,
            # The sandbox costs milliseconds a run. The tests replay these workflows inside it.
            workflow_runner=UnsandboxedWorkflowRunner(),
            # Runs workflows on the event loop. They never block, so a thread adds only hand-overs,
            # and a deadlock check that any pause of the process would set off.
            debug_mode=True,
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(4),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            max_cached_workflows=500,
            max_concurrent_workflow_tasks=400,
            max_concurrent_local_activities=10_000,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            graceful_shutdown_timeout=timedelta(seconds=1),
        )
