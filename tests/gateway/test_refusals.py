"""A key that was refused and keeps asking is answered by its connection, without the routes."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
from starlette.requests import Request

from benchmarks.load import Connection, request, submission
from interlock_cli.telemetry.metrics import Metrics
from interlock_core.config.limits import LimitsConfig
from interlock_gateway.api.problems import problem
from interlock_gateway.serving import refusals
from interlock_gateway.serving.listener import refuse_repeats
from interlock_gateway.serving.server import serving

pytestmark = pytest.mark.anyio

REFUSED = submission("key", "refund", {})


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(autouse=True)
def lasting(monkeypatch):
    monkeypatch.setattr(refusals, "_FRESH_SECONDS", 60)
    monkeypatch.setattr(refusals, "_KEPT_SECONDS", 60)


@asynccontextmanager
async def after_a_refusal(wrapped=lambda routes: routes):
    """Yields the refused connection, the server's URL, and the bodies that reach the routes."""
    bodies = []

    async def routes(scope, receive, send):
        bodies.append(await Request(scope, receive).body())
        scope["state"]["connection"]().has_shown_key = True
        response = problem(503, "full")
        if len(bodies) == 1:
            refuse_repeats(scope, "refund", response)
        await response(scope, receive, send)

    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        async with serving(wrapped(routes), bound, LimitsConfig()):
            connection = await Connection.to(url)
            connection.first = await connection.send(REFUSED)
            yield connection, url, bodies
            connection.close()


async def test_a_repeat_gets_the_same_answer_even_if_it_comes_in_pieces():
    async with after_a_refusal() as (connection, _, bodies):
        again = await connection.send(submission("key", "refund", {"a": 1}))
        connection.send(REFUSED[:-5])
        await asyncio.sleep(0.01)
        in_pieces = await connection.send(REFUSED[-5:])

    for answer in (connection.first, again, in_pieces):
        answer.headers.pop(b"date", None)
    assert again == in_pieces == connection.first
    assert (again.code, again.headers[b"retry-after"], len(bodies)) == (503, b"1", 1)


async def test_a_repeat_is_counted_in_the_metrics():
    metrics, labels = Metrics(None), {"route": "/v1/actions", "code": "503"}
    async with after_a_refusal(metrics.counting) as (connection, _, bodies):
        await connection.send(REFUSED)
        await connection.send(REFUSED)

    assert len(bodies) == 1
    assert metrics._registry.get_sample_value("interlock_http_requests_total", labels) == 3


async def test_a_short_declared_length_does_not_let_chunks_be_gathered():
    head = REFUSED.partition(b"\r\n\r\n")[0]
    async with after_a_refusal() as (connection, _, bodies):
        answer = await connection.send(head + b"\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")

    assert (answer.code, len(bodies)) == (400, 1)


async def test_all_else_reaches_the_routes_whole():
    others = [
        submission("another key", "refund", {}),
        submission("key", "email", {}),
        submission("key", "refund", {"note": "x" * 40_000}),
        request("POST", "/v1/actions", "key", {"action": ["refund"]}),
        request("POST", "/v1/actions", "key", ["refund"]),
        request("POST", "/v1/approvals/1", "key", {"action": "refund"}),
        request("GET", "/v1/actions", "key", {"action": "refund"}),
        REFUSED[:-1] + b"!",
        request("POST", "/v1/actions", "key", {"action": "refund"}, {"Connection": "close"}),
    ]
    async with after_a_refusal() as (connection, url, bodies):
        for each in others:
            await connection.send(each)
        stranger = await Connection.to(url)
        await stranger.send(REFUSED)
        stranger.close()

    assert bodies[1:] == [each.partition(b"\r\n\r\n")[2] for each in (*others, REFUSED)]


@pytest.mark.parametrize("limit", ["_FRESH_SECONDS", "_KEPT_SECONDS", "_REPEATS_PER_TURN"])
async def test_the_limits_are_soon_asked_again(monkeypatch, limit):
    monkeypatch.setattr(refusals, limit, 0)
    async with after_a_refusal() as (connection, _, bodies):
        await connection.send(REFUSED)

    assert len(bodies) == 2
