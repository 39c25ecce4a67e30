"""Everything is killed at the worst moments, and then started again."""

import threading
from types import SimpleNamespace

import pytest

from tests.core.shop import config_for, refund, shop_in
from tests.harness import Reply, eventually


@pytest.fixture(scope="module")
def after(tmp_path_factory, target):
    killed = threading.Event()
    target.on("/refunds/dying", lambda _: killed.wait(60) and Reply())
    project = shop_in(tmp_path_factory.mktemp("restart"), target)
    patient = config_for(target).replace('retry_for = "8s"', 'retry_for = "1h"')
    project.configure(patient)
    with project:
        agent, first, second = project.agent(), project.person("finance"), project.person("finance")
        pending, redefined = (agent.submit(name, refund("huge")) for name in ("refund", "close"))
        first.approve(pending)
        first.approve(redefined)
        once, again = (
            agent.submit(name, refund("small", "dying"), wait=0, key=name)
            for name in ("refund", "idempotent")
        )
        eventually(lambda: target.effects(once["id"]) and target.effects(again["id"]))
        brief = agent.submit("refund", refund("brief"))
        project.kill()
        killed.set()
        moved = '/refunds/{order}", reference = "id" }\nadverse'
        project.configure(patient.replace(moved, "/v2" + moved))
        project.start()
        yield SimpleNamespace(**locals())


def test_a_pending_action_keeps_its_id_its_votes_and_its_place(after):
    queued = [each["id"] for each in after.second.queue(action="refund")["items"]]
    assert queued == [after.pending["id"]]
    after.second.approve(after.pending)
    assert after.agent.final(after.pending)["status"] == "executed"


def test_an_effect_whose_worker_died_is_unknown_and_not_repeated(after, target):
    assert after.agent.final(after.once)["status"] == "unknown"
    assert (
        after.agent.submit("refund", refund("small", "dying"), key="refund")["status"] == "unknown"
    )
    assert len(target.effects(after.once["id"])) == 1


def test_an_idempotent_action_whose_worker_died_is_executed(after):
    assert after.agent.final(after.again)["status"] == "executed"


def test_an_approval_that_expired_meanwhile_takes_no_late_vote(after):
    assert after.agent.final(after.brief)["status"] == "expired"
    assert after.project.person("approver").vote(after.brief).status_code == 409


def test_votes_lapse_when_the_actions_definition_changes(after, target):
    agent, action = after.agent, after.redefined
    after.second.approve(action)
    again = agent.until(action, lambda seen: seen["status"] != "running")
    assert [vote["void"] for vote in again["approval"]["votes"]] == ["lapsed", "lapsed"]
    assert not target.effects(action["id"])

    after.first.approve(action)
    after.second.approve(action)
    assert agent.final(action)["status"] == "executed"
    assert [effect.path for effect in target.effects(action["id"])] == ["/v2/refunds/A1"]
