"""DBOS on PostgreSQL, with its workflows as coroutines or in threads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

from dbos import DBOS, SetWorkflowID

from benchmarks.peers.no_engine import in_order

_STEPS = ("ask_policy", "log_intent", "call_target", "log_outcome")
_THREADS = 8


@asynccontextmanager
async def _launched(config):
    DBOS(
        config={
            "name": "peer",
            "application_version": "1",
            "system_database_url": config.store.url,
            "log_level": "ERROR",
            "max_executor_threads": _THREADS,
            "db_engine_kwargs": {"pool_pre_ping": False},  # saves a round trip for each write
        }
    )
    await asyncio.to_thread(DBOS.launch)
    try:
        yield
    finally:
        await asyncio.to_thread(DBOS.destroy)


@asynccontextmanager
async def with_coroutines(steps, config):
    def durable(name):
        @DBOS.step(name=name)
        async def step(*arguments):
            return await getattr(steps, name)(*arguments)

        return step

    durable_steps = SimpleNamespace(**{name: durable(name) for name in _STEPS})

    @DBOS.workflow()
    async def workflow(action):
        return await in_order(durable_steps, action)

    async def run(action):
        with SetWorkflowID(action["id"]):
            return await workflow(action)

    async with _launched(config):
        yield run


@asynccontextmanager
async def with_threads(steps, config):
    def durable(name):
        @DBOS.step(name=name)
        def step(*arguments):
            return steps.from_thread(getattr(steps, name), *arguments)

        return step

    ask_policy, log_intent, call_target, log_outcome = map(durable, _STEPS)

    @DBOS.workflow()
    def workflow(action):
        if not ask_policy(action):
            return None
        log_intent(action)
        result = call_target(action)
        log_outcome(action, result)
        return result

    def run(action):
        with SetWorkflowID(action["id"]):
            return workflow(action)

    async with _launched(config):
        yield partial(asyncio.get_running_loop().run_in_executor, ThreadPoolExecutor(_THREADS), run)
