"""Plain ALLOWs on their way from `policy_eval` to `execute`, which commits each with its claim.

Nothing rests on one until then. If it is lost, the action is still unjudged, and is judged again.
"""

import asyncio
from typing import NamedTuple

from interlock_core.lifecycle.judging import Judgement, VerdictBatch
from interlock_core.models.action import LARGE
from interlock_core.models.outcome import Originals

_KEPT_SECONDS = 10  # in case their workflow is terminated


class Allowed(NamedTuple):
    verdicts: list[VerdictBatch]
    params: Originals


def is_plain(judgement: Judgement) -> bool:
    """A new action's ALLOW. Any trouble at its claim changes the action, so that is not new."""
    return (
        judgement.seen.is_new
        and judgement.evaluation.verdict.result == "ALLOW"
        and not judgement.charges
        and all(len(each.data) <= LARGE for each in judgement.originals)
    )


class Unrecorded:
    def __init__(self) -> None:
        self._held: dict[str, tuple[VerdictBatch, bytes]] = {}

    def __len__(self) -> int:
        return len(self._held)

    def hold(self, allowed: list[tuple[VerdictBatch, bytes]]) -> None:
        """Takes each action's verdict, as a batch of one, with the parameters that it allows."""
        held = {verdict.judgements[0].seen.id: (verdict, params) for verdict, params in allowed}
        self._held |= held
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self.take, list(held))

    def take(self, ids: list[str]) -> Allowed:
        taken = Allowed([], {})
        for verdict, params in (self._held.pop(each) for each in ids if each in self._held):
            seen = verdict.judgements[0].seen
            taken.verdicts.append(verdict)
            taken.params[seen.id, seen.params_hash] = params
        return taken
