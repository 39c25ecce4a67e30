"""Commits, several writers, and opening a store."""

import asyncio
import itertools

import orjson
import pytest

from interlock.errors import Conflict, SetupError
from interlock_core.config import load_config
from interlock_core.store import open_store
from interlock_core.store.wakeups import Watch
from tests.records.seeding import all_records
from tests.store.simulator import in_simulator, simulator


def test_two_writers_on_an_empty_store_make_one_chain(folder):
    async def writer():
        async with simulator(folder) as sim:
            for _ in range(10):
                await sim.seal(await sim.judged("DENY", name="again"))

    async def main():
        await asyncio.gather(writer(), writer())
        async with open_store(load_config(folder)) as store:
            return await all_records(store)

    chain = [orjson.loads(body)["integrity"] for body in asyncio.run(main())]
    assert len(chain) == 2 + 2 + 20  # the config and the policy, two keys, and the actions
    assert all(b["prev_hash"] == a["record_hash"] for a, b in itertools.pairwise(chain))


@in_simulator
async def test_a_write_that_fails_spares_those_that_share_its_commit(sim):
    async def broken(tx):
        await tx.sql.all("INSERT INTO settings VALUES ('half', ?)", b"done")
        await tx.sql.all("SELECT 1 FROM nowhere")

    writes = (sim.admit(), sim.store.transact(broken), sim.admit())
    first, failure, last = await asyncio.gather(*writes, return_exceptions=True)
    assert "nowhere" in str(failure)
    assert len(await sim.store.actions([first.id, last.id])) == 2
    assert await sim.store.setting("half") is None


@in_simulator
async def test_an_idempotency_key_holds_across_processes(sim):
    async with simulator(sim.store.config.folder) as other:
        answers = await asyncio.gather(*(each.admit(150, key="k") for each in (sim, other, sim)))
        with pytest.raises(Conflict):
            await other.admit(1500, key="k")
    assert len({answer.id for answer in answers}) == 1


@in_simulator
async def test_a_waiting_caller_is_woken_by_another_process(sim):
    action = await sim.judged()
    async with simulator(sim.store.config.folder) as other:
        with Watch(sim.store.wakeups, action.id, lambda seen: seen.is_final) as watch:
            await other.finish(await other.claim(action))
            await watch.wait(60)
    assert watch.latest.action.status == "executed"


@in_simulator
async def test_an_original_that_was_moved_to_another_action_does_not_open(sim):
    one, other = await sim.admit(150), await sim.admit(1500)
    swap = """UPDATE originals SET body = (SELECT body FROM originals WHERE action_id = ?)
        WHERE action_id = ?"""
    await sim.store.transact(lambda tx: tx.sql.all(swap, other.id, one.id))
    with pytest.raises(SetupError, match="changed"):
        await sim.store.originals([one.id])


@in_simulator
async def test_a_store_opens_only_with_its_master_key_and_a_format_that_is_known(sim):
    async def refused(cause):
        with pytest.raises(SetupError, match=cause):
            async with open_store(sim.store.config):
                pass

    key = sim.store.config.state_folder / "master.key"
    key.write_text("another key")
    await refused("master key does not open")
    key.unlink()
    await refused("master key is not in")
    await sim.store.transact(lambda tx: tx.sql.all("INSERT INTO schema_version VALUES (999)"))
    await refused("upgrade Interlock")
