"""The workflow that actions share if they need not wait, as commits share an fsync."""

import asyncio

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from interlock_workflows.steps import Shared


# It holds nothing that the store does not, so any fault may simply fail it.
@workflow.defn(failure_exception_types=[Exception])
class SharedWorkflow:
    """A worker starts this ahead of need. It takes actions until the next one has its turn."""

    @workflow.run
    async def run(self) -> None:
        under_way, faults = [], []
        while True:
            verdicts = await Shared.policy_eval(None)
            if verdicts.allowed:
                under_way.append(Shared.execute(verdicts.allowed))
            if verdicts.denied:
                under_way.append(Shared.seal(verdicts.denied))
            faults += verdicts.faults
            if not verdicts.more_to_come:
                break

        # One step's failure must not cut the others short.
        for failure in await asyncio.gather(*under_way, return_exceptions=True):
            if failure:
                raise failure
        if faults:
            raise ApplicationError(f"policy_eval failed for {len(faults)}, first {faults[0]}")
