"""Destroys one subject's originals. Records and traces hold only fingerprints, and still verify."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from interlock.errors import Conflict, NotFound
from interlock_core.clock import parse_instant, rfc3339
from interlock_core.config import Config
from interlock_core.models.act import Act
from interlock_core.models.action import Action, Subject
from interlock_core.store.actions import grants, search
from interlock_core.store.databases.database import Reader, Row
from interlock_core.store.evidence import ledger
from interlock_core.store.privacy import holds, originals, task_texts
from interlock_core.store.rows import read_actions, read_state, unpack_record, unpack_trace
from interlock_core.store.spending import erased_spending
from interlock_core.store.store import Store
from interlock_core.store.tasks import tasks
from interlock_core.store.transaction import Transaction

BATCH = 1000  # actions to a commit, so that a large subject does not hold up the gateway


@dataclass
class Erasure:
    actions: int = 0
    originals: int = 0
    tasks: set[str] = field(default_factory=set)  # those whose text it reaches
    texts: int = 0
    held_texts: int = 0
    unsettled: int = 0  # `unknown` actions that someone has yet to settle
    raw_inputs: int = 0  # actions whose traces hold their parameters for good
    budgeted: bool = False  # whether any of the subject's actions ever drew on a budget
    counted_until: int | None = None  # when budgets stop counting what was erased


class _Batch(NamedTuple):
    actions: list[Action]  # those that still have originals
    originals: Sequence[Row]
    raw_inputs: int


async def survey(store: Store, subject: Subject) -> tuple[list[list[str]], Erasure]:
    """What erasure would destroy, in batches. Raises if any of it must be kept."""
    found, batches = Erasure(), []
    ids = await search.find_ids(store.database, search.Filters(subject=subject), None, sys.maxsize)
    await _refuse_if_held(store.database, subject)
    if subject.type == "task":
        found.tasks.update(await tasks.read(store.database, [subject.id]))
    if not ids and not found.tasks:
        raise NotFound(f"no action has the subject {subject}")
    async with store.database.snapshot() as reader:
        if found.tasks:
            sql = "SELECT min(position) FROM acts WHERE subject_id = ? AND subject_type = 'task'"
            opening = [*(await reader.all(sql, subject.id))[0]]
            await _refuse_if_retained(reader, store.config, subject, opening, store.now())
        for start in range(0, len(ids), BATCH):
            actions = await read_actions(reader, ids[start : start + BATCH])
            batch = await _erasable(reader, store.config, subject, actions, store.now())
            _count(found, batch)
            found.budgeted |= any(action.accounts for action in actions)
            found.tasks.update(filter(None, (action.task_id for action in actions)))
            if batch.actions:
                batches.append([action.id for action in batch.actions])
        texts = await task_texts.texts_of(reader, found.tasks)
    found.texts, found.held_texts = len(texts.erasable), texts.held
    return batches, found


async def erase(store: Store, subject: Subject, reason: str) -> Erasure:
    """Takes the originals out of the tables. `scrubbing` then takes them out of the files."""
    reason = holds.checked_reason(reason)
    batches, expected = await survey(store, subject)
    done = Erasure(budgeted=expected.budgeted)
    for ids in batches:
        batch, counted_until = await store.transact(_erase_batch, subject, reason, ids)
        _count(done, batch)
        done.counted_until = max(done.counted_until or 0, counted_until or 0) or None
    done.raw_inputs = expected.raw_inputs  # those of earlier erasures too
    if expected.tasks:
        texts = await store.transact(_erase_texts, subject, reason, expected.tasks)
        done.texts, done.held_texts = len(texts.erasable), texts.held
    return done


async def _erase_texts(
    tx: Transaction, subject: Subject, reason: str, ids: set[str]
) -> task_texts.Texts:
    texts = await task_texts.texts_of(tx.sql, ids)
    for task_id, fingerprint in texts.erasable:
        originals.destroy(tx, task_id, fingerprint)
    if texts.erasable:
        details = {"reason": reason, "task_texts": len(texts.erasable)}
        await ledger.record_act(tx, Act("erase", subject, details))
    return texts


async def _erase_batch(
    tx: Transaction, subject: Subject, reason: str, ids: list[str]
) -> tuple[_Batch, int | None]:
    # Again under the lock: a hold or a late result may have come since the survey.
    batch = await _erasable(tx.sql, tx.config, subject, await read_actions(tx.sql, ids), tx.now)
    for action_id, fingerprint in batch.originals:
        originals.destroy(tx, action_id, fingerprint)
    await grants.erase(tx, ids)
    tx.outdate_slack_messages(batch.actions)
    if batch.actions:
        details = {
            "reason": reason,
            "actions": len(batch.actions),
            "originals": len(batch.originals),
            "inputs_raw_kept": batch.raw_inputs or None,
        }
        await ledger.record_act(tx, Act("erase", subject, details))
    return batch, await erased_spending.detach(tx, ids)


async def _refuse_if_held(reader: Reader, subject: Subject) -> None:
    if held := await holds.in_force(reader, subject):
        raise Conflict(f"{held[0]}; `interlock hold lift` ends it")


async def _erasable(
    reader: Reader, config: Config, subject: Subject, actions: list[Action], now: int
) -> _Batch:
    await _refuse_if_held(reader, subject)
    if unfinished := next((action for action in actions if not action.is_final), None):
        raise Conflict(
            f"{unfinished.id} of {subject} is {unfinished.status} and needs its parameters; "
            "reject or cancel it, or let it end"
        )
    sql = "SELECT action_id, fingerprint FROM originals WHERE action_id IN ?"
    kept = await reader.all(sql, ids := [action.id for action in actions])
    holders = {action_id for action_id, _ in kept}
    remaining = [action for action in actions if action.id in holders]
    positions = [action.position for action in remaining]
    positions += [word.position for action in remaining for word in action.follow_ups]
    await _refuse_if_retained(reader, config, subject, positions, now)
    sql = "SELECT action_id, body FROM traces WHERE action_id IN ? AND ordinal = 0"
    traces = [orjson.loads(await unpack_trace(reader, *row)) for row in await reader.all(sql, ids)]
    return _Batch(remaining, kept, sum(trace["inputs_raw"] is not None for trace in traces))


async def _refuse_if_retained(
    reader: Reader, config: Config, subject: Subject, positions: list[int | None], now: int
) -> None:
    """By the longer of what each signed record promised and what the config asks now."""
    state = await read_state(reader)
    sql = "SELECT position, sealed_at, body FROM records WHERE position IN ?"
    ends = [0]
    for position, dated, body in await reader.all(sql, positions):
        sealed_at = reset.at if (reset := state.reset_of(position)) else dated
        record = orjson.loads(await unpack_record(reader, position, body))
        if promised := record.get("retention", {}).get("hold_until"):
            ends.append(sealed_at + parse_instant(promised) - dated)
        if config.evidence.retention:
            ends.append(sealed_at + config.evidence.retention)
    if max(ends) > now:
        retained = f"{subject} is in its retention period until {rfc3339(max(ends))}"
        raise Conflict("; ".join(filter(None, [retained, state.clock_trouble(now)])))


async def erased_by(reader: Reader, action: Action) -> dict[str, str] | None:
    """When an action's originals were erased, and by whom, as the ledger has it."""
    sql = """SELECT position, body FROM acts JOIN records USING (position)
        WHERE subject_id = ? AND subject_type = ? AND position > ? ORDER BY position"""
    subject = action.subject
    for row in await reader.all(sql, subject.id, subject.type, action.position or 0):
        record = orjson.loads(await unpack_record(reader, *row))
        if (act := record["events"][0])["name"] == "interlock.erase":
            return {"at": act["at"], "by": record["actors"][0]["id"]}
    return None


def _count(total: Erasure, batch: _Batch) -> None:
    total.actions += len(batch.actions)
    total.originals += len(batch.originals)
    total.raw_inputs += batch.raw_inputs
    total.unsettled += sum(a.status == "unknown" and not a.follow_ups for a in batch.actions)
