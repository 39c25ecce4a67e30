"""The `seal` activity, for actions that end with no answer from a target."""

from interlock.lifecycle.sealing import seal_ended
from interlock.store import Store


class Seal:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def seal(self, ids: list[str]) -> None:
        await self._store.write(seal_ended, ids)
