"""LangGraph with a SQLite checkpoint on disk before each next step, as coroutines or in threads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from benchmarks.peers.steps import SYNCED, synced_sqlite

_THREADS = 8


class State(TypedDict, total=False):
    action: dict
    result: dict


def _graph(steps, checkpointer, node):
    """`node` turns a coroutine function of the state into what the graph should call."""

    async def ask_policy(state):
        return Command(goto="log_intent" if await steps.ask_policy(state["action"]) else END)

    async def log_intent(state):
        await steps.log_intent(state["action"])

    async def call_target(state):
        return {"result": await steps.call_target(state["action"])}

    async def log_outcome(state):
        await steps.log_outcome(state["action"], state["result"])

    graph = StateGraph(State)
    for step in (ask_policy, log_intent, call_target, log_outcome):
        graph.add_node(step.__name__, node(step))
    graph.add_edge(START, "ask_policy")
    graph.add_edge("log_intent", "call_target")
    graph.add_edge("call_target", "log_outcome")
    return graph.compile(checkpointer)


def _invoke(method, action):
    return method(
        {"action": action}, {"configurable": {"thread_id": action["id"]}}, durability="sync"
    )


@asynccontextmanager
async def with_coroutines(steps, config):
    async with AsyncSqliteSaver.from_conn_string(str(config.folder / "graph.db")) as saver:
        await saver.conn.executescript(SYNCED)
        graph = _graph(steps, saver, lambda step: step)

        async def run(action):
            return (await _invoke(graph.ainvoke, action)).get("result")

        yield run


@asynccontextmanager
async def with_threads(steps, config):
    with closing(synced_sqlite(config.folder / "graph.db")) as connection:
        saver = SqliteSaver(connection)
        graph = _graph(steps, saver, lambda step: lambda state: steps.from_thread(step, state))

        def run(action):
            return _invoke(graph.invoke, action).get("result")

        yield partial(asyncio.get_running_loop().run_in_executor, ThreadPoolExecutor(_THREADS), run)
