"""Reads records and traces in ledger order, a page at a time.

Rows never change, so reading up to a size fixed at the start needs no long transaction.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, NoReturn

import orjson

from interlock.errors import SetupError
from interlock_core.evidence.kernel import kernel_form
from interlock_core.evidence.verify.traces import record_id_of
from interlock_core.store.actions.search import Filters
from interlock_core.store.databases.database import Database, Reader
from interlock_core.store.packing import Damaged
from interlock_core.store.rows import unpack_action, unpack_record, unpack_trace

_PAGE = 250
_ACTIONS_PAGE = 20_000


class Entry(NamedTuple):
    position: int
    id: str
    action_id: str | None  # None for an operator's act
    body: bytes


class Selection(NamedTuple):
    positions: Sequence[int]
    unfinished: list[str]  # actions that had no record yet at that size


OnDamage = Callable[[Damaged], None]
"""Hears of a row that cannot be read. Unless it raises, the row is left out."""


def stop(damage: Damaged) -> NoReturn:
    raise damage


async def select(database: Database, filters: Filters, size: int) -> Selection:
    """The whole ledger, or else the records of the matching actions and their follow-ups."""
    if filters == Filters():
        # One statement, so an action that is sealed meanwhile is found by one half or the other.
        rows = await database.all(
            """SELECT id FROM actions WHERE status IN ('running', 'pending_approval') UNION ALL
            SELECT id FROM records WHERE position >= ? AND id = action_id""",
            size,
        )
        return Selection(range(size), sorted(action_id for (action_id,) in rows))
    return await select_actions(database, *filters.where(), size)


async def select_actions(database: Database, where: str, values: list[Any], size: int) -> Selection:
    sql = f"""SELECT id, position, CASE WHEN follow_ups > 0 THEN doc END FROM actions
        WHERE {where} AND id > ? ORDER BY id LIMIT {_ACTIONS_PAGE}"""
    positions, unfinished, cursor = [], [], ""
    while True:
        rows = await database.scan(sql, *values, cursor)
        for action_id, position, doc in rows:
            if position is None or position >= size:
                unfinished.append(action_id)
                continue
            positions.append(position)
            if doc:
                later = (await unpack_action(database, action_id, doc)).follow_ups
                positions += (each.position for each in later if each.position < size)
        if len(rows) < _ACTIONS_PAGE:
            positions.sort()
            return Selection(positions, unfinished)
        cursor = rows[-1][0]


async def pages(
    reader: Reader, positions: Sequence[int], size: int | None = None, on_damage: OnDamage = stop
) -> AsyncIterator[list[Entry]]:
    sql = "SELECT position, id, action_id, body FROM records WHERE position IN ? ORDER BY position"
    size = size or _PAGE
    for start in range(0, len(positions), size):
        rows, page = await reader.all(sql, list(positions[start : start + size])), []
        for position, record_id, action_id, stored in rows:
            try:
                body = await unpack_record(reader, position, stored)
                page.append(Entry(position, record_id, action_id, body))
            except Damaged as damage:
                on_damage(damage)
        yield page


async def _traces_by_action(
    reader: Reader, action_ids: list[str], on_damage: OnDamage
) -> dict[str | None, list[bytes]]:
    sql = "SELECT action_id, body FROM traces WHERE action_id IN ? ORDER BY action_id, ordinal"
    found: dict[str | None, list[bytes]] = defaultdict(list)
    for action_id, body in await reader.all(sql, action_ids):
        try:
            found[action_id].append(await unpack_trace(reader, action_id, body))
        except Damaged as damage:
            on_damage(damage)
    return found


async def traces_of(
    reader: Reader, page: list[Entry], on_damage: OnDamage = stop
) -> list[list[bytes]]:
    """Each record's traces. A follow-up's trace goes with the follow-up's own record."""
    ids = [entry.action_id for entry in page if entry.action_id]
    found = await _traces_by_action(reader, ids, on_damage)
    return [
        [trace for trace in found[entry.action_id] if _goes_with(entry, trace)] for entry in page
    ]


def _goes_with(entry: Entry, trace: bytes) -> bool:
    if b'"follow_up"' in trace:  # rare, so most traces need no parsing
        with suppress(orjson.JSONDecodeError):
            return record_id_of(orjson.loads(trace)) == entry.id
    return entry.id == entry.action_id


async def lines(
    reader: Reader, chosen: Selection, form: str, on_damage: OnDamage = stop
) -> AsyncIterator[tuple[int, bytes]]:
    """Yields how many records are done, and the next lines. Unfinished actions come last."""
    done = 0
    async for page in pages(reader, chosen.positions, on_damage=on_damage):
        done += len(page)
        if form == "srf":
            yield done, b"\n".join([*(entry.body for entry in page), b""])
        else:
            yield done, _trace_lines(await traces_of(reader, page, on_damage), form)
    for start in range(0, 0 if form == "srf" else len(chosen.unfinished), _PAGE):
        found = await _traces_by_action(reader, chosen.unfinished[start : start + _PAGE], on_damage)
        yield done, _trace_lines(found.values(), form)


def _trace_lines(groups: Iterable[list[bytes]], form: str) -> bytes:
    traces = chain.from_iterable(groups)
    if form == "sentinel":
        return b"".join([trace + b"\n" for trace in traces])
    try:
        return b"".join(
            [orjson.dumps(kernel_form(orjson.loads(trace))) + b"\n" for trace in traces]
        )
    except (ValueError, KeyError, TypeError):
        raise SetupError("a stored trace is damaged; `verify --traces` names it") from None
