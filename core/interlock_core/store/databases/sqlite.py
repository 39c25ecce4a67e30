"""The embedded database.

Statements run on the event loop: `sqlite3` gives up the GIL for each row, so a thread that ran them
would queue behind a busy loop once for every row. Only a commit's fsync goes to a thread, and only
when there is other work to do meanwhile.
"""

import asyncio
import math
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import orjson

from interlock.errors import SetupError, Unavailable
from interlock_core import clock
from interlock_core.store.databases.database import CommitHint, CommitOutcome, Reader, Row, Writer

_LOCK_PATIENCE = 15 * clock.SECOND
_POLL_SECONDS = 0.05
_ROWS_BETWEEN_COPIES = 800  # about a quarter of the pages at which a commit copies the log itself
_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
}


@lru_cache(maxsize=512)
def _translated(sql: str) -> str:
    return sql.replace("IN ?", "IN (SELECT value FROM json_each(?))")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _explained(error: sqlite3.Error) -> Exception:
    return Unavailable(f"the store is unavailable: {error}") if _code(error) in _OUTAGES else error


def _fetch(connection: sqlite3.Connection, sql: str, values: Row = ()) -> list[Row]:
    bound = [orjson.dumps(value).decode() if type(value) is list else value for value in values]
    try:
        return connection.execute(_translated(sql), bound).fetchall()
    except sqlite3.Error as error:
        raise _explained(error) from None


class _Writer:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    async def all(self, sql: str, *values: Any) -> Sequence[Row]:
        return _fetch(self._connection, sql, values)

    async def many(self, sql: str, rows: Iterable[Row]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise _explained(error) from None

    async def script(self, sql: str) -> None:
        # `executescript` would commit first.
        statement = ""
        for line in sql.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                _fetch(self._connection, statement)
                statement = ""


class _Snapshot:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    async def all(self, sql: str, *values: Any) -> Sequence[Row]:
        return await asyncio.to_thread(_fetch, self._connection, sql, values)


class Sqlite:
    dialect: Literal["sqlite", "postgres"] = "sqlite"

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.touch(mode=0o600)
            self._writing = self.connect()
            self._writing.executescript(
                """
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = FULL;
                PRAGMA fullfsync = ON;
                PRAGMA secure_delete = ON;
                PRAGMA wal_autocheckpoint = 4000;
                PRAGMA journal_size_limit = 67108864;
                PRAGMA cache_size = -16000;
                PRAGMA temp_store = MEMORY;
                PRAGMA busy_timeout = 0;
                """
            )
            self._reading = self.connect()
            self._writing.execute("SELECT 1 FROM sqlite_master").fetchall()  # makes the log
            self._files = {file: file.stat() for file in (path, Path(f"{path}-wal"))}
        except (sqlite3.Error, OSError) as error:
            raise SetupError(f"cannot open the store {path}: {error}") from None
        self.writer: Writer = _Writer(self._writing)
        self._syncing = ThreadPoolExecutor(1, thread_name_prefix="commit")
        self._copying = ThreadPoolExecutor(1, thread_name_prefix="checkpoint")
        self._copied_at: int | None = 0  # the count of changed rows; None while a copy is made
        self._busy = False

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)

    def _check_files_are_in_place(self) -> None:
        """SQLite goes on writing to a deleted file, and all of it is lost when the process ends."""
        with suppress(OSError):
            if all(os.path.samestat(file.stat(), was) for file, was in self._files.items()):
                return
        raise Unavailable("the store is unavailable: its file was deleted, moved or replaced")

    def now(self) -> int:
        return clock.now()

    async def all(self, sql: str, *values: Any) -> Sequence[Row]:
        # Each commit empties the other connection's page cache.
        is_writing = self._busy or self._writing.in_transaction
        return _fetch(self._reading if is_writing else self._writing, sql, values)

    async def scan(self, sql: str, *values: Any) -> Sequence[Row]:
        def read() -> list[Row]:
            with closing(self.connect()) as connection:
                return _fetch(connection, sql, values)

        return await asyncio.to_thread(read)

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Reader]:
        with closing(self.connect()) as connection:
            _fetch(connection, "BEGIN")
            _fetch(connection, "SELECT 1 FROM state")
            yield _Snapshot(connection)

    async def begin(self) -> bytes:
        await self._lock(clock.now() + _LOCK_PATIENCE)
        state: bytes = _fetch(self._writing, "SELECT doc FROM state")[0][0]
        return state

    async def begin_migration(self) -> None:
        await self._lock(math.inf)  # another process may be migrating a large store

    async def _lock(self, deadline: float) -> None:
        # SQLite's own wait for another process's lock would block the event loop.
        while True:
            try:
                self._writing.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.Error as error:
                if _code(error) != sqlite3.SQLITE_BUSY or clock.now() > deadline:
                    raise _explained(error) from None
            await asyncio.sleep(0.001)

    async def commit(self, messages: Sequence[CommitHint] = (), *, alone: bool = False) -> None:
        self._check_files_are_in_place()
        self._busy = True
        try:
            if alone:
                self._writing.commit()
            else:
                loop = asyncio.get_running_loop()
                await loop.run_in_executor(self._syncing, self._writing.commit)
        except sqlite3.Error as error:
            raise _explained(error) from None
        finally:
            self._busy = False
        changes = self._writing.total_changes
        if self._copied_at is not None and changes - self._copied_at > _ROWS_BETWEEN_COPIES:
            self._copied_at = None
            self._copying.submit(self._copy_log, changes)

    def _copy_log(self, changes: int) -> None:
        """Beside the commits, or the one that finds the log full would stall everyone for it."""
        with (
            suppress(sqlite3.Error),
            closing(self.connect()) as reading,
            closing(self.connect()) as copying,
        ):
            # Before SQLite 3.51.3, a copy loses commits if the log starts again just as it begins
            # (the "WAL-reset bug"). An open read holds off either that or the copy.
            reading.executescript("BEGIN; PRAGMA schema_version")
            copying.executescript("PRAGMA fullfsync = ON; PRAGMA wal_checkpoint(PASSIVE)")
        self._copied_at = changes

    async def commit_if_unchanged(
        self, arguments: Row, messages: Sequence[CommitHint]
    ) -> tuple[CommitOutcome, bytes]:
        raise NotImplementedError("SQLite has no round trips to save")

    async def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._writing.rollback()

    async def listen(self, receive: Callable[[CommitHint | None], None]) -> None:
        """SQLite carries no messages, but it does tell that another connection has committed."""
        seen = None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if not self._busy:
                with suppress(Unavailable):
                    if seen != (seen := _fetch(self._writing, "PRAGMA data_version")):
                        receive(None)

    async def close(self) -> None:
        self._syncing.shutdown()
        self._copying.shutdown()
        self._reading.close()
        self._writing.close()
