"""The async SDK: three refunds at once, each with the model call that led to it on its record."""

import asyncio

from interlock.client import AsyncClient, model_call


async def refund(client: AsyncClient, order: str, amount: int) -> None:
    params = {"order": order, "amount": amount}
    # Only fingerprints of the prompt and the answer leave this process.
    asked = model_call("example", "scripted", input=f"Order {order} arrived broken.", output=params)
    action = await client.submit("refund.issue", params, events=[asked])
    if not action.is_final:
        print(action, flush=True)
        action = await client.wait(action)
    record = await client.record(action)
    print(action, record["integrity"]["record_hash"])


async def main() -> None:
    async with AsyncClient() as client:
        refunds = {"A-1": 40, "A-2": 50_000, "A-3": 400}
        await asyncio.gather(*(refund(client, *each) for each in refunds.items()))


asyncio.run(main())
