"""What a gateway remembers of the store: how old it may be, and how often it is read."""

import asyncio
from types import SimpleNamespace

import pytest

from interlock.errors import Unauthenticated, Unavailable
from interlock_core.store.identity import credentials
from interlock_gateway import remembered
from interlock_gateway.identity.callers import Callers
from tests.store.simulator import in_simulator


class Reads:
    """A source whose every read goes on until it is answered. An answer lasts ten seconds."""

    def __init__(self):
        self.now, self.begun = 0, []
        self.memory = remembered.Remembered(self._read, 10)

    async def _read(self, _):
        self.begun.append(answer := asyncio.get_running_loop().create_future())
        return await answer

    async def ask(self, at):
        self.now = at
        asking = asyncio.create_task(self.memory.get("name"))
        await self._settle()
        return asking

    async def answer(self, number, value):
        read = self.begun[number]
        (read.set_exception if isinstance(value, Exception) else read.set_result)(value)
        await self._settle()

    async def _settle(self):
        for _ in range(10):
            await asyncio.sleep(0)


def with_reads(test):
    def run(monkeypatch):
        reads = Reads()
        monkeypatch.setattr(remembered, "time", SimpleNamespace(monotonic=lambda: reads.now))
        asyncio.run(test(reads))

    return run


@in_simulator
async def test_a_crowd_with_one_key_looks_it_up_once(sim):
    token = await sim.store.transact(credentials.create_key, "busy", "agent", ())
    database, look_ups = sim.store.database, []
    read = database.all

    async def counted(sql, *values):
        look_ups.extend([sql] * ("token_hash" in sql))
        return await read(sql, *values)

    database.all, callers = counted, Callers(sim.store)
    found = await asyncio.gather(*(callers.by_token(token) for _ in range(64)))
    assert ({each.holder for each in found}, len(look_ups)) == ({"busy"}, 1)

    await sim.store.transact(credentials.revoke, "busy")
    await asyncio.sleep(credentials.REMEMBERED_SECONDS + 0.01)
    with pytest.raises(Unauthenticated, match="revoked"):
        await callers.by_token(token)


@with_reads
async def test_an_answer_in_steady_use_is_read_again_while_nobody_waits(reads):
    await reads.ask(0)
    await reads.answer(0, "old")
    assert ((await reads.ask(7)).result(), len(reads.begun)) == ("old", 1)
    assert [(await reads.ask(9)).result() for _ in range(3)] == ["old"] * 3
    await reads.answer(1, "new")
    assert ((await reads.ask(11)).result(), len(reads.begun)) == ("new", 2)


@with_reads
async def test_an_answers_age_counts_from_when_its_read_began(reads):
    await reads.ask(0)
    reads.now = 9
    await reads.answer(0, "slow")
    assert not (await reads.ask(10)).done()


@with_reads
async def test_nobody_joins_a_read_that_began_too_long_ago(reads):
    early, late = await reads.ask(0), await reads.ask(10)
    await reads.answer(1, "new")
    await reads.answer(0, "old")
    assert [early.result(), late.result(), (await reads.ask(11)).result()] == ["old", "new", "new"]


@with_reads
async def test_a_failed_read_neither_is_remembered_nor_keeps_an_old_answer_alive(reads):
    await reads.ask(0)
    await reads.answer(0, "old")
    await reads.ask(9)
    await reads.answer(1, Unavailable("away"))
    assert not (asking := await reads.ask(9.5)).done()
    await reads.answer(2, Unavailable("still away"))
    assert str(asking.exception()) == "still away"
    assert not (await reads.ask(9.5)).done()


@with_reads
async def test_an_absence_is_not_remembered(reads):
    await reads.ask(0)
    await reads.answer(0, None)
    assert not (await reads.ask(0)).done()


@with_reads
async def test_forgetting_reaches_a_read_that_is_under_way(reads):
    await reads.ask(0)
    reads.memory.forget()
    await reads.answer(0, "from before")
    assert not (await reads.ask(0)).done()


@with_reads
async def test_a_caller_who_hangs_up_spoils_the_read_for_nobody(reads):
    leaving, staying = await reads.ask(0), await reads.ask(0)
    leaving.cancel()
    await reads.answer(0, "found")
    assert staying.result() == "found"
