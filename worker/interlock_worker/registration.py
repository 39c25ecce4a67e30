"""Binds each step that workflows call to its activity, whose failures say nothing private."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from interlock_activities.approval import approval, progress_of
from interlock_activities.confirm import Confirm
from interlock_activities.execute import Execute
from interlock_activities.notify import Notify
from interlock_activities.policy_eval import PolicyEval
from interlock_activities.seal import seal
from interlock_core.faults import describe
from interlock_core.models.progress import Progress
from interlock_core.store import Store
from interlock_worker.arrivals import Arrivals
from interlock_worker.own_workflows import OwnWorkflows
from interlock_workflows.steps import NOTIFY, Gives, Own, Shared, Step, Takes

log = logging.getLogger(__name__)

Activity = Callable[..., Awaitable[Any]]

_TICK_SECONDS = 0.1


def shared_activities(store: Store, arrivals: Arrivals, execute: Execute) -> list[Activity]:
    return [
        _bind(Shared.policy_eval, arrivals.policy_eval),
        _bind(Shared.execute, partial(_ending_with_others, execute.execute)),
        _bind(Shared.seal, partial(_ending_with_others, partial(seal, store))),
    ]


async def _ending_with_others(work: Callable[[list[str]], Awaitable[None]], ids: list[str]) -> None:
    """Nobody waits for these steps, and those that end together wake their workflow only once."""
    await work(ids)
    until_next_tick = _TICK_SECONDS - time.monotonic() % _TICK_SECONDS
    await asyncio.sleep(until_next_tick)


def own_activities(
    store: Store,
    workflows: OwnWorkflows,
    judge: PolicyEval,
    execute: Execute,
    confirm: Confirm,
    notify: Notify,
) -> list[Activity]:
    async def policy_eval(ids: list[str]) -> None:
        for action in await store.actions(ids):
            await asyncio.shield(judge.start(action, action.id))

    async def for_one(
        work: Callable[[list[str]], Coroutine[Any, Any, None]], action_id: str
    ) -> Progress:
        """A worker that is stopping lets the workflow go to another. Work that began goes on."""
        if not activity.is_worker_shutdown():
            working = asyncio.create_task(work([action_id]))
            stopping = asyncio.create_task(activity.wait_for_worker_shutdown())
            workflows.in_a_step.add(action_id)
            try:
                await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
                if working.done():
                    working.result()
            finally:
                workflows.in_a_step.discard(action_id)
                working.cancel()
                stopping.cancel()
        return progress_of(store, await store.action(action_id))

    return [
        _bind(Own.approval, partial(approval, store)),
        _bind(Own.policy_eval, partial(for_one, policy_eval)),
        _bind(Own.execute, partial(for_one, execute.execute)),
        _bind(Own.confirm, partial(for_one, confirm.confirm)),
        _bind(Own.seal, partial(for_one, partial(seal, store))),
        _activity(NOTIFY, notify.notify),
    ]


def _bind(step: Step[Takes, Gives], function: Callable[[Takes], Awaitable[Gives]]) -> Activity:
    return _activity(step.name, function)


def _activity(name: str, function: Activity) -> Activity:
    @activity.defn(name=name)
    async def run(*arguments: Any) -> Any:
        try:
            return await function(*arguments)
        except Exception as error:
            # Temporal would put the exception's text in the history, and in the log.
            cause = describe(error)
        log.warning("%s will be tried again: %s", name, cause)
        raise ApplicationError(cause)

    return run
