"""Notices when an action's target stops answering, so that more actions are not sent after it.

Whatever is sent down a dead link ends `unknown`. What waits unclaimed loses only a moment.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_ANSWERS_TO_KNOW_IT = 32
_UNANSWERED = 8
_SHORTEST_SECONDS = 0.05
_LONGEST_HOLD_SECONDS = 5.0  # well within the time for which a verdict is good
_FADING = 0.95


@dataclass
class _Pace:
    under_way: int = 0
    answers: int = 0
    slowest: float = 0.0  # of the recent answers, in seconds
    quiet_since: float = 0.0


class Silences:
    def __init__(self) -> None:
        self._paces: defaultdict[str, _Pace] = defaultdict(_Pace)
        self._crowded: set[str] = set()

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        pace, began = self._paces[name], time.monotonic()
        if not pace.under_way:
            pace.quiet_since = began
        pace.under_way += 1
        if pace.under_way >= _UNANSWERED and pace.answers >= _ANSWERS_TO_KNOW_IT:
            self._crowded.add(name)
        try:
            yield
        finally:
            pace.under_way, pace.answers = pace.under_way - 1, pace.answers + 1
            pace.quiet_since = time.monotonic()
            took = pace.quiet_since - began
            # One slow answer moves it a little, and a target that has become slow a lot.
            pace.slowest = max(pace.slowest * _FADING, (pace.slowest * 7 + took) / 8)
            if pace.under_way < _UNANSWERED:
                self._crowded.discard(name)

    def silent(self) -> set[str]:
        """The actions whose attempts have all gone unanswered for unusually long."""
        return {name for name in self._crowded if self._is_silent(name)}

    async def wait_out(self, name: str) -> None:
        while self._is_silent(name):
            await asyncio.sleep(_SHORTEST_SECONDS)

    def _is_silent(self, name: str) -> bool:
        pace = self._paces[name]
        usual = max(2 * pace.slowest, _SHORTEST_SECONDS)
        overdue = time.monotonic() - pace.quiet_since - usual
        return name in self._crowded and 0 < overdue < _LONGEST_HOLD_SECONDS
