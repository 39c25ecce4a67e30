"""Reusable approvals, against an agent that tries to stretch them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from interlock_core.models.action import new_ulid
from interlock_core.store.actions import grants
from tests.approvals.shop import POLICY, config_for, end, in_force, pull
from tests.harness import eventually
from tests.harness.cluster import Cluster

WAITS = "pending_approval"


@pytest.fixture
def lead(shop):
    return shop.person("lead")


def granted(agent, lead, params=None):
    source = lead.approve(agent.submit("pull", params or pull()), reuse=True)
    assert len(source["approval"]["granted"]) == 1
    return source


def status_of(agent, params=None, **fields):
    return agent.submit("pull", params or pull(), **fields)["status"]


def test_one_vote_covers_max_later_actions_and_each_record_cites_it(agent, lead):
    waiting, asked = agent.submit("pull", pull()), agent.submit("pull", pull(title="one"))
    (offer,) = lead.get(asked)["approval"]["reusable"]
    assert offer["same"] == {"repo": "acme/api"}
    assert offer["text"] == (
        f"Up to 3 more pull by {agent.name}, outside any task, within 1h, need no vote under the "
        "rule pull. Each must equal this one in repo, base, reviewers, the links in title. "
        "The agent may choose title, kind freely."
    )
    assert lead.vote(asked, reuse=True, terms="sha256:other").status_code == 409
    (grant_id,) = lead.approve(asked, reuse=True)["approval"]["granted"]

    later = [agent.submit("pull", pull(title=f"number {n}")) for n in range(4)]
    assert [each["status"] for each in later] == ["executed"] * 3 + [WAITS]
    assert agent.get(waiting)["status"] == WAITS
    (vote,) = agent.events(later[1], "approval")
    cited = [vote["approver"], *map(vote["reused"].get, ("id", "from", "use"))]
    assert cited == [lead.name, grant_id, asked["id"], 2]
    override = agent.traces(later[1])[1]
    assert (override["override_by"], override["output"]["reused_from"]) == (lead.name, asked["id"])
    assert lead.get(later[1])["params"] == pull(title="number 1")
    assert agent.events(agent.final(asked), "approval")[0]["grants"][0]["id"] == grant_id
    assert [(each["used"], each["terms"]) for each in in_force(lead)] == [(3, offer)]


def test_pages_hold_each_of_a_persons_own_once_among_many_of_others(shop, lead):
    async def copy(tx, model, count):
        for _ in range(count):
            await grants.add(tx, replace(model, id=f"REUSE-{new_ulid(tx.now)}"), "")

    def add_copies(person, count):
        grant_id = granted(shop.agent(), person)["approval"]["granted"][0]
        held = shop.in_store(lambda store: grants.with_ids(store.database, [grant_id]))
        shop.in_store(lambda store: store.transact(copy, held[grant_id].grant, count))

    for person, count in ((lead, 2), (shop.person("lead"), 120), (lead, 1)):
        add_copies(person, count)
    pages, query = [], {"limit": 2}
    while query.get("cursor", True):
        page = lead.http.get("/v1/reusable-approvals", params=query).json()
        pages.append([each["id"] for each in page["items"]])
        query["cursor"] = page["next"]
    ids = [each for page in pages for each in page]
    assert (list(map(len, pages)), ids) == ([2, 2, 1], sorted(set(ids), reverse=True))


def test_only_what_is_alike_is_covered(shop, agent, lead):
    same = pull(reviewers=["ann"], title="See docs.example.com/a")
    granted(agent, lead, same)
    unlike = [
        {"repo": "acme/API"},
        {"base": "main"},
        {"reviewers": ["ann", "eve"]},
        {"title": "See docs.example.com/a and other.example.net/b"},
        {"kind": "pair"},
    ]
    assert {status_of(agent, same | change) for change in unlike} == {WAITS}
    assert status_of(shop.agent(), same) == WAITS
    assert status_of(agent, same, on_behalf_of=lead.name.upper()) == WAITS
    assert status_of(agent, same | {"kind": "forced"}) == "denied"
    assert in_force(lead)[0]["used"] == 0
    assert status_of(agent, same | {"title": "Now see docs.example.com/a again"}) == "executed"


def test_it_stays_in_its_task(shop, lead):
    app, outside = shop.app("coder"), shop.agent("coder")
    one, other = (app.open_task("Open the pull requests") for _ in range(2))
    granted(one, lead)
    assert [status_of(each) for each in (other, outside, one)] == [WAITS, WAITS, "executed"]
    app.http.post(f"/v1/tasks/{one.task_id}/close")
    assert not in_force(lead)


def test_every_needed_vote_must_ask_for_it(shop, agent, lead):
    second, pair = shop.person("lead"), pull(kind="pair")
    for both in (False, True):
        lead.approve(asked := agent.submit("pull", pair), reuse=True)
        second.approve(asked, reuse=both)
        assert agent.final(asked)["status"] == "executed"
        assert status_of(agent, pair) == ("executed" if both else WAITS)


def test_a_rejected_action_grants_nothing(shop, agent, lead):
    lead.approve(asked := agent.submit("pull", pull(kind="licence")), reuse=True)
    shop.person("legal").reject(asked)
    assert (status_of(agent), in_force(lead)) == (WAITS, [])


def test_other_requirements_need_fresh_votes_and_one_person_fills_one_seat(shop, agent):
    both = shop.person("lead", "legal")
    granted(agent, both)
    both.approve(again := agent.submit("pull", pull(kind="second look")))
    assert (again["status"], agent.final(again)["status"]) == (WAITS, "executed")

    licence = agent.submit("pull", pull(kind="licence"))
    assert not both.queue(agent=agent.name)["items"]
    assert both.approve(licence)["status"] == WAITS
    shop.person("legal").approve(licence)
    assert agent.final(licence)["status"] == "executed"


@pytest.mark.parametrize("cause", ["ended", "params"])
def test_a_covered_action_that_still_waits_loses_its_cover(shop, agent, lead, cause):
    granted(agent, lead)
    covered, legal = agent.submit("pull", pull(kind="licence")), shop.person("legal")
    if cause == "ended":
        end(lead, in_force(lead)[0])
    seen = legal.approve(covered, params={"base": "main"} if cause == "params" else None)
    assert (seen["status"], seen["reused"][0]["void_cause"]) == (WAITS, cause)
    lead.approve(seen)
    assert agent.final(covered)["status"] == "executed"


def test_its_voter_or_an_admin_ends_it(shop, agent, lead):
    auditor, other = shop.person("auditor"), shop.person("lead")
    for ender in (lead, shop.person("admin")):
        granted(agent, lead)
        (grant,) = in_force(lead)
        assert grant["may_end"] and grant | {"may_end": False} in in_force(auditor)
        assert not in_force(other)
        assert [end(each, grant).status_code for each in (other, agent, auditor)] == [404, 404, 403]
        assert end(ender, grant).json()["ended"] == f"ended by {ender.name}"
        assert (status_of(agent), in_force(lead)) == (WAITS, [])
    assert agent.http.get("/v1/reusable-approvals").status_code == 403


def test_it_ends_with_its_voters_key_and_with_erasure(shop, agent, lead):
    other = shop.person("lead")
    agent.final(granted(agent, other, pull("erased")))
    granted(agent, lead)
    shop.cli("keys", "revoke", lead.name)
    shop.cli("erase", "--subject", "repo/erased", "--reason", "asked")
    assert [status_of(agent), status_of(agent, pull("erased"))] == [WAITS, WAITS]
    assert agent.name not in [each["agent"] for each in in_force(shop.person("auditor"))]


def test_it_expires(agent, lead):
    granted(agent, lead, pull(kind="brief"))
    eventually(lambda: not in_force(lead))
    assert status_of(agent, pull(kind="brief")) == WAITS


def test_in_a_terminal(shop, agent, lead):
    asked = agent.submit("pull", pull())

    def run(*words):
        return " ".join(shop.cli("approvals", *words, caller=lead).stdout.split())

    shown = run("show", asked["id"])
    assert "Up to 3 more pull" in shown and 'repo: "acme/api"' in shown
    run("approve", asked["id"], *shown.split()[-3:])
    assert status_of(agent) == "executed"
    listed = run("reusable")
    assert "used 1 of 3 times" in listed and 'repo: "acme/api"' in listed
    assert "covers nothing more" in run("end", listed.split()[0])
    assert status_of(agent) == WAITS


def test_workers_together_never_overshoot_max(tmp_path, target):
    config = config_for(target).replace('actions = ["pull"]', 'actions = ["transfer"]')
    policy = POLICY.replace('input.action == "credit"', 'input.action == "transfer"')
    policy = policy.replace('["amount", "terms"]', '["to"]').replace('"max": 3', '"max": 25')
    with Cluster(tmp_path, config, policy, gateways=2, workers=2) as cluster:
        agent, lead = cluster.agent(), cluster.person("lead")
        granted(agent, lead)
        at_each = [gateway.serving(agent) for gateway in cluster.gateways] * 30
        with ThreadPoolExecutor(20) as threads:
            assert Counter(threads.map(status_of, at_each)) == {"executed": 25, WAITS: 35}
        assert in_force(lead)[0]["used"] == 25
