"""Reusable approvals. The store has one writer at a time, so their uses are counted exactly."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import json

from interlock_core.models.act import Act
from interlock_core.models.action import Grant, Subject
from interlock_core.models.credential import Credential, folded
from interlock_core.store.databases.database import Reader
from interlock_core.store.evidence import ledger
from interlock_core.store.rows import encode
from interlock_core.store.transaction import Transaction

_IN_FORCE = "until > ? AND ended IS NULL"
_decode = json.Decoder(Grant).decode


class GrantBalance(NamedTuple):
    grant: Grant
    used: int
    ended: str | None  # why, if it was ended before its time


async def _read(reader: Reader, where: str, *values: object) -> list[GrantBalance]:
    rows = await reader.all(f"SELECT doc, used, ended FROM grants WHERE {where}", *values)
    return [GrantBalance(_decode(doc), used, ended) for doc, used, ended in rows]


async def with_ids(reader: Reader, ids: Iterable[str]) -> dict[str, GrantBalance]:
    return {each.grant.id: each for each in await _read(reader, "id IN ?", list(ids))}


async def in_force(reader: Reader, now: int) -> list[GrantBalance]:
    """Newest first."""
    return await _read(reader, f"{_IN_FORCE} ORDER BY id DESC", now)


async def uses_in_force(
    reader: Reader, now: int, before: str | None = None
) -> list[tuple[str, int]]:
    """The id and the uses of each, newest first. Sorted here, so that no ended one is read."""
    rows = await reader.all(f"SELECT id, used FROM grants WHERE {_IN_FORCE}", now)
    return sorted(((id_, used) for id_, used in rows if not before or id_ < before), reverse=True)


async def with_room(tx: Transaction, likeness: str) -> list[GrantBalance]:
    """Soonest to expire first."""
    where = f"likeness = ? AND {_IN_FORCE} AND used < most ORDER BY until"
    return await _read(tx.sql, where, likeness, tx.now)


async def add(tx: Transaction, grant: Grant, likeness: str) -> None:
    row = (grant.id, grant.source, likeness, grant.until, grant.terms.max, encode(grant))
    await tx.sql.all("INSERT INTO grants VALUES (?, ?, ?, ?, ?, 0, NULL, ?)", *row)


async def use(tx: Transaction, grant: Grant) -> None:
    await tx.sql.all("UPDATE grants SET used = used + 1 WHERE id = ?", grant.id)


async def end(tx: Transaction, held: GrantBalance, why: str, by: Credential | None = None) -> None:
    grant = held.grant
    await tx.sql.all("UPDATE grants SET ended = ? WHERE id = ?", why, grant.id)
    details = {"given_on": grant.source, "used": held.used, "reason": why}
    await ledger.record_act(tx, Act("reuse.end", Subject("reuse", grant.id), details, by))
    # The sweep then asks people about whatever it covered that still waits.
    sql = "UPDATE actions SET due_at = ? WHERE status = ? AND agent = ? AND name = ?"
    await tx.sql.all(sql, tx.now, "pending_approval", folded(grant.agent), grant.name)


async def end_all(tx: Transaction, why: str, where: Callable[[Grant], bool]) -> None:
    for held in await in_force(tx.sql, tx.now):
        if where(held.grant):
            await end(tx, held, why)


async def end_those_of_task(tx: Transaction, task_id: str) -> None:
    given_in_it = "source IN (SELECT id FROM actions WHERE task = ?)"
    await _end_those(tx, "its task was closed", given_in_it, task_id)


async def _end_those(tx: Transaction, why: str, where: str, value: object) -> None:
    for held in await _read(tx.sql, f"{where} AND {_IN_FORCE} ORDER BY id DESC", value, tx.now):
        await end(tx, held, why)


async def erase(tx: Transaction, action_ids: list[str]) -> None:
    """Nobody could read what they grant any more, and a likeness could confirm a guess."""
    await _end_those(tx, "the approved action was erased", "source IN ?", action_ids)
    await tx.sql.all("UPDATE grants SET likeness = '' WHERE source IN ?", action_ids)
