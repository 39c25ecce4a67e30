"""The last lines that a running action printed.

They are kept encrypted among its originals, where erasure finds them, and go when it is sealed.
"""

from interlock_core.models.action import Action
from interlock_core.models.outcome import Content
from interlock_core.store import statements
from interlock_core.store.privacy import originals
from interlock_core.store.store import Store
from interlock_core.store.transaction import Transaction

_NAME = "progress"  # in place of a fingerprint
_SIZE = 2048  # always, so that SQLite overwrites the row in place and leaves no stale copy
_OVERWRITE = "UPDATE originals SET body = ? WHERE action_id = ? AND fingerprint = ?"


async def put(tx: Transaction, action_id: str, text: str) -> None:
    action = await tx.action(action_id)
    if action.stage == "claimed" and action.claim:
        content = Content(text.encode()[-_SIZE:].ljust(_SIZE), _NAME)
        body = tx.vault.encrypt_original(action_id, content)
        tx.defer(statements.ADD_ORIGINAL, action_id, _NAME, body)
        tx.defer(_OVERWRITE, body, action_id, _NAME)
        action.claim.has_progress = True
        tx.save(action)


def drop(tx: Transaction, action: Action) -> None:
    if action.claim and action.claim.has_progress:
        originals.destroy(tx, action.id, _NAME)
        action.claim.has_progress = False


async def of(store: Store, action: Action) -> str | None:
    if not (action.claim and action.claim.has_progress):
        return None
    found = await store.originals([action.id], [_NAME])
    return found.get((action.id, _NAME), b"").decode(errors="ignore").rstrip() or None
