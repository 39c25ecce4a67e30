"""Who is measured, and how each is started afresh."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers.steps import logged_ids
from benchmarks.refunds import POLICY, refunds_config, sealed_ids
from tests.harness import Project
from tests.harness.cluster import Cluster
from tests.harness.postgres import Postgres
from tests.harness.process import Process, accepts


class Running(NamedTuple):
    url: str
    token: str
    recorded: Callable  # () -> the ids of the actions that have a signed outcome on disk


class Contestant(NamedTuple):
    label: str
    kind: str  # "interlock", "peer" or "limit"
    start: Callable  # (folder, target) -> a context manager that yields a `Running`


@contextmanager
def _embedded(folder, target):
    with Project(folder, refunds_config(target), POLICY) as project:
        yield Running(project.url, project.agent().token, partial(sealed_ids, project))


@contextmanager
def _in_production(folder, target):
    with (
        Postgres() as server,
        Cluster(folder, refunds_config(target), POLICY, store_url=server.new_database()) as cluster,
    ):
        yield Running(cluster.url, cluster.agent().token, partial(sealed_ids, cluster))


@contextmanager
def _front(module, engine, folder, target):
    with ExitStack() as stack:
        config = refunds_config(target)
        if module == "with_dbos":
            config += f'[store]\nurl = "{stack.enter_context(Postgres()).new_database()}"\n'
        project = Project(folder, config, POLICY)
        front = Process(
            [sys.executable, "-m", "benchmarks.peers.front", module, engine],
            folder / "front.log",
            lambda _: accepts(project.port),
            cwd=folder,
            env={
                **os.environ,
                "PYTHONPATH": str(Path(__file__).parents[2]),
                "LANGSMITH_TRACING": "false",
            },
        )
        stack.enter_context(front)
        yield Running(project.url, "unchecked", partial(logged_ids, folder))
        front.stop()


def _peer(label, module, engine, kind="peer"):
    return Contestant(label, kind, partial(_front, module, engine))


CONTESTANTS = {
    "interlock": Contestant("Interlock, `interlock dev`", "interlock", _embedded),
    "interlock-postgres": Contestant(
        "Interlock, PostgreSQL, `serve` and `worker`", "interlock", _in_production
    ),
    "langgraph": _peer("LangGraph, coroutines", "with_langgraph", "with_coroutines"),
    "langgraph-threads": _peer("LangGraph, threads", "with_langgraph", "with_threads"),
    "temporal-local": _peer("Temporal, local activities, eager start", "with_temporal", "tuned"),
    "temporal": _peer("Temporal, as in its samples", "with_temporal", "as_in_samples"),
    "dbos": _peer("DBOS, coroutines", "with_dbos", "with_coroutines"),
    "dbos-threads": _peer("DBOS, threads", "with_dbos", "with_threads"),
    "none": _peer("No engine (not durable: the limit)", "no_engine", "bare", "limit"),
}
