"""The two production roles. Entering one means that it is ready, and leaving drains it."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from interlock_cli.telemetry.observing import bind_metrics, observed
from interlock_core import background
from interlock_core.config import Config
from interlock_core.store import Store, open_store
from interlock_core.store.master_key import key_file
from interlock_gateway.serving import server

if TYPE_CHECKING:
    from interlock_cli.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


def check_master_key_is_shared(config: Config) -> None:
    # A key file made in a container would go with it, and take the signing key and originals.
    has_key = config.store.master_key or config.store.kms or key_file(config).exists()
    if config.store.url and not has_key:
        problem = "set master_key too, the same for every process (`openssl rand -hex 32`)"
        raise config.error_at(("store", "url"), problem)


def _open_shared_store(config: Config) -> AbstractAsyncContextManager[Store]:
    check_master_key_is_shared(config)
    return open_store(config, may_create=True)


@asynccontextmanager
async def running_gateway(
    store: Store, bound: socket.socket, tls: ssl.SSLContext | None, metrics: "Metrics | None"
) -> AsyncIterator[None]:
    from interlock_gateway.app import create_app

    app = create_app(store.config, store)
    async with AsyncExitStack() as stack:
        if store.config.slack:
            from interlock_gateway.slack import deciding_in_slack

            await stack.enter_async_context(deciding_in_slack(app.gateway))
        counted = metrics.counting(app) if metrics else app
        await stack.enter_async_context(server.serving(counted, bound, store.config.limits, tls))
        try:
            yield
        finally:
            app.gateway.drain()


@asynccontextmanager
async def gateway_role(config: Config) -> AsyncIterator[None]:
    tls = server.tls_context(config)
    async with AsyncExitStack() as stack:
        bound = stack.enter_context(server.bind(config.gateway.listen))
        metrics_port = bind_metrics(stack, config.gateway.metrics_listen)
        store = await stack.enter_async_context(_open_shared_store(config))
        metrics = await stack.enter_async_context(observed(store, metrics_port))
        await stack.enter_async_context(running_gateway(store, bound, tls, metrics))
        log.info("the gateway is listening on %s", config.gateway.listen)
        yield


@asynccontextmanager
async def worker_role(config: Config) -> AsyncIterator[None]:
    from interlock_worker.connection import api_key, connect
    from interlock_worker.running import running_worker

    async with AsyncExitStack() as stack:
        metrics_port = bind_metrics(stack, config.worker.metrics_listen)
        connecting = asyncio.ensure_future(connect(config))
        client = await connecting
        store = await stack.enter_async_context(_open_shared_store(config))
        await stack.enter_async_context(observed(store, metrics_port))
        await stack.enter_async_context(running_worker(config, store, connecting))

        async def reread_api_key() -> None:
            client.api_key = api_key(config)

        await stack.enter_async_context(background.running(reread_api_key, every=5))
        log.info("the worker is taking actions")
        yield
