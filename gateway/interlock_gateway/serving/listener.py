"""Decides who gets a connection, so that callers cannot use up the process's memory or files.

A stranger is a connection on which no key or session has been shown. Strangers get few places, and
the oldest give way to newcomers, who wait in the kernel's backlog meanwhile.
"""

import asyncio
import resource
import socket
import ssl
import time
from collections import Counter
from collections.abc import Collection
from itertools import takewhile

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn import Server

from interlock.errors import Overloaded
from interlock_core.config.limits import LimitsConfig
from interlock_core.models.credential import Credential, folded
from interlock_gateway.serving.connections import Connection
from interlock_gateway.serving.refusals import Refusals

MAX_STRANGERS = 512

_ACCEPTS_PER_TURN = 32  # under load a turn is long, and with one each newcomers would starve
_CLOSED_AT_ONCE = 64
_PAUSE_SECONDS = 0.02


class Listener:
    def __init__(
        self, app: ASGIApp, bound: socket.socket, tls: ssl.SSLContext | None, limits: LimitsConfig
    ) -> None:
        self._app, self._bound, self._tls = app, bound, tls
        self._loop = asyncio.get_running_loop()
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        # The other half of the files is for actions, the store and Temporal.
        self._places = min(limits.connections, files // 2) if files > 0 else limits.connections
        self._share = max(self._places // 2, 1)
        self._request_timeout = limits.request_timeout / 1000
        self._grace = 1 if tls else 0.25  # seconds for a newcomer to show its key, in a crowd
        self._open: dict[Connection, asyncio.Task[None]] = {}  # both are oldest first
        self._strangers: dict[Connection, None] = {}
        self._calls: Counter[str] = Counter()
        self._refusals = Refusals()
        self._resuming: asyncio.TimerHandle | None = None

    def start(self, server: Server) -> None:
        self._loop.add_reader(self._bound, self._accept, server)

    def stop(self) -> None:
        self._loop.remove_reader(self._bound)
        if self._resuming:
            self._resuming.cancel()

    def _accept(self, server: Server) -> None:
        if crowd := self._crowd():
            self._make_room(crowd)
            self._pause(server)
            return
        for _ in range(_ACCEPTS_PER_TURN):
            try:
                accepted, _ = self._bound.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError:  # something else has used up the files
                self._pause(server)
                return
            connection = Connection(server, accepted, self._refusals, self._forget)
            self._open[connection] = self._loop.create_task(connection.open(self._tls))
            self._strangers[connection] = None
            if self._crowd():
                return

    def _crowd(self) -> Collection[Connection]:
        """The connections among which room must be made, if there is none."""
        if len(self._strangers) >= min(MAX_STRANGERS, self._share):
            return self._strangers
        return self._open if len(self._open) >= self._places else ()

    def _make_room(self, crowd: Collection[Connection]) -> None:
        latest = time.monotonic() - self._grace
        closed = 0
        for connection in list(takewhile(lambda each: each.opened_at < latest, crowd)):
            if (closed := closed + connection.give_way()) == _CLOSED_AT_ONCE:
                return

    def _pause(self, server: Server) -> None:
        self.stop()
        self._resuming = self._loop.call_later(_PAUSE_SECONDS, self.start, server)

    def _forget(self, connection: Connection) -> None:
        self._open.pop(connection, None)
        self._strangers.pop(connection, None)

    async def drop_overdue(self) -> None:
        now = time.monotonic()
        for connection in [c for c in self._open if c.is_overdue(now, self._request_timeout)]:
            connection.expire()
        self._refusals.forget_old()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope["state"]
        state["listener"], connection = self, state["connection"]()
        try:
            await self._app(scope, receive, send)
        finally:
            if holder := state.get("holder"):
                self._calls[holder] -= 1
            connection.request_ended()

    def count(self, connection: Connection, holder: str) -> None:
        if self._calls[holder] >= self._share:
            raise Overloaded(f"one id may have {self._share} calls open at a gateway")
        self._calls[holder] += 1
        connection.has_shown_key = True
        self._strangers.pop(connection, None)


def admit(scope: Scope, caller: Credential) -> None:
    """Counts this request as the caller's until it ends, and keeps its connection from a crowd."""
    state, holder = scope.get("state", {}), folded(caller.holder)
    if listener := state.pop("listener", None):
        listener.count(state["connection"](), holder)
        state["holder"] = holder


def refuse_repeats(scope: Scope, action: str, response: Response) -> None:
    """For a moment, this request's key may get the same answer for the action without a route."""
    if reference := scope.get("state", {}).get("connection"):
        connection: Connection = reference()
        usual = connection.server_state.default_headers
        connection.refusals.remember(scope, action, response, usual)
