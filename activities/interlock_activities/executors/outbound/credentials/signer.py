"""Readies a request to leave: its token or signature, its TLS and its proxy."""

import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

from msgspec import Struct

from interlock.errors import SetupError
from interlock.lending import Credentials
from interlock_activities.executors.outbound.credentials.grants import Grant, NotGranted, Renewal
from interlock_activities.executors.outbound.credentials.sharing import SharedTokens
from interlock_activities.executors.outbound.request import Request
from interlock_activities.executors.redaction import Secrets
from interlock_core.config import Config
from interlock_core.egress import Egress
from interlock_core.models.outcome import Outcome


class Signed(Struct, frozen=True):
    request: Request
    tls: ssl.SSLContext | None
    grant: Grant | None
    was_held: bool  # the grant is older than this request, so it may have been revoked since


class RequestSigner:
    """For one `[credentials.NAME]`. With no name, it adds only what `[egress]` says."""

    def __init__(
        self, config: Config, name: str | None, secrets: Secrets, tokens: SharedTokens | None
    ) -> None:
        self._name, self._secrets, self._tokens = name, secrets, tokens
        self.egress = Egress(config, name)
        self._has_own_proxy = bool(name and config.credentials[name].proxy)
        if self.egress.proxy:
            secrets.remember_written(str(self.egress.proxy), {})
        try:
            fetch = self._provider(config, name) if name else None
        except SetupError as error:
            raise config.error_at(("credentials", name or ""), str(error)) from None
        self._renewal = fetch and Renewal(partial(self._fetch_and_share, fetch))

    async def _fetch_and_share(self, fetch: Callable[[], Awaitable[Grant]]) -> Grant:
        grant = await fetch()
        if self._tokens and self._name:
            await self._tokens.share(self._name, grant)
        return grant

    def _provider(self, config: Config, name: str) -> Callable[[], Awaitable[Grant]] | None:
        # Each library is slow to import, and most configs need neither.
        if oauth2 := config.credentials[name].oauth2:
            from interlock_activities.executors.outbound.credentials.oauth2 import TokenEndpoint

            return TokenEndpoint(oauth2, self.egress, self._secrets).fetch
        if aws := config.credentials[name].aws:
            if find_spec("botocore") is None:
                raise SetupError("`aws` needs an extra: pip install 'interlock[aws]'")
            from interlock_activities.executors.outbound.credentials.aws import KeySource

            return KeySource(aws, self._secrets).fetch
        return None

    async def sign(self, request: Request) -> Signed:
        held = self._renewal.held if self._renewal else None
        tls, grant = await self._obtain()
        if grant:
            request = request._replace(headers=request.headers | grant.sign(request))
        return Signed(request, tls, grant, grant is held)

    async def afresh(self, request: Request, signed: Signed, status: int) -> Signed | None:
        """The request with a new grant, if an old one was refused. A 401 has had no effect."""
        if status == 401 and signed.grant and signed.was_held:
            with suppress(NotGranted):  # the 401 stands
                again = await self.sign(request)
                if again.grant and again.grant.secrets() != signed.grant.secrets():
                    return again
        return None

    def answered(self, signed: Signed, status: int) -> None:
        """Call it before the answer is read, however many grants have come since this one."""
        if signed.grant and self._renewal:
            self._remember(signed.grant.secrets(signed.request))
            if status == 401:
                self._renewal.discard(signed.grant)

    async def lend(self) -> Credentials:
        tls, grant = await self._obtain()
        lent = Credentials(tls, str(self.egress.proxy) if self._has_own_proxy else None)
        if grant:
            grant.lend(lent)
        return lent

    async def _obtain(self) -> tuple[ssl.SSLContext | None, Grant | None]:
        try:
            tls, grant = self.egress.tls(), await self._renewal.current() if self._renewal else None
        except (NotGranted, SetupError) as error:
            will_pass = not isinstance(error, NotGranted) or error.will_pass
            cause = f"no credentials for '{self._name}': {error}" if self._name else str(error)
            raise NotGranted(cause, will_pass=will_pass) from None
        if grant:
            self._remember(grant.secrets())
        return tls, grant

    def _remember(self, values: list[str]) -> None:
        for place, value in enumerate(values):
            if value:
                self._secrets.remember(f"credentials {self._name} {place}", value)


def not_sent(refusal: NotGranted) -> Outcome:
    wait = 0 if refusal.will_pass else None
    return Outcome("failed", f"nothing was sent: {refusal}", retry_after=wait)
