"""What callers can do, whether they come by the API, the inbox or MCP."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress

from interlock._shared.jsonio import fingerprint
from interlock.errors import Forbidden, InvalidInput, NotFound, Unavailable
from interlock_core.lifecycle import admitting, sealing, voting
from interlock_core.models.action import Action
from interlock_core.models.catalogue import EMPTY_CATALOGUE, Catalogue
from interlock_core.models.credential import ADMIN, Credential
from interlock_core.store import Store
from interlock_core.store.wakeups import ActionWithResult, Watch
from interlock_gateway import access
from interlock_gateway.amending import new_params
from interlock_gateway.drafting import hash_of_key, hash_of_request, new_action
from interlock_gateway.identity.callers import Callers
from interlock_gateway.limits import Limits
from interlock_gateway.remembered import Remembered
from interlock_gateway.submission import SettlementBody, Submission, VoteBody

_VERDICT_SECONDS = 5
_CATALOGUE_SECONDS = 0.25
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_IDEMPOTENCY_KEY = re.compile(r"[^\x00-\x1f]{1,255}")


class Gateway:
    def __init__(self, store: Store) -> None:
        self.store, self.config = store, store.config
        self.draining = asyncio.Event()
        self.callers = Callers(store)
        self._limits = Limits(store)
        self._catalogue = Remembered(self._read_catalogue, _CATALOGUE_SECONDS)

    def drain(self) -> None:
        """Long polls answer with what they have, after a moment for running actions to end."""
        self.draining.set()
        for watches in self.store.wakeups.watches.values():
            for watch in watches:
                running = not watch.latest or watch.latest.action.status == "running"
                asyncio.get_running_loop().call_later(5 if running else 0, watch.end)

    async def catalogue(self) -> Catalogue:
        return await self._catalogue.get(None) or EMPTY_CATALOGUE

    async def _read_catalogue(self, _: None) -> Catalogue | None:
        catalogue = await self.store.catalogue()
        return catalogue if catalogue.revision else None

    async def submit(
        self,
        caller: Credential,
        request: Submission,
        *,
        wait: float,
        idempotency_key: str | None = None,
        window: admitting.Window | None = None,
        traceparent: str | None = None,
    ) -> tuple[ActionWithResult, bool]:
        """Returns the action once it is final or pending, and whether this call created it.

        A key with a `window` is one for attaching: other parameters make it another key.
        """
        if idempotency_key is not None and not _IDEMPOTENCY_KEY.fullmatch(idempotency_key):
            raise InvalidInput("an Idempotency-Key has 1 to 255 printable characters")
        if self.draining.is_set():
            raise Unavailable("this gateway is shutting down")
        catalogue = await self.catalogue()
        definition = catalogue.offered(request.action, caller)
        refusal = await self._limits.check(caller, definition)
        if refusal and not idempotency_key:
            raise refusal
        action, originals = await new_action(self.store, catalogue, caller, request)
        await self._limits.check_size(action.size)
        if traceparent and _TRACEPARENT.fullmatch(traceparent):
            action.traceparent = traceparent
        request_hash = hash_of_request(self.store, request, originals) if idempotency_key else None
        if idempotency_key and window:
            idempotency_key += fingerprint(originals[0].data)
        key = idempotency_key and hash_of_key(self.store, caller, idempotency_key)
        arrival = admitting.Arrival(action, originals, key, request_hash, window, refusal)
        with Watch(self.store.wakeups, action.id, _has_answer) as watch:
            with self._limits.storing(definition.name if definition else None, action.size):
                stored = await self.store.write(admitting.admit, arrival)
            if stored.id == action.id:
                await watch.wait(wait)
                return watch.latest or ActionWithResult(action), True
        return await self._follow(stored.id, wait, _has_answer), False

    async def action(self, caller: Credential, action_id: str) -> Action:
        action = await self.store.action(action_id)
        if not access.may_see(caller, action):
            raise NotFound("there is no such action")
        return action

    async def outcome(
        self, caller: Credential, action_id: str, wait: float = 0
    ) -> ActionWithResult:
        """The action and its result, as soon as it is final or after `wait` seconds."""
        action = await self.action(caller, action_id)
        if action.is_final or not wait:
            return (await self.store.with_results([action]))[0]
        return await self._follow(action_id, wait, lambda seen: seen.is_final)

    async def _follow(
        self, action_id: str, wait: float, until: Callable[[Action], bool]
    ) -> ActionWithResult:
        with Watch(self.store.wakeups, action_id, until) as watch:
            watch.see(first := (await self.store.actions_with_results([action_id]))[0])
            await watch.wait(0 if self.draining.is_set() else wait)
            return watch.latest or first

    async def cancel(self, caller: Credential, action_id: str) -> Action:
        action = await self.action(caller, action_id)
        if not (
            access.submitted(caller, action)
            or access.requested(caller, action)
            or access.has_role(caller, ADMIN)
        ):
            raise Forbidden("only its submitter, its requester or an admin may cancel an action")
        # A refusal inside the transaction would roll back everyone who shares its commit.
        if not sealing.needs_cancelling(action):
            return action
        return await self.store.transact(sealing.cancel, action_id, caller)

    async def vote(self, caller: Credential, action_id: str, vote: VoteBody) -> Action:
        if caller.kind != "human":
            raise Forbidden("an agent's key never votes")
        action = await self.action(caller, action_id)
        reason = (vote.reason or "").strip() or None
        ballot = voting.Ballot(
            action_id, caller, vote.decision, vote.params_hash, reason, vote.basis
        )
        ballot = ballot._replace(reuse=vote.reuse, terms=vote.terms)
        if vote.params:
            voting.open_to(ballot, action, self.store.now())
            ballot = ballot._replace(new_params=await new_params(self.store, action, vote.params))
        action = await self.store.write(voting.cast, ballot)
        if action.stage == "unjudged" and (ballot.new_params or ballot.reuse):
            # What a change needs next, and whether reuse was granted, is known only after policy.
            with suppress(Unavailable):  # the vote stands
                return (await self._follow(action_id, _VERDICT_SECONDS, _is_judged)).action
        return action

    async def withdraw_vote(self, caller: Credential, action_id: str) -> Action:
        if caller.kind != "human":
            raise Forbidden("an agent's key never votes")
        await self.action(caller, action_id)
        return await self.store.transact(voting.withdraw, action_id, caller)

    async def settle(self, caller: Credential, action_id: str, word: SettlementBody) -> Action:
        access.require_role(caller, ADMIN)
        await self.store.action(action_id)
        return await self.store.transact(
            sealing.settle, action_id, word.happened, word.reason, caller
        )

    async def problem(self) -> str | None:
        """Why an action could not run now, if it could not."""
        if self.draining.is_set():
            return "this gateway is shutting down"
        live = (await self.store.state()).catalogue
        problems = [w.problem for w in await self.store.roster.alive() if w.catalogue == live]
        return (problems[0] if all(problems) else None) if problems else "no worker is running"


def _is_judged(action: Action) -> bool:
    return action.stage not in ("unjudged", "ending")


def _has_answer(action: Action) -> bool:
    return action.status != "running"
