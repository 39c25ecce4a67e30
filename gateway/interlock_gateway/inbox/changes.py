"""What changed between one verdict on an action and the next, and from what."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import orjson

from interlock._shared.jsonio import json_of
from interlock._shared.text import shortened
from interlock_core.approvals.wording import CHANGES
from interlock_core.models.action import Action, Evaluation
from interlock_core.models.outcome import Originals
from interlock_core.store import Store

_MOST_SHOWN = 20
_ABSENT = object()


class Difference(NamedTuple):
    path: str
    before: str
    after: str


class Change(NamedTuple):
    at: int
    what: str
    differences: list[Difference]
    has_more: bool


async def changes_to(store: Store, action: Action) -> list[Change]:
    """Newest first. For those who may see the facts."""
    judged = (each for each in action.evaluations if each.asked_policy)
    steps = [
        (a, b) for a, b in pairwise(judged) if (a.definition, a.facts) != (b.definition, b.facts)
    ]
    originals = await store.originals([action.id]) if steps or action.is_amended else {}

    def facts(evaluation: Evaluation) -> dict[str, Any]:
        return {
            fact.name: orjson.loads(json_of(content, fact.is_text))
            for fact in evaluation.facts
            if (content := originals.get((action.id, fact.fingerprint))) is not None
        }

    found = list(_amendments(action, originals))
    for before, after in reversed(steps):
        what = CHANGES["facts" if before.definition == after.definition else "definition"]
        found.append(_change(after.at, what, facts(before), facts(after)))
    return sorted(found, key=lambda change: -change.at)


def _amendments(action: Action, originals: Originals) -> Iterator[Change]:
    votes = action.amending_votes
    hashes = [*(vote.amendment.replaced for vote in votes if vote.amendment), action.params_hash]
    versions = (orjson.loads(originals.get((action.id, each), b"{}")) for each in hashes)
    for vote, (before, after) in zip(votes, pairwise(versions), strict=True):
        yield _change(vote.at, "an approver changed the agent's request", before, after)


def _change(at: int, what: str, before: Any, after: Any) -> Change:
    listed = list(islice(_differences(before, after, ()), _MOST_SHOWN + 1))
    return Change(at, what, listed[:_MOST_SHOWN], len(listed) > _MOST_SHOWN)


def _differences(before: Any, after: Any, path: tuple[str, ...]) -> Iterator[Difference]:
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before, 1)), dict(enumerate(after, 1))
    if isinstance(before, dict) and isinstance(after, dict):
        for name in {**before, **after}:
            pair = before.get(name, _ABSENT), after.get(name, _ABSENT)
            yield from _differences(*pair, (*path, str(name)))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Difference(".".join(path), _written(before), _written(after))


def _written(value: Any) -> str:
    return "absent" if value is _ABSENT else shortened(orjson.dumps(value).decode(), 300)
