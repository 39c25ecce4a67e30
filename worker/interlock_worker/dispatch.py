"""Takes each action that a commit or the sweep hands to this worker to the right workflow."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

from interlock_activities.verdicts.batches import Batches
from interlock_core.faults import describe
from interlock_core.store import Store
from interlock_core.store.wakeups import Work
from interlock_worker.arrivals import Arrivals
from interlock_worker.own_workflows import OwnWorkflows

log = logging.getLogger(__name__)


class Dispatch:
    def __init__(self, store: Store, arrivals: Arrivals, own_workflows: OwnWorkflows) -> None:
        self._store, self._arrivals, self._own_workflows = store, arrivals, own_workflows
        self._reads = Batches(self._read)
        self._reading = 0

    @property
    def backlog(self) -> int:
        return self._reading + len(self._arrivals.queued)

    def put(self, handed: Sequence[str | Work], *, overdue: bool = False) -> None:
        for each in handed:
            if isinstance(each, Work):
                self._route(each, overdue)
            else:
                self._reading += 1
                self._reads.submit(each).add_done_callback(partial(self._was_read, overdue))

    async def _read(self, ids: list[str]) -> list[Work | None]:
        found = {work.action.id: work for work in await self._store.work(ids)}
        return [found.get(action_id) for action_id in ids]

    def _was_read(self, overdue: bool, read: asyncio.Future[Work | None]) -> None:
        self._reading -= 1
        if error := read.exception():
            log.warning("an action is left to the sweep: %s", describe(error))
        elif work := read.result():
            self._route(work, overdue)

    def _route(self, work: Work, overdue: bool) -> None:
        if work.action.has_waited:
            self._own_workflows.wake(work.action, overdue=overdue)
        elif not work.action.is_final:
            self._arrivals.put(work)
