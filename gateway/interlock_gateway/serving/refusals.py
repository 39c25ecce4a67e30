"""Repeats a refusal straight from the connection, to a key that goes on asking for the action.

The routes take several times as long to refuse, and are reached through the turnstile. In a flood
its queue would never empty. Only a key that the routes have just accepted is ever answered here.
"""

import asyncio
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

import orjson
from starlette.responses import Response
from starlette.types import Scope

from interlock_core.models.action import LARGE
from interlock_gateway.serving.turnstile import PER_TURN

Headers = list[tuple[bytes, bytes]]

_FRESH_SECONDS = 0.025  # too soon for a limit to be worth asking again
_KEPT_SECONDS = 1  # the wait that `Retry-After` asked for
_MOST_KEPT = 1000  # a key may be padded to 32 KiB
_REPEATS_PER_TURN = 1024  # the rest queue, or a faster flood would starve the actions under way


class _Refusal(NamedTuple):
    answer: bytes
    at: float
    status: int
    counter: Callable[[int], None] | None  # for the metrics, if they are on


class Refusals:
    def __init__(self) -> None:
        self._recent: dict[tuple[bytes, str], _Refusal] = {}
        self._repeated = self._passed = 0  # in this turn of the loop

    def remember(self, scope: Scope, action: str, response: Response, usual: Headers) -> None:
        """`usual` are the headers that the server adds to every answer."""
        if len(self._recent) >= _MOST_KEPT:
            self._recent.clear()
        status = HTTPStatus(response.status_code)
        lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode()]
        lines += map(b": ".join, [*usual, *response.raw_headers])
        answer = b"\r\n".join([*lines, b"", response.body])
        key = dict(reversed(scope["headers"]))[b"authorization"]  # the first, as routes take
        counter = scope.get("count_repeat")
        self._recent[key, action] = _Refusal(answer, time.monotonic(), status.value, counter)

    def forget_old(self) -> None:
        oldest = time.monotonic() - _KEPT_SECONDS
        self._recent = {name: one for name, one in self._recent.items() if one.at > oldest}

    def key_to_screen(self, url: bytes, headers: Headers) -> bytes | None:
        """The key of a POST whose small body is worth reading before the routes hear of it."""
        if not self._recent or url.partition(b"?")[0] != b"/v1/actions":
            return None
        named = dict(reversed(headers))
        is_small = 0 < int(named.get(b"content-length", 0)) <= LARGE
        return named.get(b"authorization") if is_small and b"expect" not in named else None

    def repeat(self, key: bytes, body: bytes) -> bytes | None:
        """The whole answer, or None if the request is for the routes."""
        try:
            refusal = self._recent[key, orjson.loads(body)["action"]]
        except (ValueError, LookupError, TypeError):
            return None
        age = time.monotonic() - refusal.at
        if age > _KEPT_SECONDS or self._repeated >= _REPEATS_PER_TURN:
            return None
        if not self._repeated and not self._passed:
            asyncio.get_running_loop().call_soon(self._next_turn)
        if age > _FRESH_SECONDS and self._passed < PER_TURN:
            self._passed += 1
            return None
        self._repeated += 1
        if refusal.counter:
            refusal.counter(refusal.status)
        return refusal.answer

    def _next_turn(self) -> None:
        self._repeated = self._passed = 0
