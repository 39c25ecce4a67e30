"""How many of the new actions that are queued a worker takes up at once.

Callers who are answered together ask again together, so batches keep their sizes for as long as a
load lasts. A small one costs nearly as much in OPA and Temporal as a full one. One that is most of
the load leaves the worker idle while it is in OPA. This evens them out.
"""

import time
from collections.abc import Callable

from interlock_core.store.gathering import FULL, NEARLY_FULL, Usual

_OVERFULL = FULL * 4 // 3
_HOLD_SECONDS = 0.025  # about the time from one full batch to the next


class Pacing:
    def __init__(self, under_way: Callable[[], int]) -> None:
        """`under_way` counts the actions that the worker has taken up, and not yet ended."""
        self._under_way = under_way
        self._usual = Usual()
        self._held_since: float | None = None

    def take(self, queued: int) -> int:
        """Only a few that come between full batches are held, for the next of those."""
        if queued < NEARLY_FULL <= self._usual.size:
            now = time.monotonic()
            self._held_since = self._held_since or now
            if now - self._held_since < _HOLD_SECONDS:
                return 0
            self._usual = Usual()  # the crowd has gone, so the next few need not wait
        self._held_since = None
        self._usual.note(queued)
        if queued > _OVERFULL and queued > 2 * (others := self._under_way()):
            return max(FULL, (queued + others) // 2)
        return queued
