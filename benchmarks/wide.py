"""Each kind of action through the HTTP API of `interlock dev`, on small and large inputs."""

import itertools
import time

import click
import orjson

from benchmarks.load import load, request, submission
from benchmarks.processes import cpu_seconds, until_idle
from benchmarks.refunds import (
    CALLERS,
    DENIED,
    NEEDS_APPROVAL,
    POLICY,
    refund_action,
    refunds,
    running,
)
from benchmarks.report import machine, print_table, progress
from tests.harness import eventually

_NEARLY_A_MIB = 2**20 - 1000
_FEW_CALLERS = 4

_FUNCTIONS = """
import interlock

@interlock.action("refund.plain")
def plain(order: str, amount: int, currency: str = "EUR") -> dict:
    return {"order": order}

@interlock.action("refund.coroutine", shared_loop=False)
async def coroutine(order: str, amount: int, currency: str = "EUR") -> dict:
    return {"order": order}

@interlock.action("refund.shared")
async def shared(order: str, amount: int, currency: str = "EUR") -> dict:
    return {"order": order}
"""
_MORE_RULES = """
deny contains "spent" if input.usage.hot > 1000000000

deny contains "over_total" if {
	input.action == "refund.checked"
	input.params.amount > input.facts.order.total
}
"""
_EACH_LINE = """
deny contains "dear" if {
	some line in input.params.note
	line.price > 1000
}
"""


def _config(target):
    url = f"{target.url}/refunds"
    fact = f'facts.order = {{ url = "{target.url}/orders/{{order}}", pick = ["total"] }}'
    budget = '[budgets.hot]\nactions = ["refund.budgeted"]\nsum = "amount"\nwindow = "24h"\n'
    actions = refund_action("refund.budgeted", url) + refund_action("refund.checked", url, fact)
    return f'{actions}{budget}per = "global"\n'


def _thousand_rules(condition):
    rules = (f'deny contains "rule_{n}" if {condition % n}' for n in range(995))
    return "\n\n".join([POLICY, *rules])


def _order_lines():
    lines = [{"sku": f"sku-{n:06}", "count": n % 7, "price": n % 90 / 2} for n in range(30_000)]
    return lines[: len(lines) * (_NEARLY_A_MIB - 2000) // len(orjson.dumps(lines))]


def _cases(token):
    """Label, requests, the status that they must get, and how many callers."""
    keys, small = itertools.count(), {"order": "1", "amount": 25}

    def keyed(_):
        return submission(token, "refund.issue", small, key=f"key-{next(keys)}")

    yield "Allowed, a handful of rules", refunds(token)
    yield "With an Idempotency-Key", keyed
    yield "1 kB of parameters", refunds(token, note="x" * 1000)
    yield "Denied by policy", refunds(token, DENIED), "denied"
    yield "Denied by the schema", refunds(token, "25"), "denied"
    yield "All on one budget", refunds(token, action="refund.budgeted")
    yield "One fact looked up", refunds(token, action="refund.checked")
    yield "Python function", refunds(token, action="refund.plain")
    yield "Python coroutine, `shared_loop=False`", refunds(token, action="refund.coroutine")
    yield "Python coroutine", refunds(token, action="refund.shared")
    for shape, note in (("one string", "x" * _NEARLY_A_MIB), ("small objects", _order_lines())):
        label = f"1 MiB of parameters, {shape}, {_FEW_CALLERS} callers"
        yield label, refunds(token, note=note), "executed", _FEW_CALLERS


def _row(project, target, seconds, label, requests, status="executed", callers=CALLERS):
    progress(label)
    lone = load(project.url, requests, callers=1, seconds=seconds / 3, warm_up=0.1).expect(status)
    before = cpu_seconds(but=target.pid)
    crowd = load(project.url, requests, callers=callers, seconds=seconds).expect(status)
    cpu = 1000 * (cpu_seconds(but=target.pid) - before) / len(crowd.answers)
    return [label, crowd.per_second, crowd.ms(99), lone.ms(50), cpu]


def _approval_rows(project, target, count):
    """The CPU figures include each action's own workflow, which no caller waits for."""
    progress("Approvals")
    agent, person, lone_count = project.agent(), project.person("finance"), count // 10
    params = {"order": "1", "amount": NEEDS_APPROVAL}
    asking = submission(agent.token, "refund.issue", params)

    def votes(run):
        def vote(number):
            asked = run.answers[number]
            body = {"decision": "approve", "params_hash": asked.params_hash}
            return request("POST", f"/v1/approvals/{asked.id}", person.token, body)

        return vote

    def with_cpu(requests):
        until_idle(but=target.pid)
        before = cpu_seconds(but=target.pid)
        run = load(project.url, requests, callers=CALLERS, count=count)
        until_idle(but=target.pid)
        return run, 1000 * (cpu_seconds(but=target.pid) - before) / count

    lone = load(project.url, asking, callers=1, count=lone_count).expect("pending_approval")
    crowd, cpu = with_cpu(asking)
    crowd.expect("pending_approval")
    yield ["Sent for approval", crowd.per_second, crowd.ms(99), lone.ms(50), cpu]

    def to_effect(asked, voted):
        """Milliseconds from each vote to its effect's arrival at the target."""
        voted.expect("running", "executed")
        ids, offset = {a.id for a in asked.answers}, time.time() - time.perf_counter()
        eventually(lambda: ids <= set(target.effects()), every=0.5)
        arrived = {effect.action_id: effect.at / 1000 - offset for effect in target.log()}
        voted.answers = [a._replace(seconds=arrived[a.id] - a.sent) for a in voted.answers]
        voted.ended = max(arrived[action_id] for action_id in ids)
        return voted

    def one_by_one(number):
        time.sleep(0.05)  # the last vote's effect is not waited for, so give it time
        return votes(lone)(number)

    alone = to_effect(lone, load(project.url, one_by_one, callers=1, count=lone_count))
    voted, cpu = with_cpu(votes(crowd))
    voted = to_effect(crowd, voted)
    yield ["Approved, from vote to effect", voted.per_second, voted.ms(99), alone.ms(50), cpu]


@click.command()
@click.option("--seconds", default=2.0, type=click.FloatRange(0.1), help="Of each timed run.")
@click.option("--quick", is_flag=True, help="Short, to see that it works.")
def main(seconds, quick):
    """Times each kind of action."""
    seconds = 0.3 if quick else seconds
    module = {"gateway": 'modules = ["functions"]', "files": {"functions.py": _FUNCTIONS}}
    with running(_config, POLICY + _MORE_RULES, **module) as (project, target):
        token = project.agent().token
        load(project.url, refunds(token), callers=CALLERS, seconds=seconds / 2)
        rows = [_row(project, target, seconds, *case) for case in _cases(token)]
        rows += _approval_rows(project, target, 30 if quick else 400)
    for label, condition in (
        ("1,000 rules that OPA can index", 'input.params.order == "%d"'),
        ("1,000 rules that all run", 'startswith(input.params.order, "%d-")'),
    ):
        with running(policy=_thousand_rules(condition)) as (project, target):
            rows.append(_row(project, target, seconds, label, refunds(project.agent().token)))
    with running(policy=POLICY + _EACH_LINE) as (project, target):
        label = f"1 MiB of small objects that a rule reads one by one, {_FEW_CALLERS} callers"
        requests = refunds(project.agent().token, note=_order_lines())
        rows.append(_row(project, target, seconds, label, requests, callers=_FEW_CALLERS))
    crowded = [f"Actions/s, {CALLERS} callers", "p99, ms"]
    print_table(["Action", *crowded, "p50 with one caller, ms", "CPU for each action, ms"], rows)
    print(f"On {machine()}.")


if __name__ == "__main__":
    main()
