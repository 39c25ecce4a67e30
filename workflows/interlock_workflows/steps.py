"""The activities, as workflows call them. The worker binds each to a function of the same type."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy

from interlock_core.models.progress import Progress, Verdicts

Takes = TypeVar("Takes")
Gives = TypeVar("Gives")

_LONGEST_STEP = timedelta(hours=24)  # an action's own timeout is what bounds it
_RETRIES = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_attempts=4)
_NOTIFY_RETRIES = RetryPolicy(maximum_interval=timedelta(minutes=10))
NOTIFY = "notify"


@dataclass(frozen=True)
class Step(Generic[Takes, Gives]):
    """A local activity. If it keeps failing, so does its workflow, and the sweep starts another."""

    name: str
    gives: type[Gives]

    def __call__(self, argument: Takes) -> workflow.ActivityHandle[Gives]:
        """Starts it at once."""
        return workflow.start_local_activity(
            self.name,
            argument,
            result_type=self.gives,
            start_to_close_timeout=_LONGEST_STEP,
            retry_policy=_RETRIES,
        )


class Shared:
    """Steps for many actions at once. `policy_eval` takes whichever arrive next."""

    policy_eval = Step[None, Verdicts]("policy_eval", Verdicts)
    execute = Step[list[str], None]("execute", type(None))
    seal = Step[list[str], None]("seal", type(None))


class Own:
    """Steps for one action, given by its id."""

    approval = Step[str, Progress]("approval", Progress)
    policy_eval = Step[str, Progress]("policy_eval", Progress)
    execute = Step[str, Progress]("execute", Progress)
    confirm = Step[str, Progress]("confirm", Progress)
    seal = Step[str, Progress]("seal", Progress)


async def notify(action_id: str, notice: str) -> None:
    """An ordinary activity, so that Temporal retries it for as long as the action waits."""
    await workflow.execute_activity(
        NOTIFY,
        args=[action_id, notice],
        start_to_close_timeout=timedelta(minutes=1),
        retry_policy=_NOTIFY_RETRIES,
    )
