"""What a change of policy, and a failing OPA, do to actions."""

import pytest

from tests.core.shop import POLICY, refund, shop_in
from tests.harness import eventually


@pytest.fixture(scope="module")
def running(tmp_path_factory, target):
    with shop_in(tmp_path_factory.mktemp("changes"), target, '[opa]\ntimeout = "2s"\n') as project:
        yield project


@pytest.fixture
def shop(running):
    running.change_policy(POLICY)
    return running


@pytest.fixture(scope="module")
def approver(running):
    return running.person("approver")


def test_policy_that_turns_to_deny_stops_an_approved_action(shop, agent, approver, target):
    action = agent.submit("refund", refund("large"))
    shop.change_policy(POLICY + '\ndeny contains "frozen" if kind == "large"\n')
    approver.approve(action)

    assert (agent.final(action)["status"], agent.get(action)["rule"]) == ("denied", "frozen")
    assert not target.effects(action["id"])
    before, after = agent.events(action, "policy_eval")
    assert before["version"] != after["version"]
    assert [(t["policy_result"], t["override_by"]) for t in agent.traces(action)] == [
        ("EXCEPTION_REQUIRED", None),
        ("DENY", None),
    ]


def test_policy_that_needs_more_people_makes_the_action_wait_for_them(shop, agent, approver):
    action = agent.submit("refund", refund("large"))
    shop.change_policy(POLICY.replace('"large" if', '{"rule": "large", "quorum": 2} if'))
    approver.approve(action)
    again = agent.until(action, lambda seen: seen["status"] != "running")
    assert again["status"] == "pending_approval"
    assert again["approval"]["requirements"][0]["quorum"] == 2

    shop.person("approver").approve(action)
    assert agent.final(action)["status"] == "executed"


def test_relaxing_policy_releases_no_waiting_action(shop, agent, target):
    first, second = shop.person("finance"), shop.person("finance")
    action = agent.submit("refund", refund("huge"))
    shop.change_policy("package policies.shop\n\nallow := true\n")
    assert agent.submit("refund", refund("huge"))["status"] == "executed"

    assert first.approve(action)["status"] == "pending_approval"
    assert second.reject(action)["status"] == "rejected"
    assert not target.effects(action["id"])


def test_a_policy_that_fails_its_checks_leaves_the_old_one_live(shop, agent):
    shop.write("policies/main.rego", "package policies.shop\n\nallow contains if {")
    eventually(lambda: "POLICY NOT RELOADED" in shop.log)
    assert "main.rego:3" in shop.log
    assert agent.submit("refund", refund("small"))["status"] == "executed"
    assert agent.submit("refund", refund("fraud"))["rule"] == "fraud"


def test_a_frozen_opa_is_a_recorded_denial_and_a_dead_one_comes_back(shop, agent, target):
    eventually(lambda: len(shop.children("opa")) == 1)
    (opa,) = shop.children("opa")
    opa.suspend()
    try:
        action = agent.submit("refund", refund("small"))
        eventually(lambda: not shop.is_ready())
    finally:
        opa.kill()
    assert (action["status"], action["rule"]) == ("denied", "policy_error")
    assert agent.events(action, "policy_eval")[0]["policy_id"] == "interlock"
    assert not target.effects(action["id"])

    eventually(shop.is_ready)
    assert agent.submit("refund", refund("small"))["status"] == "executed"
