"""Probes, which need no key."""

from fastapi import APIRouter, Request

from interlock.errors import Unavailable
from interlock_gateway.api.calls import gateway_of

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """The store, a worker, Temporal and OPA are all there to run an action."""
    if problem := await gateway_of(request).problem():
        raise Unavailable(problem)
    return {"status": "ready"}
