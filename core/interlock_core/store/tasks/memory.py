"""What a task remembers: the values that results vouched for, and those that writes supplied.

A write is noted in the commit of its claim, before it can have an effect. A result vouches in the
commit of its record, before the agent can see it. So no order of calls lets a write go unnoticed.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import orjson
from msgspec.structs import replace

from interlock_core.models.action import Action
from interlock_core.models.catalogue import Definition
from interlock_core.models.outcome import Content, Outcome, Vouched
from interlock_core.models.task import MAX_REMEMBERED, Provenance, Task, TaskInput
from interlock_core.origins import values
from interlock_core.origins.sources import Form, Watched, forms_to_remember
from interlock_core.origins.spelling import loose
from interlock_core.store.databases.database import Reader
from interlock_core.store.store import Store
from interlock_core.store.tasks import tasks
from interlock_core.store.transaction import Transaction
from interlock_core.store.vault import Vault

_SUPPLIED = ""  # in place of a source
_MOST_WRITTEN = 2 * 1024 * 1024  # bytes of parameters to take in at one result, under the lock
_REMEMBER = "INSERT INTO task_values VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
_NOTE_WRITE = "INSERT INTO task_writes VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
_COUNT = """INSERT INTO task_counts VALUES (?, ?, 1)
    ON CONFLICT (task, name) DO UPDATE SET done = task_counts.done + 1"""


def _hash(vault: Vault, task_id: str, form: Form) -> str:
    return vault.keyed_hash(f"{form.kind} in {task_id}", form.text.encode())


async def _sources(reader: Reader, task_id: str, hashes: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    if hashes := list(hashes):
        sql = "SELECT hash, source FROM task_values WHERE task = ? AND hash IN ?"
        for value_hash, source in await reader.all(sql, task_id, hashes):
            found[value_hash].append(source)
    return found


async def provenances(store: Store, asked: list[tuple[Action, Watched]]) -> list[Provenance]:
    """It reads only the values that these actions name, however many their tasks remember."""
    hashes: dict[str, dict[Form, str]] = defaultdict(dict)
    for action, watched in asked:
        if task_id := action.task_id:
            known = hashes[task_id]
            known |= {f: _hash(store.vault, task_id, f) for f in watched.forms() - known.keys()}
    texts = await tasks.texts(store, (task_id for task_id in hashes if hashes[task_id]))
    done: dict[str, dict[str, int]] = defaultdict(dict)
    sources: dict[str, list[str]] = defaultdict(list)
    # In one statement, so that a result's count and its values are seen together or not at all.
    sql = """SELECT task, name, done FROM task_counts WHERE task = ? UNION ALL
        SELECT hash, source, 0 FROM task_values WHERE task = ? AND hash IN ?"""
    for task_id, forms in hashes.items():
        rows = await store.database.all(sql, task_id, task_id, list(forms.values()))
        for key, name, count in rows:
            if count:
                done[key][name] = count
            else:
                sources[key].append(name)

    def provenance(action: Action, watched: Watched) -> Provenance:
        if not (task_id := action.task_id):
            return Provenance(watched.origins("", lambda _: ()))
        origins = watched.origins(texts.get(task_id, ""), lambda f: sources[hashes[task_id][f]])
        return Provenance(origins, TaskInput(task_id, action.agent.on_behalf_of, done[task_id]))

    return [provenance(*each) for each in asked]


def note_write(tx: Transaction, action: Action) -> None:
    """Its parameters are read only if a result comes to vouch, so most writes cost one row."""
    tx.defer(_NOTE_WRITE, action.task_id, action.id, action.params_hash, action.size)


def with_vouched(
    vault: Vault, task_id: str | None, definition: Definition | None, sent: bytes, outcome: Outcome
) -> Outcome:
    """Adds what the result of an executed action would vouch for in its task."""
    if task_id and definition and definition.vouches and outcome.status == "executed":
        found = offered(vault, task_id, definition, orjson.loads(sent), outcome.result)
        return replace(outcome, vouched=found)
    return outcome


def offered(
    vault: Vault, task_id: str, definition: Definition, params: Any, result: Content | None
) -> tuple[Vouched, ...]:
    """What a result would vouch for. This is the slow part, so it comes before the commit."""
    if result is None or result.truncated or result.media == "bytes":
        return ()
    if result.media == "text" and definition.returns_tool_result:
        return ()
    value = orjson.loads(result.data) if result.media == "json" else result.data.decode()
    return tuple(
        Vouched(_hash(vault, task_id, form), _hash(vault, task_id, Form("supplied", loose(each))))
        for each in values.vouched(definition, params, value)
        for form in forms_to_remember(each)
    )


async def note_executed(tx: Transaction, action: Action, vouched: tuple[Vouched, ...]) -> None:
    if not (task_id := action.task_id):
        return
    tx.defer(_COUNT, task_id, action.name)
    if not vouched:
        return
    await tx.flush()  # a write may have been claimed in this very transaction
    task = await tasks.one(tx.sql, task_id)
    await _take_in_writes(tx, task)
    if not task.is_full:
        known = await _sources(tx.sql, task_id, {h for v in vouched for h in (v.exact, v.loose)})
        new = [v.exact for v in vouched if not (known[v.loose] or action.name in known[v.exact])]
        await _remember(tx, task, list(dict.fromkeys(new)), action.name)
    await tasks.save(tx, task)


async def _take_in_writes(tx: Transaction, task: Task) -> None:
    task_id, vault = task.scope.id, tx.vault
    sql = "SELECT count(*), sum(size) FROM task_writes WHERE task = ?"
    count, size = (await tx.sql.all(sql, task_id))[0]
    if not count:
        return
    task.is_full |= size > _MOST_WRITTEN
    if not task.is_full:
        sql = """SELECT o.action_id, o.fingerprint, o.body FROM task_writes AS w JOIN originals AS o
            ON o.action_id = w.action_id AND o.fingerprint = w.params_hash WHERE w.task = ?"""
        rows = await tx.sql.all(sql, task_id)
        written = (orjson.loads(vault.decrypt_original(*row, with_salt=False)) for row in rows)
        supplied = set().union(*map(values.supplied, written))
        # What an erased write supplied can no longer be known.
        task.is_full = len(rows) < count or task.remembered + len(supplied) > MAX_REMEMBERED
    if not task.is_full:
        hashes = {_hash(vault, task_id, Form("supplied", each)) for each in supplied}
        known = await _sources(tx.sql, task_id, hashes)
        await _remember(tx, task, list(hashes - known.keys()), _SUPPLIED)
    await tx.sql.all("DELETE FROM task_writes WHERE task = ?", task_id)


async def _remember(tx: Transaction, task: Task, hashes: list[str], source: str) -> None:
    hashes = hashes[: MAX_REMEMBERED - task.remembered]
    task.remembered += len(hashes)
    await tx.sql.many(_REMEMBER, [(task.scope.id, each, source) for each in hashes])
