import asyncio
import json
import re
import signal
import subprocess
import sys

import pytest

from interlock._shared.jsonio import fingerprint
from interlock_core.store import upgrading
from interlock_core.store.actions import idempotency
from interlock_core.store.databases import sqlite
from tests.harness import Project
from tests.harness.postgres import shared_postgres
from tests.operations.shop import verified_export
from tests.upgrades import scenario
from tests.upgrades.test_kept_stores import lay_out

SLOW = """
    CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        ASSERT coalesce(current_setting('transaction_timeout', true), '0') = '0';
        PERFORM pg_sleep(1.5);
        RETURN NEW;
    END $$;
    CREATE TRIGGER slowly BEFORE INSERT ON schema_version FOR EACH ROW EXECUTE FUNCTION slowly();
    ALTER ROLE CURRENT_USER IN DATABASE {database} SET statement_timeout = '1s';
"""


def test_a_migration_on_postgres_has_no_time_limit(tmp_path, target):
    url = lay_out(scenario.KEPT / "0.1.0", "postgres", tmp_path)
    shared_postgres().sql(SLOW.format(database=url.rpartition("/")[2].partition("?")[0]), url)
    Project(tmp_path, scenario.config(target.url, url)).cli("pubkey")


KILLED_MIDWAY = """
import logging, os, signal
from interlock_cli.commands import main
from interlock_core.store import upgrading

def kill_after_some_rows(record):
    if " 4 of " in record.getMessage():
        os.kill(os.getpid(), signal.SIGKILL)
    return True

upgrading._PAGE, upgrading._SECONDS_BETWEEN_LINES = 2, 0
upgrading.log.addFilter(kill_after_some_rows)
main(["pubkey"])
"""


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_migration_shows_progress_and_can_be_killed(
    tmp_path, target, database, monkeypatch, caplog
):
    kept = scenario.KEPT / "0.1.0"
    facts = json.loads((kept / "facts.json").read_text())
    config = scenario.config(target.url, lay_out(kept, database, tmp_path))
    project = Project(
        tmp_path, config, gateway=scenario.GATEWAY, files={"old": facts["checkpoint"]}
    )
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_MIDWAY], cwd=tmp_path, capture_output=True, text=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert re.search(r"Upgrading the store: 2 of \d+ actions", killed.stderr)

    async def find_by_keys(store):
        """A key that was hashed twice, or not at all, would name nothing."""
        done = await store.action(facts["final"]["allowed"]["id"])
        key = store.vault.keyed_hash("idempotency key", fingerprint(b"allowed"))
        (found,) = (await idempotency.find(store.database, [(done.agent.holder, key)])).values()
        assert (found.action, found.is_delivered) == (done, True)

    monkeypatch.setattr(upgrading, "_PAGE", 2)
    project.in_store(find_by_keys)
    assert caplog.messages[-1].endswith("every action is done; saving it")
    verified_export(project, tmp_path / "old")


def test_a_second_process_outwaits_a_migration_on_sqlite(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOCK_PATIENCE", -1)

    async def main():
        first, second = (sqlite.Sqlite(tmp_path / "store.db") for _ in range(2))
        await first.begin_migration()
        waiting = asyncio.create_task(second.begin_migration())
        await asyncio.sleep(0)  # it has now found the store locked
        await first.commit()
        await waiting
        await asyncio.gather(first.close(), second.close())

    asyncio.run(main())
