"""Stores new actions. Once this commits, the action is acknowledged and will reach a record."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from interlock.errors import Conflict, Unauthenticated
from interlock_core.evidence.traces import first_trace
from interlock_core.lifecycle.judging import deny
from interlock_core.lifecycle.sealing import seal
from interlock_core.lifecycle.standing import halt_denial
from interlock_core.models.action import Action
from interlock_core.models.credential import folded
from interlock_core.models.outcome import Content
from interlock_core.models.verdict import Verdict
from interlock_core.store import Transaction
from interlock_core.store.actions import idempotency
from interlock_core.store.evidence import ledger
from interlock_core.store.tasks import tasks


class Window(NamedTuple):
    """When a key is free again, once its action has ended."""

    lasts: int
    ends_on_delivery: bool


class Arrival(Struct, frozen=True):
    action: Action
    originals: list[Content]
    idempotency_key: str | None = None
    request_hash: str | None = None
    window: Window | None = None  # without one, the key names its action for good
    refusal: Exception | None = None  # a limit that only a repeat of a known request gets past

    @property
    def scoped_key(self) -> idempotency.ScopedKey:
        return folded(self.action.agent.holder), self.idempotency_key


async def admit(tx: Transaction, arrivals: list[Arrival]) -> list[Action | Exception]:
    """Answers each arrival with its own action, or with the one that its key already names."""
    # A commit without the lock checks by itself that the key of each action that it adds is new.
    in_doubt = (each.scoped_key for each in arrivals if tx.is_locked or each.refusal)
    known = await idempotency.find(tx.sql, in_doubt)
    # A gateway goes on trusting a token for a moment, and closing must leave nothing behind.
    their_tasks = await tasks.read(tx.sql, {t for each in arrivals if (t := each.action.task_id)})
    answers: list[Action | Exception] = []
    halted: dict[str, Verdict] = {}
    for arrival in arrivals:
        action, key = arrival.action, arrival.idempotency_key
        earlier = known.get(arrival.scoped_key)
        if action.task_id and their_tasks[action.task_id].status(tx.now) != "open":
            answers.append(Unauthenticated(tasks.HAS_ENDED))
        elif earlier and not _has_lapsed(earlier, arrival.window, tx.now):
            same = earlier.request_hash == arrival.request_hash
            answers.append(earlier.action if same else _reused(earlier.action))
        elif arrival.refusal:
            answers.append(arrival.refusal)
        else:
            if earlier:
                await idempotency.free(tx, earlier.action.id)
            if key:
                known[arrival.scoped_key] = idempotency.Earlier(action, arrival.request_hash)
            if denial := halt_denial(tx, action):
                halted[action.id] = denial
                action = replace(action, events=[], provisional=False)
            else:
                for content in arrival.originals:
                    tx.keep(action.id, content)
            tx.add(action, key, arrival.request_hash)
            answers.append(action)
    if not halted:
        return answers
    sealed = await _deny_on_arrival(tx, halted)
    return [sealed.get(each.id, each) if isinstance(each, Action) else each for each in answers]


async def _deny_on_arrival(tx: Transaction, denials: dict[str, Verdict]) -> dict[str, Action]:
    """No worker, policy or person hears of these. Only their records are kept."""
    await tx.flush()
    tx.work = [action_id for action_id in tx.work if action_id not in denials]
    actions = await tx.actions(denials)
    for action in actions.values():
        deny(tx, action, denial := denials[action.id])
        trace = first_trace(action, denial, tx.now, tx.config.evidence)
        action.trace = ledger.add_trace(tx, action, trace)
    await seal(tx, actions.values())
    return actions


def _has_lapsed(earlier: idempotency.Earlier, window: Window | None, now: int) -> bool:
    action = earlier.action
    if window is None or not action.is_final or not action.ending:
        return False
    return (
        action.status == "denied"  # it did nothing, and policy may have changed
        or (window.ends_on_delivery and earlier.is_delivered)
        or abs(now - action.ending.at) > window.lasts  # the clock may have been set back
    )


def _reused(earlier: Action) -> Conflict:
    return Conflict(f"this Idempotency-Key was used for a different request ({earlier.id})")
