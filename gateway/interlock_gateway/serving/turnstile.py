"""Keeps a flood of requests from starving the actions that are already under way.

An action needs dozens of turns of the event loop, and a request needs one to be refused. If each
turn took every request that had arrived, turns would grow so long that no action ended.
"""

import asyncio
from collections import deque

PER_TURN = 32  # fewer slows refusals down, and more slows the actions down


class Turnstile:
    """Lets a few requests begin in each turn of the loop, in the order that they came."""

    def __init__(self) -> None:
        self._let_in = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> None:
        loop = asyncio.get_running_loop()
        if self._let_in == 0:
            loop.call_soon(self._next_turn)
        if self._let_in < PER_TURN:
            self._let_in += 1
        else:
            self._waiting.append(place := loop.create_future())
            await place

    def _next_turn(self) -> None:
        self._let_in = 0
        while self._waiting and self._let_in < PER_TURN:
            if not (place := self._waiting.popleft()).cancelled():
                place.set_result(None)
                self._let_in += 1
        if self._let_in:
            asyncio.get_running_loop().call_soon(self._next_turn)
