"""What each way in adds to one allowed action, with small and large parameters.

The ways take turns, call by call, so that each meets the same gateway in the same state.
"""

import argparse
import asyncio
import inspect
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import AsyncExitStack

import httpx
import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from benchmarks.refunds import ALLOWED, running
from benchmarks.report import machine, print_table, progress
from interlock.client import AsyncClient, Client
from tests.harness.project import COMMAND

ACTION, TOOL = "refund.issue", "refund_issue"
BASELINE = "Raw HTTP (httpx)"
NOTES = {
    "200 B": "x" * 150,
    "200 kB of text": "Forty characters of prose, or about so.\n" * 4900,
    "200 kB of records": [
        {"sku": f"SKU-{n:06}", "name": "A thing that was ordered", "count": n, "price": n / 4}
        for n in range(2500)
    ],
}
_numbers = itertools.count()


def refund(note):
    """Each is for a new order, or MCP would attach it to the last."""
    return {"order": f"A-{next(_numbers)}", "amount": ALLOWED, "note": note}


async def open_ways(stack, url, token):
    """Each way is a function from parameters to a status, or to an awaitable one."""
    from agents.tool_context import ToolContext

    from interlock.adapters import langchain, openai_agents

    settings = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False, "timeout": 60}
    http = stack.enter_context(httpx.Client(base_url=url, **settings))
    async_http = await stack.enter_async_context(httpx.AsyncClient(base_url=url, **settings))
    client = stack.enter_context(Client(url, token))
    async_client = await stack.enter_async_context(AsyncClient(url, token))
    [chain_tool] = langchain.tools(client)
    [agents_tool] = openai_agents.tools(client, run_id="benchmark")

    def raw(params):
        return http.post("/v1/actions", json={"action": ACTION, "params": params}).json()["status"]

    async def raw_async(params):
        answer = await async_http.post("/v1/actions", json={"action": ACTION, "params": params})
        return answer.json()["status"]

    async def sdk_async(params):
        return (await async_client.submit(ACTION, params)).status

    def raw_mcp(params):
        call = {"name": TOOL, "arguments": params}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        return http.post("/mcp", json=body).json()["result"]["structuredContent"]["status"]

    async def official(server):
        session = await stack.enter_async_context(mcp.Client(server))

        async def call(params):
            return (await session.call_tool(TOOL, params)).structured_content["status"]

        return call

    def chain(params):
        call = {"type": "tool_call", "id": params["order"], "name": TOOL, "args": params}
        return chain_tool.invoke(call, {"configurable": {"thread_id": "1"}}).artifact["status"]

    async def agents(params):
        text = json.dumps(params)
        call = ToolContext(None, tool_name=TOOL, tool_call_id=params["order"], tool_arguments=text)
        return json.loads(await agents_tool.on_invoke_tool(call, text))["status"]

    mcp_http = await stack.enter_async_context(httpx2.AsyncClient(**settings))
    env = {"INTERLOCK_URL": url, "INTERLOCK_TOKEN": token}
    return {
        BASELINE: raw,
        "Raw HTTP (httpx, async)": raw_async,
        "SDK": lambda params: client.submit(ACTION, params).status,
        "SDK, async": sdk_async,
        "MCP over HTTP, posted with httpx": raw_mcp,
        "MCP over HTTP, official client": await official(
            streamable_http_client(f"{url}/mcp", http_client=mcp_http)
        ),
        "MCP over stdio, official client": await official(
            mcp.StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=env)
        ),
        "LangChain tool": chain,
        "Agents SDK tool": agents,
    }


async def median_ms(ways, note, rounds, warm_up):
    taken = {name: [] for name in ways}
    for _ in range(warm_up + rounds):
        for name, way in ways.items():
            params, start = refund(note), time.perf_counter()
            status = way(params)
            status = await status if inspect.isawaitable(status) else status
            taken[name].append(1000 * (time.perf_counter() - start))
            if status != "executed":
                raise AssertionError(f"{name}: {status}")
    return {name: statistics.median(times[warm_up:]) for name, times in taken.items()}


async def measure(project, rounds, starts):
    agent = project.agent()

    def command(params):
        done = project.cli(
            "submit", ACTION, "--params", "-", caller=agent, input=json.dumps(params)
        )
        return json.loads(done.stdout)["status"]

    columns = []
    async with AsyncExitStack() as stack:
        ways = await open_ways(stack, project.url, agent.token)
        for size, note in NOTES.items():
            progress(size)
            column = await median_ms(ways, note, rounds, warm_up=5)
            columns.append(
                column | await median_ms({"`interlock submit`": command}, note, starts, 1)
            )
    header = ["Way in", *(f"{what}, {size}" for size in NOTES for what in ("p50 ms", "Added"))]
    rows = [
        [name, *(ms for each in columns for ms in (each[name], each[name] - each[BASELINE]))]
        for name in columns[0]
    ]
    print_table(header, rows)


def start_up(starts):
    def median_of(command):
        def once():
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            return 1000 * (time.perf_counter() - start)

        return statistics.median(once() for _ in range(starts))

    commands = {
        "`python -c pass`": [sys.executable, "-c", "pass"],
        "`python -c 'import interlock.client'`": [sys.executable, "-c", "import interlock.client"],
        "`interlock --help`": [*COMMAND, "--help"],
    }
    print_table(["Process", "p50 ms"], [[name, median_of(each)] for name, each in commands.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds, starts = (20, 1) if parser.parse_args().quick else (200, 9)
    os.environ |= {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    print(f"{machine()}; medians of {rounds} calls, and of {starts} starts of a process\n")
    with running() as (project, _):
        asyncio.run(measure(project, rounds, starts))
    start_up(starts)


if __name__ == "__main__":
    main()
