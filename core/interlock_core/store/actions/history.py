"""Reads for policy authors: past actions in bulk, and past revisions by a part of their name."""

import re
from collections.abc import AsyncIterator

from interlock.errors import InvalidInput, NotFound
from interlock_core.models.action import Action
from interlock_core.store.actions.search import Filters
from interlock_core.store.databases.database import Database
from interlock_core.store.rows import unpack_action


async def count_actions(database: Database, filters: Filters) -> int:
    where, values = filters.where()
    return int((await database.scan(f"SELECT count(*) FROM actions WHERE {where}", *values))[0][0])


async def action_pages(
    database: Database, filters: Filters, size: int
) -> AsyncIterator[list[Action]]:
    """Oldest first, up to the newest at the start, so that it ends however busy the gateway is."""
    where, values = filters.where()
    after, last = "", (await database.scan("SELECT max(id) FROM actions"))[0][0] or ""
    sql = f"SELECT id, doc FROM actions WHERE id > ? AND id <= ? AND {where} ORDER BY id LIMIT ?"
    while rows := await database.scan(sql, after, last, *values, size):
        page = [await unpack_action(database, *row) for row in rows]
        after = page[-1].id
        yield page


async def whole_revision(database: Database, start: str) -> str:
    digits = start.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{4,64}", digits):
        raise InvalidInput("a revision looks like sha256:9f86d081…; its first four digits may do")
    sql = "SELECT revision FROM policies WHERE revision LIKE ? LIMIT 2"
    rows = await database.scan(sql, f"sha256:{digits}%")
    if len(rows) != 1:
        raise NotFound(f"{'several' if rows else 'no'} policy revisions start with {digits}")
    return str(rows[0][0])
