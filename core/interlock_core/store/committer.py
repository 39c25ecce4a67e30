"""Group commit: the writes that gather during one commit share the next one, and its fsync."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from interlock.errors import Unavailable
from interlock_core.config import Config
from interlock_core.store.control.roster import Roster
from interlock_core.store.databases.database import Database
from interlock_core.store.gathering import Gathering
from interlock_core.store.rows import encode
from interlock_core.store.transaction import Transaction
from interlock_core.store.unlocked import LastSeen, NeedsLock, UnlockedTransaction
from interlock_core.store.vault import Vault
from interlock_core.store.wakeups import Wakeups

Operation = Callable[[Transaction, list[Any]], Awaitable[Sequence[Any]]]
"""Takes many items and gives an answer for each. It may be run again after a rollback."""

_MOST_PER_COMMIT = 512
_UNLOCKED_TRIES = 3


class _Job(Struct, frozen=True):
    operation: Operation
    item: Any
    answer: asyncio.Future[Any]


_Answers = list[tuple[_Job, Any]]


class Committer:
    def __init__(
        self, config: Config, database: Database, vault: Vault, roster: Roster, wakeups: Wakeups
    ) -> None:
        self._config, self._database, self._vault = config, database, vault
        self._roster, self._wakeups = roster, wakeups
        self.last_seen = LastSeen() if database.dialect == "postgres" else None
        self._jobs: list[_Job] = []
        self._gathering = Gathering()
        self._running: asyncio.Task[None] | None = None

    def submit(self, operation: Operation, item: Any) -> asyncio.Future[Any]:
        """The answer comes once the commit is on disk. Cancelling it withdraws nothing."""
        job = _Job(operation, item, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._gathering.waiting[operation] += 1
        if self._running is None:
            self._running = asyncio.create_task(self._drain())
        return job.answer

    async def finish(self) -> None:
        if self._running:
            await self._running

    async def _drain(self) -> None:
        try:
            while self._jobs:
                await self._gathering.wait()
                jobs, self._jobs = self._jobs[:_MOST_PER_COMMIT], self._jobs[_MOST_PER_COMMIT:]
                kinds = [job.operation for job in jobs]
                self._gathering.note_commit(kinds, others_wait=len(self._wakeups.watches) > 1)
                await self._commit(jobs)
        finally:
            self._running = None

    async def _commit(self, jobs: list[_Job]) -> None:
        try:
            tx, answers = await self._commit_unlocked(jobs) or await self._commit_locked(jobs)
        except Exception as error:
            if len(jobs) == 1 or isinstance(error, Unavailable):
                answers = [(job, error) for job in jobs]
            else:
                # One job's fault must not fail the others.
                await self._commit(jobs[: len(jobs) // 2])
                await self._commit(jobs[len(jobs) // 2 :])
                return
        else:
            if self.last_seen:
                self.last_seen.note_rows_of(tx)
            self._wakeups.committed(tx)
        for job, answer in answers:
            if job.answer.cancelled():
                continue
            if isinstance(answer, Exception):
                job.answer.set_exception(answer)
            else:
                job.answer.set_result(answer)

    async def _commit_unlocked(self, jobs: list[_Job]) -> tuple[Transaction, _Answers] | None:
        """None if nothing was written, and the lock must be taken first."""
        seen = self.last_seen
        if not (seen and seen.state) or any(job.operation is one_by_one for job in jobs):
            return None
        with suppress(NeedsLock):
            for _ in range(_UNLOCKED_TRIES):
                tx = UnlockedTransaction(self._config, self._database, self._vault, seen)
                answers = await self._run(tx, jobs)
                outcome = await tx.commit(self._wakeups.messages(tx))
                if outcome != "state moved":
                    return (tx, answers) if outcome == "committed" else None
        return None

    async def _commit_locked(self, jobs: list[_Job]) -> tuple[Transaction, _Answers]:
        database = self._database
        try:
            tx = Transaction(self._config, database, self._vault, await database.begin())
            answers = await self._run(tx, jobs)
            await tx.flush()
            alone = len(jobs) == len(tx.changed) == 1 and len(self._wakeups.watches) <= 1
            await database.commit(self._wakeups.messages(tx), alone=alone)
        except Exception:
            await database.rollback()
            raise
        if self.last_seen:
            self.last_seen.state = encode(tx.state)
        return tx, answers

    async def _run(self, tx: Transaction, jobs: list[_Job]) -> _Answers:
        tx.worker = await self._roster.choose(tx)
        groups: dict[Operation, list[_Job]] = {}
        for job in jobs:
            groups.setdefault(job.operation, []).append(job)
        answers: _Answers = []
        for operation, group in groups.items():
            given = await operation(tx, [job.item for job in group])
            answers.extend(zip(group, given, strict=True))
        return answers


async def one_by_one(tx: Transaction, changes: list[Any]) -> list[Any]:
    """The operation for changes that take no list. Each sees those before it, under the lock."""
    answers = []
    for change, arguments in changes:
        await tx.flush()
        answers.append(await change(tx, *arguments))
    await tx.flush()
    return answers
