"""What a task allows, and its end."""

from interlock_core.config import Config
from interlock_core.lifecycle.sealing import cancel_all
from interlock_core.models.act import Act
from interlock_core.models.action import Action
from interlock_core.models.credential import Credential
from interlock_core.models.task import Task
from interlock_core.store import Transaction
from interlock_core.store.actions import grants
from interlock_core.store.evidence import ledger
from interlock_core.store.tasks import tasks


def task_refusal(action: Action, config: Config) -> tuple[str, str] | None:
    """A rule and a reason, if the action's task, or its lack of one, rules it out."""
    if not action.agent.may_ask_for(action.name):
        return "outside_task", "this action is not among those of its task"
    if not action.task_id:
        for name, budget in config.budgets.items():
            if budget.per == "task" and action.name in budget.actions:
                return "outside_task", f"the budget '{name}' is per task, and this is in no task"
    return None


async def close(tx: Transaction, task_id: str, by: Credential) -> Task:
    """Ends the token, and cancels the actions that have not been dispatched, even after expiry."""
    task = await tasks.one(tx.sql, task_id)
    if task.closed_at:
        return task
    actions = await tx.actions(await tasks.unfinished_actions(tx.sql, task_id))
    waiting = [action for action in actions.values() if not (action.claim or action.ending)]
    await cancel_all(tx, waiting, by, f"its task was closed by {by.holder}")
    await grants.end_those_of_task(tx, task_id)
    task.closed_at = tx.now
    await tasks.save(tx, task)
    await tasks.forget_soon(tx, task_id)
    details = {"cancelled": len(waiting)}
    await ledger.record_act(tx, Act("task.close", tasks.subject_of(task_id), details, by))
    return task
