"""Reusable approvals as people see them: what a vote would grant, and what is in force."""

from typing import Any, NotRequired

import orjson
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from interlock.errors import Forbidden, NotFound
from interlock_core.approvals.reuse import describe_terms, pinned
from interlock_core.clock import format_duration, rfc3339
from interlock_core.models.action import GRANT_ID, Action, Grant
from interlock_core.models.catalogue import Definition
from interlock_core.models.credential import ADMIN, AUDITOR, Credential
from interlock_core.models.verdict import Requirement
from interlock_core.store import Store, Transaction
from interlock_core.store.actions import grants
from interlock_gateway import access

_READ_AT_ONCE = 100


class GrantView(TypedDict):
    id: str
    given_on: str  # the id of the action that was voted on
    action: str
    agent: str
    by: list[str]
    used: int
    max: int
    given_at: str
    expires_at: str
    ended: str | None  # why, if it was ended before its time
    may_end: NotRequired[bool]
    terms: NotRequired[dict[str, Any]]


class GrantPage(TypedDict):
    items: list[GrantView]
    next: str | None


def terms_view(
    action: Action, needed: Requirement, definition: Definition, params: Any
) -> dict[str, Any]:
    assert needed.reusable
    return {
        "rule": needed.rule,
        "role": needed.role,
        "max": needed.reusable.max,
        "for": format_duration(needed.reusable.lasts),
        "task": action.task_id,
        "text": describe_terms(action, needed, definition),
        **pinned(needed.reusable, definition, params),
    }


def _may_see(caller: Credential, grant: Grant) -> bool:
    return _may_end(caller, grant) or access.has_role(caller, AUDITOR)


def _may_end(caller: Credential, grant: Grant) -> bool:
    is_voter = caller.kind == "human" and any(vote.is_by(caller) for vote in grant.votes)
    return is_voter or access.has_role(caller, ADMIN)


async def page_of(store: Store, caller: Credential, cursor: str | None, limit: int) -> GrantPage:
    if caller.kind != "human":
        raise Forbidden("only people read reusable approvals")
    ids = [each for each, _ in await grants.uses_in_force(store.database, store.now(), cursor)]
    found: list[grants.GrantBalance] = []
    step = max(limit + 1, _READ_AT_ONCE)
    for some in (ids[start : start + step] for start in range(0, len(ids), step)):
        read = await grants.with_ids(store.database, some)
        found += [read[each] for each in some if _may_see(caller, read[each].grant)]
        if len(found) > limit:
            break
    following = found[limit - 1].grant.id if len(found) > limit else None
    return {"items": await _views(store, caller, found[:limit]), "next": following}


async def end(store: Store, caller: Credential, grant_id: str) -> GrantView:
    """Ending one twice, or after its time, changes nothing."""
    known = await grants.with_ids(store.database, filter(GRANT_ID.fullmatch, [grant_id]))
    if grant_id not in known or not _may_see(caller, known[grant_id].grant):
        raise NotFound("there is no such reusable approval")
    if not _may_end(caller, known[grant_id].grant):
        raise Forbidden("only its voters or an admin may end a reusable approval")

    async def end_once(tx: Transaction) -> grants.GrantBalance:
        held = (await grants.with_ids(tx.sql, [grant_id]))[grant_id]
        if held.ended or tx.now >= held.grant.until:
            return held
        await grants.end(tx, held, why := f"ended by {caller.holder}", caller)
        return held._replace(ended=why)

    return _view(await store.transact(end_once))


async def _views(
    store: Store, caller: Credential, found: list[grants.GrantBalance]
) -> list[GrantView]:
    definitions, shown = (await store.catalogue()).actions, []
    sources = {each.id: each for each in await store.actions(held.grant.source for held in found)}
    for held in found:  # one at a time, since each may bring a megabyte
        shown.append(each := _view(held))
        each["may_end"] = _may_end(caller, held.grant)
        source = sources[held.grant.source]
        params = await store.originals([source.id], [source.params_hash])
        if params and (definition := definitions.get(source.name)):
            values = orjson.loads(params[source.id, source.params_hash])
            each["terms"] = terms_view(source, held.grant.requirement, definition, values)
    return shown


def _view(held: grants.GrantBalance) -> GrantView:
    grant = held.grant
    return {
        "id": grant.id,
        "given_on": grant.source,
        "action": grant.name,
        "agent": grant.agent,
        "by": [vote.voter.holder for vote in grant.votes],
        "used": held.used,
        "max": grant.terms.max,
        "given_at": rfc3339(grant.at),
        "expires_at": rfc3339(grant.until),
        "ended": held.ended,
    }
