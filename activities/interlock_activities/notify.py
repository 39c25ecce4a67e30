"""The `notify` activity: one notice, to one channel. Temporal retries it."""

from interlock.lifecycle.voting import mark_told
from interlock.models.action import Action
from interlock.notices import Notice, untold
from interlock.store import Store


class Notify:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def notify(self, action_id: str, key: str) -> None:
        store = self._store
        for action in await store.actions([action_id]):
            if action.stage == "waiting" and action.approval:
                for notice in untold(action.approval, store.config.notify, store.now()):
                    if notice.key == key:
                        await self._deliver(notice, action)
                        await store.transact(mark_told, action_id, key)

    async def _deliver(self, notice: Notice, action: Action) -> None:
        raise NotImplementedError

    async def close(self) -> None:
        pass
