"""Budgets through the running gateway. `spent` is 100 an hour for each agent."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.core.shop import refund
from tests.harness import Reply


def spend(agent, amount, kind="small", order="A1"):
    return agent.submit("budgeted", refund(kind, order, amount))


def at_once(agent, amounts):
    with ThreadPoolExecutor(len(amounts)) as threads:
        return list(threads.map(lambda amount: spend(agent, amount)["status"], amounts))


def test_five_refunds_of_thirty_at_once_run_exactly_three(agent):
    assert Counter(at_once(agent, [30] * 5)) == {"executed": 3, "denied": 2}


def test_two_hundred_at_once_neither_overshoot_nor_refuse_what_fits(agent):
    assert Counter(at_once(agent, [0.8] * 200)) == {"executed": 125, "denied": 75}


def test_a_negative_amount_frees_nothing(agent):
    spend(agent, 100)
    spend(agent, -50)
    assert spend(agent, 0.01)["rule"] == "budget"


def test_an_amount_is_held_while_pending_and_counted_once_when_approved(agent, approver):
    waiting = spend(agent, 100, "large")
    assert spend(agent, 1)["rule"] == "budget"
    approver.approve(waiting)
    assert agent.final(waiting)["status"] == "executed"
    assert spend(agent, 1)["rule"] == "budget"


def test_an_ending_without_an_effect_releases_the_amount(agent, approver, target):
    target.on("/refunds/declined", Reply(402))
    approver.reject(spend(agent, 100, "large"))
    agent.cancel(spend(agent, 100, "large"))
    assert spend(agent, 100, order="declined")["status"] == "failed"
    assert spend(agent, 100)["status"] == "executed"


def test_an_unknown_amount_is_held_until_a_person_says_it_did_not_happen(shop, agent, target):
    target.on("/refunds/unsure", Reply(500))
    unsure = spend(agent, 100, order="unsure")
    assert spend(agent, 1)["rule"] == "budget"
    word = {"happened": False, "reason": "not in the books"}
    shop.person("admin").http.post(f"/v1/actions/{unsure['id']}/settle", json=word)
    assert spend(agent, 100)["status"] == "executed"
