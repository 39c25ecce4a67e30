"""Four workers, on a Temporal that has no eager start or updates, and refuses `CheckHealth`."""

import asyncio
import threading
import time
from contextlib import suppress

import hpack
import pytest

from tests.faults.background import Background
from tests.harness import Reply, eventually
from tests.harness.cluster import Cluster, Temporal
from tests.workflows.histories import Histories

CONFIG = """
[worker]
overdue_after = "1s"

[actions.ping]
http.url = "URL/ping"

[actions.ask]
http.url = "URL/ping"

[actions.export]
http.url = "URL/export"
timeout = "10m"

[actions.informed]
http.url = "URL/ping"
facts.tier = { url = "URL/tier", timeout = "1m" }
"""
POLICY = """
package policies.main

allow if input.action in {"ping", "export", "informed"}

require_approval contains "asked" if input.action == "ask"
"""
# The limits that these tests must outlast, made short in each worker.
IMPATIENT = """
import interlock
from interlock_worker import arrivals, running

arrivals._IDLE_SECONDS = running._HAND_OVER_SECONDS = 2


@interlock.action
def unused() -> None:
    pass
"""


async def without_health_checks(upstream):
    """A proxy that misspells that one call, so that the server refuses it."""
    encode = hpack.Encoder().huffman_coder.encode
    paths = [encode(b"/grpc.health.v1.Health/" + name) for name in (b"Check", b"Chekc")]

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data.replace(*paths))
        writer.close()

    async def relay(client, to_client):
        with suppress(OSError, asyncio.CancelledError):
            server, to_server = await asyncio.open_connection(*upstream.split(":"))
            await asyncio.gather(copy(client, to_server), copy(server, to_client))

    return await asyncio.start_server(relay, "127.0.0.1", 0)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, target):
    folder = tmp_path_factory.mktemp("several")
    temporal = Temporal(folder / "temporal")
    for setting in ("system.enableEagerWorkflowStart", "frontend.enableUpdateWorkflowExecution"):
        temporal.command += ["--dynamic-config-value", f"{setting}=false"]
    with temporal, Background() as background:
        proxy = background.run(without_health_checks(temporal.address))
        with Cluster(
            folder,
            CONFIG.replace("URL", target.url),
            POLICY,
            workers=4,
            temporal=temporal,
            temporal_address=f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}",
            gateway='modules = ["impatient"]',
            files={"impatient.py": IMPATIENT},
        ) as running:
            yield running


@pytest.fixture(scope="module")
def temporal(cluster):
    return Histories(cluster.temporal.address)


def test_a_shared_workflow_runs_on_the_worker_that_started_it(cluster, temporal):
    agent = cluster.agent()
    assert {agent.submit("ping")["status"] for _ in range(20)} == {"executed"}
    shared = eventually(lambda: len(ids := temporal.ids()) > 4 and ids)  # more than their first
    for workflow_id in shared:
        assert temporal.ended(workflow_id) == "COMPLETED"
        first, *rest = temporal.history(workflow_id).events
        started = first.workflow_execution_started_event_attributes
        assert not started.eager_execution_accepted
        takers = {event.workflow_task_started_event_attributes.identity for event in rest}
        assert takers - {""} == {started.identity}


def test_idle_workers_are_ready_and_run_nothing_that_is_billed(cluster, temporal):
    def quiet():
        before = temporal.ids()
        ended = [temporal.ended(each) for each in before]
        time.sleep(1.5)
        return ended and set(temporal.ids()) == set(before)

    eventually(quiet, 20)
    assert cluster.is_ready()
    assert cluster.agent().submit("ping")["status"] == "executed"


def test_a_vote_wakes_its_workflow_by_a_signal(cluster, temporal):
    action = (agent := cluster.agent()).submit("ask")
    eventually(lambda: temporal.describe(action["id"]))
    cluster.person("approver").approve(action)
    assert agent.final(action)["status"] == "executed"
    assert temporal.ended(action["id"]) == "COMPLETED"
    events = temporal.history(action["id"]).events
    assert any(each.HasField("workflow_execution_signaled_event_attributes") for each in events)


def test_a_slow_fact_is_fetched_once_and_holds_up_no_other_action(cluster, target):
    agent, go_on = cluster.agent(), threading.Event()
    target.on("/tier", lambda _: go_on.wait(60) and Reply(body={"tier": 1}))
    slow = agent.submit("informed", wait=0)
    try:
        assert {agent.submit("ping")["status"] for _ in range(12)} == {"executed"}
        assert agent.get(slow, wait=3)["status"] == "running"  # three times `overdue_after`
    finally:
        go_on.set()
    assert agent.final(slow)["status"] == "executed"
    assert sum(request.path == "/tier" for request in target.requests) == 1


def test_a_stopping_worker_waits_for_its_action_while_new_work_goes_to_others(cluster, target):
    agent, approver, go_on = cluster.agent(), cluster.person("approver"), threading.Event()
    target.on("/export", lambda _: go_on.wait(120) and Reply())
    waiting = [agent.submit("ask") for _ in range(8)]
    long = agent.submit("export", wait=0)
    eventually(lambda: target.effects(long["id"]))
    workflow_id = cluster.in_store(lambda store: store.action(long["id"])).workflow
    started = Histories(cluster.temporal.address).history(workflow_id).events[0]
    pid = int(started.workflow_execution_started_event_attributes.identity.partition("@")[0])
    (worker,) = (each for each in cluster.workers if each.pid == pid)
    statuses = []
    stopping = threading.Thread(target=lambda: statuses.append(worker.stop()))
    stopping.start()
    try:
        eventually(lambda: "waiting for the actions under way" in worker.log)
        others = [*map(approver.approve, waiting), *(agent.submit("ping") for _ in range(8))]
        assert {agent.final(each)["status"] for each in others} == {"executed"}
        assert agent.get(long, wait=8)["status"] == "running"  # past every limit on a drain
        assert worker.alive
    finally:
        go_on.set()
    stopping.join()
    assert (agent.final(long)["status"], statuses) == ("executed", [0])
