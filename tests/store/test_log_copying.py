"""SQLite's write-ahead log is copied into the file beside the commits."""

import asyncio
import sqlite3
from contextlib import closing

from interlock_core.store.databases.sqlite import Sqlite


def test_the_log_is_copied_and_cannot_start_again_meanwhile(tmp_path):
    """Before SQLite 3.51.3, a copy that begins as the log starts again can lose commits."""
    database, was_held = Sqlite(path := tmp_path / "store.db"), []

    def try_to_restart(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(path, timeout=0)) as other:
                was_held.append(other.execute("PRAGMA wal_checkpoint(RESTART)").fetchone()[0])

    def watched(connect=database.connect):
        (connection := connect()).set_trace_callback(try_to_restart)
        return connection

    async def write():
        await database.begin_migration()
        await database.writer.all("CREATE TABLE filler (body BLOB)")
        await database.writer.many("INSERT INTO filler VALUES (?)", [(bytes(100),)] * 1000)
        await database.commit()
        await database.close()

    database.connect = watched
    asyncio.run(write())
    assert was_held == [1]
