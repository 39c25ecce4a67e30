"""Runs a worker: entering means that it is ready, and leaving drains it."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from temporalio.client import Client
from temporalio.service import RPCError

from interlock.errors import SetupError, Unavailable
from interlock_activities.confirm import Confirm
from interlock_activities.execute import Execute
from interlock_activities.executors.registry import Registry
from interlock_activities.notify import Notify
from interlock_activities.policy_eval import PolicyEval
from interlock_activities.verdicts.live_policy import LivePolicy
from interlock_core import background, egress
from interlock_core.clock import SECOND
from interlock_core.config import Config
from interlock_core.store import Store
from interlock_core.store.control import roster
from interlock_worker.arrivals import Arrivals
from interlock_worker.dispatch import Dispatch
from interlock_worker.live.publishing import Publisher
from interlock_worker.live.shadowing import Shadowing
from interlock_worker.own_workflows import OwnWorkflows
from interlock_worker.pacing import Pacing
from interlock_worker.polling import Polling
from interlock_worker.registration import own_activities, shared_activities
from interlock_worker.upkeep import Upkeep
from interlock_workflows.own import OwnWorkflow
from interlock_workflows.shared import SharedWorkflow

log = logging.getLogger(__name__)

_START_SECONDS = 30
_HAND_OVER_SECONDS = 30
_URGENT_CALLS = 64  # to Temporal, at once; each lasts as long as its steps, up to a second


@asynccontextmanager
async def running_worker(
    config: Config, store: Store, connecting: Awaitable[Client], *, insists: bool = False
) -> AsyncIterator[None]:
    """One that `insists` puts its policy and catalogue live even if they have been replaced."""
    async with AsyncExitStack() as stack:
        connection = asyncio.ensure_future(connecting)
        stack.callback(connection.cancel)
        stack.enter_context(egress.exported(config))
        registry = await Registry.open(config, store)
        stack.push_async_callback(registry.close)
        notify = Notify(store)
        stack.push_async_callback(notify.close)
        following = await _following_the_ledger(stack, store)
        policy, shadowing = LivePolicy(store, registry), Shadowing(store)
        stack.push_async_callback(lambda: asyncio.gather(policy.close(), shadowing.close()))
        worker_id = f"worker-{secrets.token_hex(6)}"
        publisher = Publisher(worker_id, store, registry, policy, insists)
        await publisher.prepare()
        client = await connection

        starting = await stack.enter_async_context(AsyncExitStack())
        await publisher.start()
        await _keep_running(starting, (publisher.report_starting, 1))
        await publisher.keep_live()
        judge = PolicyEval(store, registry, policy)
        execute = Execute(store, registry, judge.unrecorded)

        common_queue = config.temporal.task_queue
        private_queue = f"{common_queue}-{worker_id}"
        own_workflows = OwnWorkflows(client, common_queue, store)
        pacing = Pacing(lambda: len(judge.running) + execute.under_way())
        arrivals = Arrivals(client, private_queue, judge, own_workflows, pacing)
        dispatch = Dispatch(store, arrivals, own_workflows)
        shared_polling = Polling(
            client, private_queue, SharedWorkflow, shared_activities(store, arrivals, execute)
        )
        own_polling = Polling(
            client,
            common_queue,
            OwnWorkflow,
            own_activities(store, own_workflows, judge, execute, Confirm(store, registry), notify),
        )
        stack.push_async_callback(lambda: asyncio.gather(shared_polling.stop(), own_polling.stop()))
        stack.callback(arrivals.end_turn)
        await _first_workflow(arrivals)

        upkeep = Upkeep(store, client, publisher, policy, dispatch, arrivals, own_polling)
        store.roster.own_id, store.wakeups.on_work = worker_id, dispatch.put
        await starting.aclose()
        await upkeep.report_in()
        await _keep_running(
            stack,  # to the end of a drain
            (arrivals.start_shared_workflow, 0),
            (own_workflows.unhurried.call_temporal, 0),
            *[(own_workflows.urgent.call_temporal, 0)] * _URGENT_CALLS,
            (judge.keep_from_sweep, config.worker.overdue_after / SECOND / 4),
            (execute.keep_leases, 0),
        )

        def has_work_to_start() -> bool:
            taken_on = dispatch.backlog or judge.running or own_workflows.urgent.pending
            return bool(taken_on) and not arrivals.cannot_start

        try:
            async with AsyncExitStack() as taking_work:
                await _keep_running(
                    taking_work,
                    (upkeep.report_in, 1),
                    (upkeep.recovery_sweep, 0.02),
                    (upkeep.wake_untold, 600),
                    (upkeep.forget_erased_spending, 60),
                    (upkeep.forget_ended_tasks, 2),
                    (publisher.keep_live, 1),
                    (publisher.folder.reload, 0.5),
                    (shadowing.judge_in_shadow, 0.5),
                    *[(duty, 0.25) for duty in following],
                )
                yield
        finally:
            own_polling.want(False)
            await _stop_taking_work(store, worker_id, has_work_to_start)
            arrivals.end_turn()
            while execute.running:  # each action's own timeout bounds this
                log.info("waiting for the actions under way; a second signal abandons them")
                await asyncio.wait(execute.running)


async def _following_the_ledger(stack: AsyncExitStack, store: Store) -> list[background.Duty]:
    """Each is imported only if the config asks for it."""
    duties: list[background.Duty] = []
    for name, channel in store.config.notify.items():
        if "action.finished" in channel.events:
            from interlock_activities.channels.announcing import Announcer

            announcer = Announcer(store, name)
            stack.push_async_callback(announcer.channel.close)
            await announcer.start()
            duties.append(announcer.announce_endings)
    for name in store.config.sinks:
        from interlock_worker.custody.sending import Sender

        sender = Sender(store, name)
        stack.push_async_callback(sender.receiver.close)
        await sender.start()
        duties.append(sender.send_to_sink)
    if settings := store.config.timestamps:
        from interlock_worker.custody.stamping import Stamper

        duties.append(Stamper(store, settings).stamp_checkpoint)
    return duties


async def _keep_running(stack: AsyncExitStack, *duties: tuple[background.Duty, float]) -> None:
    for duty, seconds in duties:
        await stack.enter_async_context(background.running(duty, every=seconds))


async def _first_workflow(arrivals: Arrivals) -> None:
    deadline = asyncio.get_running_loop().time() + _START_SECONDS
    while True:
        try:
            return await arrivals.start_shared_workflow()
        except (RPCError, TimeoutError) as error:
            if asyncio.get_running_loop().time() > deadline:
                cause = str(error) or "it was not picked up"
                raise SetupError(f"Temporal would not run a workflow: {cause}") from None
        await asyncio.sleep(0.1)


async def _stop_taking_work(store: Store, worker_id: str, is_busy: Callable[[], bool]) -> None:
    with suppress(Unavailable):
        await store.transact(roster.sign_off, worker_id)
    quiet = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(_HAND_OVER_SECONDS):
            # Long enough for gateways to notice, and to span the gap between two steps.
            while quiet < 15:
                quiet = 0 if is_busy() else quiet + 1
                await asyncio.sleep(0.02)
    store.roster.own_id = store.wakeups.on_work = None
