"""How many of the new actions that are queued a worker takes up at once.

Callers who are answered together ask again together, so batches keep their sizes for as long as a
load lasts. A small one costs nearly as much in OPA and Temporal as a full one. One that is most of
the load leaves the worker idle while it is in OPA. This evens them out.
"""

import time
from collections.abc import Callable

from interlock_core.store.gathering import FULL, Usual

_ENOUGH = FULL * 3 // 4
_HOLD_SECONDS = 0.025  # about the time from one full batch to the next


class Pacing:
    def __init__(self, under_way: Callable[[], int]) -> None:
        """`under_way` counts the actions that the worker has taken up, and not yet ended."""
        self._under_way = under_way
        self._usual = Usual()
        self._held, self._held_since = 0, 0.0

    def take(self, queued: int) -> int:
        """None of a few that came between large batches, and half of one that is too large."""
        # Not those that were held, or holding would make the large batches that justify it.
        self._usual.note(queued - self._held)
        if self._should_hold(queued):
            self._held = queued
            return 0
        self._held = 0
        is_most_of_the_load = queued > 2 * self._under_way()
        return queued // 2 if is_most_of_the_load and queued >= 2 * _ENOUGH else queued

    def _should_hold(self, queued: int) -> bool:
        if not queued < _ENOUGH <= self._usual.size:
            return False
        if not self._held:
            self._held_since = time.monotonic()
        if time.monotonic() - self._held_since < _HOLD_SECONDS:
            return True
        self._usual = Usual()  # the crowd has gone, so the next few need not wait
        return False
