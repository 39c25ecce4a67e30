"""A workflow's history tells what became of its actions, and an operator can find it."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from temporalio import workflow
from temporalio.worker import UnsandboxedWorkflowRunner

from interlock_worker.polling import Polling
from tests.core.shop import refund, shop_in
from tests.harness import Reply, eventually
from tests.workflows.histories import Histories, replay, steps_in


@pytest.fixture(scope="module")
def shop(tmp_path_factory, target):
    with shop_in(tmp_path_factory.mktemp("stories"), target) as project:
        yield project


@pytest.fixture(scope="module")
def temporal(shop):
    return Histories.of_embedded(shop)


def story_of(shop, temporal, action):
    workflow_id = shop.cli("workflow", action["id"]).stdout.strip()
    assert temporal.ended(workflow_id) == "COMPLETED"
    history = temporal.history(workflow_id)
    asyncio.run(replay(history))
    return history


@workflow.defn(name="OwnWorkflow")
class Changed:
    @workflow.run
    async def run(self) -> None:
        await workflow.sleep(60)


@workflow.defn
class WhichThread:
    @workflow.run
    async def run(self) -> int:
        return threading.get_ident()


def test_workflows_run_on_the_event_loop_which_the_sdk_does_not_promise(temporal):
    async def thread_of_a_workflow(client):
        polling = Polling(client, "threads", WhichThread, [])
        try:
            return await client.execute_workflow(WhichThread.run, id="thread", task_queue="threads")
        finally:
            await polling.stop()

    assert temporal.run(thread_of_a_workflow) == threading.get_ident()


def test_an_approved_action_reads_approval_policy_eval_execute(shop, temporal):
    approver = shop.person("approver")
    approver.approve(action := shop.agent().submit("refund", refund("large")))
    history = story_of(shop, temporal, action)
    assert history.workflow_id == action["id"]
    assert steps_in(history)[-3:] == ["approval", "policy_eval", "execute"]
    with pytest.raises(workflow.NondeterminismError):  # so the replays can fail
        asyncio.run(replay(history, [Changed], workflow_runner=UnsandboxedWorkflowRunner()))


def test_each_of_a_burst_of_approvals_is_written_down_in_one_task(shop, temporal):
    agent, approver = shop.agent(), shop.person("approver")
    actions = [agent.submit("refund", refund("large")) for _ in range(10)]
    eventually(lambda: all(temporal.describe(each["id"]) for each in actions))
    actions += [agent.submit("refund", refund("large")) for _ in range(10)]  # these race a start
    with ThreadPoolExecutor(10) as threads:
        list(threads.map(approver.approve, reversed(actions)))
    for action in actions:
        assert temporal.ended(action["id"]) == "COMPLETED"
        history = temporal.history(action["id"])
        assert steps_in(history)[-3:] == ["approval", "policy_eval", "execute"]
        tasks = [e for e in history.events if e.HasField("workflow_task_started_event_attributes")]
        assert len(tasks) <= 2  # one to begin the wait, and one for all that follows the vote


def test_steps_that_outlast_the_call_that_woke_them_are_written_down(shop, temporal, target):
    target.on("/refunds/slow", lambda _: time.sleep(1.3) or Reply())
    action = shop.agent().submit("refund", refund("large", "slow"))
    eventually(lambda: temporal.describe(action["id"]))
    shop.person("approver").approve(action)
    assert temporal.ended(action["id"]) == "COMPLETED"
    assert steps_in(temporal.history(action["id"]))[-3:] == ["approval", "policy_eval", "execute"]


def test_a_retry_is_in_the_actions_own_workflow(shop, temporal, target):
    replies = iter([Reply(503), Reply()])
    target.on("/refunds/twice", lambda _: next(replies))
    action = shop.agent().submit("idempotent", refund("small", "twice"))
    assert steps_in(story_of(shop, temporal, action))[-2:] == ["policy_eval", "execute"]


@pytest.mark.parametrize(("kind", "last_step"), [("small", "execute"), ("fraud", "seal")])
def test_an_action_that_never_waits_is_found_in_a_shared_workflow(shop, temporal, kind, last_step):
    action = shop.agent().submit("refund", refund(kind))
    history = story_of(shop, temporal, action)
    assert {"policy_eval", last_step} <= set(steps_in(history))
    assert action["id"].encode() in b"".join(each.SerializeToString() for each in history.events)


def test_a_workflow_whose_step_keeps_failing_is_failed_and_the_action_goes_on(shop, temporal):
    def run_sql(sql):
        shop.in_store(lambda store: store.transact(lambda tx: tx.sql.all(sql)))

    agent = shop.agent()
    run_sql("CREATE TRIGGER broken BEFORE INSERT ON records BEGIN SELECT RAISE(ABORT, 'no'); END")
    action = agent.submit("refund", refund("fraud"), wait=0)
    first = eventually(lambda: shop.in_store(lambda store: store.action(action["id"])).workflow)
    assert temporal.ended(first) == "FAILED"
    run_sql("DROP TRIGGER broken")
    assert agent.final(action)["status"] == "denied"
