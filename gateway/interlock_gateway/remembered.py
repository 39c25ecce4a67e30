"""Answers from the store that may be a moment old, and that a crowd reads only once."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any, Generic, TypeVar

Name = TypeVar("Name", bound=Hashable)
Answer = TypeVar("Answer")

_MOST = 10_000
_READ_AHEAD_AT = 0.8  # of an answer's life, so that callers who keep coming wait for no read


class Remembered(Generic[Name, Answer]):
    """Nobody is given the answer of a read that began more than `seconds` before they asked.

    An error or None is not remembered.
    """

    def __init__(self, read: Callable[[Name], Coroutine[Any, Any, Answer]], seconds: float) -> None:
        self._read, self._seconds = read, seconds
        self._known: dict[Name, tuple[Answer, float]] = {}
        self._reading: dict[Name, tuple[asyncio.Task[Answer], float]] = {}

    async def get(self, name: Name) -> Answer:
        now, known = time.monotonic(), self._known.get(name)
        if not known or now - known[1] >= self._seconds:
            return await asyncio.shield(self._shared_read(name, now))
        if now - known[1] > _READ_AHEAD_AT * self._seconds:
            self._shared_read(name, now)
        return known[0]

    def forget(self) -> None:
        self._known.clear()
        self._reading.clear()

    def _shared_read(self, name: Name, now: float) -> asyncio.Task[Answer]:
        reading = self._reading.get(name)
        if not reading or now - reading[1] >= self._seconds:
            reading = self._reading[name] = asyncio.create_task(self._read(name)), now
            reading[0].add_done_callback(partial(self._note, name, now))
        return reading[0]

    def _note(self, name: Name, began: float, read: asyncio.Task[Answer]) -> None:
        answer = None if read.cancelled() or read.exception() else read.result()
        if self._reading.get(name) != (read, began):
            return
        del self._reading[name]
        if len(self._known) >= _MOST:
            self._known.clear()
        if answer is None:
            self._known.pop(name, None)
        else:
            self._known[name] = answer, began
