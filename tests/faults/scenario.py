"""What the fault runs ask for, and the config and policy that they run under."""

import itertools
import random
from typing import NamedTuple

from benchmarks.target import contact

BUDGET = 300  # for each customer
MAILS = 5  # that one task may send
REUSES = 8  # of one approval
QUORUM = 2
SLOW_MS = 700
PRIVATE = "for-the-target-alone"  # a parameter of every request
_REQUESTS_PER_CUSTOMER = 150  # so that some budget is about to run out at every moment of a run

# An errand is the kinds of request that one caller sends in turn. This many are in each 1,000.
ERRANDS = {
    ("allowed",): 677,
    ("denied",): 100,
    ("budgeted",): 120,
    ("slow",): 20,
    ("confirmed",): 4,  # as "slow" in all but its `confirm`
    ("idempotent",): 20,
    ("approved",): 1,
    ("amended",): 2,
    ("rejected",): 1,
    ("expired",): 2,
    ("cancelled",): 1,
    # In a task. The mail to a stranger is approved, or still waits when the task is closed.
    ("lookup", "stranger", *["vouched"] * MAILS, "late"): 2,
    ("lookup", "abandoned", *["vouched"] * MAILS, "late"): 2,
    # One more than the approval covers, or one that differs in `same`.
    ("granting", "covered", *["covered"] * REUSES): 1,
    ("granting", "unlike", *["covered"] * REUSES): 1,
}
_ACTIONS = {  # of each kind but those that are "pay"
    "budgeted": "credit",
    "slow": "pay.slowly",
    "confirmed": "pay.surely",
    "idempotent": "sync",
    "lookup": "look.up",
    **dict.fromkeys(("vouched", "stranger", "abandoned"), "mail"),
}
APPROVED = ("approved", "amended", "stranger", "granting")  # people reject all else that they see
NEVER_PERMITTED = ("denied", "rejected", "expired", "cancelled", "abandoned", "late", "unlike")

POLICY = f"""package policies.faults

allow contains "plain" if {{
	input.params.kind in {{"allowed", "budgeted", "slow", "confirmed", "idempotent"}}
}}

allow contains "in a task" if input.task != null

deny contains "forbidden" if input.params.kind == "denied"

deny contains "budget" if {{
	input.action == "credit"
	input.usage.credit > {BUDGET}
}}

require_approval contains {{"rule": "reviewed", "role": "finance", "quorum": {QUORUM}}} if {{
	input.params.kind in {{"approved", "rejected"}}
}}

require_approval contains {{"rule": "unattended", "role": "absent", "expires": "3s"}} if {{
	input.params.kind in {{"expired", "cancelled"}}
}}

require_approval contains {{
	"rule": "corrected", "role": "finance", "quorum": {QUORUM}, "amend": ["amount"],
}} if input.params.kind == "amended"

require_approval contains {{
	"rule": "routine", "role": "finance", "quorum": {QUORUM},
	"reusable": {{"for": "1h", "max": {REUSES}, "same": ["customer"]}},
}} if input.params.kind in {{"granting", "covered", "unlike"}}

deny contains "task_budget" if {{
	input.action == "mail"
	input.usage.mails > {MAILS}
}}

require_approval contains {{"rule": "stranger", "role": "finance", "quorum": {QUORUM}}} if {{
	count(input.unvouched) > 0
	input.params.kind != "abandoned"
}}

require_approval contains {{"rule": "stranger", "role": "absent"}} if {{
	count(input.unvouched) > 0
	input.params.kind == "abandoned"
}}
"""
# It was live once, and it allows what is now forbidden.
OLD_POLICY = POLICY.replace('deny contains "forbidden"', 'allow contains "once allowed"')


def write_policy(folder, policy):
    draft = folder / "draft"
    draft.write_text(policy)
    draft.replace(folder / "policies/main.rego")


def config(target_url):
    confirm = f"""
confirm.url = "{target_url}/effects/{{$id}}"
confirm.executed_if.status = "succeeded"
confirm.every = "1s"
confirm.timeout = "2s"
confirm.for = "10s"
"""
    actions = {
        "pay": ("pay", ""),
        "credit": ("credit", ""),
        "pay.slowly": (f"slow/{SLOW_MS}", ""),
        "pay.surely": (f"slow/{SLOW_MS}", confirm),
        "sync": (f"slow/{SLOW_MS}", "idempotent = true"),
        "look.up": ("contacts", 'read_only = true\nvouches = ["email"]'),
        "mail": ("mail", 'watch = ["to"]'),
    }
    budgets = """
[budgets.credit]
actions = ["credit"]
sum = "amount"
per = "subject"
window = "24h"

[budgets.mails]
actions = ["mail"]
per = "task"
"""
    return budgets + "".join(
        f"""
[actions."{name}"]
subject = {{ type = "customer", id = "{{customer}}" }}
http = {{ url = "{target_url}/{path}" }}
{more}
[actions."{name}".schema]
type = "object"
required = ["number", "kind", "customer", "amount"]
properties.number.type = "integer"
properties.kind.type = "string"
properties.customer.type = "string"
properties.amount.type = "integer"
properties.note.type = "string"
properties.to.type = "string"
"""
        for name, (path, more) in actions.items()
    )


class Request(NamedTuple):
    action: str
    params: dict
    key: str | None  # with one, the agent asks again until it is answered


def amended(params):
    """What the first approver changes a request of the kind "amended" to."""
    return {**params, "amount": params["amount"] - 5}


def errands(seed):
    """The same endless sequence for the same seed. Each request's parameters have its number."""
    chance, number = random.Random(seed), 0
    deck = [kinds for kinds, times in ERRANDS.items() for _ in range(times)]
    shuffled = (kinds for _ in itertools.count() for kinds in chance.sample(deck, len(deck)))
    earlier_task = "nobody"
    for kinds in itertools.chain(ERRANDS, shuffled):  # first, one of each
        is_task = kinds[0] == "lookup"
        customer = f"errand-{number}" if kinds[1:] else str(number // _REQUESTS_PER_CUSTOMER)
        errand = []
        for step, kind in enumerate(kinds):
            action, amount = _ACTIONS.get(kind, "pay"), chance.randint(10, 50)
            params = {"number": number, "kind": kind, "amount": amount, "note": PRIVATE}
            params["customer"] = f"not-{customer}" if kind == "unlike" else customer
            if action == "mail":  # a stranger is one whom only another task has looked up
                params["to"] = contact(customer if kind == "vouched" else earlier_task)
            key = f"key-{step if is_task else number}"  # so every task uses the same keys
            errand.append(
                Request(action, params, key if kinds[1:] or chance.random() < 0.7 else None)
            )
            number += 1
        earlier_task = customer if is_task else earlier_task
        yield errand
