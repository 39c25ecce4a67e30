"""Reads few large answers at once. Nothing shows beforehand that a fact or a result is large.

The rest wait in the network's buffers, with their timeouts stopped, so none is lost by waiting.
"""

import asyncio
from collections import defaultdict
from contextvars import ContextVar
from typing import Any


class _Place:
    """One action's, for all of its answers. A class, since every action enters it twice."""

    def __init__(self, places: asyncio.Semaphore) -> None:
        self.places, self.is_taken = places, False
        self._taking: asyncio.Lock | None = None

    def __enter__(self) -> None:
        self._token = _place.set(self)

    def __exit__(self, *_: object) -> None:
        _place.reset(self._token)
        if self.is_taken:
            self.places.release()

    async def take(self) -> None:
        self._taking = self._taking or asyncio.Lock()
        async with self._taking:
            self.is_taken = self.is_taken or await self.places.acquire()


_place: ContextVar[_Place | None] = ContextVar("place", default=None)
_timeout: ContextVar[asyncio.Timeout | None] = ContextVar("timeout", default=None)


class LargeAnswers:
    def __init__(self, at_once: int) -> None:
        # For each name, so that one slow target holds up no other.
        self._places = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(at_once))

    def of_action(self, name: str) -> _Place:
        """Lasts until the action's answers have been stored."""
        return _Place(self._places[name])


class Timeout:
    """As `asyncio.timeout`, but it does not count the wait for a place."""

    def __init__(self, seconds: float) -> None:
        self._running = asyncio.timeout(seconds)

    async def __aenter__(self) -> None:
        self._token = _timeout.set(await self._running.__aenter__())

    async def __aexit__(self, *error: Any) -> None:
        _timeout.reset(self._token)
        await self._running.__aexit__(*error)


async def wait_for_place() -> None:
    place, running = _place.get(), _timeout.get()
    if place and not place.is_taken and running and not running.expired():
        now = asyncio.get_running_loop().time
        left = (running.when() or 0) - now()
        running.reschedule(None)
        await place.take()
        running.reschedule(now() + left)
