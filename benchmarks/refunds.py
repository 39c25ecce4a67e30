"""The project that is measured: refunds through `interlock dev`, with every default unchanged."""

import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from benchmarks.load import submission
from benchmarks.target import Target
from tests.harness import Project

POLICY = """package policies.refunds

refund if startswith(input.action, "refund.")

allow contains "small" if {
	refund
	input.params.amount > 0
	input.params.amount <= 100
}

require_approval contains {"rule": "large", "role": "finance"} if {
	refund
	input.params.amount > 100
	input.params.amount <= 10000
}

deny contains {"rule": "huge", "reason": "no refund is this large"} if {
	refund
	input.params.amount > 10000
}

deny contains {"rule": "frozen", "reason": "this order is frozen"} if {
	refund
	startswith(input.params.order, "frozen-")
}

deny contains {"rule": "agent", "reason": "trainees issue no refunds"} if {
	refund
	"trainee" in input.agent.roles
}
"""
ALLOWED, NEEDS_APPROVAL, DENIED = 25, 500, 50_000  # amounts
CALLERS = 64


def refund_action(name, url, more=""):
    """The config of an action that takes an order, an amount and an optional note."""
    return f"""
[actions."{name}"]
summary = "Refund {{amount}} on order {{order}}"
subject = {{ type = "order", id = "{{order}}" }}
http = {{ method = "POST", url = "{url}" }}
{more}
[actions."{name}".schema]
type = "object"
required = ["order", "amount"]
properties.order = {{ type = "string" }}
properties.amount = {{ type = "number", exclusiveMinimum = 0 }}
properties.note = {{}}
"""


def refunds_config(target):
    return refund_action("refund.issue", f"{target.url}/refunds")


def refunds(token, amount=ALLOWED, action="refund.issue", **params):
    """Requests for `load`, each for an order of its own."""
    head, tail = submission(token, action, {"order": "########", "amount": amount, **params}).split(
        b"########", 1
    )
    # Scattered, as real subjects are: ascending ones would flatter the index on subjects.
    return lambda number: b"%s%08x%s" % (head, number * 2654435761 % 2**32, tail)


@contextmanager
def scratch():
    """A folder under TMPDIR, which must be on a real disk if syncing is to cost what it does."""
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        yield Path(folder)


@contextmanager
def running(config=lambda target: "", policy=POLICY, **options):
    """Yields a started `Project` that offers `refund.issue`, and its target.

    `config(target)` adds to the config, and `options` go to `Project`.
    """
    with scratch() as folder, Target() as target:
        text = refunds_config(target) + config(target)
        with Project(folder, text, policy, **options) as project:
            yield project, target


def check_effects(target, runs):
    """Fails unless the target saw each action that was answered `executed` once, and no other."""
    answered = Counter(a.id for run in runs for a in run.answers if a.status == "executed")
    effects = target.effects()
    if effects != answered or max(effects.values(), default=0) > 1:
        raise AssertionError(
            f"{answered.total()} answers but {effects.total()} effects on {len(effects)} ids"
        )
    return effects.total()


def sealed_ids(project):
    sql = "SELECT action_id FROM records WHERE action_id IS NOT NULL"
    return [row[0] for row in project.in_store(lambda store: store.database.scan(sql))]


def check_records(target, recorded_ids):
    """Fails unless each effect has one signed record, and nothing else has any."""
    if Counter(recorded_ids) != (effects := target.effects()):
        raise AssertionError(f"{effects.total()} effects but {len(recorded_ids)} records")
