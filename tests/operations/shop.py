"""The config and policy that these tests share."""

SECRET = "sk-live-7f3a9c1d5e"
ENV = {"PAY_TOKEN": SECRET}
POLICY = """
    package policies.shop

    allow contains "small" if {
        input.params.amount > 0
        input.params.amount <= 100
    }

    require_approval contains "large" if input.params.amount > 100
"""


def config(target_url):
    return "".join(
        f"""
        [actions.{name}]
        http = {{ url = "{target_url}/{name}", headers = {{ Authorization = "${{PAY_TOKEN}}" }} }}
        schema.properties = {{ amount = {{ type = "number" }}, note = {{ type = "string" }} }}
        schema.required = ["amount"]
        """
        for name in ("refund", "slow", "broken")
    )
