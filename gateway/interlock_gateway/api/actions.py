"""`/v1/actions`: ask for an action, follow it, withdraw it, and fetch its evidence."""

from typing import Any

from fastapi import APIRouter, Request, Response

from interlock.errors import Conflict, InvalidInput
from interlock_core.store.rows import read_record, read_traces
from interlock_core.store.wakeups import ActionWithResult
from interlock_gateway.api.calls import (
    ACTION_RESPONSES,
    Caller,
    action_response,
    body_of,
    caller_of,
    documented_body,
    gateway_of,
    header,
    json_response,
)
from interlock_gateway.api.queries import query_of
from interlock_gateway.submission import SettlementBody, Submission, read_body
from interlock_gateway.views import view, views_for

router = APIRouter(prefix="/v1", tags=["actions"])

_LONGEST_WAIT = 300


def wait_of(request: Request, default: float) -> float:
    try:
        seconds = float(query_of(request).get("wait", default))
    except ValueError:
        seconds = -1
    if not seconds >= 0:
        raise InvalidInput("wait: must be a number of seconds, zero or more")
    return min(seconds, _LONGEST_WAIT)


def documented_wait(default: float) -> dict[str, Any]:
    schema = {"type": "number", "minimum": 0, "default": default}
    description = f"Seconds to wait for an answer. More than {_LONGEST_WAIT} counts as that."
    return {"name": "wait", "in": "query", "schema": schema, "description": description}


_DOCUMENTED_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
    "description": "The same request under the same key returns the same action.",
}


# The app calls this directly, so it takes only the request. The route is for the OpenAPI document.
@router.post(
    "/actions",
    responses=ACTION_RESPONSES,
    openapi_extra={
        **documented_body(Submission),
        "parameters": [documented_wait(30), _DOCUMENTED_KEY],
        "security": [{"key": []}],
    },
)
async def submit(request: Request) -> Response:
    """Asks for an action. Answers when it is final or waits for approval."""
    gateway, caller = gateway_of(request), await caller_of(request)
    key = header(request, b"idempotency-key")
    if key and "\x7f" in key:  # such keys are kept for MCP's calls
        raise InvalidInput("an Idempotency-Key has 1 to 255 printable characters")
    (action, result, amended), _ = await gateway.submit(
        caller,
        read_body(Submission, await body_of(request)),
        wait=wait_of(request, 30),
        idempotency_key=key,
        traceparent=header(request, b"traceparent"),
    )
    return action_response(view(action, result, gateway.config, amended))


@router.get(
    "/actions/{action_id}",
    responses=ACTION_RESPONSES,
    openapi_extra={"parameters": [documented_wait(0)]},
)
async def get_action(request: Request, caller: Caller, action_id: str) -> Response:
    """Answers when the action is final, or after `wait` seconds."""
    gateway = gateway_of(request)
    seen = await gateway.outcome(caller, action_id, wait_of(request, 0))
    return action_response((await views_for(caller, [seen], gateway.store))[0])


@router.get("/actions/{action_id}/record", response_model=dict[str, Any])
async def get_record(request: Request, caller: Caller, action_id: str) -> Response:
    """The action's signed SRF record. It has one once it is final."""
    gateway = gateway_of(request)
    action = await gateway.action(caller, action_id)
    if action.position is None:
        raise Conflict(f"this action has no record yet: it is {action.status}")
    return json_response(await read_record(gateway.store.database, action.position))


@router.get("/actions/{action_id}/traces", response_model=list[dict[str, Any]])
async def get_traces(request: Request, caller: Caller, action_id: str) -> Response:
    """The action's Sentinel traces, oldest first."""
    gateway = gateway_of(request)
    action = await gateway.action(caller, action_id)
    traces = await read_traces(gateway.store.database, action.id)
    return json_response(b"[" + b",".join(traces) + b"]")


@router.post("/actions/{action_id}/cancel", responses={200: ACTION_RESPONSES[200]})
async def cancel(request: Request, caller: Caller, action_id: str) -> Response:
    """Withdraws an action that has not been claimed."""
    gateway = gateway_of(request)
    (seen,) = await gateway.store.with_results([await gateway.cancel(caller, action_id)])
    return action_response(view(seen.action, None, gateway.config, seen.amended))


@router.post(
    "/actions/{action_id}/settle",
    responses={200: ACTION_RESPONSES[200]},
    openapi_extra=documented_body(SettlementBody),
)
async def settle(request: Request, caller: Caller, action_id: str) -> Response:
    """An admin's word on whether an `unknown` action happened. It adds a record, and edits none."""
    gateway = gateway_of(request)
    word = read_body(SettlementBody, await body_of(request))
    action = await gateway.settle(caller, action_id, word)
    return action_response((await views_for(caller, [ActionWithResult(action)], gateway.store))[0])


@router.get("/catalogue", response_model=dict[str, list[dict[str, Any]]])
async def catalogue(request: Request, caller: Caller) -> Response:
    """The actions on offer, with their parameters' schemas."""
    offered = (await gateway_of(request).catalogue()).listed_for(caller)
    members = [
        "name",
        "kind",
        "description",
        "schema",
        "read_only",
        "idempotent",
        "held",
        "returns_tool_result",
    ]
    return json_response({"items": [{m: getattr(each, m) for m in members} for each in offered]})
