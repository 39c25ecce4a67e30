"""Brings a store to today's format: the SQL migrations, and the steps that need the master key."""

import logging
import re
import secrets
import time
from collections.abc import Sequence

import orjson
from msgspec.structs import replace

from interlock.errors import SetupError
from interlock_core.models.verdict import GATEWAY_POLICY
from interlock_core.store.control.roster import SILENCE
from interlock_core.store.databases import schema
from interlock_core.store.databases.database import Row, Writer
from interlock_core.store.evidence import ledger
from interlock_core.store.rows import encode, read_docs, unpack_actions
from interlock_core.store.state import State
from interlock_core.store.store import Store

log = logging.getLogger(__name__)

_PAGE = 5000
_DOCS = 200  # at a time, since an agent's reported events can make each one large
_SECONDS_BETWEEN_LINES = 2
_INDEX_KEYS = """CREATE UNIQUE INDEX actions_by_key ON actions (agent, idempotency_key)
    WHERE idempotency_key IS NOT NULL;"""
_POLICY_AT_FAULT = re.compile("^OPA reported eval_| is malformed: ")  # as format 1 worded it


def new_ledger_name() -> str:
    return f"interlock/{secrets.token_hex(8)}"


class _Progress:
    """Logs as a warning, which every command shows. A small store is upgraded in silence."""

    def __init__(self, total: int) -> None:
        self._total, self._said_at = total, 0.0
        self._say(f"it has {total:,} actions; stopping this loses nothing")

    def advance(self, done: int) -> None:
        if done == self._total:
            self._say("every action is done; saving it")
        elif time.monotonic() - self._said_at >= _SECONDS_BETWEEN_LINES:
            self._say(f"{done:,} of {self._total:,} actions ({done * 100 // self._total}%)")

    def _say(self, words: str) -> None:
        self._said_at = time.monotonic()
        if self._total > _PAGE:
            log.warning("Upgrading the store: %s", words)


async def upgrade(store: Store) -> None:
    """Runs inside the caller's transaction, and leaves the vault unlocked."""
    sql = store.database.writer
    found = await schema.version_of(store.database, sql)
    if 0 < found < schema.VERSION:
        await _refuse_if_running(store)
    if found == 1:
        progress = _Progress((await sql.all("SELECT count(*) FROM actions"))[0][0])
    await schema.migrate(store.database)
    if found < 2:
        await store.vault.make_keys(sql, from_format_1=found == 1)
    else:
        await store.vault.unlock(sql)
    if found == 0:
        await _start_ledger(store)
    if found == 1:
        await _upgrade_actions(store, progress)
        await _end_links(store)


async def _start_ledger(store: Store) -> None:
    state = encode(State(ledger=new_ledger_name()))
    await store.database.writer.all("INSERT INTO state VALUES (?)", state)
    tx = store.transaction(state)
    tx.state.key_id = (await ledger.add_signing_key(tx, 0)).key_id
    await tx.flush()


async def _refuse_if_running(store: Store) -> None:
    """Comes first, since a worker would seem to have gone once the migration had held it up."""
    alive = "SELECT 1 FROM workers WHERE abs(seen_at - ?) < ?"
    if await store.database.writer.all(alive, store.now(), SILENCE):
        # It would no longer recognise a repeated request, and would run it again.
        raise SetupError(
            "this store needs an upgrade, and an earlier version of Interlock is running on it; "
            "stop every gateway and worker, wait a few seconds, and try again"
        )


async def _upgrade_actions(store: Store, progress: _Progress) -> None:
    """One pass, which writes only the rows that have a key or were denied in an outage."""
    sql, last, done = store.database.writer, "", 0
    select = f"""SELECT id, status, idempotency_key, request_hash FROM actions
        WHERE id > ? ORDER BY id LIMIT {_PAGE}"""
    await sql.script("DROP INDEX actions_by_key;")  # far quicker to sort once than to edit
    while rows := await sql.all(select, last):
        await _key_request_hashes(store, rows)
        denied = [action_id for action_id, status, *_ in rows if status == "denied"]
        for start in range(0, len(denied), _DOCS):
            await _mark_outages(sql, denied[start : start + _DOCS])
        last, done = rows[-1][0], done + len(rows)
        progress.advance(done)
    await sql.script(_INDEX_KEYS)


async def _key_request_hashes(store: Store, rows: Sequence[Row]) -> None:
    """Format 1 kept the plain fingerprints that today's keyed hashes are made from.

    It did not note deliveries over MCP, so what had ended counts as delivered.
    """
    keyed = store.vault.keyed_hash
    await store.database.writer.many(
        """UPDATE actions SET idempotency_key = ?, request_hash = ?,
        delivered_by = CASE WHEN idempotency_key IS NOT NULL AND position IS NOT NULL
            THEN 'first call' END
        WHERE id = ?""",
        [
            (key and keyed("idempotency key", key), keyed("request", request), action_id)
            for action_id, _, key, request in rows
            if request
        ],
    )


async def _mark_outages(sql: Writer, ids: list[str]) -> None:
    """Format 1 told a denial for want of an answer only by its reason."""
    docs = await read_docs(sql, "actions", ids)
    errors = {action_id: doc for action_id, doc in docs.items() if b'"policy_error"' in doc}
    marked = []
    for action in await unpack_actions(sql, errors):
        first = action.evaluations[0]
        verdict = first.verdict
        is_error = (verdict.policy_id, verdict.rule) == (GATEWAY_POLICY, "policy_error")
        if first.asked_policy and is_error and not _POLICY_AT_FAULT.search(verdict.reason or ""):
            action.evaluations[0] = replace(first, verdict=replace(verdict, is_outage=True))
            marked.append((encode(action), action.id))
    await sql.many("UPDATE actions SET doc = ? WHERE id = ?", marked)


async def _end_links(store: Store) -> None:
    """In format 1 an unopened sign-in link outlived a revocation."""
    sql = store.database.writer
    tickets = await sql.all("SELECT token_hash, doc FROM tickets")
    links = [token_hash for token_hash, doc in tickets if orjson.loads(doc)["type"] == "Link"]
    await sql.all("DELETE FROM tickets WHERE token_hash IN ?", links)
