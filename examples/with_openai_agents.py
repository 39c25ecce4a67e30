"""The OpenAI Agents SDK. Kill this while it waits and run it again: nothing is refunded twice."""

import asyncio
import uuid
from pathlib import Path

from agents import Agent, Runner, RunState, ToolCallOutputItem, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from interlock.adapters.openai_agents import tools

SAVED = Path("agent-run.json")


def scripted_model() -> ScriptedModel:
    """So that this runs with no API key. Like a real model, it makes up an id for each call."""
    calls = [
        function_call("refund_issue", {"order": order, "amount": amount}, call_id=uuid.uuid4().hex)
        for order, amount in {"A-1": 40, "A-2": 50_000, "A-3": 400}.items()
    ]
    done = [assistant_message("Done.")]
    return ScriptedModel([done] if SAVED.exists() else [calls, done])


async def main() -> None:
    set_tracing_disabled(True)
    agent = Agent("Support", model=scripted_model(), tools=tools(run_id="ticket-7", resumable=True))
    start = "Refund the broken orders."
    if SAVED.exists():
        start = await RunState.from_string(agent, SAVED.read_text(encoding="utf-8"))
    result = await Runner.run(agent, start)
    while result.interruptions:
        state = result.to_state()
        for call in result.interruptions:
            state.approve(call)  # lets the call go to the gateway, where policy decides
        SAVED.write_text(state.to_string(), encoding="utf-8")
        result = await Runner.run(agent, state)
    SAVED.unlink(missing_ok=True)

    for item in result.new_items:
        if isinstance(item, ToolCallOutputItem):
            print(item.output)


asyncio.run(main())
