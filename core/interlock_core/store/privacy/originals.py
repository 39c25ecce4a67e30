"""Finds an original by its fingerprint, and destroys originals."""

import re
from itertools import chain

import orjson

from interlock.errors import InvalidInput, NotFound
from interlock_core.models.action import Action
from interlock_core.models.task import TASK_ID
from interlock_core.store.databases.database import Reader
from interlock_core.store.evidence.exports import Entry
from interlock_core.store.store import Store
from interlock_core.store.transaction import Transaction

PAGE = 16  # records to read at once, when each may bring several MiB

# Even with `secure_delete`, a DELETE makes SQLite move the neighbouring rows and leave stale copies
# of them, which a later erasure would miss. A row overwritten at the same length moves nothing.
_DESTROY = {
    "sqlite": """UPDATE originals SET action_id = hex(randomblob(length(action_id) / 2)),
        fingerprint = printf('%0*d', length(fingerprint), 0), body = zeroblob(length(body))""",
    "postgres": "DELETE FROM originals",
}


def destroy(tx: Transaction, action_id: str, fingerprint: str) -> None:
    """The only way that a row of `originals` may go."""
    statement = _DESTROY[tx.dialect]
    tx.defer(f"{statement} WHERE action_id = ? AND fingerprint = ?", action_id, fingerprint)


async def kept_for(reader: Reader, action_ids: list[str]) -> set[str]:
    """Those of the actions that have any."""
    sql = "SELECT DISTINCT action_id FROM originals WHERE action_id IN ?"
    return {action_id for (action_id,) in await reader.all(sql, action_ids)}


async def were_erased(tx: Transaction, action_id: str) -> bool:
    return not await kept_for(tx.sql, [action_id])


def parse_fingerprint(text: str) -> str:
    """Takes Sentinel's bare `inputs_hash` too."""
    if found := re.fullmatch("(?:sha256:)?([0-9a-f]{64})", text.strip().lower()):
        return f"sha256:{found[1]}"
    raise InvalidInput("a fingerprint is sha256: and 64 hex digits")


def exchanged(action: Action) -> set[str]:
    """The fingerprints of what the agent sent and was answered."""
    results = [action.ending.result] if action.is_final and action.ending else []
    results += [word.result for word in action.follow_ups]
    found = (action.params_hash, action.context_hash, *(r.fingerprint for r in results if r))
    amended = [(v.params_hash, v.amendment.replaced) for v in action.votes if v.amendment]
    return set(filter(None, chain(found, *amended)))


def looked_up(action: Action) -> set[str]:
    """The fingerprints of the facts, usage and origins that policy saw, and of previews."""
    facts = {fact.fingerprint for each in action.evaluations for fact in each.facts}
    facts |= {each.fingerprint for each in action.approval.previews} if action.approval else set()
    return facts | {name for e in action.evaluations for name in (e.usage, e.provenance) if name}


async def of_action(store: Store, action: Action, fingerprint: str, *, facts: bool = True) -> bytes:
    task = action.agent.task
    holder = task.id if facts and task and fingerprint == task.text_hash else action.id
    if holder == action.id and fingerprint not in exchanged(action) | (
        looked_up(action) if facts else set()
    ):
        raise NotFound("this action has no original with that fingerprint")
    found = await store.originals([holder], [fingerprint], with_salt=True)
    if not found:
        raise NotFound("that original was erased, or a halt kept it from being stored")
    return found[holder, fingerprint]


async def of_any_action(store: Store, fingerprint: str) -> bytes:
    """Reads every fingerprint: an index of them would cost each action scattered writes."""
    sql = "SELECT action_id FROM originals WHERE fingerprint = ? LIMIT 1"
    holders = [action_id for (action_id,) in await store.database.scan(sql, fingerprint)]
    for content in (await store.originals(holders, [fingerprint], with_salt=True)).values():
        return content
    raise NotFound("no original has that fingerprint: it was erased, or never kept here")


async def of_records(store: Store, page: list[Entry]) -> list[dict[str, bytes]]:
    """For each record, those that are still kept, by fingerprint and with their salts."""
    holders = [entry.action_id or _task_of(entry) for entry in page]
    found = await store.originals({*filter(None, holders)}, with_salt=True)
    contents: dict[str | None, dict[str, bytes]] = {}
    for (holder, fingerprint), content in found.items():
        contents.setdefault(holder, {})[fingerprint] = content
    return [contents.get(holder, {}) for holder in holders]


def _task_of(act: Entry) -> str | None:
    """A text goes with its task's own records, so never into the bundle of one subject in it."""
    subject = orjson.loads(act.body)["subject"]
    return subject["id"] if subject["type"] == "task" and TASK_ID.fullmatch(subject["id"]) else None
