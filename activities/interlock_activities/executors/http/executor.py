"""Performs an action with one HTTP request."""

import math
from typing import Any

import aiohttp
from msgspec.structs import replace

from interlock.errors import InterlockError
from interlock_activities.executors import large_answers, results
from interlock_activities.executors.http.confirmer import HttpConfirmer
from interlock_activities.executors.http.outcomes import outcome_of
from interlock_activities.executors.outbound import client
from interlock_activities.executors.outbound.credentials.grants import NotGranted
from interlock_activities.executors.outbound.credentials.signer import (
    RequestSigner,
    Signed,
    not_sent,
)
from interlock_activities.executors.outbound.request import RequestTemplate
from interlock_activities.executors.outbound.target import HttpTarget
from interlock_activities.executors.redaction import Secrets
from interlock_core.clock import SECOND, format_duration
from interlock_core.config.actions import ActionConfig
from interlock_core.models.outcome import MAX_RESULT, Outcome


class HttpExecutor:
    def __init__(
        self,
        http: HttpTarget,
        action: ActionConfig,
        session: aiohttp.ClientSession,
        signer: RequestSigner,
        secrets: Secrets,
        confirmer: HttpConfirmer | None,
    ) -> None:
        self._signer, self.confirmer = signer, confirmer
        self._http, self._template = http, RequestTemplate(http, secrets)
        self._reference = http.reference or action.reference
        self._timeout = action.timeout
        self._middlewares = () if http.method in ("POST", "PATCH") else (client.only_once,)
        self._session, self._secrets = session, secrets
        # Connecting gives up first, because only that timeout proves that nothing was sent.
        self._connecting = aiohttp.ClientTimeout(
            connect=0.9 * action.timeout / SECOND, ceil_threshold=math.inf
        )

    def prepare(self, params: dict[str, Any]) -> dict[str, Any]:
        self._template.check(params)
        if self.confirmer:
            self.confirmer.check(params)
        return params

    async def perform(self, action_id: str, params: dict[str, Any]) -> Outcome:
        try:
            signed = await self._signer.sign(request := self._template.build(action_id, params))
        except NotGranted as refusal:
            return not_sent(refusal)
        except InterlockError as error:
            return Outcome("failed", f"nothing was sent: {error}")
        outcome, status = await self._send(signed)
        if again := await self._signer.afresh(request, signed, status):
            outcome, status = await self._send(again)
        if self.confirmer and 200 <= status < 300:
            return self.confirmer.follow(outcome, action_id, params)
        return outcome

    async def _send(self, signed: Signed) -> tuple[Outcome, int]:
        """With the answer's status, or 0 if none came."""
        response, arrived = None, bytearray()
        options = {"timeout": self._connecting, "middlewares": self._middlewares}
        try:
            async with (
                large_answers.Timeout(self._timeout / SECOND),
                client.send(self._session, self._signer, signed, **options) as response,
            ):
                start = await client.read_start(response, arrived)
                self._signer.answered(signed, response.status)
                outcome = await self._read(response, start)
        except (aiohttp.ClientError, OSError) as error:
            if response is None:
                return self._unanswered(error), 0
            outcome = outcome_of(self._http, response, bytes(arrived), broke_off=True)
        return outcome, response.status

    def _unanswered(self, error: Exception) -> Outcome:
        if cause := client.why_not_opened(error):
            wait = 0 if client.will_pass(error) else None
            return Outcome("failed", f"the target was not reached: {cause}", retry_after=wait)
        if isinstance(error, TimeoutError):
            return Outcome("unknown", f"no answer within {format_duration(self._timeout)}")
        return Outcome("unknown", "the connection ended without a valid answer")

    async def _read(self, response: aiohttp.ClientResponse, start: bytes) -> Outcome:
        if len(start) <= MAX_RESULT:
            result, reference = results.of_body(start, self._reference, self._secrets)
        else:
            rest = response.content.iter_any()
            result, reference = await results.of_stream(start, rest, self._secrets), None
        outcome = outcome_of(self._http, response, start)
        return replace(outcome, result=result, reference=reference)
