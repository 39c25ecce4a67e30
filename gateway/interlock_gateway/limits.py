"""Sheds load before anything is stored."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from interlock.errors import InterlockError, Overloaded, Unavailable
from interlock_core.models.action import LARGE
from interlock_core.models.catalogue import Definition
from interlock_core.models.credential import Credential, folded
from interlock_core.store import Store
from interlock_core.store.actions import counts
from interlock_gateway.remembered import Remembered

_BULK_REMEMBERED_SECONDS = 0.25


class NoRoom(InterlockError):
    """A refusal that holds for any request by that agent for that action."""

    def __init__(self, message: str, action: Definition | None) -> None:
        super().__init__(message)
        self.action = action


class _TooFast(NoRoom, Overloaded):
    pass


class _Full(NoRoom, Unavailable):
    pass


class _Bucket:
    """A token bucket that holds one second's worth."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._tokens, self._filled_at = float(rate), time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._rate, self._tokens + (now - self._filled_at) * self._rate)
        self._filled_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class _Gauge:
    """A count in the store, which other processes change too, read only when it may matter."""

    def __init__(self, limit: int, count: Callable[..., Awaitable[int]], *arguments: Any) -> None:
        self._limit, self._read = limit, partial(count, *arguments)
        self.estimate, self._counted_at = 0, float("-inf")
        self._was_full = False
        self.uncommitted = 0
        """Let in by this process, but not yet where a count would find them."""
        self._counting: asyncio.Task[None] | None = None

    async def take(self) -> bool:
        age = time.monotonic() - self._counted_at
        may_be_full = self.estimate >= self._limit
        if age > 1 or (may_be_full and (age > 0.05 or not self._was_full)):
            self._counting = self._counting or asyncio.create_task(self._count())
            await asyncio.shield(self._counting)
        if self.estimate >= self._limit:
            return False
        self.estimate += 1
        return True

    async def _count(self) -> None:
        try:
            # Read first: one that commits meanwhile is then counted twice, rather than never.
            self.estimate = self.uncommitted + await self._read()
            self._counted_at, self._was_full = time.monotonic(), self.estimate >= self._limit
        finally:
            self._counting = None


class Limits:
    def __init__(self, store: Store) -> None:
        self._database, self._limits = store.database, store.config.limits
        self._running = _Gauge(self._limits.running, counts.running, store.database)
        self._large = _Gauge(self._limits.large, counts.running_large, store.database)
        self._agents: dict[str, tuple[_Bucket, _Gauge]] = {}
        self._bulky = Remembered(self._is_bulky, _BULK_REMEMBERED_SECONDS)
        self._reserves: dict[str | None, _Gauge] = {}

    async def check(self, agent: Credential, action: Definition | None) -> InterlockError | None:
        """Raises under overload. Returns the refusal that a repeat of a request may get past.

        `action` is None for a name that is not on offer.
        """
        limits, name = self._limits, folded(agent.holder)
        if name not in self._agents:
            pending = _Gauge(limits.pending, counts.pending, self._database, name)
            self._agents[name] = _Bucket(limits.rate), pending
        rate, pending = self._agents[name]
        if not rate.take():
            raise _TooFast(f"this agent may ask for {limits.rate} actions a second", action)
        may_wait = await pending.take()
        await self._take_room(action)
        if not may_wait:
            return Overloaded(f"this agent has {limits.pending} actions waiting for approval")
        return None

    async def _take_room(self, action: Definition | None) -> None:
        limits, has_room = self._limits, await self._running.take()
        is_bulky = False
        if has_room and action and self._running.estimate > limits.large:
            with self.storing(action.name, 0):  # or a count meanwhile would give its room away
                is_bulky = await self._bulky.get((action.name, bool(action.facts)))
        if (has_room and not is_bulky) or (action and await self._reserve(action.name).take()):
            return
        if has_room:
            raise _Full(
                f"{limits.large} of this action are running, with large facts or results", action
            )
        raise _Full(f"the gateway is full: {limits.running} actions are running", action)

    async def _is_bulky(self, asked: tuple[str, bool]) -> bool:
        """Facts are taken to be large until one action of the name has shown otherwise."""
        name, has_facts = asked
        return await counts.is_bulky(self._database, name, if_untried=has_facts)

    async def check_size(self, size: int) -> None:
        """A running action's request is in memory, so far fewer large ones may run."""
        if size > LARGE and not await self._large.take():
            raise Unavailable("the gateway is full of actions with large requests")

    def _reserve(self, action: str | None) -> _Gauge:
        """Room that each action keeps in a full gateway, so one dead target stops no other."""
        if action not in self._reserves:
            room = self._limits.large
            self._reserves[action] = _Gauge(room, counts.running_named, self._database, action)
        return self._reserves[action]

    @contextmanager
    def storing(self, action: str | None, size: int) -> Iterator[None]:
        """Wraps an action's first commit, or a burst would all get in before any was counted."""
        gauges = [self._running, self._reserve(action), *([self._large] if size > LARGE else [])]
        for gauge in gauges:
            gauge.uncommitted += 1
        try:
            yield
        finally:
            for gauge in gauges:
                gauge.uncommitted -= 1
