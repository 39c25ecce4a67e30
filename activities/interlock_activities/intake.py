"""Where a worker's new work meets the shared workflow whose turn it is."""

import asyncio
import itertools
import time
from dataclasses import dataclass, field

from temporalio import activity

_LARGEST_BATCH = 256
_TURN_SECONDS = 1.0
# A workflow's steps reach Temporal only when it ends. This bounds how long actions go on running
# while Temporal cannot start its successor.
_LONGEST_TURN_SECONDS = 2.0
_LONGEST_IDLE_SECONDS = 600.0


@dataclass
class _Turn:
    workflow_id: str
    began: float = field(default_factory=time.monotonic)
    first_batch: float | None = None

    def busy_for(self) -> float:
        return 0 if self.first_batch is None else time.monotonic() - self.first_batch


class Intake:
    def __init__(self) -> None:
        self._ids: dict[str, None] = {}  # ordered, and without repeats
        self._changed = asyncio.Event()
        self._invited: str | None = None
        self._turn: _Turn | None = None

    def __len__(self) -> int:
        return len(self._ids)

    def put(self, ids: list[str]) -> None:
        self._ids.update(dict.fromkeys(ids))
        self._changed.set()

    def invite(self, workflow_id: str) -> None:
        """Lets this workflow, and no other, take over when it first collects."""
        self._invited = workflow_id

    def has_begun(self, workflow_id: str) -> bool:
        return self._invited != workflow_id

    def needs_successor(self) -> bool:
        turn = self._turn
        if turn is None or turn.busy_for() > _TURN_SECONDS:
            return True
        return time.monotonic() - turn.began > _LONGEST_IDLE_SECONDS

    def end_turn(self) -> None:
        self._invited = self._turn = None
        self._changed.set()

    async def collect(self) -> list[str]:
        """Waits for actions, with no batching timer. An empty answer ends the workflow's turn."""
        workflow_id = activity.info().workflow_id
        if workflow_id and workflow_id == self._invited:
            self._invited, self._turn = None, _Turn(workflow_id)
            self._changed.set()
        while (turn := self._turn) and turn.workflow_id == workflow_id:
            if turn.busy_for() > _LONGEST_TURN_SECONDS:
                break
            if self._ids:
                turn.first_batch = turn.first_batch or time.monotonic()
                return self._take()
            self._changed.clear()
            try:
                await self._changed.wait()
            except asyncio.CancelledError:
                if self._turn is turn:
                    self._turn = None  # its workflow was terminated or evicted
                raise
        return []

    def _take(self) -> list[str]:
        batch = list(itertools.islice(self._ids, _LARGEST_BATCH))
        for action_id in batch:
            del self._ids[action_id]
        return batch
