"""How long a commit waits for more writes to share it.

Actions that are stored together go on together, through OPA, Temporal and two more commits. A batch
that breaks up pays for all of those once for each piece, so its first few wait for the rest.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable, Iterable

_TURNS = 12  # in a crowd, most writes are only this many turns of the loop away
_FULL = 32  # a larger batch saves little more, and leaves the other stages idle
_LATELY_SECONDS = 0.25
_SECONDS_EACH = 0.0002  # about what it takes to read a request, or a target's answer
_TICK_SECONDS = 0.001  # the loop's timers are no finer


class Gathering:
    def __init__(self) -> None:
        self.waiting = Counter[Hashable]()
        """The writes for the next commit, by kind."""
        self._largest: dict[Hashable, tuple[int, float]] = {}  # lately in one commit, and when
        self._is_crowded = False

    async def wait(self) -> None:
        """For as many of one kind as lately shared a commit, and no longer than they would take."""
        for _ in range(_TURNS if self._is_crowded else 0):
            await asyncio.sleep(0)
        if not (rest := self._time_for_the_rest()):
            return
        began, count = time.monotonic(), self.waiting.total()
        latest = began + max(map(self._usual, self.waiting)) * _SECONDS_EACH
        until = began + rest
        while rest and time.monotonic() + _TICK_SECONDS < min(until, latest):
            await asyncio.sleep(_TICK_SECONDS)
            if count < (count := self.waiting.total()):
                rest = self._time_for_the_rest()
                until = time.monotonic() + rest + _TICK_SECONDS

    def note_commit(self, kinds: Iterable[Hashable], *, others_wait: bool) -> None:
        self.waiting -= (taken := Counter(kinds))
        self._is_crowded = others_wait or taken.total() > 1
        for kind, count in taken.items():
            if count >= self._usual(kind):
                self._largest[kind] = min(count, _FULL), time.monotonic()

    def _usual(self, kind: Hashable) -> int:
        count, at = self._largest.get(kind, (0, 0))
        return count if time.monotonic() - at < _LATELY_SECONDS else 0

    def _time_for_the_rest(self) -> float:
        """Zero once any kind has its usual number, which for most kinds is one."""
        missing = min(self._usual(kind) - count for kind, count in self.waiting.items())
        return max(missing, 0) * _SECONDS_EACH
