"""Takes what was erased out of the database's files, while gateways go on using them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing

from interlock.errors import Unavailable
from interlock.store.sqlite import Sqlite
from interlock.store.store import Store
from interlock.store.transaction import Transaction

PATIENCE_SECONDS = 30
_BUDGET_TABLES = ("reservations", "accounts")  # an old total can be one action's amount


def unfinished(cause: str, advice: str = "run this again") -> Unavailable:
    return Unavailable(
        f"the originals are out of the tables, but not yet out of the files: {cause}; {advice}"
    )


async def persist(attempt: Callable[[], Awaitable[object]]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not await attempt():
        if time.monotonic() > deadline:
            raise unfinished("a long read, such as a backup, is still using them")
        await asyncio.sleep(0.2)


async def scrub(store: Store, *, amounts: bool, rewrite: bool = False) -> None:
    """`amounts` covers what budgets kept too. `rewrite` accepts a long pause on PostgreSQL."""
    database = store.database
    if isinstance(database, Sqlite):
        if amounts:
            await store.transact(_rewrite_budgets)
        await persist(lambda: asyncio.to_thread(_empty_the_log, database))
    else:
        from interlock.store.vacuuming import vacuum  # its driver is slow to import

        await vacuum(store, ["originals", *(_BUDGET_TABLES if amounts else ())], rewrite=rewrite)


async def _rewrite_budgets(tx: Transaction) -> None:
    # Their rows grow and move, leaving stale copies in live pages. Emptying one zeroes every page.
    for table in _BUDGET_TABLES:
        await tx.sql.script(
            f"""CREATE TEMP TABLE kept AS SELECT * FROM {table};
            DELETE FROM {table};
            INSERT INTO {table} SELECT * FROM kept;
            DROP TABLE kept;
            """
        )


def _empty_the_log(database: Sqlite) -> bool:
    """Until then the write-ahead log, and the file itself, hold the pages as they were."""
    with closing(database.connect()) as connection:
        # Writers wait while this does, so it gives up early and is tried again.
        connection.executescript("PRAGMA busy_timeout = 100; PRAGMA checkpoint_fullfsync = ON")
        busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy
