"""How long a commit waits for more writes to share it.

Actions that are stored together go on together, through OPA, Temporal and two more commits. A batch
that breaks up pays for all of those once for each piece, so its first few wait for the rest.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

FULL = 32  # a larger batch saves little more, and leaves the other stages idle

_TURNS = 12  # in a crowd, most writes are only this many turns of the loop away
_LATELY_SECONDS = 0.25
_SECONDS_EACH = 0.0002  # about what it takes to read a request, or a target's answer
_TICK_SECONDS = 0.001  # the loop's timers are no finer


class Usual:
    """The size of the largest recent batch, up to a full one."""

    def __init__(self) -> None:
        self._size, self._at = 0, 0.0

    @property
    def size(self) -> int:
        return self._size if time.monotonic() - self._at < _LATELY_SECONDS else 0

    def note(self, count: int) -> None:
        if count >= self.size:
            self._size, self._at = min(count, FULL), time.monotonic()


class Gathering:
    def __init__(self) -> None:
        self.waiting = Counter[Hashable]()
        """The writes for the next commit, by kind."""
        self._usual = defaultdict[Hashable, Usual](Usual)
        self._is_crowded = False

    async def wait(self) -> None:
        """For as many of one kind as lately shared a commit, and no longer than they would take."""
        for _ in range(_TURNS if self._is_crowded else 0):
            await asyncio.sleep(0)
        if not (rest := self._time_for_the_rest()):
            return
        began, count = time.monotonic(), self.waiting.total()
        latest = began + max(self._usual[kind].size for kind in self.waiting) * _SECONDS_EACH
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
            self._usual[kind].note(count)

    def _time_for_the_rest(self) -> float:
        """Zero once any kind has its usual number, which for most kinds is one."""
        missing = min(self._usual[kind].size - count for kind, count in self.waiting.items())
        return max(missing, 0) * _SECONDS_EACH
