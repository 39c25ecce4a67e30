"""The config, the policy and the checks that these tests share."""

import json

SECRET = "sk-live-7f3a9c1d5e"
ENV = {"PAY_TOKEN": SECRET}
POLICY = """
    package policies.shop

    allow contains "small" if {
        input.action in {"refund", "slow", "broken"}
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


def refusal(project, *arguments, **options):
    """The one line with which a command fails."""
    done = project.cli(*arguments, check=False, **options)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    (line,) = done.stderr.splitlines()
    return line


def verified_export(project, *earlier_checkpoints):
    """Every record, once `interlock verify` has found the whole ledger sound."""
    outputs = {"ledger.ndjson": ("export", "--format", "srf"), "now": ("checkpoint",)}
    for name, command in {**outputs, "keys": ("pubkey",)}.items():
        (project.folder / name).write_text(project.cli(*command).stdout)
    checkpoints = [f"--checkpoint={name}" for name in ("now", *earlier_checkpoints)]
    project.cli("verify", "ledger.ndjson", "--key", "keys", *checkpoints)
    return list(map(json.loads, (project.folder / "ledger.ndjson").read_text().splitlines()))
