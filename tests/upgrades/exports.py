"""Writes `exported/VERSION/` from a real run: `python -m tests.upgrades.exports`.

It holds what users keep outside the store, and the store itself with a vote that rests on a fact.
Run it for each release. Never touch the folder of a version that has been released.
"""

import gzip
import json
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.harness import Project, Reply, Target
from tests.harness.sinks import Siem
from tests.upgrades import features, scenario

EXPORTED = Path(__file__).parent / "exported"
FACT = Reply(body={"tier": "gold"})
DONE = {"params": {"order": "done", "amount": 5}, "context": "a chat", "key": "done"}


def project_in(folder, target, store_url=None):
    """The target's address is a secret, so the action's definition is the same on every run."""
    config = f"""
        [store]
        master_key = "{scenario.MASTER_KEY}"
        {f'url = "{store_url}"' if store_url else ""}

        [actions.refund]
        http = {{ url = "${{TARGET}}/refunds/{{order}}" }}
        facts.customer = {{ url = "${{TARGET}}/customer" }}
        schema.properties = {{ order = {{ type = "string" }}, amount = {{ type = "number" }} }}
        schema.required = ["order", "amount"]
    """
    policy = """
        package policies.refunds

        allow contains "small" if input.params.amount <= 100

        require_approval contains {"rule": "large", "quorum": 2, "expires": "36500d"} if {
            input.params.amount > 100
        }
    """
    target.on("/customer", FACT)
    env = {"TARGET": target.url}
    return Project(folder, config, policy, gateway=scenario.GATEWAY, env=env)


def live_through(project):
    agent, first, second = project.agent(), *map(project.person, ["approver"] * 2)
    facts = {
        "tokens": {"agent": agent.token, "second": second.token},
        "done": agent.submit("refund", **DONE),
        "waiting": agent.submit("refund", {"order": "waiting", "amount": 200}),
    }
    first.approve(facts["waiting"])
    return facts


def record(scratch, exported):
    exported.mkdir(parents=True)
    with Target() as target, Siem() as siem:
        project = project_in(scratch, target)
        features.add_to(project, target, siem)
        (exported / "root.pem").write_text(features.add_timestamps(project, target))
        with project:
            facts = live_through(project)
            features.live_through(project, target, siem)
    project.cli("backup", exported / "backup.zip")
    project.cli("bundle", "--since", "2020-01-01", "--originals", "-o", exported / "bundle.zip")
    (exported / "checkpoint.txt").write_text(project.cli("checkpoint").stdout)
    (exported / "keys.json").write_text(project.cli("pubkey").stdout)
    stored = (scratch / ".interlock/interlock.db").read_bytes()
    (exported / "sqlite.db.gz").write_bytes(gzip.compress(stored, mtime=0))
    (exported / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    os.environ["LOGNAME"] = "operator"  # records name whoever acts on the store
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder), Path(folder, "exported"))
        destination = EXPORTED / version("interlock")
        shutil.copytree(Path(folder, "exported"), destination)  # never over a kept one
