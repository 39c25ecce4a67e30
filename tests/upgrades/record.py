"""Writes `kept/VERSION/` from a real run: `python -m tests.upgrades.record`.

Run it for each release. Never touch the folder of a version that has been released.
"""

import asyncio
import gzip
import json
import os
import re
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from temporalio.client import Client

from tests.harness import Project, Reply, Target, eventually
from tests.harness.cluster import Temporal
from tests.harness.postgres import Postgres
from tests.harness.sinks import Siem
from tests.upgrades import features, scenario


def live_through(project, target):
    """Takes one action down each path. Returns what a later version must still find."""
    agent, first, second = project.agent(), project.person("approver"), project.person("approver")
    replies = iter([Reply(503), Reply(body={"id": "at last"})])
    target.on("/refunds/retried", lambda _: next(replies))
    target.on("/refunds/failed", Reply(404))
    amounts = {"allowed": 5, "denied": -5, "failed": 5, "retried": 5, "expired": 101}
    amounts |= dict.fromkeys(["approved", "rejected", "cancelled", "waiting"], 200)
    actions = {
        name: agent.submit("refund", {"order": name, "amount": amount}, key=name)
        for name, amount in amounts.items()
    }
    eventually(lambda: any(actions["waiting"]["id"] in str(each.body) for each in target.requests))
    first.approve(actions["approved"])
    second.approve(actions["approved"])
    first.reject(actions["rejected"], reason="not our order")
    agent.cancel(actions["cancelled"])
    first.approve(actions["waiting"])
    project.cli("rotate")
    project.cli("halt", "--agent", "suspended")
    return {
        "tokens": {"agent": agent.token, "first": first.token, "second": second.token},
        "waiting": actions.pop("waiting"),
        "final": {name: agent.final(action) for name, action in actions.items()},
    }


async def save_histories(address, names, folder):
    client = await Client.connect(address)
    shared = [each.id async for each in client.list_workflows("WorkflowType = 'SharedWorkflow'")]
    names = names | {each: f"shared-{number}" for number, each in enumerate(shared)}
    async for workflow in client.list_workflows():
        history = await client.get_workflow_handle(workflow.id).fetch_history()
        text = re.sub(r'\d+@[^":]+', "worker", json.dumps(history.to_json_dict()))  # host names
        kept = {"workflow_id": workflow.id, "history": json.loads(text)}
        save(folder / f"{names[workflow.id]}.json.gz", json.dumps(kept).encode())


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0))


def record(scratch, kept):
    with Target() as target, Siem() as siem, Temporal(scratch / "temporal") as temporal:
        services = f"""
        [temporal]
        address = "{temporal.address}"
        [notify.chat]
        webhook = "{target.url}/chat"
        secret = "whsec_{"A" * 32}"
        """
        config = scenario.config(target.url) + services
        project = Project(scratch, config, scenario.POLICY, gateway=scenario.GATEWAY)
        features.add_to(project, target, siem)
        facts = {"authority": features.add_timestamps(project, target)}
        with project:
            facts |= live_through(project, target)
            facts["features"] = left = features.live_through(project, target, siem)
            facts["checkpoint"] = project.cli("checkpoint").stdout
        actions = facts["final"] | {"waiting": facts["waiting"]} | left["final"] | left["under_way"]
        names = {action["id"]: name for name, action in actions.items()}
        asyncio.run(save_histories(temporal.address, names, kept / "histories"))

    save(kept / "sqlite.db.gz", (scratch / ".interlock/interlock.db").read_bytes())
    with Postgres() as postgres:
        project.configure(scenario.config(target.url, url := postgres.new_database()))
        project.cli("move")
        save(kept / "postgres.sql.gz", postgres.dump(url).encode())
    (kept / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    os.environ["LOGNAME"] = "operator"  # records name whoever acts on the store
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder), Path(folder, "kept"))
        destination = scenario.KEPT / version("interlock")
        shutil.copytree(Path(folder, "kept"), destination)  # never over a kept one
