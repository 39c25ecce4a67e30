"""Holds, erasure and the `[evidence]` settings, while the whole stack is running."""

import json
import threading

from interlock_core.clock import DAY, parse_instant
from tests.harness import Project, eventually
from tests.harness.files import readable_in_project
from tests.records.conftest import CONFIG, POLICY
from tests.records.seeding import traceable

EVIDENCE = """
[evidence]
sovereign_scope = "EU"
data_residency = "EU-DE"
region = "eu-central-1"
inputs_raw = true
retention = "{retention}"
retention_policy = "payments"
"""


def test_erasing_from_a_busy_gateway_leaves_nothing_and_everything_verifies(
    shop, agent, finance, auditor, tmp_path
):
    personal = {"order": "E1", "amount": 731.19375, "iban": "DE02120300000000202051"}
    key = f"refund-{personal['iban']}"
    action = agent.submit("refund", personal, key=key, context="a private chat")
    spared = agent.submit("refund", {"order": "E2", "amount": 3})
    finance.approve(action)
    agent.final(action)
    sql = "SELECT body FROM originals WHERE action_id = ?"
    bodies = [row[0] for row in shop.in_store(lambda s: s.database.all(sql, action["id"]))]
    assert traceable(bodies, readable_in_project(shop, ".interlock")) == bodies

    erase = ["erase", "--subject", "order/E1", "--reason", "asked to"]
    shop.cli("hold", "place", "--subject", "order/E1", "--reason", "dispute")
    assert json.loads(shop.cli("hold", "list", "--json").stdout)[0]["reason"] == "dispute"
    refused = shop.cli(*erase, check=False)
    assert refused.returncode == 1 and "legal hold" in refused.stderr
    shop.cli("hold", "lift", "--subject", "order/E1", "--reason", "settled")
    assert (
        f"Would erase {len(bodies)} originals of 1 action" in shop.cli(*erase, "--dry-run").stderr
    )

    stop, statuses, other = threading.Event(), [], shop.agent()

    def keep_busy():
        while not stop.is_set():
            statuses.append(other.submit("refund", {"order": "E3", "amount": 1})["status"])

    (busy := threading.Thread(target=keep_busy)).start()
    try:
        assert f"Erased {len(bodies)} originals" in shop.cli(*erase).stderr
    finally:
        stop.set()
        busy.join()

    assert set(statuses) == {"executed"}
    raw = readable_in_project(shop, ".interlock")
    assert traceable(bodies, raw) == []
    assert personal["iban"].encode() not in raw and b"a private chat" not in raw
    assert (auditor.get(action)["params"], auditor.get(action)["result"]) == (None, None)
    gone = auditor.http.get(f"/v1/originals/{action['params_hash']}?action_id={action['id']}")
    why = "that original was erased, or a halt kept it from being stored"
    assert (gone.status_code, gone.json()["detail"]) == (404, why)
    assert auditor.get(spared)["params"] == {"order": "E2", "amount": 3}
    assert agent.submit("refund", personal, key=key, context="a private chat")["id"] == action["id"]

    keys, bundle = tmp_path / "keys", tmp_path / "bundle.zip"
    keys.write_text(shop.cli("pubkey").stdout)
    shop.cli("bundle", "--since", "2020-01-01", "--originals", "-o", bundle)
    shop.cli("verify", bundle, "--key", keys)


def test_by_default_evidence_holds_no_parameters_and_promises_no_retention(agent):
    action = agent.submit("refund", {"order": "D1", "amount": 2})
    (trace,), record = agent.traces(action), agent.record(action)
    assert (trace["sovereign_scope"], trace["data_residency"]) == ("LOCAL", "local")
    assert trace["inputs_raw"] is None and "retention" not in record
    assert record["custody"] == {"storage": "customer", "key": "customer"}


def test_the_evidence_settings_reach_records_traces_and_erasure(tmp_path, target):
    config = CONFIG.format(url=target.url) + EVIDENCE.format(retention="1s")
    with Project(tmp_path, config, POLICY) as project:
        agent, params = project.agent(), {"order": "R1", "amount": 2}
        action = agent.submit("refund", params)
        (trace,), record = agent.traces(action), agent.record(action)
    assert (trace["sovereign_scope"], trace["data_residency"]) == ("EU", "EU-DE")
    assert trace["inputs_raw"] == params and record["custody"]["region"] == "eu-central-1"
    sealed_at = parse_instant(record["provenance"]["ingested_at"])
    assert record["retention"]["policy_id"] == "payments"
    assert parse_instant(record["retention"]["hold_until"]) == sealed_at + 1000

    erase = ["erase", "--subject", "order/R1", "--reason", "asked to"]
    project.configure(EVIDENCE.format(retention="30d"))
    refusal = project.cli(*erase, check=False).stderr
    assert parse_instant(refusal.split("retention period until")[1]) == sealed_at + 30 * DAY
    project.configure("")
    said = eventually(lambda: (d := project.cli(*erase, check=False)).returncode == 0 and d.stderr)
    assert "the traces of 1 action hold the parameters for good" in said
