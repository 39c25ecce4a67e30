"""What the gateway keeps of a request: nothing that confirms a guess, and under a halt no more
than its record."""

import json
import re

import pytest

from interlock._shared.jsonio import fingerprint
from tests.harness import Project, Reply
from tests.operations.shop import refusal

POLICY = """
    package policies.refunds

    allow contains "small" if input.params.amount <= 100

    require_approval contains {"rule": "large", "quorum": 2} if input.params.amount > 100
"""
SMALL, LARGE = {"amount": 40}, {"amount": 400}


@pytest.fixture(scope="module")
def project(tmp_path_factory, target):
    config = f"""
        [actions.refund]
        http = {{ url = "{target.url}/salted/refunds" }}
        facts.tier = {{ url = "{target.url}/salted/tier" }}
        schema.properties.amount = {{ type = "number" }}
        schema.required = ["amount"]

        [budgets.daily]
        actions = ["refund"]
        sum = "amount"
        per = "agent"
        window = "1d"
    """
    with Project(tmp_path_factory.mktemp("salted"), config, POLICY) as project:
        yield project


@pytest.fixture(autouse=True)
def replies(target):
    target.on("/salted/tier", Reply(body={"tier": "gold"}))
    target.on("/salted/refunds", Reply(body=b"done"))


def rows(project, sql, action):
    return project.in_store(lambda store: store.database.all(sql, action["id"]))


def test_no_original_can_be_confirmed_by_guessing(project, target):
    agent, auditor = project.agent(), project.person("auditor")
    action = agent.submit("refund", SMALL, context="a chat", key="order 7")
    assert (action["result"], target.effects(action["id"])[0].body) == ("done", b'{"amount":40}')

    events = {event["type"]: event for event in agent.record(action)["events"]}
    kept = rows(project, "SELECT * FROM actions WHERE id = ?", action)
    unpacked = project.in_store(lambda store: store.action(action["id"]))
    everything = str([events, agent.traces(action), action, kept, unpacked])
    salts = set()
    for stated, guess in [
        (events["input"]["hash"], b'{"amount":40}'),
        (events["input"]["context_hash"], b"a chat"),
        (events["retrieval"]["doc_refs"][0], b'{"tier":"gold"}'),
        (events["policy_eval"]["usage_hash"], b'{"daily":40}'),
        (events["action"]["result_hash"], b"done"),
    ]:
        assert fingerprint(guess)[7:] not in everything
        salts.add(salt := auditor.original(action, stated).removeprefix(guess))
        assert re.fullmatch(rb"\n[ \t]{128}", salt)
    assert len(salts) == 5
    assert fingerprint("order 7")[7:] not in everything

    [seen] = [
        line["input"]
        for line in map(json.loads, project.cli("policy", "inputs").stdout.splitlines())
        if line["id"] == action["id"]
    ]
    assert (seen["params"], seen["claimed"]["context"]) == (SMALL, "a chat")


def test_equal_requests_share_no_hash_that_callers_see(project):
    agent = project.agent()
    one, other = (agent.submit("refund", LARGE) for _ in range(2))
    assert one["params_hash"] != other["params_hash"]
    assert one["approval"]["basis"] != other["approval"]["basis"]


def test_votes_lapse_only_when_a_salted_fact_changes(project, target):
    agent, people = project.agent(), [project.person("approver") for _ in range(2)]
    same, changed = (agent.submit("refund", LARGE) for _ in range(2))
    for person in people:
        person.approve(same)
    assert agent.final(same)["status"] == "executed"

    target.on("/salted/tier", Reply(body={"tier": "barred"}))
    for person in people:
        person.approve(changed)
    agent.until(changed, lambda seen: all(vote["void"] for vote in seen["approval"]["votes"]))


def test_a_halted_request_is_denied_on_arrival(project, target):
    agent, person = project.agent(), project.person("approver")
    earlier = agent.submit("refund", SMALL, key="earlier")
    project.cli("halt", "--agent", agent.name, "--reason", "drill")
    requests = len(target.requests)

    denied = agent.submit("refund", LARGE, context="a chat", key="later")
    assert (denied["status"], denied["rule"]) == ("denied", "halted")
    assert agent.submit("refund", LARGE, context="a chat", key="later") == denied
    assert agent.submit("refund", SMALL, key="earlier") == earlier
    assert len(target.requests) == requests  # not even a fact was looked up
    assert not person.queue(agent=agent.name)["items"]
    assert not rows(project, "SELECT 1 FROM originals WHERE action_id = ?", denied)
    assert [trace["policy_rule"] for trace in agent.traces(denied)] == ["halted"]
    assert agent.events(denied, "outcome")[0]["status"] == "denied"


def test_a_person_is_halted_only_if_they_submit_actions(project):
    person = project.person("approver")
    assert "is a person" in refusal(project, "halt", "--agent", person.name.upper())
    person.submit("refund", SMALL)
    project.cli("halt", "--agent", person.name)
    assert person.submit("refund", SMALL)["rule"] == "halted"
