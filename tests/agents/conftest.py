"""One running gateway for every way in."""

import json
import os
import sys
from pathlib import Path

import pytest

from interlock.client import Client
from tests.actions.git_server import GitServer
from tests.harness import Project, Reply, Target

os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}

SCRIPTED = Path(__file__).parents[1] / "actions" / "scripted_server.py"
SCRIPTED_TOOLS = [
    {"name": name, "inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}}}
    for name in ("echo", "fail", "crash")
]

ACTIONS = '''
from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

import interlock


class Address(BaseModel):
    city: str


@interlock.action
def ship(order: str, amount: Decimal, speed: Literal["slow", "fast"] = "slow", *, to: Address,
         on: date | None = None) -> dict:
    """Ships an order."""
    return {"order": order, "amount": str(amount), "speed": speed, "city": to.city, "on": on}
'''

CONFIG = """
[actions."refund.issue"]
description = "Refund an order"
http = {{ url = "{target}/{{order}}" }}
schema.required = ["order", "amount"]
schema.properties.order = {{ type = "string" }}
schema.properties.amount = {{ type = "number" }}
schema.properties.note = {{ type = "string" }}
schema.properties.extra = {{}}

[actions."order.read"]
http = {{ method = "GET", url = "{target}/read" }}
read_only = true

[actions."9/awkward:name"]
http = {{ url = "{target}/awkward" }}
schema.properties = {{ interlock_request_id = {{}}, config = {{}}, from = {{}}, self = {{}} }}

[mcp.s]
command = {scripted}

{git}
"""

POLICY = """
package policies.main

allow contains "refund" if input.action == "refund.issue"

allow contains "others" if input.action in {"ship", "order.read", "9/awkward:name"}

allow contains "scripted" if startswith(input.action, "s.")

allow contains "read" if input.action in {"git.git_log", "git.git_status"}

require_approval contains "write" if input.action == "git.git_create_branch"

require_approval contains "large" if input.params.amount > 100

require_approval contains {"rule": "brief", "expires": "1s"} if input.params.amount == 77

deny contains {"rule": "huge", "reason": "no refund is this large"} if input.params.amount > 10000

deny contains {"rule": "commit", "reason": "only people commit"} if input.action == "git.git_commit"
"""


@pytest.fixture(scope="session")
def shop():
    with Target() as service:
        service.on("/declined", Reply(402, {"error": "card declined"}))
        service.on("/broken", Reply(500))
        service.on("/binary", Reply(body=b"\xff\x00"))
        yield service


@pytest.fixture(scope="session")
def git(tmp_path_factory):
    return GitServer(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def project(tmp_path_factory, shop, git):
    scripted = json.dumps([sys.executable, "-S", str(SCRIPTED)])
    config = CONFIG.format(target=shop.url, scripted=scripted, git=git.config)
    files = {"shipping.py": ACTIONS, "tools.json": json.dumps(SCRIPTED_TOOLS)}
    folder = tmp_path_factory.mktemp("agents")
    with Project(folder, config, POLICY, gateway='modules = ["shipping"]', files=files) as running:
        yield running


@pytest.fixture
def agent(project):
    return project.agent()


@pytest.fixture
def client(project, agent):
    with Client(project.url, agent.token) as made:
        yield made


@pytest.fixture(scope="session")
def approver(project):
    with Client(project.url, project.person("approver", "admin").token) as made:
        yield made


@pytest.fixture
def anyio_backend():
    return "asyncio"
