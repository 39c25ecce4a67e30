"""Records verdicts, and reserves budgets in the same commit."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from interlock._shared.jsonio import fingerprint
from interlock_core.approvals.amendments import exclude_amender
from interlock_core.approvals.quorum import tightened
from interlock_core.approvals.reuse import exclude_reused_voters, uncovered
from interlock_core.evidence.traces import first_trace
from interlock_core.lifecycle import reusing
from interlock_core.lifecycle.permission import permission
from interlock_core.lifecycle.retrying import rest_unjudged
from interlock_core.lifecycle.sealing import end
from interlock_core.lifecycle.standing import Standing
from interlock_core.models.action import Action, Approval, Evaluation
from interlock_core.models.catalogue import Definition
from interlock_core.models.outcome import Content
from interlock_core.models.verdict import Verdict
from interlock_core.store import Transaction
from interlock_core.store.actions import subjects
from interlock_core.store.control import shadows
from interlock_core.store.evidence import ledger
from interlock_core.store.privacy import originals
from interlock_core.store.spending import budgets
from interlock_core.store.spending.amended_spending import give_back
from interlock_core.store.spending.budgets import Balance, Charge


class Judgement(Struct, frozen=True):
    seen: Action  # as the worker read it, but with its final `params_hash` and `subject`
    evaluation: Evaluation
    params: Any
    originals: list[Content]
    definition: Definition | None
    charges: list[Charge]

    @property
    def has_preview(self) -> bool:
        return self.definition is not None and self.definition.has_preview


class VerdictBatch(Struct, frozen=True):
    """Judgements made together. Those with charges stand or fall together."""

    judgements: list[Judgement]
    catalogue: str
    policy: str
    balances: Mapping[str, Balance]


Recorded = list[Action] | Literal["old catalogue", "old policy", "budget moved"]


def needs_verdict(action: Action, now: int) -> bool:
    rested = action.stage == "resting" and (action.resume_at or 0) <= now
    return rested or action.stage == "unjudged"


async def record_verdicts(tx: Transaction, batches: list[VerdictBatch]) -> list[Recorded]:
    actions = await tx.actions(each.seen.id for batch in batches for each in batch.judgements)
    standing = await Standing.of(tx, actions.values())
    return [await record(tx, batch, actions, standing) for batch in batches]


async def record(
    tx: Transaction, batch: VerdictBatch, actions: dict[str, Action], standing: Standing
) -> Recorded:
    if batch.catalogue != tx.state.catalogue:
        return "old catalogue"
    if batch.policy != tx.state.policy:
        return "old policy"
    fresh = [
        each for each in batch.judgements if actions[each.seen.id].version == each.seen.version
    ]
    if batch.balances and not await _reserve(tx, batch, fresh, actions):
        return "budget moved"
    for judgement in fresh:
        await _apply(tx, actions[judgement.seen.id], judgement, standing)
    return [actions[each.seen.id] for each in batch.judgements]


async def _reserve(
    tx: Transaction, batch: VerdictBatch, fresh: list[Judgement], actions: dict[str, Action]
) -> bool:
    """Holds only if nobody has reserved against these accounts since policy saw their usage."""
    charges = [charge for each in fresh for charge in each.charges]
    current = await budgets.balances(tx.sql, charges, tx.config.budgets, tx.now)
    moved = any(now.version != batch.balances[name].version for name, now in current.items())
    if moved or len(fresh) < len(batch.judgements):
        return False
    wanted = [
        (actions[each.seen.id], charge)
        for each in fresh
        for charge in each.charges
        if each.evaluation.verdict.result != "DENY"
        and (charge.account not in each.seen.accounts or each.seen.unjudged_amendment)
    ]
    for action, (_, account, _) in wanted:
        if account in action.accounts:
            current[account] = await give_back(tx, action, account, current[account])
    await budgets.reserve(tx, current, wanted)
    return True


async def _apply(tx: Transaction, action: Action, judgement: Judgement, standing: Standing) -> None:
    evaluation = judgement.evaluation
    # A fact's host or OPA that is away permits no attempt, and forbids no later one.
    held = action.claim if evaluation.verdict.rule == "policy_error" else None
    if held and not standing.barrier(action) and rest_unjudged(action, held, tx.now):
        tx.save(action)
        return
    _take_originals(tx, action, judgement)
    if evaluation.verdict.result != "DENY":
        definition = judgement.definition
        if evaluation.verdict.requirements and definition and not action.evaluations:
            await reusing.cover(tx, action, evaluation.verdict, definition, judgement.params)
            standing = await Standing.of(tx, [action]) if action.reuses else standing
        standing.void_reuses(action)
        _ask_people(tx, action, judgement)
        answer = permission(action, evaluation.verdict, standing, tx.now)
        action.stage = "cleared" if answer == "permitted" else "waiting"
        if isinstance(answer, Verdict):
            evaluation = Evaluation(tx.now, answer, asked_policy=False)
    if action.claim and action.evaluations[-1].at > action.claim.first_at:
        action.evaluations.pop()  # of the checks between attempts, the record needs the last
    action.evaluations.append(evaluation)
    verdict = evaluation.verdict
    if action.trace is None:
        first = first_trace(action, verdict, tx.now, tx.config.evidence, judgement.params)
        action.trace = ledger.add_trace(tx, action, first)
        shadows.enqueue(tx, action.id)
    if verdict.result == "DENY":
        end(tx, action, "denied", verdict.rule, verdict.reason)
    elif action.claim and action.stage == "waiting":
        end(tx, action, "denied", verdict.rule, "policy now asks for more approvals")
    elif action.stage == "cleared" and action.approval and judgement.definition:
        await reusing.grant(tx, action, action.approval, judgement.definition, judgement.params)
    elif action.stage == "waiting" and action.approval and judgement.has_preview:
        action.stage, action.approval.preview_due = "unjudged", True
    tx.save(action)


def deny(tx: Transaction, action: Action, denial: Verdict) -> None:
    """For the gateway's own denial of an action that policy has already judged."""
    action.evaluations.append(Evaluation(tx.now, denial, asked_policy=False))
    end(tx, action, "denied", denial.rule, denial.reason)


def _take_originals(tx: Transaction, action: Action, judgement: Judgement) -> None:
    seen = judgement.seen
    is_cited = action.is_amended or action.params_hash == action.context_hash
    if seen.params_hash != action.params_hash and not is_cited:
        originals.destroy(tx, action.id, action.params_hash)
    if seen.subject != action.subject:
        subjects.change(tx, action.id, seen.subject)
    action.params_hash, action.subject, action.provisional = seen.params_hash, seen.subject, False
    action.workflow = seen.workflow
    for content in judgement.originals:
        tx.keep(action.id, content)


def _ask_people(tx: Transaction, action: Action, judgement: Judgement) -> None:
    """Requirements only tighten: an ALLOW after a wait releases nobody from them."""
    evaluation = judgement.evaluation
    asked = uncovered(action, evaluation.verdict)
    if not asked and not action.approval:
        return
    basis = fingerprint(
        [evaluation.definition, [[f.name, f.fingerprint] for f in evaluation.facts]]
    )
    approval = action.approval = action.approval or Approval(tx.now, (), basis)
    approval.requirements = tightened((*approval.requirements, *asked))
    if basis != approval.basis:
        before = next(each for each in reversed(action.evaluations) if each.asked_policy)
        approval.changed = "facts" if before.definition == evaluation.definition else "definition"
    approval.basis = basis
    approval.summary = judgement.definition.summary if judgement.definition else None
    if vote := action.unjudged_amendment:
        exclude_amender(action, approval, vote, evaluation.verdict.requirements)
    exclude_reused_voters(action, approval)
