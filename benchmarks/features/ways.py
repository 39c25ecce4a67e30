"""The same call by each way in. Each takes what its row prepared, and fails on a wrong answer."""

import itertools
import json
from functools import cache

import httpx

from interlock.client import Client
from tests.inbox.visiting import Visit

HTTP, SDK, MCP, COMMAND, INBOX = WAYS = ("HTTP", "SDK", "MCP", "Command line", "Inbox")
_numbers = itertools.count()


def refund(amount=1, **more):
    """Each is for a new order, or MCP would take it for a repeat."""
    return {"order": f"A-{next(_numbers)}", "amount": amount, **more}


class Ways:
    def __init__(self, project):
        self.project = project
        self._http = httpx.Client(base_url=project.url, trust_env=False, timeout=90)
        self.sdk = cache(lambda caller: Client(project.url, caller.token))
        self.inbox = cache(lambda person: Visit(project.url, person))

    def http(self, caller, method, path, body=None):
        headers = {"Authorization": f"Bearer {caller.token}"}
        return self._http.request(method, path, json=body, headers=headers).raise_for_status()

    def mcp(self, caller, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.http(caller, "POST", "/mcp", body).json()["result"]

    def page(self, person, path):
        return self.inbox(person).get(path).raise_for_status()

    def command(self, caller, *arguments):
        return self.project.cli(*arguments, caller=caller)

    def asking(self, action, status="executed"):
        """Each takes an agent and the parameters."""

        def http(agent, params):
            body = {"action": action, "params": params}
            return self.http(agent, "POST", "/v1/actions", body).json()["status"]

        def mcp(agent, params):
            told = self.mcp(agent, "tools/call", name=action.replace(".", "_"), arguments=params)
            return told["_meta"]["interlock/action"]["status"]

        def command(agent, params):
            given = {"caller": agent, "input": json.dumps(params), "check": False}
            done = self.project.cli("submit", action, "--params", "-", **given)
            return json.loads(done.stdout)["status"]

        ways = {
            HTTP: http,
            SDK: lambda agent, params: self.sdk(agent).submit(action, params).status,
        }
        ways |= {MCP: mcp} if status != "pending_approval" else {}  # it would wait for the vote
        return {way: _expecting(status, ask) for way, ask in (ways | {COMMAND: command}).items()}


def _expecting(status, ask):
    def checked(*given):
        if (found := ask(*given)) != status:
            raise AssertionError(f"expected {status}, and got {found}")

    return checked
