"""Appends signed records and their traces. Nothing here, or anywhere, changes one."""

import logging
import secrets
from collections.abc import Iterable

import orjson

from interlock._shared.jsonio import canonical, fingerprint
from interlock_core.evidence import merkle
from interlock_core.evidence.signing import Signer
from interlock_core.evidence.srf import Custody, Record, act_record
from interlock_core.evidence.traces import Trace, as_amended
from interlock_core.models.act import Act
from interlock_core.models.action import Action, Subject, TraceRef, new_id
from interlock_core.store import statements
from interlock_core.store.evidence import dictionaries
from interlock_core.store.packing import pack
from interlock_core.store.rows import read_traces
from interlock_core.store.transaction import Transaction

log = logging.getLogger(__name__)

_reported: set[int] = set()  # so that each wrong time is logged once, and not with every record


def custody(tx: Transaction, legal_hold: bool = False) -> Custody:
    return Custody(tx.config.evidence, max(tx.now, tx.state.last_sealed_at), legal_hold)


async def under_hold(tx: Transaction, subjects: Iterable[Subject]) -> set[Subject]:
    if not tx.state.has_holds:
        return set()
    sql = "SELECT subject_type, subject_id FROM holds WHERE subject_id IN ?"
    return {Subject(*row) for row in await tx.reader.all(sql, [each.id for each in subjects])}


async def append(tx: Transaction, record: Record, action_id: str | None = None) -> int:
    """Returns the record's position. The record must have been built with `custody(tx)`."""
    await dictionaries.prepare(tx)
    state, position = tx.state, tx.state.size
    signer = await tx.vault.signer(state.key_id, tx.sql)
    sealed = signer.seal(record, state.ledger, position, state.last_hash)
    nodes = b"".join(merkle.append(state.frontier, position, sealed.leaf))
    state.size, state.last_hash = position + 1, sealed.record_hash
    if (trouble := state.clock_trouble(tx.now)) and state.last_sealed_at not in _reported:
        _reported.add(state.last_sealed_at)
        log.error(trouble)
    state.last_sealed_at = max(tx.now, state.last_sealed_at)
    body = pack(sealed.body, state.dictionary)
    tx.defer(
        statements.ADD_RECORD,
        *(position, record["decision_id"], action_id, state.last_sealed_at, nodes, body),
    )
    return position


async def record_act(tx: Transaction, act: Act) -> int:
    held = act.subject in await under_hold(tx, [act.subject])
    position = await append(tx, act_record(new_id(tx.now), act, custody(tx, held)))
    tx.defer("INSERT INTO acts VALUES (?, ?, ?)", act.subject.id, act.subject.type, position)
    return position


def add_trace(tx: Transaction, action: Action, trace: Trace) -> TraceRef:
    body = canonical(trace)
    tx.defer(statements.ADD_TRACE, action.id, action.trace_count, pack(body, tx.state.dictionary))
    action.trace_count += 1
    return TraceRef(trace["trace_id"], fingerprint(body))


async def first_trace_of(tx: Transaction, action: Action) -> Trace:
    """As the pattern for a later trace."""
    await tx.flush()  # it may have been written in this very transaction
    return as_amended(orjson.loads((await read_traces(tx.sql, action.id))[0]), action)


async def add_signing_key(tx: Transaction, first_position: int) -> Signer:
    """Makes and stores a key. It signs nothing until `tx.state.key_id` names it."""
    seed = secrets.token_bytes(32)
    signer = Signer(seed)
    wrapped = tx.vault.encrypt(seed, f"signing key {signer.key_id}")
    await tx.sql.all(
        "INSERT INTO signing_keys VALUES (?, ?, ?, ?)",
        *(signer.key_id, signer.public_key, wrapped, first_position),
    )
    return signer


async def destroy_signing_seeds(tx: Transaction) -> None:
    """The keys so far can sign no more. Their public halves stay."""
    await tx.sql.all("UPDATE signing_keys SET wrapped_seed = ?", b"")
