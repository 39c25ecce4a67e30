"""Connects to Temporal, and says in one line why it could not."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

from temporalio import runtime
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import (
    GrpcCompression,
    HttpConnectProxyConfig,
    RPCError,
    RPCStatusCode,
    TLSConfig,
)

from interlock.errors import SetupError
from interlock_core.config import Config
from interlock_core.config.secrets import expand
from interlock_core.egress import Egress
from interlock_worker.payloads import CONVERTER

_TIMEOUT = timedelta(seconds=10)
_PROBE_TIMEOUT = timedelta(seconds=2)
_CORE_THREADS = "TOKIO_WORKER_THREADS"
_REFUSALS = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)


async def connect(config: Config, address: str | None = None) -> Client:
    """`address` is the embedded server's. Without it, `[temporal]` says where and how."""
    section = config.temporal
    if address is None and section.address is None:
        raise SetupError(
            'set [temporal] address = "HOST:7233", or use `interlock dev`, which runs its own'
        )
    is_embedded = address is not None
    tls = not is_embedded and _tls(config)
    address = address or expand(section.address or "", config.folder)
    try:
        client = await Client.connect(
            address,
            namespace=section.namespace,
            api_key=api_key(config) if tls else None,
            tls=tls,
            http_connect_proxy_config=None if is_embedded else _proxy(config, address),
            connect_timeout=_TIMEOUT,
            grpc_compression=GrpcCompression.NONE,  # the messages hold little but ids
            data_converter=CONVERTER,
            runtime=_runtime(),
        )
    except (RuntimeError, ValueError) as error:
        raise SetupError(
            f"cannot connect to Temporal at {address}: {_cause(error)}; "
            "check that it is running, and the address, TLS and API key under [temporal]"
        ) from None
    await _check_namespace(config, client)
    return client


def api_key(config: Config) -> str | None:
    key = config.temporal.api_key
    return expand(key, config.folder) if key else None


async def is_answering(client: Client) -> bool:
    """Not by `check_health`, which Temporal Cloud refuses to an API key. This call is unbilled."""
    request = DescribeNamespaceRequest(namespace=client.namespace)
    try:
        await client.workflow_service.describe_namespace(request, timeout=_PROBE_TIMEOUT)
    except RPCError as error:
        return error.status == RPCStatusCode.RESOURCE_EXHAUSTED  # busy, but there
    return True


async def _check_namespace(config: Config, client: Client) -> None:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    try:
        await client.workflow_service.describe_namespace(request, retry=True, timeout=_TIMEOUT)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            problem = f"Temporal has no namespace {client.namespace}; create it first"
            raise config.error_at(("temporal", "namespace"), problem) from None
        if error.status in _REFUSALS:
            problem = f"the API key or certificate may not use the namespace {client.namespace}"
            raise config.error_at(("temporal",), problem) from None
        raise SetupError(f"Temporal does not answer: {error.status.name.lower()}") from None


def _proxy(config: Config, address: str) -> HttpConnectProxyConfig | None:
    if (proxy := Egress(config).proxy_for(f"//{address}")) is None:
        return None
    sign_in = (proxy.user, proxy.password or "") if proxy.user else None
    return HttpConnectProxyConfig(f"{proxy.host_subcomponent}:{proxy.port}", sign_in)


def _tls(config: Config) -> TLSConfig | bool:
    section = config.temporal

    def read(key: str) -> bytes | None:
        path = getattr(section, key)
        try:
            return (config.folder / path).read_text("utf-8-sig").encode() if path else None
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not PEM"
            raise config.error_at(("temporal", key), f"cannot read {path}: {cause}") from None

    tls = TLSConfig(
        server_root_ca_cert=read("tls_ca"),
        client_cert=read("tls_cert"),
        client_private_key=read("tls_key"),
        domain=section.tls_server_name,
    )
    return tls if section.tls or section.api_key or tls != TLSConfig() else False


def _cause(error: Exception) -> str:
    """The SDK's text is a dump of nested errors, of which the innermost says the most."""
    if refused := re.search(r"InvalidCertificate\((\w+)", str(error)):
        return f"its certificate was refused ({refused[1]})"
    said = re.findall(r'(?:message|error): "?([^"{}]+)', str(error))
    return (said[-1] if said else str(error)).partition(": http")[0].strip()[:200]


@cache
def _runtime() -> runtime.Runtime:
    # Left alone, the SDK's core prints its own lines, in its own format, on stdout.
    logs = runtime.LoggingConfig(
        filter=runtime.TelemetryFilter(core_level="ERROR", other_level="ERROR"),
        forwarding=runtime.LogForwardingConfig(logging.getLogger("temporalio.core")),
    )
    with _one_core_thread():
        return runtime.Runtime(telemetry=runtime.TelemetryConfig(logging=logs))


@contextmanager
def _one_core_thread() -> Iterator[None]:
    """They all serve one event loop, so more only wake each other. The SDK has no setting."""
    is_chosen = _CORE_THREADS in os.environ
    os.environ.setdefault(_CORE_THREADS, "1")
    try:
        yield
    finally:
        if not is_chosen:  # an action's own libraries may read it too
            del os.environ[_CORE_THREADS]
