"""The official MCP client, through `interlock mcp`. Add --http to go straight to /mcp."""

import asyncio
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

URL = os.environ.get("INTERLOCK_URL", "http://127.0.0.1:8420")
TOKEN = os.environ["INTERLOCK_TOKEN"]


async def show(step: float, total: float | None, message: str | None) -> None:
    if step == 1:
        print(message, flush=True)


async def refunds(server) -> None:
    async with Client(server) as client:
        for order, amount in {"A-1": 40, "A-2": 50_000, "A-3": 400}.items():
            call = "refund_issue", {"order": order, "amount": amount}
            told = (await client.call_tool(*call, progress_callback=show)).structured_content
            while told["status"] in ("pending_approval", "running"):
                call = "interlock_status", {"id": told["id"]}
                told = (await client.call_tool(*call)).structured_content
            print(told["message"])


async def main() -> None:
    if "--http" in sys.argv:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
            await refunds(streamable_http_client(f"{URL}/mcp", http_client=http))
    else:
        env = {"INTERLOCK_URL": URL, "INTERLOCK_TOKEN": TOKEN}
        await refunds(StdioServerParameters(command="interlock", args=["mcp"], env=env))


asyncio.run(main())
