"""What every route does with a call: who is calling, what they sent, and how to answer."""

from typing import Annotated, Any

import orjson
from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.requests import ClientDisconnect, HTTPConnection

from interlock.errors import Forbidden, TooLarge, Unauthenticated
from interlock_core.models.credential import Credential
from interlock_gateway.service import Gateway
from interlock_gateway.serving.listener import admit
from interlock_gateway.submission import MAX_BODY
from interlock_gateway.views import ActionView

_DEFINITIONS = "#/components/schemas/{model}"
BODY_SCHEMAS: dict[str, Any] = {}
"""The models of request bodies, for the OpenAPI document."""


def gateway_of(request: HTTPConnection) -> Gateway:
    gateway: Gateway = request.scope["gateway"]
    return gateway


def header(request: HTTPConnection, name: bytes) -> str | None:
    """`name` is in lower case. Starlette's look-up raises inside itself for each that is absent."""
    headers: list[tuple[bytes, bytes]] = request.scope["headers"]
    for each, value in headers:
        if each == name:
            return value.decode("latin-1")
    return None


async def caller_of(request: HTTPConnection) -> Credential:
    caller = await any_caller_of(request)
    if caller.kind == "app":
        raise Forbidden("an app's key is only for tasks; act with the token of a task")
    return caller


async def any_caller_of(request: HTTPConnection) -> Credential:
    scheme, _, token = (header(request, b"authorization") or "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("send a key as `Authorization: Bearer ...`")
    caller = await gateway_of(request).callers.by_token(token.strip())
    admit(request.scope, caller)
    return caller


class _Bearer(HTTPBearer):
    async def __call__(self, request: HTTPConnection) -> Any:
        return await caller_of(request)


class _AnyBearer(HTTPBearer):
    async def __call__(self, request: HTTPConnection) -> Any:
        return await any_caller_of(request)


Caller = Annotated[Credential, Depends(_Bearer(scheme_name="key"))]
AnyCaller = Annotated[Credential, Depends(_AnyBearer(scheme_name="key"))]


async def body_of(request: Request, limit: int = MAX_BODY) -> bytes:
    declared = header(request, b"content-length") or "0"
    body = bytearray()
    if len(declared) < 12 and int(declared) <= limit:
        while len(body) <= limit:
            if (message := await request.receive())["type"] != "http.request":
                raise ClientDisconnect
            body += message.get("body", b"")
            if not message.get("more_body") and len(body) <= limit:
                return bytes(body)
    size = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 1024} KiB"
    raise TooLarge(f"the body is over {size}")


def documented_body(model: type[BaseModel]) -> dict[str, Any]:
    """Bodies are parsed strictly by hand, so FastAPI has to be told about them."""
    schema = model.model_json_schema(ref_template=_DEFINITIONS)
    BODY_SCHEMAS.update(schema.pop("$defs", {}))
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


class _Json(Response):
    def init_headers(self, headers: object = None) -> None:
        self.raw_headers = [
            (b"cache-control", b"no-store"),
            (b"content-length", b"%d" % len(self.body)),
            (b"content-type", b"application/json"),
        ]


def json_response(value: Any, status: int = 200) -> Response:
    return _Json(value if isinstance(value, bytes) else orjson.dumps(value), status)


def action_response(shown: ActionView) -> Response:
    return json_response(shown, 200 if shown["ended_at"] else 202)


ACTION_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": ActionView, "description": "The action is final."},
    202: {"model": ActionView, "description": "The action is running or waits for approval."},
}
