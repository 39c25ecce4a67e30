"""Turns a platform's JWT into the credential of the agent or app that the config names for it."""

import orjson
from joserfc import jws

from interlock._shared.text import one_line
from interlock.errors import Conflict, Unauthenticated
from interlock_core.egress import Egress
from interlock_core.models.credential import Credential
from interlock_core.store import Store
from interlock_core.store.identity import credentials, workloads
from interlock_gateway.identity.issuer import MALFORMED, Issuer, Verified

_TOKENS_REMEMBERED = 4096  # so that a signature is checked once, and not at every call


class Workloads:
    def __init__(self, store: Store) -> None:
        self._store, egress = store, Egress(store.config)
        self._issuers = {one.issuer: Issuer(one, egress) for one in store.config.identity.values()}
        self._verified: dict[str, tuple[Issuer, Verified]] = {}

    async def subject_of(self, token: str) -> tuple[str, str]:
        """The issuer that vouches for this token now, and its `sub`."""
        issuer, verified = self._verified.get(token) or (self._issuer_of(token), None)
        if verified is None or verified.keys is not await issuer.keys():
            verified = await issuer.verify(token, self._store.now())
            if len(self._verified) >= _TOKENS_REMEMBERED:
                self._verified.clear()
            self._verified[token] = (issuer, verified)
        if self._store.now() >= verified.expires_at:
            raise Unauthenticated("this JWT has expired")
        return issuer.settings.issuer, verified.subject

    def _issuer_of(self, token: str) -> Issuer:
        """On the token's own word, which only chooses the keys that it is checked against."""
        try:
            return self._issuers[orjson.loads(jws.extract_compact(token.encode()).payload)["iss"]]
        except MALFORMED:
            raise Unauthenticated("this is no JWT of an issuer that this gateway trusts") from None

    async def credential(self, name: tuple[str, str]) -> Credential:
        """`name` is as `subject_of` gives it."""
        issuer, subject = name
        store, settings = self._store, self._issuers[issuer].settings
        workload = settings.agents.get(subject) or settings.apps.get(subject)
        if workload is None:
            raise Unauthenticated(f"no agent or app has the subject '{one_line(subject, 200)}'")
        wanted = workloads.described(issuer, subject, workload)
        if known := await workloads.enrolled(store.database, wanted):
            return known
        try:
            # First by reading, so that a caller who is always refused takes no write lock.
            await credentials.refuse_other_kind(store.database, store.config, wanted)
            return await store.transact(workloads.enrol, wanted)
        except Conflict as error:
            raise Unauthenticated(str(error)) from None
