"""The ledger on SQLite and on PostgreSQL, against someone who can write to the database."""

import asyncio
import json
import sqlite3
from contextlib import closing

import asyncpg
import pytest

from benchmarks import filling
from interlock_cli.commands.local import with_store
from interlock_core.evidence.bundle import manifest
from interlock_core.store.evidence import bundles, exports
from interlock_core.store.packing import NO_DICTIONARY, pack, unpack
from tests.evidence.ledgers import fault, run, unzipped, verify
from tests.harness.postgres import shared_postgres

EDITS = [
    "UPDATE records SET sealed_at = 0",
    "DELETE FROM records WHERE position = 20",
    "UPDATE traces SET ordinal = ordinal + 10",
    "DELETE FROM traces",
]


class Database:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def execute(self, statement):
        async def on_postgres():
            connection = await asyncpg.connect(self.url)
            try:
                await connection.execute(statement)
            finally:
                await connection.close()

        if self.url:
            asyncio.run(on_postgres())
        else:
            with closing(
                sqlite3.connect(self.folder / ".interlock" / "interlock.db")
            ) as connection:
                connection.executescript(statement)

    def rewrite(self, table, change):
        """As the database's owner, who can drop its guards. `change` gets each unpacked body."""
        self.execute(f"DROP TRIGGER {table}_never_change" + (f" ON {table}" if self.url else ""))

        async def edit(tx):
            for (stored,) in await tx.sql.all(f"SELECT body FROM {table}"):
                if changed := change(await unpack(tx.sql, stored, "row of", table)):
                    await tx.sql.all(f"UPDATE {table} SET body = ? WHERE body = ?", changed, stored)

        with_store(lambda store: store.transact(edit))


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path, monkeypatch):
    folder = tmp_path / "project"
    url = shared_postgres().new_database() if request.param == "postgres" else None
    filling.make_project(folder, f'[store]\nurl = "{url}"\n' if url else "")
    filling.fill(folder, 30)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(exports, "_PAGE", 7)
    monkeypatch.setattr(exports, "_ACTIONS_PAGE", 5)
    return Database(folder, url)


def output(*arguments):
    done = run(*arguments)
    assert done.exit_code == 0, done.stderr
    return done.stdout_bytes


def verify_all(scratch, *earlier):
    traces = output("export", "--format", "sentinel")
    return verify(
        scratch,
        output("export"),
        output("checkpoint"),
        *earlier,
        keys=output("pubkey"),
        traces=traces,
    )


def test_exports_and_bundles_verify_across_pages_and_rotations(database, tmp_path):
    earlier = output("checkpoint")
    output("rotate")
    output("rotate")
    filling.fill(database.folder, 10)
    findings = verify_all(tmp_path, earlier)
    assert (findings["faults"], findings["traces"]["status"]) == ([], "valid")
    positions = [
        json.loads(line)["integrity"]["position"]
        for line in output("export", "--status", "executed").splitlines()
    ]
    assert (len(positions), positions) == (36, sorted(set(positions)))
    for scope in (["--subject", "order/3"], ["--since", "2020-01-01"]):
        data = output("bundle", *scope, "--originals", "-o", "-")
        assert verify(tmp_path, data, earlier, keys=output("pubkey"))["faults"] == []
    assert unzipped(data)["records.ndjson"].count(b"\n") == findings["records"]


def test_the_database_refuses_to_change_a_record_or_a_trace(database, tmp_path):
    postgres = ["TRUNCATE records", "TRUNCATE traces"]
    sqlite = [
        "REPLACE INTO records SELECT * FROM records",
        "REPLACE INTO traces SELECT * FROM traces",
    ]
    for statement in EDITS + (postgres if database.url else sqlite):
        with pytest.raises((sqlite3.IntegrityError, asyncpg.RaiseError), match="never edited"):
            database.execute(statement)
    assert verify_all(tmp_path)["verified"]


@pytest.mark.parametrize(("table", "step"), [("records", "R3"), ("traces", "T2")])
def test_an_approver_changed_in_the_database_is_caught(database, table, step, tmp_path):
    first = json.loads(output("export", "--approver", filling.APPROVER).splitlines()[0])
    member = "approver" if table == "records" else "override_by"
    old, new = (f'"{member}":"{name}"'.encode() for name in (filling.APPROVER, "mallory"))
    database.rewrite(table, lambda body: pack(body.replace(old, new), NO_DICTIONARY))
    found = fault(verify_all(tmp_path))
    assert (found["step"], found["record"]) == (step, first["decision_id"])
    data = output("bundle", "--id", first["decision_id"], "-o", "-")
    assert fault(verify(tmp_path, data, keys=output("pubkey")))["step"] == step


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("table", ["records", "traces"])
def test_a_damaged_row_is_named_and_the_rest_is_exported(database, table, tmp_path):
    whole = {"records": output("export"), "traces": output("export", "--format", "sentinel")}
    action_id = json.loads(whole["records"].splitlines()[20])["decision_id"]
    lost = next(line for line in whole[table].splitlines() if action_id.encode() in line)
    packed = bytearray(pack(lost, NO_DICTIONARY))
    packed[len(packed) // 2] ^= 1
    database.rewrite(table, lambda body: body == lost and bytes(packed))

    export = ("export", "--format", "srf" if table == "records" else "sentinel")
    done = run(*export, "-o", "rest")
    named = "record at position 20" if table == "records" else f"trace of {action_id}"
    assert done.exit_code == 1 and f"the store's {named} is damaged" in done.stderr
    left = whole | {table: (database.folder / "rest").read_bytes()}
    assert left[table] == whole[table].replace(lost + b"\n", b"")
    trusted = {"keys": output("pubkey"), "traces": left["traces"]}
    assert not verify(tmp_path, left["records"], output("checkpoint"), **trusted)["verified"]
    for strict in ((*export, "--after", "0"), ("bundle", "--id", action_id, "-o", "-")):
        done = run(*strict)
        assert done.exit_code == 1 and named in done.stderr and "Left out" not in done.stderr


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_bundle_past_a_limit_is_refused(database, monkeypatch):
    whole = ["bundle", "--since", "2020-01-01", "--originals", "-o", "all.zip"]
    monkeypatch.setattr(manifest, "MAX_FILES", 20)
    assert "holds 20 files" in run(*whole).stderr
    monkeypatch.setattr(bundles, "MAX_RECORDS", 20)
    assert "shorter period" in run(*whole).stderr
    assert not (database.folder / "all.zip").exists()


def test_a_folder_with_no_ledger_does_not_pass_for_an_empty_one(tmp_path, monkeypatch):
    filling.make_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert "no ledger" in run("export").stderr
    filling.fill(tmp_path, 0)
    keys = output("pubkey")
    assert verify(tmp_path, output("export"), output("checkpoint"), keys=keys)["verified"]
