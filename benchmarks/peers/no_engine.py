"""The steps and nothing else. No action survives a crash, so this is the limit and not a peer."""

from contextlib import asynccontextmanager


async def in_order(steps, action):
    if not await steps.ask_policy(action):
        return None
    await steps.log_intent(action)
    result = await steps.call_target(action)
    await steps.log_outcome(action, result)
    return result


@asynccontextmanager
async def bare(steps, _config):
    yield lambda action: in_order(steps, action)
