"""The config and policy that these tests share. An action's `kind` picks its rule."""

from tests.harness import Project

ACTION = """
[actions."{name}"]
summary = "Refund {{amount}} on order {{order}}"
subject = {{ type = "order", id = "{{order}}" }}
http = {{ url = "{url}/refunds/{{order}}", reference = "id" }}
{extra}

[actions."{name}".schema]
type = "object"
required = ["order", "amount", "kind"]
properties.order = {{ type = "string" }}
properties.amount = {{ type = "number" }}
properties.kind = {{ type = "string" }}
properties.note = {{ type = "string" }}
"""

SETTINGS = """
[worker]
lease = "3s"
overdue_after = "1s"

[budgets.spent]
actions = ["budgeted"]
sum = "amount"
window = "1h"
"""

POLICY = """
package policies.shop

refund if input.action in {"refund", "idempotent", "close", "budgeted"}

kind := input.params.kind if refund

allow contains "small" if kind == "small"

deny contains {"rule": "fraud", "reason": "looks like fraud"} if kind == "fraud"

deny contains "budget" if {
	input.action == "budgeted"
	input.usage.spent > 100
}

require_approval contains "large" if kind == "large"

require_approval contains {"rule": "huge", "role": "finance", "quorum": 2} if kind == "huge"

require_approval contains {"rule": "brief", "expires": "2s"} if kind == "brief"

require_approval contains {"rule": "own", "self_approval": true} if kind in {"own", "mixed"}

require_approval contains {"rule": "legal", "role": "legal"} if kind in {"both", "mixed"}

require_approval contains {"rule": "money", "role": "finance"} if kind == "both"
"""


def config_for(target, settings=""):
    extras = {
        "refund": "",
        "idempotent": 'idempotent = true\nretry_for = "8s"',
        "close": "adverse = true",
        "budgeted": "",
    }
    actions = (ACTION.format(name=n, url=target.url, extra=extra) for n, extra in extras.items())
    return SETTINGS + settings + "".join(actions)


def shop_in(folder, target, settings=""):
    return Project(folder, config_for(target, settings), POLICY)


def refund(kind, order="A1", amount=30, **more):
    return {"order": order, "amount": amount, "kind": kind, **more}
