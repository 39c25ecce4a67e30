"""The installation whose store and workflow histories are kept in `kept/VERSION/`."""

from pathlib import Path

KEPT = Path(__file__).parent / "kept"
GATEWAY = 'public_url = "https://interlock.example.com"'
MASTER_KEY = "this-key-protects-only-a-test-fixture"

POLICY = """
    package policies.refunds

    refund if input.action == "refund"

    allow contains "small" if {
        refund
        input.params.amount > 0
        input.params.amount <= 100
    }

    require_approval contains {"rule": "brief", "expires": "1s"} if input.params.amount == 101

    require_approval contains {"rule": "large", "quorum": 2, "expires": "36500d"} if {
        input.params.amount > 101
    }

    deny contains "budget" if input.usage.lifetime > 1500
"""


def config(target_url, store_url=None):
    return f"""
        [store]
        master_key = "{MASTER_KEY}"
        {f'url = "{store_url}"' if store_url else ""}

        [actions.refund]
        http = {{ url = "{target_url}/refunds/{{order}}" }}
        subject = {{ type = "order", id = "{{order}}" }}
        idempotent = true
        schema.properties = {{ order = {{ type = "string" }}, amount = {{ type = "number" }} }}
        schema.required = ["order", "amount"]

        [budgets.lifetime]
        actions = ["refund"]
        sum = "amount"
        per = "agent"
        window = "36500d"
    """
