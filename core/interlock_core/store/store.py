"""The store owns the facts. Everything else only asks it, or tells it to look again."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import json

from interlock.errors import NotFound
from interlock_core.approvals.amendments import amended_values
from interlock_core.config import Config
from interlock_core.models.act import Act
from interlock_core.models.action import ACTION_ID, LARGE, Action
from interlock_core.models.catalogue import EMPTY_CATALOGUE, Catalogue
from interlock_core.models.outcome import Originals
from interlock_core.store.committer import Committer, one_by_one
from interlock_core.store.control.roster import Roster
from interlock_core.store.databases.database import Database, Row
from interlock_core.store.evidence import ledger
from interlock_core.store.rows import Docs, read_docs, read_state, unpack_actions
from interlock_core.store.state import State
from interlock_core.store.transaction import Transaction
from interlock_core.store.vault import Vault
from interlock_core.store.wakeups import ActionWithResult, Wakeups, Work

T = TypeVar("T")
Item = TypeVar("Item")

_ORIGINALS = "SELECT action_id, fingerprint, body FROM originals WHERE action_id IN ?"
_ACTIONS_AND_FINAL_ORIGINALS = f"""SELECT id, NULL, doc FROM actions WHERE id IN ? UNION ALL
    {_ORIGINALS} AND (SELECT position FROM actions WHERE id = action_id) IS NOT NULL"""
# Twice, to leave room for what encryption adds.
_ACTIONS_AND_SMALL_ORIGINALS = f"""SELECT id, NULL, doc FROM actions WHERE id IN ? UNION ALL
    {_ORIGINALS} AND length(body) <= {2 * LARGE}"""


class Store:
    def __init__(self, config: Config, database: Database, vault: Vault) -> None:
        self.config, self.database, self.vault = config, database, vault
        self.roster = Roster(database)
        self.wakeups = Wakeups(database, self.roster, self.actions_with_results)
        self.committer = Committer(config, database, vault, self.roster, self.wakeups)
        self._catalogue = EMPTY_CATALOGUE

    def now(self) -> int:
        return self.database.now()

    def transaction(self, state: bytes) -> Transaction:
        """For a caller that holds the writer's lock already, as a migration does."""
        return Transaction(self.config, self.database, self.vault, state)

    def write(
        self,
        operation: Callable[[Transaction, list[Item]], Awaitable[Sequence[T | Exception]]],
        item: Item,
    ) -> Awaitable[T]:
        """Runs `operation` once for all the items that are waiting for it."""
        return self.committer.submit(operation, item)

    async def transact(self, change: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Commits `change(tx, *arguments)`, or nothing of it if it raises."""
        answer: T = await self.committer.submit(one_by_one, (change, arguments))
        return answer

    async def state(self) -> State:
        return await read_state(self.database)

    async def actions(self, ids: Iterable[str]) -> list[Action]:
        return await self._decoded(await read_docs(self.database, "actions", ids))

    async def _decoded(self, docs: Docs) -> list[Action]:
        if self.committer.last_seen:
            self.committer.last_seen.note("actions", docs)
        return await unpack_actions(self.database, docs)

    async def action(self, action_id: str) -> Action:
        if ACTION_ID.fullmatch(action_id) and (found := await self.actions([action_id])):
            return found[0]
        raise NotFound("there is no such action")

    async def originals(
        self,
        action_ids: Iterable[str],
        fingerprints: Iterable[str] | None = None,
        *,
        with_salt: bool = False,
    ) -> Originals:
        """What was erased is left out.

        Only `with_salt` gives the bytes that the fingerprint covers.
        """
        rows = await self.database.all(_ORIGINALS, list(action_ids))
        wanted = None if fingerprints is None else set(fingerprints)
        return self._decrypted(rows, wanted, with_salt=with_salt)

    def _decrypted(
        self, rows: Sequence[Row], wanted: set[str] | None, *, with_salt: bool = False
    ) -> Originals:
        return {
            (action_id, fingerprint): self.vault.decrypt_original(
                action_id, fingerprint, body, with_salt=with_salt
            )
            for action_id, fingerprint, body in rows
            if wanted is None or fingerprint in wanted
        }

    async def work(self, ids: list[str]) -> list[Work]:
        """The actions, and in the same round trip the originals of those that are new and small."""
        docs: Docs = {}
        kept: defaultdict[str, list[Row]] = defaultdict(list)
        for row in await self.database.all(_ACTIONS_AND_SMALL_ORIGINALS, ids, ids):
            if row[1] is None:
                docs[row[0]] = row[2]
            else:
                kept[row[0]].append(row)
        return [
            Work(action, self._decrypted(kept[action.id], None))
            if action.is_new and action.size <= LARGE
            else Work(action)
            for action in await self._decoded(docs)
        ]

    async def actions_with_results(self, ids: Iterable[str]) -> list[ActionWithResult]:
        ids = list(ids)
        rows = await self.database.all(_ACTIONS_AND_FINAL_ORIGINALS, ids, ids)
        docs = {action_id: doc for action_id, name, doc in rows if name is None}
        return await self.with_results(await unpack_actions(self.database, docs), rows)

    async def with_results(
        self, actions: list[Action], at_hand: Sequence[Row] = ()
    ) -> list[ActionWithResult]:
        """`at_hand` are rows of `originals` that need not be read again."""
        prints = {
            action.id: action.ending.result.fingerprint
            for action in actions
            if action.is_final and action.ending and action.ending.result
        }
        wanted = list(prints.items())
        for each in actions:
            if each.is_amended:
                wanted += [(each.id, each.asked_hash), (each.id, each.params_hash)]
        found = self._decrypted(at_hand, {name for _, name in wanted})
        if missing := [each for each in wanted if each not in found]:
            found |= await self.originals(*zip(*missing, strict=True))
        return [
            ActionWithResult(
                each, found.get((each.id, prints.get(each.id, ""))), amended_values(each, found)
            )
            for each in actions
        ]

    async def catalogue(self) -> Catalogue:
        """The live one: empty until a worker has run."""
        revision = (await self.state()).catalogue
        if revision != self._catalogue.revision:
            rows = await self.database.all(
                "SELECT doc FROM catalogues WHERE revision = ?", revision
            )
            self._catalogue = json.decode(rows[0][0], type=Catalogue)
        return self._catalogue

    async def setting(self, name: str) -> bytes | None:
        rows = await self.database.all("SELECT value FROM settings WHERE name = ?", name)
        return rows[0][0] if rows else None

    async def put_setting(self, name: str, value: bytes, act: Act | None = None) -> None:
        async def put(tx: Transaction) -> None:
            await tx.sql.all("DELETE FROM settings WHERE name = ?", name)
            await tx.sql.all("INSERT INTO settings VALUES (?, ?)", name, value)
            if act:
                await ledger.record_act(tx, act)

        await self.transact(put)
