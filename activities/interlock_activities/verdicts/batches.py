"""The one way that actions share work without a slow or faulty one holding up the others.

Each action goes at its own pace, and joins the next batch whenever it is ready. Nobody waits here
for a batch to fill, and a batch that is slow is left to finish by itself.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from interlock.errors import Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_ITEMS = 256
_MOST_BYTES = 256 * 1024
_PATIENCE_SECONDS = 0.05


class _Entry(Struct, Generic[Item, Result], frozen=True):
    item: Item
    size: int
    result: asyncio.Future[Result]


class Batches(Generic[Item, Result]):
    def __init__(self, work: Callable[[list[Item]], Awaitable[Sequence[Result]]]) -> None:
        """`work` gives one result for each item. It may be given an item again after a fault."""
        self._work = work
        self._ready: deque[_Entry[Item, Result]] = deque()
        self._running: set[asyncio.Task[None]] = set()
        self._turn: asyncio.TimerHandle | asyncio.Handle | None = None

    def submit(self, item: Item, size: int = 0) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        self._ready.append(entry := _Entry(item, size, loop.create_future()))
        self._turn = self._turn or loop.call_soon(self._start_next)
        return entry.result

    def _start_next(self) -> None:
        self._turn = None
        if not self._ready:
            return
        batch = [self._ready.popleft()]
        room = _MOST_BYTES - batch[0].size
        while self._ready and len(batch) < _MOST_ITEMS and self._ready[0].size <= room:
            batch.append(self._ready.popleft())
            room -= batch[-1].size
        turn = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._start_next)
        self._turn = turn

        def finished(task: asyncio.Task[None]) -> None:
            self._running.discard(task)
            if self._turn is turn:
                turn.cancel()
                self._start_next()

        self._running.add(task := asyncio.create_task(self._run(batch)))
        task.add_done_callback(finished)

    async def _run(self, batch: list[_Entry[Item, Result]]) -> None:
        try:
            results = await self._work([entry.item for entry in batch])
            for entry, result in zip(batch, results, strict=True):
                if not entry.result.done():
                    entry.result.set_result(result)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, Unavailable):
                half = len(batch) // 2
                await asyncio.gather(self._run(batch[:half]), self._run(batch[half:]))
                return
            for entry in batch:
                if not entry.result.done():
                    entry.result.set_exception(error)
