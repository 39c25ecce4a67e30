"""One turn as the only writer. Changes gather in memory and go out in a few statements."""

from collections import defaultdict
from collections.abc import Iterable

from interlock.errors import NotFound
from interlock_core.approvals.notices import next_moment, untold
from interlock_core.clock import HOUR, MINUTE
from interlock_core.config import Config
from interlock_core.models.action import LARGE, Action
from interlock_core.models.credential import Credential, folded
from interlock_core.models.outcome import Content, Originals
from interlock_core.store import statements
from interlock_core.store.actions import queue, search
from interlock_core.store.databases.database import Database, Reader, Row
from interlock_core.store.packing import pack
from interlock_core.store.rows import (
    Docs,
    Table,
    decode_credential,
    decode_state,
    encode,
    read_docs,
    unpack_actions,
)
from interlock_core.store.vault import Vault

_BULKY = "INSERT INTO bulky VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET until = excluded.until"
_OUTDATE = "UPDATE slack_messages SET changes = changes + 1 WHERE action_id = ?"
# SQLite rewrites the index of every column that an UPDATE names, changed or not.
_UPDATE_DOC = "UPDATE actions SET doc = ?, due_at = ? WHERE id = ?"


class Transaction:
    is_locked = True

    def __init__(self, config: Config, database: Database, vault: Vault, state: bytes) -> None:
        self.config, self.vault = config, vault
        self.sql, self.dialect = database.writer, database.dialect
        self.reader: Reader = self.sql
        """Needs no lock, and so is only for what may be stale or never changes without `state`."""
        self.now = database.now()
        self.state = decode_state(state)
        self.changed: dict[str, Action] = {}
        self.kept: defaultdict[str, Originals] = defaultdict(dict)  # by action
        self.work: list[str] = []
        self.worker: str | None = None  # who will hear of `work`
        self.read: dict[Table, Docs] = {"actions": {}, "credentials": {}}
        self.written: Docs = {}  # of actions
        self._stored_state = state
        self._loaded: dict[str, Action] = {}
        self._stored_status: dict[str, str] = {}
        self._unsaved: dict[str, Action] = {}
        self._deferred: defaultdict[str, list[Row]] = defaultdict(list)

    async def actions(self, ids: Iterable[str]) -> dict[str, Action]:
        """Ids that name no action are left out."""
        ids = list(ids)
        if missing := [each for each in ids if each not in self._loaded]:
            self.read["actions"] |= (docs := await self._docs("actions", missing))
            for action in await unpack_actions(self.reader, docs):
                self._loaded[action.id] = action
                self._stored_status[action.id] = action.status
        return {each: self._loaded[each] for each in ids if each in self._loaded}

    async def action(self, action_id: str) -> Action:
        if found := await self.actions([action_id]):
            return found[action_id]
        raise NotFound("there is no such action")

    async def credentials(self, ids: Iterable[str]) -> dict[str, Credential]:
        self.read["credentials"] |= (docs := await self._docs("credentials", list(ids)))
        return {credential_id: decode_credential(doc) for credential_id, doc in docs.items()}

    async def _docs(self, table: Table, ids: list[str]) -> Docs:
        return await read_docs(self.sql, table, ids)

    def add(self, action: Action, idempotency_key: str | None, request_hash: str | None) -> None:
        subject, agent = action.subject, folded(action.agent.holder)
        due_at = self._due_at(action) if self.worker else self.now
        names = (action.id, action.name, agent, subject.type, subject.id, action.status)
        doc = self.written[action.id] = pack(encode(action), self.state.dictionary)
        rest = (due_at, doc, action.size, action.task_id)
        self.defer(statements.ADD_ACTION, *names, idempotency_key, request_hash, *rest)
        self.changed[action.id] = action
        self.work.append(action.id)

    def save(self, action: Action) -> None:
        action.version += 1
        self._unsaved[action.id] = self.changed[action.id] = action

    def hand_to_worker(self, action: Action) -> None:
        """Saves it, and has a workflow look at it as soon as this commits."""
        self.save(action)
        self.work.append(action.id)

    def keep(self, action_id: str, content: Content) -> None:
        body = self.vault.encrypt_original(action_id, content)
        self.defer(statements.ADD_ORIGINAL, action_id, content.fingerprint, body)
        self.kept[action_id][action_id, content.fingerprint] = content.data
        # A small request does not show the gateway that it will bring a large fact or result.
        if len(body) > LARGE and (action := self._loaded.get(action_id)) and action.size <= LARGE:
            self.defer(_BULKY, action.name, self.now + HOUR)

    def outdate_slack_messages(self, actions: list[Action]) -> None:
        for action in actions:
            self.defer(_OUTDATE, action.id)

    def defer(self, sql: str, *values: object) -> None:
        """Runs at the next `flush`, with the other rows of the same statement."""
        self._deferred[sql].append(values)

    async def flush(self) -> None:
        self._defer_actions()
        if queued := [each for each in self._unsaved.values() if each.approval or each.reuses]:
            await queue.rewrite(self.sql, queued)
            await search.note_voters(self.sql, queued)
            if self.config.slack:
                self.outdate_slack_messages(queued)
        if (state := encode(self.state)) != self._stored_state:
            self.defer("UPDATE state SET doc = ?", state)
            self._stored_state = state
        for sql, rows in self._deferred.items():
            await self.sql.many(sql, rows)
        self._unsaved.clear()
        self._deferred.clear()

    def _defer_actions(self) -> None:
        unheard = () if self.worker else set(self.work)
        for action in self._unsaved.values():
            due_at, status = self._due_at(action), action.status
            if due_at and action.id in unheard:
                due_at = self.now
            doc = self.written[action.id] = pack(encode(action), self.state.dictionary)
            if self.dialect == "sqlite" and status == self._stored_status[action.id] == "running":
                self.defer(_UPDATE_DOC, doc, due_at, action.id)
            else:
                self._stored_status[action.id] = status
                indexed = (status, action.position, len(action.follow_ups))
                self.defer(statements.CHANGE_ACTION, doc, due_at, *indexed, action.id)

    def _due_at(self, action: Action) -> int | None:
        """When the recovery sweep should decide that no workflow is looking after this action."""
        grace = self.config.worker.overdue_after
        if action.stage == "sealed":
            return None
        if action.stage == "claimed" and action.claim:
            return min(action.claim.lease_until, self.now + grace)
        if action.stage in ("resting", "confirming") and action.resume_at:
            return action.resume_at + grace
        if action.stage == "waiting" and (approval := action.approval):
            moment = next_moment(approval, self.now)
            if untold(approval, self.config.notify, self.now):
                # Ever more rarely, so that a dead channel does not keep the sweep busy.
                moment = min(moment, self.now + max(self.now - approval.requested_at, MINUTE // 4))
            return moment + grace
        return self.now + grace
