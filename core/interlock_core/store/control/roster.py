"""Which workers are alive, so that new work goes straight to one of them."""

import random
from typing import NamedTuple

from interlock_core.clock import HOUR, SECOND
from interlock_core.models.action import first_id_at
from interlock_core.store.databases.database import Database, Reader
from interlock_core.store.state import State
from interlock_core.store.transaction import Transaction

HEARTBEAT = 2 * SECOND
SILENCE = 3 * HEARTBEAT
_REFRESH = SECOND // 4
# An action still running at this age shows a worker that is busy, lost or held up by its target.
# One that is much older may only be waiting for a retry or a confirmation.
_SLOW, _LONG_AGO = SECOND // 4, 5 * SECOND
_ANY_SLOW = "SELECT 1 FROM actions WHERE status = 'running' AND id > ? AND id < ? LIMIT 1"


class Worker(NamedTuple):
    id: str
    catalogue: str
    problem: str | None  # why it cannot run an action now
    folder: str | None = None  # the revision in its policy folder, if it has one
    refusal: str | None = None  # why an edit to that folder was not published
    fault: str | None = None  # why it cannot judge some actions by the live policy

    def is_stale(self, state: State) -> bool:
        return self.folder not in (None, state.policy) or self.catalogue != state.catalogue


_COLUMNS = ", ".join(Worker._fields)
_ALIVE = "FROM workers WHERE abs(seen_at - ?) < ?"  # one from the future is no sign of life


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.own_id: str | None = None
        """The worker in this process, if there is one."""
        self._alive: list[Worker] = []
        self._any_slow = False
        self._read_at = 0

    async def alive(self, reader: Reader | None = None) -> list[Worker]:
        rows = await (reader or self._database).all(
            f"SELECT {_COLUMNS} {_ALIVE}", self._database.now(), SILENCE
        )
        return [Worker(*row) for row in rows]

    async def choose(self, tx: Transaction) -> str | None:
        """A worker that a message can reach. With none, work is left due for the sweep.

        While one keeps up, every process chooses that one. Sharing out would halve each batch,
        and two workers that seal at once must take turns at the ledger's head.
        """
        if self.own_id or self._database.dialect == "sqlite":
            return self.own_id
        if abs(tx.now - self._read_at) > _REFRESH or not self._alive:
            ages = first_id_at(tx.now - _LONG_AGO), first_id_at(tx.now - _SLOW)
            sql = f"SELECT ({_ANY_SLOW}), {_COLUMNS} {_ALIVE}"
            rows = await tx.reader.all(sql, *ages, tx.now, SILENCE)
            self._alive, self._read_at = [Worker(*row[1:]) for row in rows], tx.now
            self._any_slow = any(row[0] for row in rows)
        fit = [worker for worker in self._alive if worker.catalogue == tx.state.catalogue]
        fit = [worker for worker in fit if not worker.problem] or fit
        ids = [worker.id for worker in fit]
        return random.choice(ids) if ids and self._any_slow else min(ids, default=None)


async def report_in(tx: Transaction, worker: Worker) -> None:
    await tx.sql.all("DELETE FROM workers WHERE id = ? OR seen_at < ?", worker.id, tx.now - HOUR)
    values = ", ?" * len(worker)
    await tx.sql.all(
        f"INSERT INTO workers (seen_at, {_COLUMNS}) VALUES (?{values})", tx.now, *worker
    )


async def not_signed_off(reader: Reader) -> list[Worker]:
    """Those that are alive, and those that have lately fallen silent."""
    return [Worker(*row) for row in await reader.all(f"SELECT {_COLUMNS} FROM workers")]


def first_refusal(workers: list[Worker]) -> str | None:
    return next((worker.refusal for worker in workers if worker.refusal), None)


def first_fault(workers: list[Worker], state: State) -> str | None:
    """Only of those that take actions."""
    return next((w.fault for w in workers if w.fault and w.catalogue == state.catalogue), None)


async def sign_off(tx: Transaction, worker_id: str) -> None:
    await tx.sql.all("DELETE FROM workers WHERE id = ?", worker_id)
