"""Two actions and a policy for them, in a project whose workers each have a checkout."""

import json

import httpx

from interlock_core.policy.source import source_of
from tests.harness import Project
from tests.harness.cluster import Role
from tests.records.seeding import all_records

POLICY = """package policies.pay

allow if input.action == "ping"

allow if input.action == "pay"
"""
BUDGET = '[budgets.daily]\nactions = ["pay"]\nsum = "amount"\nwindow = "24h"\n'


def config(target):
    return f"""
[actions.ping]
http.url = "{target.url}/ping"
[actions.pay]
http.url = "{target.url}/pay"
subject = {{ type = "payee", id = "all" }}
[actions.pay.schema]
type = "object"
required = ["to", "amount"]
properties = {{ to.type = "string", amount.type = "number" }}
"""


def pay(agent, amount, to="acme"):
    return agent.submit("pay", {"to": to, "amount": amount})


def denying(name, over):
    return f'{POLICY}\ndeny contains "{name}" if input.params.amount > {over}\n'


def revision_of(policy):
    return source_of({"main.rego": policy}).revision


def live(project):
    return project.in_store(lambda store: store.state()).policy


def publish(project, policy, *options, check=True):
    project.write("draft/main.rego", policy)
    return project.cli("policy", "publish", "draft", *options, check=check)


def worker_with(cluster, name, policy, more_config=""):
    """A worker in a folder of its own, not yet started."""
    checkout = Project(cluster.folder / name, policy=policy)
    checkout.write("interlock.toml", (cluster.folder / "interlock.toml").read_text() + more_config)
    cluster.workers.append(worker := Role(checkout, name, "worker"))
    return worker


def metric(role, name):
    lines = httpx.get(role.metrics_url, trust_env=False, verify=False).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"interlock_{name} "))


def doctor(project):
    found = json.loads(project.cli("doctor", "--json", check=False).stdout)
    return {each["check"]: f"{each['status']}: {each['detail']}" for each in found}


def publications(project):
    events = (json.loads(body)["events"][0] for body in project.in_store(all_records))
    return [
        (event["name"].split(".")[1], event["details"].get("cause"))
        for event in events
        if event.get("name", "").endswith(".publish")
    ]
