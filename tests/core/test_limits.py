"""One agent's limits, set low."""

import threading

import pytest

from tests.core.shop import refund, shop_in
from tests.harness import Reply, eventually


@pytest.fixture(scope="module")
def shop(tmp_path_factory, target):
    limits = "[limits]\nrate = 8\npending = 2\nrunning = 32\n"
    with shop_in(tmp_path_factory.mktemp("limits"), target, limits) as project:
        yield project


def stored_for(shop, agent):
    sql = "SELECT count(*) FROM actions WHERE agent = ?"
    return shop.in_store(lambda store: store.database.all(sql, agent.name))[0][0]


def test_an_agent_past_its_rate_is_refused_and_others_are_not(shop, agent):
    other, accepted = shop.agent(), 0
    while (response := agent.ask("nothing", wait=0)).is_success:
        accepted += 1
        assert accepted < 2000
    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert other.ask("nothing").is_success
    assert stored_for(shop, agent) == accepted >= 8


def test_an_agent_with_too_many_waiting_may_only_repeat_itself_until_one_ends(shop, agent):
    first, _ = (agent.submit("refund", refund("large"), key=key) for key in "ab")
    assert agent.ask("refund", refund("large"), key="c").status_code == 429
    assert agent.submit("refund", refund("large"), key="a")["id"] == first["id"]
    assert stored_for(shop, agent) == 2

    agent.cancel(first)
    eventually(lambda: agent.ask("refund", refund("large")).is_success, every=0.3)


def test_few_large_actions_run_at_once_and_small_ones_still_do(agent, target):
    go_on = threading.Event()
    target.on("/refunds/bulky", lambda _: go_on.wait(60) and Reply())
    large = refund("small", "bulky", note="x" * 40_000)
    answers = [agent.ask("refund", large, wait=0) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [202, 202, 503]
    assert agent.submit("refund", refund("small"))["status"] == "executed"

    go_on.set()
    eventually(lambda: agent.ask("refund", large).status_code == 200, every=0.3)
