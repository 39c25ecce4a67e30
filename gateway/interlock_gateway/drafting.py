"""Turns a submission into an action and its originals, ready to store."""

from contextlib import suppress
from typing import Any

from interlock._shared.jsonio import canonical, content_of, fingerprint
from interlock.errors import InvalidInput
from interlock_core.clock import parse_instant
from interlock_core.models.action import Action, Subject, new_id
from interlock_core.models.catalogue import Catalogue
from interlock_core.models.credential import Credential
from interlock_core.models.outcome import Content, salted
from interlock_core.store import Store
from interlock_core.store.rows import encode
from interlock_gateway import access
from interlock_gateway.submission import Submission


async def new_action(
    store: Store, catalogue: Catalogue, caller: Credential, request: Submission
) -> tuple[Action, list[Content]]:
    now = store.now()
    action_id = new_id(now)
    originals = [salted(canonical(request.params))]
    size = len(originals[0].data)
    if request.context is not None:
        originals.append(salted(content_of(request.context)))
        size += len(originals[1].data)
    subject = Subject(request.subject.type, request.subject.id) if request.subject else None
    if definition := catalogue.offered(request.action, caller):
        with suppress(InvalidInput):  # `policy_eval` records the denial
            subject = definition.subject_for(request.params) or subject
    events = _reported_events(request, now) if request.events else []
    action = Action(
        id=action_id,
        name=request.action,
        agent=caller,
        subject=subject or Subject("action", action_id),
        params_hash=originals[0].fingerprint,
        created_at=now,
        size=size + (len(encode(events)) if events else 0),
        provisional=definition is not None and definition.settles_params,
        on_behalf_of=request.on_behalf_of,
        model=request.model,
        context_hash=originals[1].fingerprint if len(originals) > 1 else None,
        context_is_text=isinstance(request.context, str),
        events=events,
        parent_id=request.parent_id,
    )
    if request.parent_id:
        parents = await store.actions([request.parent_id])
        if not parents or not access.submitted(caller, parents[0]):
            raise InvalidInput("parent_id: this agent has no such action")
        action.parent_trace_id = parents[0].trace.id if parents[0].trace else None
    return action, originals


def hash_of_request(store: Store, request: Submission, originals: list[Content]) -> str:
    """Leaves out the reported events, which honest retries stamp with new times."""
    params, *rest = (fingerprint(content.data) for content in originals)
    subject = request.subject and [request.subject.type, request.subject.id]
    context = ["text", *rest] if isinstance(request.context, str) else next(iter(rest), None)
    claims = [request.on_behalf_of, request.model, context, request.parent_id]
    return store.vault.keyed_hash(
        "request", fingerprint([request.action, params, subject, *claims])
    )


def hash_of_key(store: Store, caller: Credential, idempotency_key: str) -> str:
    """Agents build keys from parameters, and a key outlives an erasure."""
    plain = fingerprint(idempotency_key.encode(errors="surrogatepass"))
    purpose = f"idempotency key in {caller.task.id}" if caller.task else "idempotency key"
    return store.vault.keyed_hash(purpose, plain)


def _reported_events(request: Submission, now: int) -> list[dict[str, Any]]:
    events = [event.model_dump(exclude_none=True) for event in request.events or ()]
    for index, event in enumerate(events):
        try:
            # An agent's clock cannot move the gateway's own events.
            event["at"] = max(min(parse_instant(event["at"]) if "at" in event else now, now), 0)
        except InvalidInput as error:
            raise InvalidInput(f"events.{index}.at: {error}") from None
    return sorted(events, key=lambda event: event["at"])
