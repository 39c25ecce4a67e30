"""Packed rows, and the dictionaries that they are packed with."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import asyncpg
import orjson
import pytest
import zstandard

from interlock_core.models.outcome import Content
from interlock_core.store import open_store, packing
from interlock_core.store.evidence import dictionaries
from interlock_core.store.packing import Damaged
from interlock_core.store.rows import read_record, read_traces
from tests.records.seeding import executed, order, raw_bytes
from tests.store.simulator import in_simulator


@pytest.fixture(autouse=True)
def train_early(monkeypatch):
    monkeypatch.setattr(dictionaries, "_EARLY", (45, 60))


async def some_actions(sim, count=65):
    return [await executed(sim, order(str(number))) for number in range(count)]


def elsewhere(sim, work):
    """In a thread, which has loaded no dictionary, as another process has not."""

    async def run():
        async with open_store(sim.store.config) as store:
            return await work(store)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


async def stored_record(sim, action):
    sql = "SELECT body FROM records WHERE position = ?"
    return (await sim.store.database.all(sql, action.position))[0][0]


@in_simulator
async def test_rows_shrink_with_a_dictionary_and_any_process_reads_them_all(sim):
    actions = await some_actions(sim)

    async def read_back(store):
        for action in actions:
            record = orjson.loads(await read_record(store.database, action.position))
            (trace,) = map(orjson.loads, await read_traces(store.database, action.id))
            assert record["decision_id"] == trace["output"]["decision_id"] == action.id
            assert await store.action(action.id) == action

    elsewhere(sim, read_back)
    stored = [await stored_record(sim, action) for action in actions]
    assert len({zstandard.get_frame_parameters(body).dict_id for body in stored}) == 3
    last = await read_record(sim.store.database, actions[-1].position)
    assert len(stored[-1]) < len(last) / 3
    assert last in await raw_bytes(sim.store)  # so the privacy tests see into packed rows
    for statement in ("DELETE FROM dictionaries", "UPDATE dictionaries SET id = 1"):
        with pytest.raises((sqlite3.IntegrityError, asyncpg.RaiseError), match="never edited"):
            await sim.store.transact(lambda tx, sql: tx.sql.all(sql), statement)


@pytest.mark.parametrize("folder", ["sqlite"], indirect=True)
@in_simulator
async def test_a_dictionary_that_was_rolled_back_packs_no_row(sim):
    await some_actions(sim, 45 - (await sim.store.state()).size)

    async def train_and_fail(tx):
        # The same pieces with other statistics, as a few more rows often give.
        with patch.object(packing, "LEVEL", 19):
            await dictionaries.prepare(tx)
        assert tx.state.dictionary
        raise LookupError

    with pytest.raises(LookupError):
        await sim.store.transact(train_and_fail)
    await sim.store.transact(dictionaries.prepare)
    actions = await some_actions(sim, 3)
    assert elsewhere(sim, lambda store: store.action(actions[-1].id)) == actions[-1]


@pytest.mark.parametrize("folder", ["sqlite"], indirect=True)
@in_simulator
async def test_a_dictionary_has_a_spare_and_the_loss_of_both_stops_no_new_record(sim):
    actions = await some_actions(sim, 50)
    dictionary = (await sim.store.state()).dictionary

    async def damage(tx, row_id):
        ((body,),) = await tx.sql.all("SELECT body FROM dictionaries WHERE id = ?", row_id)
        await tx.sql.all("DROP TRIGGER IF EXISTS dictionaries_never_change")
        spoilt = body[:-9] + bytes(5) + body[-4:]
        await tx.sql.all("UPDATE dictionaries SET body = ? WHERE id = ?", spoilt, row_id)

    async def go_on(store):
        with pytest.raises(Damaged, match=f"needs the dictionary {dictionary}, which is lost"):
            await read_record(store.database, actions[-1].position)
        sim.store = store
        assert {action.status for action in await some_actions(sim, 15)} == {"executed"}

    await sim.store.transact(damage, dictionary)
    assert elsewhere(sim, lambda store: store.action(actions[-1].id)) == actions[-1]
    await sim.store.transact(damage, -dictionary)
    elsewhere(sim, go_on)


@in_simulator
async def test_originals_whose_fingerprints_end_alike_are_both_kept(sim):
    """An agent could search for such a pair in 0.1.0, which had no salts."""
    (action,) = await some_actions(sim, 1)
    names = [f"sha256:{start}{'0' * 63}" for start in "ab"]

    async def keep(tx):
        for name in names:
            tx.keep(action.id, Content(b"{}", name))

    await sim.store.transact(keep)
    assert len(await sim.store.originals([action.id], names)) == 2
