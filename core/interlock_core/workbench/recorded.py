"""An input that policy once saw, with the verdict that it gave: from the store or from a file."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import IO, Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from interlock._shared.jsonio import json_of
from interlock.errors import InvalidInput
from interlock_core.models.action import Action
from interlock_core.models.outcome import Originals
from interlock_core.models.task import Provenance
from interlock_core.models.verdict import Verdict
from interlock_core.policy.inputs import encode, policy_input
from interlock_core.store import Store
from interlock_core.store.actions.history import action_pages
from interlock_core.store.actions.search import Filters

T = TypeVar("T")

BATCH = 250
_BATCH_BYTES = 4 * 1024 * 1024


class Recorded(Struct):
    """One line of `interlock policy inputs`."""

    id: str
    action: str
    verdict: Verdict
    input: Raw  # never parsed here, so numbers keep their digits


class Skipped(Struct):
    """Stands for an action that cannot be replayed."""

    id: str
    skipped: str  # "erased", or "unjudged" if policy never gave it a verdict


Entry = Recorded | Skipped


def batches_of(entries: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Bounded by count and by bytes, since one request may be a megabyte."""
    batch, held = [], 0
    for entry in entries:
        batch.append(entry)
        held += size(entry)
        if len(batch) == BATCH or held > _BATCH_BYTES:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


async def from_store(store: Store, filters: Filters) -> AsyncIterator[list[Entry]]:
    async for page in action_pages(store.database, filters, BATCH):
        for actions in batches_of(page, lambda action: action.size):
            yield await first_inputs(store, actions)


async def first_inputs(store: Store, actions: list[Action]) -> list[Entry]:
    wanted = [fingerprint for action in actions for fingerprint in _fingerprints(action)]
    originals = await store.originals([action.id for action in actions], wanted)
    return [_first_input(action, originals) for action in actions]


def _fingerprints(action: Action) -> list[str]:
    seen = [
        (one.usage, one.provenance, *(fact.fingerprint for fact in one.facts))
        for one in action.evaluations[:1]
    ]
    return list(filter(None, (action.asked_hash, action.context_hash, *(seen and seen[0]))))


def _first_input(action: Action, originals: Originals) -> Entry:
    first = action.evaluations[0] if action.evaluations else None
    if first is None or not first.asked_policy or first.verdict.is_outage:
        return Skipped(action.id, "unjudged")
    try:
        held = {name: originals[action.id, name] for name in _fingerprints(action)}
    except KeyError:
        return Skipped(action.id, "erased")
    facts = {fact.name: Raw(json_of(held[fact.fingerprint], fact.is_text)) for fact in first.facts}
    usage: Any = Raw(held[first.usage]) if first.usage else {}
    context = action.context_hash and Raw(
        json_of(held[action.context_hash], action.context_is_text)
    )
    provenance = msgspec.json.decode(held.get(first.provenance or "", b"{}"), type=Provenance)
    seen = policy_input(
        action, Raw(held[action.asked_hash]), context, facts, usage, first.at, provenance
    )
    return Recorded(action.id, action.name, first.verdict, Raw(encode(seen)))


async def from_file(file: IO[bytes]) -> AsyncIterator[list[Entry]]:
    lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
    for batch in batches_of(lines, lambda numbered: len(numbered[1])):
        yield [_entry(file.name, *numbered) for numbered in batch]


_decode_recorded = msgspec.json.Decoder(Recorded).decode


def _entry(name: str, number: int, line: bytes) -> Entry:
    try:
        text = line.decode("utf-8-sig")
        try:
            return _decode_recorded(text)
        except msgspec.ValidationError:
            return msgspec.json.decode(text, type=Skipped)
    except (ValueError, RecursionError, msgspec.DecodeError):
        problem = "this is not a UTF-8 line as `interlock policy inputs` writes them"
        raise InvalidInput(f"{name}:{number}: {problem}") from None
