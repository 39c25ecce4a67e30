"""The claim is the one gate: nothing is performed without one, and no attempt gets two."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from interlock_core.clock import SECOND
from interlock_core.evidence.traces import override_trace
from interlock_core.lifecycle.confirming import await_confirmation
from interlock_core.lifecycle.judging import VerdictBatch, deny, record
from interlock_core.lifecycle.permission import permission
from interlock_core.lifecycle.previewing import seen_by_first_voter
from interlock_core.lifecycle.retrying import rest
from interlock_core.lifecycle.sealing import end, follow_up, keep_result, seal
from interlock_core.lifecycle.standing import Standing
from interlock_core.lifecycle.voting import expire
from interlock_core.models.action import Action, Claim
from interlock_core.models.catalogue import Catalogue, Definition
from interlock_core.models.outcome import Outcome
from interlock_core.models.verdict import Verdict
from interlock_core.processes import liveness
from interlock_core.store import Transaction
from interlock_core.store.evidence import ledger
from interlock_core.store.tasks import memory

_VERDICT_LASTS = 10 * SECOND  # beyond the time that OPA may take to give it
_SEND_WITHIN = 10 * SECOND  # of the claim, so that little that the gate checked can have changed
_LAST_CHANCE = 15 * SECOND  # for a worker whose lease has run out to be heard from


class ClaimRequest(NamedTuple):
    ids: list[str]
    catalogue: Catalogue  # what this worker would run them with
    token: str  # new for each request, and the same when one is repeated
    verdicts: Sequence[VerdictBatch] = ()  # ALLOWs of some of them, to be recorded first


class Attempt(Struct, frozen=True):
    action_id: str
    name: str
    number: int
    params_hash: str
    send_by: float  # on this process's monotonic clock
    task_id: str | None = None
    preview: str | None = None  # the fingerprint of the one that its first voter saw

    def is_late(self) -> bool:
        return time.monotonic() >= self.send_by


async def claim(tx: Transaction, requests: list[ClaimRequest]) -> list[list[Attempt]]:
    """Answers each request with the attempts that its worker, and no other, may now make."""
    actions = await tx.actions(action_id for request in requests for action_id in request.ids)
    standing = await Standing.of(tx, actions.values())
    granted: list[list[Attempt]] = []
    for ids, catalogue, token, verdicts in requests:
        for verdict in verdicts:
            await record(tx, verdict, actions, standing)
            for action in (actions[each.seen.id] for each in verdict.judgements):
                if action.stage in ("unjudged", "ending"):  # its verdict is stale, or it is barred
                    tx.hand_to_worker(action)
        granted.append([])
        for action in filter(None, map(actions.get, dict.fromkeys(ids))):
            if action.stage == "claimed" and (held := action.claim):
                if held.token == token:
                    _take_back(action, held)
                else:
                    _check_lease(tx, action, held)
            if action.stage == "cleared":
                if definition := _gate(tx, action, catalogue, standing):
                    granted[-1].append(await _grant(tx, action, definition, token))
                else:
                    tx.hand_to_worker(action)
    return granted


def _take_back(action: Action, held: Claim) -> None:
    """Its worker asks again, so it sent nothing. The action passes the gate afresh."""
    held.attempt -= 1
    action.stage, action.claim = "cleared", held if held.attempt else None


def _check_lease(tx: Transaction, action: Action, held: Claim) -> None:
    has_run_out = held.lease_until <= tx.now
    if liveness.has_ended(held.holder) or (has_run_out and held.last_chance):
        if await_confirmation(tx, action, held):
            return
        if not rest(action, held, tx.now):
            end(tx, action, "unknown", None, "the worker was lost during the attempt")
        tx.hand_to_worker(action)
    elif has_run_out:
        # An outage of the store or a step of its clock also ends a lease, under a live worker.
        held.lease_until = tx.now + min(tx.config.worker.lease, _LAST_CHANCE)
        held.last_chance = True
        tx.save(action)


def _gate(
    tx: Transaction, action: Action, catalogue: Catalogue, standing: Standing
) -> Definition | None:
    """Returns the definition to run, or else moves the action to where it belongs."""
    evaluation, approval, earlier = action.evaluations[-1], action.approval, action.claim
    definition = catalogue.actions.get(action.name)
    answer = permission(action, evaluation.verdict, standing, tx.now)
    if isinstance(answer, Verdict):
        deny(tx, action, answer)
    elif approval and answer == "expired":
        expire(tx, action, approval)
    elif (
        answer != "permitted"
        or definition is None
        or definition.held
        or catalogue.revision != tx.state.catalogue
        or definition.digest != evaluation.definition
        or evaluation.verdict.revision != tx.state.policy
        or evaluation.at + tx.config.opa.timeout + _VERDICT_LASTS < tx.now
    ):
        action.stage = "unjudged"
    elif earlier and earlier.definition != definition.digest:
        end(tx, action, "unknown", None, "not sent again: the action's definition changed")
    elif earlier and tx.now >= (earlier.retry_until or 0):
        end(tx, action, "unknown", None, "not sent again: the time for retries ran out")
    else:
        return definition
    return None


async def _grant(tx: Transaction, action: Action, definition: Definition, token: str) -> Attempt:
    if action.claim is None:
        retry_until = tx.now + definition.retry_for if definition.idempotent else None
        action.claim = Claim(
            first_at=tx.now,
            at=tx.now,
            attempt=0,
            lease_until=0,
            definition=definition.digest,
            target=definition.target,
            adverse=definition.adverse,
            retry_until=retry_until,
            read_only=definition.read_only,
            confirm=definition.confirm,
        )
        if votes := action.votes:
            first = await ledger.first_trace_of(tx, action)
            for vote in votes:
                if not (vote.void or vote.trace):  # a claim that was taken back has traced it
                    trace = override_trace(first, action, vote, tx.now)
                    vote.trace = ledger.add_trace(tx, action, trace)
    if action.task_id and not definition.read_only:
        memory.note_write(tx, action)
    held = action.claim
    held.at, held.attempt = tx.now, held.attempt + 1
    held.holder, held.token = liveness.own_name(), token
    action.stage = "claimed"
    _extend_lease(tx, action, held)
    send_by = time.monotonic() + min(tx.config.worker.lease, _SEND_WITHIN) / SECOND
    return Attempt(
        action.id,
        action.name,
        held.attempt,
        action.params_hash,
        send_by,
        action.task_id,
        preview=seen_by_first_voter(action),
    )


def _extend_lease(tx: Transaction, action: Action, held: Claim) -> None:
    held.lease_until, held.last_chance = tx.now + tx.config.worker.lease, False
    tx.save(action)


async def renew(tx: Transaction, attempts: list[Attempt]) -> None:
    actions = await tx.actions(attempt.action_id for attempt in attempts)
    for attempt in attempts:
        action = actions[attempt.action_id]
        if action.stage == "claimed" and action.claim and action.claim.attempt == attempt.number:
            _extend_lease(tx, action, action.claim)


async def finish(tx: Transaction, reports: list[tuple[Attempt, Outcome]]) -> list[None]:
    """Takes attempts' outcomes. An action's final status and its record commit together."""
    actions = await tx.actions(attempt.action_id for attempt, _ in reports)
    ended = []
    for attempt, outcome in reports:
        action = actions[attempt.action_id]
        if (held := action.claim) is None:
            continue
        is_latest = held.attempt == attempt.number
        is_awaited = is_latest and action.stage == "claimed"
        # A refusal proves that nothing happened only if every earlier attempt was refused too.
        refused = outcome.status == "failed" and is_latest and held.refusals == held.attempt - 1
        certain = outcome.status == "executed" or refused
        if action.is_final:
            if certain and action.status == "unknown":
                await _note_late_answer(tx, action, outcome)
            continue
        held.refusals += refused
        is_open = outcome.accepted or (is_awaited and not certain)
        if is_open and await_confirmation(tx, action, held, outcome):
            continue
        will_pass = refused and outcome.retry_after is not None
        try_again = outcome.retryable and (will_pass or not certain)
        if is_awaited and try_again and rest(action, held, tx.now, outcome.retry_after or 0):
            tx.hand_to_worker(action)
        elif certain or is_awaited:
            reason = None if outcome.status == "executed" else outcome.detail
            ending = end(tx, action, outcome.status if certain else "unknown", None, reason)
            ending.result = keep_result(tx, action, outcome.result)
            ending.reference = outcome.reference
            if ending.status == "executed":
                await memory.note_executed(tx, action, outcome.vouched)
            ended.append(action)
    await seal(tx, ended)
    return [None] * len(reports)


async def _note_late_answer(tx: Transaction, action: Action, outcome: Outcome) -> None:
    if all(earlier.by for earlier in action.follow_ups):
        reason = f"the answer came after the action was sealed: {outcome.detail}"
        await follow_up(tx, action, outcome.status == "executed", reason, outcome=outcome)
