"""Every version opens, and carries on from, the stores that earlier versions wrote.

Those from 0.2.0 on hold more, and are opened by `test_kept_features.py`.
"""

import gzip
import json

import pytest

from interlock_core.approvals.wording import outcome_of
from tests.harness import Caller, Project
from tests.harness.postgres import shared_postgres
from tests.inbox.visiting import Visit
from tests.operations.shop import verified_export
from tests.upgrades import scenario


def lay_out(kept, database, folder):
    """Returns the store's URL, if it has one."""
    if database == "sqlite":
        (folder / ".interlock").mkdir()
        stored = gzip.decompress((kept / "sqlite.db.gz").read_bytes())
        (folder / ".interlock/interlock.db").write_bytes(stored)
        return None
    url = shared_postgres().new_database()
    shared_postgres().sql(gzip.decompress((kept / "postgres.sql.gz").read_bytes()).decode(), url)
    return url


def without_new_members(now, then):
    if isinstance(then, dict):
        return {name: without_new_members(now[name], then[name]) for name in then}
    if isinstance(then, list):
        return [without_new_members(*pair) for pair in zip(now, then, strict=True)]
    return now


def carry_on(project, target, facts):
    agent, *people = (Caller(*each, project.url) for each in facts["tokens"].items())
    for then in facts["final"].values():
        assert without_new_members(agent.get(then), then) == then
    auditor = Visit(project.url, project.person("auditor"))
    for then in (*facts["final"].values(), facts["waiting"]):
        assert outcome_of(then).label in auditor.get(f"/actions/{then['id']}").text
        assert then["id"] in auditor.get("/history").text
        if then["ended_at"]:
            path = f"/actions/{then['id']}/evidence"
            report = auditor.send_form(path, kind="report", originals="on")
            assert f">{outcome_of(then).label}</span>" in report.text
    again = agent.submit("refund", {"order": "allowed", "amount": 5}, key="allowed")
    assert again["id"] == facts["final"]["allowed"]["id"]
    assert agent.submit("refund", {"order": "new", "amount": 1200})["rule"] == "budget"
    halted = project.agent("suspended").submit("refund", {"order": "new", "amount": 5})
    assert halted["rule"] == "halted"

    # The target has moved, so votes on the old definition lapse and are asked for again.
    def decided(action):
        for person in people:
            person.vote(action)
        return action["ended_at"]

    assert agent.until(facts["waiting"], decided)["status"] == "executed"
    assert len(target.effects(facts["waiting"]["id"])) == 1


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_store_of_0_1_0_carries_on(tmp_path, target, database):
    kept = scenario.KEPT / "0.1.0"
    target.requests.clear()  # both databases hold the same action
    facts = json.loads((kept / "facts.json").read_text())
    config = scenario.config(target.url, lay_out(kept, database, tmp_path))
    options = {"gateway": scenario.GATEWAY, "files": {"old": facts["checkpoint"]}}
    with Project(tmp_path, config, scenario.POLICY, **options) as project:
        carry_on(project, target, facts)
    verified_export(project, "old")
