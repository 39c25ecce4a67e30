"""Puts the gateway's routes together."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from starlette.types import Receive, Scope, Send

from interlock.errors import Unauthenticated
from interlock_core.config import Config
from interlock_core.store import Store
from interlock_gateway.api import (
    actions,
    approvals,
    health,
    ledger,
    originals,
    resource,
    reusable,
    search,
    tasks,
)
from interlock_gateway.api.calls import BODY_SCHEMAS, gateway_of
from interlock_gateway.api.problems import PROBLEM_RESPONSES, as_problem, handle_problems, problem
from interlock_gateway.api.queries import check_query, only_documented_query
from interlock_gateway.inbox.app import add_inbox
from interlock_gateway.limits import NoRoom
from interlock_gateway.mcp.route import serve_mcp
from interlock_gateway.service import Gateway
from interlock_gateway.serving.listener import refuse_repeats
from interlock_gateway.serving.turnstile import Turnstile

_AGENTS_PATHS = ("/v1/actions", "/mcp")  # probes, votes and the halt switch pass a flood by


class App(FastAPI):
    def __init__(self, gateway: Gateway, **options: Any) -> None:
        super().__init__(**options)
        self.gateway, self._turnstile = gateway, Turnstile()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Asking for an action skips the framework's layers, which cost an eighth of its time."""
        scope["gateway"] = self.gateway
        if scope["path"].startswith(_AGENTS_PATHS):
            await self._turnstile.enter()
        if scope.get("method") != "POST" or scope["path"] != "/v1/actions":
            await super().__call__(scope, receive, send)
            return
        scope["app"] = self
        request = Request(scope, receive)
        try:
            check_query(request, ["wait"])
            response = await actions.submit(request)
        except Exception as error:
            response = await as_problem(request, error)
            if isinstance(error, NoRoom) and error.action:
                refuse_repeats(scope, error.action.name, response)
        await response(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"].update(BODY_SCHEMAS)
        return document


async def _mcp(request: Request) -> Response:
    check_query(request, ["wait"])
    try:
        return await serve_mcp(request)
    except Unauthenticated as error:
        return problem(401, str(error), resource.challenge(gateway_of(request).config))


def create_app(config: Config, store: Store) -> App:
    app = App(
        Gateway(store),
        title="Interlock",
        version=version("interlock"),
        # FastAPI's pages load scripts from a CDN, and its telemetry quotes URLs and exceptions.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    handle_problems(app)
    app.add_route("/mcp", _mcp, ["GET", "POST", "DELETE"], include_in_schema=False)
    for routes in (actions, approvals, health, ledger, originals, reusable, search, tasks):
        app.include_router(
            routes.router,
            responses=PROBLEM_RESPONSES,
            dependencies=[Depends(only_documented_query)],
        )
    if config.identity:
        app.include_router(resource.router)
    add_inbox(app, store)
    return app
