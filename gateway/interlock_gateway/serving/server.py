"""Serves HTTP. The port and the certificate are tried first, before anything slow starts."""

import errno
import ipaddress
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from interlock.errors import SetupError
from interlock_core import background
from interlock_core.config import Config
from interlock_core.config.limits import LimitsConfig
from interlock_core.config.services import split_address

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_BACKLOG = 4096
_SILENT_SECONDS = 3
_DRAIN_SECONDS = 10
_KEEP_ALIVE_SECONDS = 75  # longer than load balancers and clients keep an idle connection


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        in_use = error.errno == errno.EADDRINUSE
        cause = "the port is already in use" if in_use else error.strerror
        raise SetupError(f"cannot listen on {address}: {cause}") from None
    except UnicodeError:
        raise SetupError(f"cannot listen on {address}: that is not a host's name") from None


def bind(address: str) -> socket.socket:
    """Connections are refused until it is `serving`."""
    with _explained(address):
        found = socket.getaddrinfo(*split_address(address), type=socket.SOCK_STREAM)
        family, kind, protocol, _, place = min(found, key=lambda each: each[0])  # IPv4 first
        bound = socket.socket(family, kind, protocol)
        try:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            bound.bind(place)
        except OSError:
            bound.close()
            raise
    return bound


def tls_context(config: Config) -> ssl.SSLContext | None:
    """None means plain HTTP, which is refused wherever keys would cross a network in the clear."""
    gateway = config.gateway
    if gateway.tls_cert is None or gateway.tls_key is None:
        if not (gateway.behind_tls_proxy or _is_loopback(gateway.address[0])):
            raise config.error_at(
                ("gateway", "listen"),
                f"plain HTTP on {gateway.listen} would expose keys; set tls_cert and tls_key, "
                "or behind_tls_proxy = true if a proxy in front terminates TLS",
            )
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    cert, key = config.folder / gateway.tls_cert, config.folder / gateway.tls_key
    try:
        context.load_cert_chain(cert, key, password="")  # never prompt
    except OSError as error:
        mismatch = "they are not a PEM certificate and its unencrypted key"
        cause = mismatch if isinstance(error, ssl.SSLError) else error.strerror
        problem = f"cannot use {gateway.tls_cert} and {gateway.tls_key}: {cause}"
        raise config.error_at(("gateway", "tls_cert"), problem) from None
    return context


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@asynccontextmanager
async def serving(
    app: "ASGIApp", bound: socket.socket, limits: LimitsConfig, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Leaving takes no more connections, and lets requests under way finish."""
    import uvicorn

    from interlock_gateway.serving.listener import Listener

    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # it warns of each bad request
    listener = Listener(app, bound, tls, limits)
    options = uvicorn.Config(
        listener,
        http="httptools",
        ws="none",
        interface="asgi3",
        log_config=None,
        access_log=False,  # URLs hold ids and one-time links
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    options.load()
    # Not `serve()`, which would take the process's signals for itself.
    server = uvicorn.Server(options)
    server.lifespan = options.lifespan_class(options)
    with _explained("{}:{}".format(*bound.getsockname())):
        bound.listen(_BACKLOG)
    bound.setblocking(False)
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if defer := getattr(socket, "TCP_DEFER_ACCEPT", None):
        # Linux holds a connection until it speaks, so a pool that connects early is no crowd.
        bound.setsockopt(socket.IPPROTO_TCP, defer, _SILENT_SECONDS)
    await server.startup(sockets=[])
    listener.start(server)
    try:
        async with (
            background.running(server.main_loop),
            background.running(listener.drop_overdue, every=1),
        ):
            yield
    finally:
        listener.stop()
        await server.shutdown([bound])
