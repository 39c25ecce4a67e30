"""Someone with full access to Temporal can delay an action, and nothing more."""

import asyncio
import threading
import uuid
from contextlib import suppress

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import (
    DeleteWorkflowExecutionRequest,
    ResetWorkflowExecutionRequest,
)
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from interlock_workflows.own import OwnWorkflow
from tests.core.forgery import Forgery
from tests.core.shop import refund, shop_in
from tests.harness import Reply, eventually


@pytest.fixture(scope="module")
def shop(tmp_path_factory, target):
    with shop_in(tmp_path_factory.mktemp("tampering"), target) as project:
        yield project


@pytest.fixture(scope="module")
def approver(shop):
    return shop.person("approver")


@pytest.fixture
def temporal(shop):
    """Runs `work(client)` against the stack's own Temporal."""
    arguments = shop.children("temporal")[0].cmdline()
    address = f"127.0.0.1:{arguments[arguments.index('--port') + 1]}"

    async def run(work):
        return await work(await Client.connect(address))

    return lambda work: asyncio.run(run(work))


async def runs(client):
    return [each async for each in client.list_workflows()]


async def status_of(client, workflow_id):
    with suppress(RPCError):
        return (await client.get_workflow_handle(workflow_id).describe()).status


async def reset_all(client):
    done = 0
    for run in await runs(client):
        history = await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
        completed = EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
        if event := next((e for e in history.events if e.event_type == completed), None):
            request = ResetWorkflowExecutionRequest(
                namespace=client.namespace,
                workflow_execution=WorkflowExecution(workflow_id=run.id, run_id=run.run_id),
                workflow_task_finish_event_id=event.event_id,
                request_id=str(uuid.uuid4()),
            )
            await client.workflow_service.reset_workflow_execution(request)
            done += 1
    return done


async def terminate_all(client):
    for run in await runs(client):
        with suppress(RPCError):
            await client.get_workflow_handle(run.id).terminate()


def has_own_workflow(temporal, action, status=WorkflowExecutionStatus.RUNNING):
    eventually(lambda: temporal(lambda client: status_of(client, action["id"])) == status)


def test_a_waiting_action_has_a_workflow_of_its_own_until_it_is_final(temporal, agent, approver):
    action = agent.submit("refund", refund("large", note="quince-5521"))
    has_own_workflow(temporal, action)
    approver.approve(action, reason="fine")
    has_own_workflow(temporal, action, WorkflowExecutionStatus.COMPLETED)

    async def shared_histories(client):
        handles = (client.get_workflow_handle(run.id) for run in await runs(client))
        histories = [await handle.fetch_history() for handle in handles]
        shared = [each for each in histories if each.workflow_id != action["id"]]
        written = b"".join(e.SerializeToString() for each in shared for e in each.events)
        return written if action["id"].encode() in written else None

    assert b"quince-5521" not in eventually(lambda: temporal(shared_histories), every=0.5)


def test_signals_and_forged_steps_approve_nothing_and_repeat_nothing(temporal, agent, target):
    waiting, denied, done = (agent.submit("refund", refund(k)) for k in ("large", "fraud", "small"))
    ids = [each["id"] for each in (waiting, denied, done)]
    records = [agent.record(each) for each in (denied, done)]
    has_own_workflow(temporal, waiting)

    async def forge(client):
        for name in ("look_again", "approve"):
            await client.get_workflow_handle(waiting["id"]).signal(name)
        await client.get_workflow_handle(waiting["id"]).signal("look_again", "approve")
        await client.get_workflow_handle(waiting["id"]).execute_update("look_again")
        await client.start_workflow(OwnWorkflow.run, id=done["id"], task_queue="interlock")
        runner = UnsandboxedWorkflowRunner()
        async with Worker(client, task_queue="forger", workflows=[Forgery], workflow_runner=runner):
            await client.execute_workflow(Forgery.run, ids, id="f", task_queue="forger")

    temporal(forge)
    assert agent.get(waiting)["status"] == "pending_approval"
    assert [agent.record(each) for each in (denied, done)] == records
    assert [len(target.effects(each)) for each in ids] == [0, 0, 1]


def test_resets_and_terminations_lose_nothing_and_repeat_nothing(temporal, agent, approver, target):
    go_on = threading.Event()
    target.on("/refunds/held", lambda _: go_on.wait(60) and Reply())
    done, waiting = (agent.submit("refund", refund(kind)) for kind in ("small", "large"))
    under_way = agent.submit("refund", refund("small", "held"), wait=0)
    eventually(lambda: target.effects(under_way["id"]))
    record = agent.record(done)

    eventually(lambda: temporal(reset_all), every=1)
    brief = agent.submit("refund", refund("brief"))
    temporal(terminate_all)
    fresh = agent.submit("refund", refund("small"))
    go_on.set()
    assert agent.get(waiting)["status"] == "pending_approval"
    approver.approve(waiting)

    executed = (done, waiting, under_way, fresh)
    assert [agent.final(each)["status"] for each in executed] == ["executed"] * 4
    assert [len(target.effects(each["id"])) for each in executed] == [1] * 4
    assert agent.final(brief)["status"] == "expired"
    assert agent.record(done) == record


def test_a_deleted_or_hijacked_workflow_strands_nothing(temporal, agent, approver):
    waiting, brief = (agent.submit("refund", refund(kind)) for kind in ("large", "brief"))

    async def hijack(client):
        await client.start_workflow(
            "Impostor",
            id=brief["id"],
            task_queue="nobody",
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
        )

    temporal(hijack)
    has_own_workflow(temporal, waiting)
    deletion = DeleteWorkflowExecutionRequest(
        namespace="default", workflow_execution=WorkflowExecution(workflow_id=waiting["id"])
    )
    temporal(lambda client: client.workflow_service.delete_workflow_execution(deletion))
    approver.approve(waiting)
    assert [agent.final(each)["status"] for each in (waiting, brief)] == ["executed", "expired"]


def test_without_temporal_actions_stop_running_and_resume_with_it(shop, agent, target):
    (server,) = shop.children("temporal")
    server.suspend()
    try:
        eventually(lambda: not shop.is_ready())
        stalled = agent.submit("refund", refund("small"), wait=3)
        assert (stalled["status"], target.effects(stalled["id"])) == ("running", [])
    finally:
        server.resume()
    assert agent.final(stalled)["status"] == "executed"
