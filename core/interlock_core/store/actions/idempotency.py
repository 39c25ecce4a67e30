"""Which action each agent's idempotency keys stand for."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from interlock_core.models.action import Action
from interlock_core.store.databases.database import Reader
from interlock_core.store.rows import unpack_action
from interlock_core.store.transaction import Transaction

ScopedKey = tuple[str, str | None]
"""An agent's folded id, and its key if it sent one."""


class Earlier(NamedTuple):
    action: Action
    request_hash: str | None
    is_delivered: bool = False


async def find(reader: Reader, scoped_keys: Iterable[ScopedKey]) -> dict[ScopedKey, Earlier]:
    keys = defaultdict(list)
    for agent, key in scoped_keys:
        if key:
            keys[agent].append(key)
    sql = """SELECT idempotency_key, request_hash, delivered_by, id, doc FROM actions
        WHERE agent = ? AND idempotency_key IN ? AND idempotency_key IS NOT NULL"""
    return {
        (agent, key): Earlier(await unpack_action(reader, *row), request_hash, carrier is not None)
        for agent, its_keys in keys.items()
        for key, request_hash, carrier, *row in await reader.all(sql, agent, its_keys)
    }


async def free(tx: Transaction, action_id: str) -> None:
    await tx.sql.all("UPDATE actions SET idempotency_key = NULL WHERE id = ?", action_id)
