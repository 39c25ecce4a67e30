"""What users of earlier versions kept: backups, bundles, checkpoints, keys and votes.

From 0.2.0 on, `test_kept_features.py` restores the backups and moves the stores.
"""

import gzip
import json
import sqlite3
import time
from contextlib import closing, contextmanager
from hashlib import sha256

import msgspec
import pytest

from interlock._shared.jsonio import fingerprint
from interlock.errors import SetupError
from interlock_core.store.actions import deliveries
from interlock_core.store.identity import tickets
from tests.harness import Caller
from tests.harness.postgres import shared_postgres
from tests.operations.shop import refusal, verified_export
from tests.upgrades import exports, scenario

every_version = pytest.mark.parametrize(
    "exported", sorted(exports.EXPORTED.iterdir()), ids=lambda exported: exported.name
)
of_0_1_0 = pytest.mark.parametrize("exported", [exports.EXPORTED / "0.1.0"], ids=["0.1.0"])


def lay_out_store(exported, folder):
    (folder / ".interlock").mkdir()
    stored = gzip.decompress((exported / "sqlite.db.gz").read_bytes())
    (folder / ".interlock/interlock.db").write_bytes(stored)


@contextmanager
def editing_store(exported, folder):
    lay_out_store(exported, folder)
    with closing(sqlite3.connect(folder / ".interlock/interlock.db", isolation_level=None)) as db:
        yield db


@every_version
def test_a_bundle_and_a_checkpoint_verify(tmp_path, target, exported):
    trusted = ("--key", exported / "keys.json", "--checkpoint", exported / "checkpoint.txt")
    exports.project_in(tmp_path, target).cli("verify", exported / "bundle.zip", *trusted)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@of_0_1_0
def test_a_backup_restores_whole(tmp_path, target, exported, database):
    url = shared_postgres().new_database() if database == "postgres" else None
    project = exports.project_in(tmp_path, target, url)
    project.cli("restore", exported / "backup.zip")
    verified_export(project, exported / "checkpoint.txt")
    params_hash = json.loads((exported / "facts.json").read_text())["done"]["params_hash"]
    original = project.cli("original", params_hash, text=False).stdout
    assert f"sha256:{sha256(original).hexdigest()}" == params_hash


@of_0_1_0
def test_a_moved_store_keeps_its_idempotency_keys_and_votes(tmp_path, target, exported):
    facts = json.loads((exported / "facts.json").read_text())
    lay_out_store(exported, tmp_path)
    project = exports.project_in(tmp_path, target, shared_postgres().new_database())
    project.cli("move")
    agent, second = (Caller(*each, project.url) for each in facts["tokens"].items())
    with project:
        assert agent.submit("refund", **exports.DONE).items() >= facts["done"].items()
        assert agent.ask("refund", **exports.DONE | {"context": "another"}).status_code == 409
        second.approve(facts["waiting"], basis=facts["waiting"]["approval"]["basis"])
        assert agent.final(facts["waiting"])["status"] == "executed"


@every_version
def test_the_wrong_master_key_upgrades_nothing(tmp_path, target, exported):
    lay_out_store(exported, tmp_path)
    project = exports.project_in(tmp_path, target)
    config = (tmp_path / "interlock.toml").read_text()
    project.write("interlock.toml", config.replace(scenario.MASTER_KEY, "k" * 32))
    assert "master key does not open" in refusal(project, "pubkey")
    project.write("interlock.toml", config)
    project.cli("pubkey")


@of_0_1_0
def test_a_store_is_not_upgraded_under_an_earlier_worker(tmp_path, target, exported):
    project = exports.project_in(tmp_path, target)
    with editing_store(exported, tmp_path) as db:
        db.execute("INSERT INTO workers (id, seen_at, catalogue) VALUES ('old', 0, '')")
        db.execute("UPDATE workers SET seen_at = ?", [int(time.time() * 1000)])
        with pytest.raises(SetupError, match="an earlier version of Interlock is running"):
            project.in_store(lambda store: store.state())
        assert db.execute("SELECT max(version) FROM schema_version").fetchone() == (1,)


@pytest.mark.parametrize(
    ("reason", "skipped"),
    [("OPA did not answer in time", "unjudged"), ("OPA reported eval_conflict_error", None)],
)
@of_0_1_0
def test_a_denial_in_an_outage_is_not_replayed(tmp_path, target, exported, reason, skipped):
    with editing_store(exported, tmp_path) as db:
        action_id, doc = db.execute("SELECT id, doc FROM actions WHERE position >= 0").fetchone()
        denial = {"result": "DENY", "policy_id": "interlock", "rule": "policy_error"}
        (action := json.loads(doc))["evaluations"][0]["verdict"] |= denial | {"reason": reason}
        deny = "UPDATE actions SET status = 'denied', doc = ? WHERE id = ?"
        db.execute(deny, (json.dumps(action).encode(), action_id))
    lines = exports.project_in(tmp_path, target).cli("policy", "inputs").stdout.splitlines()
    entries = {entry["id"]: entry for entry in map(json.loads, lines)}
    assert entries[action_id].get("skipped") == skipped


@of_0_1_0
def test_sessions_go_on_and_unopened_links_end(tmp_path, target, exported):
    link, session = tickets.Link("revoked", ("admin",)), tickets.Session("key_1")
    with editing_store(exported, tmp_path) as db:
        for token, ticket in {"link": link, "session": session}.items():
            row = (fingerprint(token), 2**50, msgspec.json.encode(ticket))
            db.execute("INSERT INTO tickets VALUES (?, ?, ?)", row)
    in_store = exports.project_in(tmp_path, target).in_store
    assert not in_store(lambda store: tickets.find(store.database, tickets.Link, "link"))
    assert in_store(lambda store: tickets.find(store.database, tickets.Session, "session"))


@of_0_1_0
def test_what_had_ended_counts_as_delivered_over_mcp(tmp_path, target, exported):
    facts = json.loads((exported / "facts.json").read_text())
    lay_out_store(exported, tmp_path)
    repeats = [deliveries.Delivery(facts[name]["id"], "repeat") for name in ("done", "waiting")]
    project = exports.project_in(tmp_path, target)
    earlier = project.in_store(lambda store: store.transact(deliveries.deliver, repeats))
    assert earlier == ["first call", None]
