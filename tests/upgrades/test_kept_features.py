"""Every version goes on with what 0.2.0 and later left in their stores: see `features.py`."""

import json
import sqlite3
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest
import zstandard

from interlock_core.workbench.shadow import read_shadow
from tests.evidence.ledgers import run
from tests.harness import Caller, Project, Reply, eventually
from tests.harness.postgres import shared_postgres
from tests.harness.sinks import Siem
from tests.upgrades import exports, features, scenario
from tests.upgrades.test_exports import lay_out_store
from tests.upgrades.test_kept_stores import carry_on, lay_out, without_new_members

VERSIONS = sorted(kept.name for kept in scenario.KEPT.iterdir() if kept.name != "0.1.0")
STORES = [(version, database) for version in VERSIONS for database in ("sqlite", "postgres")]


@pytest.fixture(scope="module", params=STORES, ids="-".join)
def kept(request, tmp_path_factory, target):
    version, database = request.param
    folder = tmp_path_factory.mktemp("kept")
    facts = json.loads((scenario.KEPT / version / "facts.json").read_text())
    config = scenario.config(target.url, lay_out(scenario.KEPT / version, database, folder))
    files = {"old": facts["checkpoint"], "root.pem": facts["authority"]}
    project = Project(folder, config, scenario.POLICY, gateway=scenario.GATEWAY, files=files)
    target.requests.clear()  # both databases hold the same actions
    target.on("/jobs/slow", Reply(body={"state": "done"}))
    left = facts["features"]
    callers = {name: Caller(name, token, project.url) for name, token in left.pop("tokens").items()}
    with Siem() as siem:
        features.add_to(project, target, siem)
        with project:
            yield SimpleNamespace(project=project, siem=siem, facts=facts, **left, **callers)


def command(*arguments):
    done = run(*arguments)
    assert done.exit_code == 0, done.output
    return done.stdout


def bundle_everything(project, *options):
    command("bundle", "--since=2020-01-01", "--originals", "-o", "new.zip", *options)
    project.write("keys.json", command("pubkey"))


def findings(*arguments):
    found = json.loads(command("verify", "--json", *arguments))
    return {name: found[name]["status"] for name in ("history", "time") if name in found}


def contents(path):
    """Its records' hashes, its traces, and its originals' fingerprints."""
    with zipfile.ZipFile(path) as bundle:
        records = map(json.loads, bundle.read("records.ndjson").splitlines())
        return (
            {record["integrity"]["record_hash"] for record in records},
            set(bundle.read("traces.ndjson").splitlines()),
            {name for name in bundle.namelist() if name.startswith("originals/")},
        )


def test_the_refunds_carry_on(kept, target):
    carry_on(kept.project, target, kept.facts)


def test_finished_actions_read_as_they_did(kept):
    for then in kept.final.values():
        assert without_new_members(kept.auditor.get(then), then) == then
        assert kept.auditor.original(then, then["params_hash"]).endswith((b" ", b"\t"))  # its salt


def test_a_task_remembers_its_text_values_writes_keys_and_budget(kept, target):
    def mail(address):
        return kept.tasked.submit("mail", {"to": address})

    again = kept.tasked.submit("mail", **features.FIRST_MAIL)
    assert again["id"] == kept.final["vouched"]["id"]
    assert [mail(to)["status"] for to in (features.NAMED, features.VOUCHED)] == ["executed"] * 2
    target.on("/contacts", Reply(body={"email": features.WRITTEN}))
    assert kept.tasked.submit("contacts")["status"] == "executed"
    echoed = kept.auditor.get(mail(features.WRITTEN))
    assert (echoed["rule"], echoed["task"]["done"]) == ("stranger", {"contacts": 2, "mail": 3})
    assert mail(features.VOUCHED)["rule"] == "enough_mail"


def test_waiting_actions_keep_their_origins_amendments_previews_and_votes(kept, target):
    sent = {"unvouched": {"to": "stranger@else.example"}, "amending": {"seats": 2}}
    for name, params in sent.items():
        then = kept.under_way[name]
        assert without_new_members(kept.auditor.get(then), then) == then
        kept.second.approve(then, basis=then["approval"]["basis"])
        assert kept.auditor.final(then)["status"] == "executed"
        assert [each.json for each in target.effects(then["id"])] == [params]


def test_a_reusable_approval_covers_its_last_use_and_the_shadow_sees_it(kept):
    other, last, spent = (kept.agent.submit("pull", {"repo": r}) for r in ("web", "api", "api"))
    assert other["status"] == spent["status"] == "pending_approval"
    cited = last["reused"][0]["reused"]
    assert last["status"] == "executed"
    assert (cited["from"], cited["use"]) == (kept.final["reusable"]["id"], 2)

    eventually(lambda: not kept.project.in_store(read_shadow).waiting, every=0.2)
    shadow = kept.project.in_store(lambda store: read_shadow(store, with_flips=True))
    flipped = {json.loads(flip)["id"] for flip in shadow.flips}
    assert {kept.final["reused"]["id"], last["id"]} <= flipped


def test_an_accepted_action_is_confirmed_and_not_sent_again(kept, target):
    action = kept.auditor.final(kept.under_way["confirming"])
    assert (action["status"], action["result"]) == ("executed", {"state": "done"})
    assert not [each for each in target.requests if each.path == "/prints"]


def test_a_sink_goes_on_from_its_position(kept):
    positions = [each["integrity"]["position"] for each in eventually(kept.siem.first_arrivals)]
    assert positions == list(range(kept.sent_to_sink, kept.sent_to_sink + len(positions)))


def test_its_evidence_verifies_with_the_old_checkpoint_and_timestamps(kept, monkeypatch):
    monkeypatch.chdir(kept.project.folder)
    kept.auditor.final(kept.under_way["confirming"])  # so that one record is not stamped
    bundle_everything(kept.project, "--extends=old")
    found = findings("new.zip", "--key=keys.json", "--checkpoint=old", "--tsa-cert=root.pem")
    assert found == {"history": "proven", "time": "partly proven"}


@pytest.mark.parametrize("way", ["restored to sqlite", "restored to postgres", "moved to postgres"])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_copy_has_all_that_its_bundle_has(tmp_path, target, monkeypatch, version, way):
    exported = exports.EXPORTED / version
    url = shared_postgres().new_database() if way.endswith("postgres") else None
    project = exports.project_in(tmp_path, target, url)
    monkeypatch.chdir(tmp_path)
    if way.startswith("moved"):
        lay_out_store(exported, tmp_path)
        command("move")
        waiting = json.loads((exported / "facts.json").read_text())["waiting"]
        action = project.in_store(lambda store: store.action(waiting["id"]))
        assert (action.status, len(action.approval.votes)) == ("pending_approval", 1)
    else:
        command("restore", exported / "backup.zip")
    bundle_everything(project)
    findings("new.zip", "--key=keys.json", "--checkpoint", exported / "checkpoint.txt")
    for then, now in zip(contents(exported / "bundle.zip"), contents("new.zip"), strict=True):
        assert then and then <= now


@pytest.mark.parametrize("version", VERSIONS)
def test_a_bundles_timestamps_verify(version, monkeypatch):
    monkeypatch.chdir(exports.EXPORTED / version)
    assert findings("bundle.zip", "--key=keys.json", "--tsa-cert=root.pem")["time"] == "proven"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_kept_store_has_rows_packed_with_a_dictionary_and_without(tmp_path, version):
    lay_out(scenario.KEPT / version, "sqlite", tmp_path)
    with closing(sqlite3.connect(tmp_path / ".interlock/interlock.db")) as db:
        for rows in ("body FROM records", "body FROM traces", "doc FROM actions"):
            frames = (frame for (frame,) in db.execute(f"SELECT {rows}"))
            ids = {zstandard.get_frame_parameters(frame).dict_id for frame in frames}
            assert {bool(each) for each in ids} == {False, True}
