"""Everything that a client can do, written once as plans (see `exchange`)."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import fields
from functools import partial, update_wrapper
from types import MethodType
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from interlock._shared.replies import marked_as_amended
from interlock.client.events import Event
from interlock.client.exchange import Endpoint, Plan, encode, problem_in, value_in
from interlock.client.outcomes import Action, Offer
from interlock.client.stubs import Stubs, stub_of
from interlock.client.tasks import Task
from interlock.errors import InterlockError, InvalidInput, NotFound

log = logging.getLogger("interlock.client")

P = ParamSpec("P")
T = TypeVar("T")

POLL_SECONDS = 30  # proxies commonly close a connection that is quiet for 60
_LONGEST_WAIT = 300  # the gateway holds no request for longer


class Options(TypedDict, total=False):
    """What may go with an action. All but the key are members of the request's body."""

    idempotency_key: str | None
    subject: Mapping[str, str] | None
    on_behalf_of: str | None
    model: str | None
    context: Any
    events: list[Event] | None
    parent_id: str | None


class _Blocking(Protocol):
    def carry_out(self, plan: Plan[T], /) -> T: ...


class _Awaiting(Protocol):
    async def carry_out(self, plan: Plan[T], /) -> T: ...


class operation(Generic[P, T]):
    """Makes a plan a method: a plain one of `Client`, and a coroutine of `AsyncClient`."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        def plain(client: _Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return client.carry_out(plan(client, *args, **kwargs))

        async def awaited(client: _Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await client.carry_out(plan(client, *args, **kwargs))

        self._plain, self._awaited = update_wrapper(plain, plan), update_wrapper(awaited, plan)

    @overload
    def __get__(self, client: _Blocking, owner: Any) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: _Awaiting, owner: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        function = self._awaited if owner.is_async else self._plain
        return function if client is None else MethodType(function, client)


class Operations:
    is_async = False
    endpoint: Endpoint

    @operation
    def submit(
        self,
        action: str,
        params: Mapping[str, Any] | None = None,
        *,
        wait: float = 30,
        **options: Unpack[Options],
    ) -> Plan[Action]:
        """Asks for an action. Returns once it is final or pending approval, or after `wait` s."""
        return submitting(self.endpoint, action, params, wait, options)

    @operation
    def run(
        self,
        action: str,
        params: Mapping[str, Any] | None = None,
        *,
        wait: float | None = None,
        **options: Unpack[Options],
    ) -> Plan[Any]:
        """Asks for an action, waits for any approval, and returns its result or raises."""
        ended = yield from finishing(self.endpoint, action, params, wait, options)
        if ended and ended.truncated:
            log.warning("the result of %s is over 1 MiB, so this is only its beginning", ended.id)
        if ended and ended.amended is not None:
            log.warning("%s", ended)
            return marked_as_amended(ended.result, ended.data)
        return ended.result

    @operation
    def get(self, action: Action | str) -> Plan[Action]:
        """The action as it stands now."""
        return waiting(self.endpoint, action, 0)

    @operation
    def wait(self, action: Action | str, seconds: float | None = None) -> Plan[Action]:
        """The action once it is final, or as it stands after `seconds`."""
        return waiting(self.endpoint, action, seconds)

    @operation
    def cancel(self, action: Action | str) -> Plan[Action]:
        """Withdraws an action. Raises `Conflict` if it is too late."""
        return Action((yield from self._call("POST", f"{_path(action)}/cancel")))

    @operation
    def catalogue(self) -> Plan[list[Offer]]:
        """The actions on offer."""
        return listing(self.endpoint)

    @operation
    def stub(
        self, action: str, *, wait: float | None = None, **options: Unpack[Options]
    ) -> Plan[Callable[..., Any]]:
        """A function with the action's signature. Calling it is `run`."""
        for offer in (yield from listing(self.endpoint)):
            if offer.name == action:
                return self._stub(offer, wait, options)
        raise NotFound(f"no action named '{action}' is on offer")

    @operation
    def stubs(self, *, wait: float | None = None, **options: Unpack[Options]) -> Plan[Stubs]:
        """A stub for each action on offer: `stubs.refund_issue` or `stubs["refund.issue"]`."""
        offers = yield from listing(self.endpoint)
        return Stubs({offer.name: self._stub(offer, wait, options) for offer in offers})

    @operation
    def record(self, action: Action | str) -> Plan[dict[str, Any]]:
        """A final action's signed SRF record."""
        return self._call("GET", f"{_path(action)}/record")

    @operation
    def traces(self, action: Action | str) -> Plan[list[dict[str, Any]]]:
        """The action's Sentinel traces, oldest first."""
        return self._call("GET", f"{_path(action)}/traces")

    @operation
    def approvals(
        self, *, action: str | None = None, agent: str | None = None, limit: int | None = None
    ) -> Plan[list[Action]]:
        """What this person may decide, soonest to expire first."""
        found: list[Action] = []
        query: dict[str, Any] = {"action": action, "agent": agent, "limit": min(limit or 200, 200)}
        while limit is None or len(found) < limit:
            page = yield from self._call("GET", "/v1/approvals", query)
            found += map(Action, page["items"])
            if not page["next"]:
                break
            query["cursor"] = page["next"]
        return found[:limit]

    @operation
    def vote(
        self,
        action: Action | str,
        decision: Literal["approve", "reject"],
        *,
        reason: str | None = None,
        params_hash: str | None = None,
        basis: str | None = None,
        params: Mapping[str, Any] | None = None,
        reuse: bool = False,
        terms: str | None = None,
    ) -> Plan[Action]:
        """Votes on the action as the person saw it. With only an id, give its `params_hash`.

        `params` approves it with those values changed. `reuse` covers later actions too.
        """
        if isinstance(action, Action):
            shown = action.data.get("approval", {})
            params_hash = params_hash or action.params_hash
            basis, terms = basis or shown.get("basis"), terms or shown.get("terms")
        body: dict[str, Any] = {"decision": decision, "reason": reason}
        body |= {"params_hash": params_hash, "basis": basis}
        if params is not None:
            body["params"] = dict(params)
        if reuse:
            body |= {"reuse": True, "terms": terms}
        return Action((yield from self._call("POST", _path(action, "approvals"), body=body)))

    @operation
    def withdraw_vote(self, action: Action | str) -> Plan[Action]:
        """Takes back this person's vote. Raises `Conflict` once the action no longer waits."""
        return Action((yield from self._call("POST", f"{_path(action, 'approvals')}/withdraw")))

    @operation
    def reusable_approvals(self) -> Plan[list[dict[str, Any]]]:
        """Those in force that this person gave, or all of them for an admin or an auditor."""
        found: list[dict[str, Any]] = []
        query: dict[str, Any] = {"limit": 200}
        while True:
            page = yield from self._call("GET", "/v1/reusable-approvals", query)
            found += page["items"]
            if not page["next"]:
                return found
            query["cursor"] = page["next"]

    @operation
    def end_reusable_approval(self, approval_id: str) -> Plan[dict[str, Any]]:
        """From now on it covers nothing that has yet to be sent."""
        return self._call("POST", f"{_path(approval_id, 'reusable-approvals')}/end")

    @operation
    def settle(self, action: Action | str, *, happened: bool, reason: str) -> Plan[Action]:
        """An admin's word on whether an `unknown` action happened."""
        body = {"happened": happened, "reason": reason}
        return Action((yield from self._call("POST", f"{_path(action)}/settle", body=body)))

    @operation
    def open_task(
        self,
        text: str,
        *,
        on_behalf_of: str | None = None,
        actions: Sequence[str] | None = None,
        expires: str = "1h",
    ) -> Plan[Task]:
        """With an app's key. `text` is trusted, so it holds only the requester's own words."""
        body = {"text": text, "on_behalf_of": on_behalf_of, "actions": actions, "expires": expires}
        opened = yield from self._call("POST", "/v1/tasks", body=body)
        return Task(opened["id"], opened["token"], opened["expires_at"], self)

    @operation
    def close_task(self, task: Task | str) -> Plan[None]:
        """Ends the task's token, and cancels its actions that still wait."""
        task_id = task if isinstance(task, str) else task.id
        if not (task_id.startswith("TASK-") and task_id.isascii() and task_id[5:].isalnum()):
            raise InvalidInput("a task's id is TASK- and 26 letters and digits")
        request = self.endpoint.request("POST", f"/v1/tasks/{task_id}/close")
        value_in((yield from self.endpoint.send(request, repeatable=True)))

    @operation
    def request(
        self, method: str, path: str, *, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> Plan[Any]:
        """Calls any route that answers in JSON. Query members that are None are left out."""
        return self._call(method.upper(), path, query, body)

    @operation
    def download(self, path: str, *, query: Mapping[str, Any] | None = None) -> Plan[bytes]:
        """The exact bytes of any route's answer."""
        request = self.endpoint.request("GET", path, query)
        response = yield from self.endpoint.send(request, repeatable=True)
        if not response.is_success:
            raise problem_in(response)
        return response.content

    def _stub(self: Any, offer: Offer, wait: float | None, options: Options) -> Callable[..., Any]:
        run = partial(self.run, offer.name, wait=wait, **options)
        return stub_of(offer, run, self.is_async)

    def _call(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> Plan[Any]:
        request = self.endpoint.request(method, path, query, None if body is None else encode(body))
        return value_in((yield from self.endpoint.send(request, repeatable=method == "GET")))


def listing(endpoint: Endpoint) -> Plan[list[Offer]]:
    response = yield from endpoint.send(endpoint.request("GET", "/v1/catalogue"), repeatable=True)
    names = [field.name for field in fields(Offer)]
    return [Offer(*map(item.get, names)) for item in value_in(response)["items"]]


def submitting(
    endpoint: Endpoint, name: str, params: Mapping[str, Any] | None, wait: float, options: Options
) -> Plan[Action]:
    body: dict[str, Any] = {member: value for member, value in options.items() if value is not None}
    key = body.pop("idempotency_key", secrets.token_hex(16))
    if not (key and key.isascii() and key.isprintable() and key == key.strip()):
        raise InvalidInput("an idempotency key is printable ASCII, with no space at either end")
    if unknown := body.keys() - Options.__optional_keys__:
        raise TypeError(f"unknown option '{min(unknown)}'; an action's parameters go in `params`")
    content = encode({**body, "action": name, "params": dict(params or {})})
    headers, wait = {"idempotency-key": key}, min(_limit(wait), _LONGEST_WAIT)
    request = endpoint.request("POST", f"/v1/actions?wait={wait:f}", None, content, headers, wait)
    return Action(value_in((yield from endpoint.send(request, repeatable=True))))


def waiting(endpoint: Endpoint, action: Action | str, seconds: float | None) -> Plan[Action]:
    deadline = time.monotonic() + _limit(seconds)
    while True:
        asked_at = time.monotonic()
        wait = min(max(deadline - asked_at, 0), POLL_SECONDS)
        request = endpoint.request("GET", f"{_path(action)}?wait={wait:f}", wait=wait)
        seen = Action(value_in((yield from endpoint.send(request, repeatable=True))))
        if seen.is_final or time.monotonic() >= deadline:
            return seen
        if time.monotonic() - asked_at < 0.1:
            yield 0.1  # a gateway that is shutting down answers at once


def finishing(
    endpoint: Endpoint,
    name: str,
    params: Mapping[str, Any] | None,
    seconds: float | None,
    options: Options,
) -> Plan[Action]:
    limit, start = _limit(seconds), time.monotonic()
    action = yield from submitting(endpoint, name, params, min(limit, POLL_SECONDS), options)
    left = start + limit - time.monotonic()
    if action.is_final or left <= 0:
        return action
    announce(action)
    try:
        return (yield from waiting(endpoint, action, left))
    except InterlockError as error:
        log.warning("stopped waiting for %s: %s", action.id, error)
        return action  # it was acknowledged, so the caller must not take it for lost and ask again


def announce(action: Action) -> None:
    """A program that stands still for an approval should say so. By default this goes to stderr."""
    if action.status == "pending_approval":
        log.warning("%s", action)


def _limit(seconds: float | None) -> float:
    if seconds is not None and not seconds >= 0:
        raise InvalidInput("a wait must be a number of seconds, zero or more")
    return math.inf if seconds is None else seconds


def _path(action: Action | str, collection: str = "actions") -> str:
    action_id = action if isinstance(action, str) else action.id
    if not (action_id.isascii() and action_id.replace("-", "").isalnum()):
        raise InvalidInput("an action's id is DEC- and 26 letters and digits")
    return f"/v1/{collection}/{action_id}"
