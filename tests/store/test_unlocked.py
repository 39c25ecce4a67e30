"""On PostgreSQL most commits go by rows that were read earlier, and must notice any change."""

import asyncio
from contextlib import asynccontextmanager

import orjson
import pytest

from benchmarks.distance import Distance
from interlock_core.clock import SECOND, rfc3339
from interlock_core.models.action import Subject
from interlock_core.store.actions.queue import Queue
from interlock_core.store.control import halts, roster
from interlock_core.store.evidence import proofs
from interlock_core.store.identity import credentials
from interlock_core.store.privacy import holds
from interlock_core.store.rows import read_record
from tests.harness.postgres import shared_postgres
from tests.store.simulator import in_simulator, simulator


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "interlock.toml").write_text(
        f'[store]\nurl = "{shared_postgres().new_database()}"\n'
    )
    return tmp_path


async def run_one(sim):
    action = await sim.judged()
    await sim.finish(await sim.claim(action))
    return await sim.read(action)


@asynccontextmanager
async def another_process(sim):
    """Afterwards `sim` has seen all of it, so that only what happens inside is news."""
    async with simulator(sim.store.config.folder) as other:
        await run_one(sim)
        yield other


def test_each_step_of_an_allowed_action_is_one_round_trip(folder):
    async def main(far):
        async with simulator(folder) as sim:
            await run_one(sim)
            before = far.round_trips()
            for number in range(20):
                action = await sim.judge(await sim.admit(key=str(number)))
                await sim.finish(await sim.claim(action))
            return (far.round_trips() - before) / 20

    config, port = folder / "interlock.toml", shared_postgres().port
    with Distance(port, 0) as far:
        config.write_text(config.read_text().replace(f":{port}/", f":{far.port}/"))
        # Four commits, the simulator's own read, and the look for a worker, of which there is none.
        assert 5 <= asyncio.run(main(far)) < 10


@in_simulator
async def test_an_action_is_in_the_queue_from_its_verdict_on_though_its_worker_dies_then(sim):
    queue = Queue(sim.store.database, await sim.credential("person", "human", "approver"))
    await run_one(sim)
    action = await sim.judged("EXCEPTION_REQUIRED")
    assert [each.id for each in (await queue.page()).items] == [action.id]


@in_simulator
async def test_a_key_that_another_process_revoked_claims_nothing(sim):
    async with another_process(sim) as other:
        action = await sim.judged()
        await other.store.transact(credentials.revoke, "agent", sim.agent.id)
    assert await sim.claim(action) is None
    assert (await sim.seal(action)).ending.rule == "agent_revoked"


@in_simulator
async def test_an_action_that_another_process_claimed_is_not_claimed_again(sim):
    async with another_process(sim) as other:
        action = await sim.judged()
        assert await other.claim(action)
    assert await sim.claim(action) is None


@in_simulator
async def test_a_halt_that_commits_while_a_claim_waits_for_the_lock_comes_first(sim):
    async def halt_once_the_claim_waits(tx):
        await halts.halt(tx)
        claiming = asyncio.create_task(sim.claim(action))
        while not await other.store.database.all("SELECT 1 FROM pg_locks WHERE NOT granted"):
            await asyncio.sleep(0.005)
        return [claiming]

    async with another_process(sim) as other:
        action = await sim.judged()
        (claiming,) = await other.store.transact(halt_once_the_claim_waits)
    assert await claiming is None


@in_simulator
async def test_a_request_is_kept_whole_once_another_process_has_lifted_a_halt(sim):
    async with another_process(sim) as other:
        await sim.store.transact(halts.halt)
        await other.store.transact(halts.resume)
    action = await sim.admit()
    assert action.stage == "unjudged"
    assert await sim.store.originals([action.id])


@in_simulator
async def test_a_record_knows_of_the_holds_and_checkpoints_of_another_process(sim):
    async def sealed_after(change):
        attempt = await sim.claim(action := await sim.judged())
        done = await change()
        sim.ahead = -SECOND // 2  # as when it was signed just before, and committed just after
        await sim.finish(attempt)
        sim.ahead = 0
        return done, (await sim.read(action)).position

    async with another_process(sim) as other:
        head, position = await sealed_after(lambda: other.store.transact(proofs.take_head))
        sql = "SELECT sealed_at FROM records WHERE position = ?"
        assert rfc3339((await sim.store.database.all(sql, position))[0][0]) >= head.checkpoint.time

        hold = (holds.place, Subject("order", "1"), "a lawsuit")
        _, position = await sealed_after(lambda: other.store.transact(*hold))
        record = orjson.loads(await read_record(sim.store.database, position))
        assert record["retention"]["legal_hold"]


@in_simulator
async def test_a_commit_that_waited_long_for_the_lock_goes_by_the_time_when_it_got_it(sim):
    async def dawdle(tx):
        claiming = asyncio.create_task(sim.claim(action))
        await tx.sql.all("SELECT pg_sleep(1.3)")
        return claiming, other.store.now()

    async with another_process(sim) as other:
        action = await sim.judged()
        claiming, released_at = await other.store.transact(dawdle)
    await claiming
    assert (await sim.read(action)).claim.at > released_at - SECOND


@in_simulator
async def test_one_worker_gets_all_the_work_until_an_action_is_slow(sim):
    async def chosen_after(wait):
        sim.ahead += wait
        for name in ("b", "a"):
            await sim.store.transact(roster.report_in, roster.Worker(name, "one", None))
        sim.ahead += SECOND // 2  # past the time for which the roster is remembered

        async def choices(tx):
            return {await sim.store.roster.choose(tx) for _ in range(50)}

        return await sim.store.transact(choices)

    await run_one(sim)
    assert await chosen_after(0) == {"a"}
    await sim.admit()
    assert await chosen_after(0) == {"a", "b"}
    assert await chosen_after(10 * SECOND) == {"a"}  # a long wait says nothing of the workers
