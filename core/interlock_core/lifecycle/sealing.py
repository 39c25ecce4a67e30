"""Endings. An action becomes final in the very commit that puts its record in the ledger."""

from collections.abc import Iterable

from interlock.errors import Conflict, Forbidden
from interlock_core.evidence import traces
from interlock_core.evidence.srf import action_record, follow_up_record
from interlock_core.models.action import Action, Ending, FinalStatus, FollowUp, ResultRef, new_id
from interlock_core.models.credential import Credential, folded
from interlock_core.models.outcome import Content, Outcome
from interlock_core.models.verdict import Verdict, gateway_denial
from interlock_core.store import Transaction
from interlock_core.store.actions import progress
from interlock_core.store.evidence import ledger
from interlock_core.store.privacy import originals
from interlock_core.store.spending import budgets


def end(
    tx: Transaction, action: Action, status: FinalStatus, rule: str | None, reason: str | None
) -> Ending:
    """Decides the final status. Once an attempt was made, it says only what is known of that."""
    if (held := action.claim) and status not in ("executed", "failed"):
        if status != "unknown":
            reason = f"not sent again: {reason or rule}"
        status = "unknown" if held.may_have_had_effect else "failed"
    action.stage, action.ending = "ending", Ending(status, tx.now, rule, reason)
    tx.save(action)
    return action.ending


async def seal_ended(tx: Transaction, ids: list[str]) -> list[None]:
    await seal(tx, (await tx.actions(ids)).values())
    return [None] * len(ids)


async def seal(tx: Transaction, actions: Iterable[Action]) -> None:
    ended = [(each, each.ending) for each in actions if each.stage == "ending" and each.ending]
    held = await ledger.under_hold(tx, (action.subject for action, _ in ended))
    spent_at = {
        action.id: _spent_at(action, happened=ending.status == "executed")
        for action, ending in ended
        if action.accounts and ending.status != "unknown"
    }
    if spent_at:
        await budgets.settle(tx, spent_at)
    for action, ending in ended:
        if action.stage != "ending":  # it is listed twice
            continue
        if not action.claim:
            await _trace_the_stop(tx, action, ending)
        record = action_record(action, ending, ledger.custody(tx, action.subject in held))
        action.position = await ledger.append(tx, record, action.id)
        action.stage = "sealed"
        progress.drop(tx, action)
        # Its own workflow, if it has one, can now end.
        (tx.hand_to_worker if action.has_waited else tx.save)(action)


def _spent_at(action: Action, *, happened: bool) -> int:
    return action.claim.first_at if happened and action.claim else budgets.RELEASED


async def _trace_the_stop(tx: Transaction, action: Action, ending: Ending) -> None:
    if ending.status == "denied" and len(action.evaluations) == 1:
        return  # its first trace says so already
    last = action.verdict or gateway_denial(ending.status, "", tx.state.policy)
    rule = last.rule if ending.status == "denied" else ending.status
    stop = Verdict("DENY", last.policy_id, last.revision, rule, ending.reason)
    if action.trace:
        trace = traces.denial_trace(await ledger.first_trace_of(tx, action), action, stop, tx.now)
    else:
        trace = traces.first_trace(action, stop, tx.now, tx.config.evidence)
    ending.trace = ledger.add_trace(tx, action, trace)


def keep_result(
    tx: Transaction, action: Action, result: Content | None, *, erased: bool = False
) -> ResultRef | None:
    if result is None:
        return None
    if not erased:
        tx.keep(action.id, result)
    return ResultRef(result.fingerprint, result.media, result.truncated)


def needs_cancelling(action: Action) -> bool:
    """False if it is cancelled already. Raises Conflict if it is too late."""
    if action.status == "cancelled":
        return False
    if action.ending:
        raise Conflict(f"it is too late to cancel: this action is {action.ending.status}")
    if action.claim:
        raise Conflict("it is too late to cancel: this action has been dispatched")
    return True


async def cancel(tx: Transaction, action_id: str, by: Credential) -> Action:
    action = await tx.action(action_id)
    if needs_cancelling(action):
        await cancel_all(tx, [action], by, f"cancelled by {by.holder}")
    return action


async def cancel_all(tx: Transaction, actions: list[Action], by: Credential, reason: str) -> None:
    for action in actions:
        end(tx, action, "cancelled", None, reason).by = by
        action.provisional = False
    await seal(tx, actions)


async def settle(
    tx: Transaction, action_id: str, happened: bool, reason: str, by: Credential
) -> Action:
    """A person's word on whether an `unknown` action had its effect."""
    action = await tx.action(action_id)
    if folded(by.holder) == folded(action.agent.holder):
        raise Forbidden("you submitted this action, so someone else settles it")
    if action.status != "unknown":
        raise Conflict(f"only an unknown action can be settled, and this one is {action.status}")
    if action.follow_ups:
        raise Conflict("this action has already been settled")
    await follow_up(tx, action, happened, reason, by=by)
    return action


async def follow_up(
    tx: Transaction,
    action: Action,
    happened: bool,
    reason: str,
    *,
    by: Credential | None = None,
    outcome: Outcome | None = None,
) -> None:
    word = FollowUp(new_id(tx.now), tx.state.size, tx.now, happened, reason, by)
    if outcome:
        erased = await originals.were_erased(tx, action.id)
        word.result = keep_result(tx, action, outcome.result, erased=erased)
        word.reference = outcome.reference
    first = await ledger.first_trace_of(tx, action)
    word.trace = ledger.add_trace(tx, action, traces.follow_up_trace(first, word))
    held = action.subject in await ledger.under_hold(tx, [action.subject])
    await ledger.append(tx, follow_up_record(action, word, ledger.custody(tx, held)), action.id)
    action.follow_ups.append(word)
    tx.save(action)
    if action.accounts:
        await budgets.settle(tx, {action.id: _spent_at(action, happened=happened)})
