"""Word of changes for open pages. A page fetches itself again when its version moves."""

import asyncio
import secrets
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from interlock._shared.jsonio import fingerprint
from interlock_core.models.action import Action
from interlock_core.store import Store
from interlock_core.store.actions import grants
from interlock_core.store.state import Halt
from interlock_gateway.inbox.sessions import Visitor

_queue_versions: WeakKeyDictionary[asyncio.Event, str] = WeakKeyDictionary()


class Listing(NamedTuple):
    """A list whose rows come and go, as it was before a page read it."""

    name: str = ""
    version: str = ""


async def listing(store: Store, name: str) -> Listing:
    if name == "reusable":
        return Listing(name, fingerprint(await grants.uses_in_force(store.database, store.now())))
    if name == "queue":
        # Each change replaces the event. Another gateway's version differs, which costs a fetch.
        changed = store.wakeups.queue_changed
        return Listing(name, _queue_versions.setdefault(changed, secrets.token_hex(8)))
    return Listing()


def version(
    visitor: Visitor, halts: list[Halt], listed: Listing, actions: Iterable[tuple[Action, bool]]
) -> str:
    """Each action comes with whether it still has its originals, since erasure leaves it as is."""
    return fingerprint(
        [
            [visitor.csrf, *visitor.person.roles, listed.version],
            [[str(halt), halt.at] for halt in halts],
            sorted([action.id, action.version, is_kept] for action, is_kept in actions),
        ]
    )
