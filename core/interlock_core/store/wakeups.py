"""Wakes whoever waits on the store, in this process and in others, after each commit."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from interlock.errors import Unavailable
from interlock_core.faults import describe
from interlock_core.models.action import Action
from interlock_core.models.outcome import Originals
from interlock_core.store.control.roster import Roster
from interlock_core.store.databases.database import CommitHint, Database
from interlock_core.store.transaction import Transaction

log = logging.getLogger(__name__)

_STATUS = "status"  # these actions now wait for people, or are final
_QUEUE = "queue"  # these actions' approvals changed


class ActionWithResult(NamedTuple):
    action: Action
    result: bytes | None = None
    amended: dict[str, Any] | None = None  # the values that an approver changed


class Work(Struct, frozen=True):
    """An action on its way to a workflow."""

    action: Action
    originals: Originals | None = None  # all of a new action's, if they are at hand


class Watch:
    """Follows one action until `until` holds. Start it before the write or read that it follows."""

    def __init__(self, wakeups: "Wakeups", action_id: str, until: Callable[[Action], bool]) -> None:
        self._wakeups, self._id, self._until = wakeups, action_id, until
        self._over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.latest: ActionWithResult | None = None

    def __enter__(self) -> "Watch":
        self._wakeups.watches.setdefault(self._id, []).append(self)
        return self

    def __exit__(self, *_: object) -> None:
        watches = self._wakeups.watches[self._id]
        watches.remove(self)
        if not watches:
            del self._wakeups.watches[self._id]

    def see(self, seen: ActionWithResult) -> None:
        if self.latest is None or seen.action.version > self.latest.action.version:
            self.latest = seen
            if self._until(seen.action):
                self.end()

    def end(self) -> None:
        if not self._over.done():
            self._over.set_result(None)

    async def wait(self, seconds: float) -> None:
        if seconds > 0 and not self._over.done():
            timer = asyncio.get_running_loop().call_later(seconds, self.end)
            try:
                await self._over
            finally:
                timer.cancel()


class Wakeups:
    def __init__(
        self,
        database: Database,
        roster: Roster,
        read: Callable[[list[str]], Awaitable[list[ActionWithResult]]],
    ) -> None:
        self._database, self._roster, self._read = database, roster, read
        self.observers: list[Callable[[Action], None]] = []
        """Each is given every action that this process changes, after the commit."""
        self.watches: dict[str, list[Watch]] = {}
        self.queue_changed = asyncio.Event()
        """Set and replaced at each change, so take it afresh for each wait."""
        self.on_work: Callable[[Sequence[str | Work]], None] | None = None
        """It is given an id where the commit does not have all that the worker needs."""
        self.missed_some = asyncio.Event()
        self._stale: set[str] = set()
        self._has_stale = asyncio.Event()

    def messages(self, tx: Transaction) -> list[CommitHint]:
        """For other processes. SQLite carries none."""
        if tx.dialect == "sqlite":
            return []
        changed = tx.changed.values()
        messages = [
            CommitHint(_STATUS, [action.id for action in changed if action.status != "running"]),
            CommitHint(_QUEUE, _queued(tx)),
            CommitHint(tx.worker or "", tx.work if tx.worker else []),
        ]
        return [message for message in messages if message.ids]

    def committed(self, tx: Transaction) -> None:
        for action in tx.changed.values():
            # A new action is no news to the one caller who can know of it.
            if not action.is_new and (watches := self.watches.get(action.id)):
                self._show(watches, action, tx)
            for observer in self.observers:
                try:
                    observer(action)
                except Exception as error:
                    log.error("an observer failed: %s", type(error).__name__)
        if _queued(tx):
            self._note_queue_change()
        if tx.work and self.on_work and tx.worker and tx.worker == self._roster.own_id:
            self.on_work([_work(tx, action_id) for action_id in tx.work])

    def _show(self, watches: list[Watch], action: Action, tx: Transaction) -> None:
        named = action.ending and action.ending.result
        result = tx.kept[action.id].get((action.id, named.fingerprint)) if named else None
        is_older = named and result is None
        if action.is_amended or ((action.follow_ups or is_older) and action.is_final):
            self._refresh_soon([action.id])  # it needs originals from an earlier commit
        else:
            for watch in watches:
                watch.see(ActionWithResult(action, result))

    def _note_queue_change(self) -> None:
        self.queue_changed.set()
        self.queue_changed = asyncio.Event()

    async def listen_to_store(self) -> None:
        await self._database.listen(self._receive)

    def _receive(self, message: CommitHint | None) -> None:
        if message is None:
            self.missed_some.set()
        if message is None or message.topic == _QUEUE:
            self._note_queue_change()
        if message is None or message.topic == _STATUS:
            self._refresh_soon(message.ids if message else list(self.watches))
        elif message.topic == self._roster.own_id and self.on_work:
            self.on_work(message.ids)

    def _refresh_soon(self, ids: list[str]) -> None:
        self._stale.update(each for each in ids if each in self.watches)
        if self._stale:
            self._has_stale.set()

    async def refresh_watches(self) -> None:
        await self._has_stale.wait()
        self._has_stale.clear()
        ids, self._stale = list(self._stale), set()
        await self._look_at(ids)

    async def _look_at(self, ids: list[str]) -> None:
        try:
            for seen in await self._read(ids):
                for watch in self.watches.get(seen.action.id, ()):
                    watch.see(seen)
        except Unavailable:
            await asyncio.sleep(0.2)
            self._refresh_soon(ids)
        except Exception as error:
            log.error("cannot read an action that a caller waits for: %s", describe(error))
            for each in ids if len(ids) > 1 else ():
                await self._look_at([each])


def _queued(tx: Transaction) -> list[str]:
    return [action.id for action in tx.changed.values() if action.approval]


def _work(tx: Transaction, action_id: str) -> str | Work:
    action = tx.changed.get(action_id)
    # A copy, since the caller's answer is made from this one while the worker fills that in.
    return Work(replace(action), tx.kept[action_id]) if action and action.is_new else action_id
