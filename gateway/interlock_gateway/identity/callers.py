"""Authenticates a bearer token of any kind, and remembers the answer for a moment."""

from functools import partial

from interlock.errors import Unauthenticated
from interlock_core.clock import rfc3339
from interlock_core.models.credential import Credential
from interlock_core.store import Store
from interlock_core.store.identity import credentials
from interlock_core.store.rows import read_credentials
from interlock_core.store.tasks import tasks
from interlock_gateway.remembered import Remembered


class Callers:
    def __init__(self, store: Store) -> None:
        self._store, seconds = store, credentials.REMEMBERED_SECONDS
        self._keys = Remembered(partial(credentials.by_token, store.database), seconds)
        self._tasks = Remembered(partial(tasks.signed_in, store.database), seconds)
        self._ids = Remembered(self._read_by_id, seconds)
        self._workloads = None
        if store.config.identity:
            from interlock_gateway.identity.workloads import Workloads  # slow to import

            self._workloads = Workloads(store)
            self._subjects = Remembered(self._workloads.credential, seconds)

    async def by_token(self, token: str) -> Credential:
        if self._workloads and "." in token:  # no key or task's token has one
            return self._standing(await self._subjects.get(await self._workloads.subject_of(token)))
        known = self._tasks if token.startswith(tasks.TOKEN_PREFIX) else self._keys
        return self._standing(await known.get(token))

    async def by_id(self, credential_id: str) -> Credential:
        """For a session that has already proved who it is."""
        return self._standing(await self._ids.get(credential_id))

    async def _read_by_id(self, credential_id: str) -> Credential | None:
        return (await read_credentials(self._store.database, [credential_id])).get(credential_id)

    def forget_tasks(self) -> None:
        """So that a task which this gateway has closed is refused at once."""
        self._tasks.forget()

    def _standing(self, caller: Credential | None) -> Credential:
        if caller is None or caller.revoked_at:
            raise Unauthenticated("this key was revoked" if caller else "this key is not known")
        if caller.task and self._store.now() >= caller.task.expires_at:
            raise Unauthenticated(tasks.HAS_ENDED)
        if caller.expires_at and self._store.now() >= caller.expires_at:
            raise Unauthenticated(f"this key expired at {rfc3339(caller.expires_at)}")
        return caller
