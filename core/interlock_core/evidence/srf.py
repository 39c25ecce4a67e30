"""Builds SRF 0.1 records, ready to sign: no nulls, and no `integrity` yet."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from interlock_core.clock import rfc3339
from interlock_core.config.evidence import EvidenceConfig
from interlock_core.models.act import Act, os_user
from interlock_core.models.action import (
    Action,
    Ending,
    Evaluation,
    FollowUp,
    Grant,
    Reuse,
    Subject,
    TraceRef,
    Vote,
)
from interlock_core.models.credential import Credential

Record = dict[str, Any]
_Event = tuple[int, dict[str, Any]]


class Custody(Struct, frozen=True):
    """How a record is kept from the moment it is sealed."""

    settings: EvidenceConfig
    sealed_at: int  # decreases only at a clock reset, which lets a period be proved complete
    legal_hold: bool = False


def action_record(action: Action, ending: Ending, custody: Custody) -> Record:
    record = _record(action.id, action.subject, _action_events(action, ending), custody)
    record["agent"] = _agent(action.agent)
    record["actors"] = _actors(action, ending)
    if action.reuses:
        record["provenance"]["source_record_ids"] = sorted({r.grant.source for r in action.reuses})
    return record


def follow_up_record(action: Action, follow_up: FollowUp, custody: Custody) -> Record:
    outcome = {
        "type": "outcome",
        "status": "executed" if follow_up.happened else "failed",
        "adverse": follow_up.happened and bool(action.claim and action.claim.adverse),
        "follows": action.id,
        "action": action.name,
        "reason": follow_up.reason,
        "result_hash": follow_up.result and follow_up.result.fingerprint,
        "reference": follow_up.reference,
        **_traced(follow_up.trace),
    }
    record = _record(follow_up.record_id, action.subject, [(follow_up.at, outcome)], custody)
    record["agent"] = _agent(action.agent)
    record["provenance"]["source_record_ids"] = [action.id]
    if follow_up.by:
        record["actors"] = [_actor(follow_up.by)]
        record["assurance"] = "attested"
    return record


def act_record(record_id: str, act: Act, custody: Custody) -> Record:
    now = custody.sealed_at
    done = {
        "type": "action",
        "name": f"interlock.{act.name}",
        "target": str(act.subject),
        "executed_at": rfc3339(now),
        "result": "executed",
        "details": _present(act.details) or None,
    }
    outcome = {"type": "outcome", "status": "executed", "adverse": False}
    record = _record(record_id, act.subject, [(now, done), (now, outcome)], custody)
    operator = {"kind": "human", "id": os_user(), "identity_provider": "os"}
    record["agent"] = {"id": "interlock"}
    record["actors"] = [{**(_actor(act.by) if act.by else operator), "role": "operator"}]
    record["provenance"]["source_type"] = "operator"
    return record


def _record(record_id: str, subject: Subject, events: Iterable[_Event], custody: Custody) -> Record:
    settings = custody.settings
    record: Record = {
        "srf_version": "0.1",
        "decision_id": record_id,
        "subject": {"type": subject.type, "id": subject.id},
        "events": _numbered(events),
        "provenance": {
            "source": "interlock",
            "source_type": "gateway",
            "ingested_at": rfc3339(custody.sealed_at),
        },
        "assurance": "enforced",
        "custody": {"storage": "customer", "key": "customer"},
    }
    if settings.region is not None:
        record["custody"]["region"] = settings.region
    if settings.retention_policy is not None or settings.retention or custody.legal_hold:
        retention = {
            "policy_id": settings.retention_policy,
            "hold_until": settings.retention and rfc3339(custody.sealed_at + settings.retention),
            "legal_hold": custody.legal_hold or None,
        }
        record["retention"] = _present(retention)
    return record


def _numbered(events: Iterable[_Event]) -> list[dict[str, Any]]:
    numbered, latest = [], 0
    for seq, (at, members) in enumerate(events, 1):
        latest = max(at, latest)  # machines' clocks differ, but the order is known
        event = _present(members)
        event["seq"], event["at"] = seq, rfc3339(latest)
        numbered.append(event)
    return numbered


def _action_events(action: Action, ending: Ending) -> Iterator[_Event]:
    for reported in action.events:
        yield reported["at"], {**reported, "reported_by": "agent"}
    asked = {
        "type": "input",
        "hash": action.asked_hash,
        "action": action.name,
        "context_hash": action.context_hash,
        "parent_id": action.parent_id,
        "task_id": action.task_id,
        "task_hash": action.agent.task and action.agent.task.text_hash,
    }
    yield action.created_at, asked
    for count, evaluation in enumerate(action.evaluations, 1):
        yield from _evaluation_events(evaluation, action.trace if count == 1 else None)
        yield from _preview_events(action, count)
        yield from _approval_events(action, count)
    if claim := action.claim:
        dispatched = {
            "type": "action",
            "name": action.name,
            "target": claim.target,
            "params_hash": action.params_hash,
            "executed_at": rfc3339(claim.first_at),
            "result": ending.status,
            "attempts": claim.attempt,
            "result_hash": ending.result and ending.result.fingerprint,
            "truncated": (ending.result and ending.result.truncated) or None,
            "reference": ending.reference,
        }
        yield claim.at, dispatched
    outcome = {
        "type": "outcome",
        "status": ending.status,
        "adverse": bool(claim and claim.adverse) and ending.status in ("executed", "unknown"),
        "reason": ending.reason,
        **_traced(ending.trace),
    }
    yield ending.at, outcome


def _evaluation_events(evaluation: Evaluation, trace: TraceRef | None) -> Iterator[_Event]:
    for fact in evaluation.facts:
        looked_up = {"source": fact.source, "name": fact.name, "doc_refs": [fact.fingerprint]}
        yield evaluation.at, {"type": "retrieval", **looked_up}
    verdict = evaluation.verdict
    judged = {
        "type": "policy_eval",
        "policy_id": verdict.policy_id,
        "version": verdict.revision,
        "result": verdict.result,
        "rule": verdict.rule,
        "reason": verdict.reason,
        "rules": list(verdict.fired) or None,
        "requirements": [
            {"rule": needed.rule, "role": needed.role, "quorum": needed.quorum}
            for needed in verdict.requirements
        ]
        or None,
        "usage_hash": evaluation.usage,
        "origins_hash": evaluation.provenance,
        **_traced(trace),
    }
    yield evaluation.at, judged


def _preview_events(action: Action, evaluations: int) -> Iterator[_Event]:
    for preview in action.approval.previews if action.approval else ():
        if preview.evaluations == evaluations:
            taken = {"source": "preview", "doc_refs": [preview.fingerprint]}
            yield preview.at, {"type": "retrieval", **taken}


def _approval_events(action: Action, evaluations: int) -> Iterator[_Event]:
    """The approval events that come right after that many evaluations."""
    approval, evaluation = action.approval, action.evaluations[evaluations - 1]
    for reuse in action.reuses if evaluations == 1 else ():
        for vote in reuse.grant.votes:
            yield evaluation.at, {"type": "approval", "required": True, **_reused(reuse, vote)}
    if approval is None:
        if evaluations == 1 and evaluation.verdict.result == "ALLOW":
            yield evaluation.at, {"type": "approval", "required": False}
        return
    asked = {"type": "approval", "required": True, "requested_at": rfc3339(approval.requested_at)}
    if not approval.votes and evaluation.verdict.result == "EXCEPTION_REQUIRED":
        yield approval.requested_at, asked
    for vote in approval.votes:
        if vote.after == evaluations:
            given = [_terms(each) for each in approval.grants if each.rests_on(vote)]
            yield vote.at, {**asked, **_voted(vote), "grants": given or None}


def _reused(reuse: Reuse, vote: Vote) -> dict[str, Any]:
    cited = {"from": reuse.grant.source, "voted_at": rfc3339(vote.at), "use": reuse.number}
    return {**_voted(vote), "reused": {**_terms(reuse.grant), **cited}}


def _terms(grant: Grant) -> dict[str, Any]:
    return {
        "id": grant.id,
        "policy_id": grant.terms.package,
        "rule": grant.requirement.rule,
        "max": grant.terms.max,
        "until": rfc3339(grant.until),
        "same": list(grant.terms.same),
    }


def _voted(vote: Vote) -> dict[str, Any]:
    return {
        "approver": vote.voter.holder,
        "identity_provider": vote.voter.identity_provider,
        "authority": vote.role,
        "decision": "approved" if vote.decision == "approve" else "rejected",
        "comment": vote.reason,
        "void": vote.void,
        "void_cause": vote.void_cause,
        "withdrawn_at": vote.withdrawn_at and rfc3339(vote.withdrawn_at),
        "params_hash": vote.params_hash,
        "amended_from": vote.amendment and vote.amendment.replaced,
        "amended": vote.amendment and list(vote.amendment.fields),
        "reuse": bool(vote.reuse) or None,
        **_traced(vote.trace),
    }


def _actors(action: Action, ending: Ending) -> list[dict[str, Any]]:
    actors = [_actor(action.agent, "submitter")]
    if action.agent.on_behalf_of:
        actors.append({"kind": "human", "id": action.agent.on_behalf_of, "role": "requester"})
    if action.on_behalf_of and action.on_behalf_of != action.agent.on_behalf_of:
        actors.append({"kind": "human", "id": action.on_behalf_of, "role": "claimed_requester"})
    for vote in action.votes:
        if (voter := _actor(vote.voter, vote.role)) not in actors:
            actors.append(voter)
    if ending.by:
        actors.append(_actor(ending.by, "canceller"))
    return actors


def _actor(who: Credential, role: str | None = None) -> dict[str, Any]:
    kind = "system" if who.kind == "app" else who.kind
    actor = {"kind": kind, "id": who.holder, "identity_provider": who.identity_provider}
    return {**actor, "role": role} if role else actor


def _agent(agent: Credential) -> dict[str, Any]:
    return _present({"id": agent.holder, "owner": agent.on_behalf_of})


def _traced(trace: TraceRef | None) -> dict[str, str]:
    return {"trace_id": trace.id, "trace_hash": trace.hash} if trace else {}


def _present(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}
