"""What callers with no key, and careless ones with a key, can take from a gateway."""

import asyncio
import json
import resource
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from starlette.responses import Response

from interlock_core.config.limits import LimitsConfig
from interlock_gateway.serving import server
from tests.core.shop import refund, shop_in
from tests.harness import Project, eventually, free_port
from tests.operations.certificates import issue

MB = 2**20
OPEN_FILES = 400
CONFIG = '[limits]\nconnections = 100\nrequest_timeout = "2s"\n'
FORM = b"POST /sign-in HTTP/1.1\r\nHost: a\r\nContent-Length: 60000\r\n\r\n"
PROBE = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"


def cap(project):
    """From here on the process has few files, and 256 MB more for its data."""
    process = psutil.Process(project.process.pid)
    process.rlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + 256 * MB,) * 2)
    return process


@pytest.fixture(scope="module")
def shop(tmp_path_factory, target):
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with shop_in(tmp_path_factory.mktemp("bounds"), target, CONFIG) as project:
        assert project.agent().submit("refund", refund("small"))["status"] == "executed"
        yield project


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def opened(port, sent=b""):
            caller = stack.enter_context(socket.create_connection(("127.0.0.1", port), 20))
            with suppress(ConnectionError):
                caller.sendall(sent)
            return caller

        yield opened


def until_closed(caller):
    heard = b""
    with suppress(ConnectionError):
        while more := caller.recv(65536):
            heard += more
    return heard


def test_every_route_refuses_a_query_parameter_that_it_does_not_know(shop, target):
    agent, auditor = shop.agent(), shop.person("auditor", "admin")
    body = {"action": "refund", "params": refund("small", "rehearsal")}
    assert agent.http.post("/v1/actions?dry_run=true", json=body).status_code == 422
    assert agent.http.post("/v1/actions?wait=0&wait=9", json=body).status_code == 422
    assert auditor.http.get("/v1/actions", params={"agent": agent.name}).json()["items"] == []

    routes = agent.http.get("/openapi.json").json()["paths"] | {"/mcp": ["post"]}
    for path, methods in routes.items():
        for method in methods:
            answer = auditor.http.request(method, f"{path}?dry_run=true")
            assert answer.status_code == 422, (method, path)
            assert answer.json()["detail"].startswith("dry_run: "), (method, path)


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (b"GET / HTTP/1.1\r\n", b"a: b\r\n"),
        (b"GET / HTTP/1.1\r\na: ", b"b"),
        (b"GET /", b"a"),
        (b"POST /sign-in HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", b"a: b\r\n"),
    ],
    ids=["lines", "one line", "the URL", "trailers"],
)
def test_a_head_without_end_is_refused(shop, connect, start, more):
    assert until_closed(connect(shop.port, start + more * 40_000)).startswith(b"HTTP/1.1 431 ")


def test_a_large_head_within_the_limit_and_a_body_in_tiny_chunks_are_taken(shop):
    agent = shop.agent()
    body = b'{"action": "nothing"' + b" " * 10_000 + b"}"
    chunks = (bytes([each]) for each in body)
    answer = agent.http.post("/v1/actions", content=chunks, headers={"cookie": "a" * 30_000})
    assert answer.json()["status"] == "denied"


def test_a_form_is_small(shop):
    assert httpx.post(f"{shop.url}/sign-in", data={"key": "a" * 70_000}).status_code == 413


def test_of_requests_sent_without_waiting_only_the_first_is_answered(shop, connect):
    heard = until_closed(connect(shop.port, PROBE * 500))
    assert heard.count(b"HTTP/1.1 ") == 1 and b"connection: close" in heard and b"alive" in heard


def test_a_caller_who_stalls_is_cut_off(shop, connect):
    stalled = [connect(shop.port, sent) for sent in (b"", b"GET / HT", FORM + b"key=")]
    assert [until_closed(each) for each in stalled] == [b""] * 3


def test_a_connection_that_is_left_idle_is_closed_in_good_order(tmp_path, monkeypatch, connect):
    issue(tmp_path, "gateway")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "gateway.crt", tmp_path / "gateway.key")
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.load_verify_locations(tmp_path / "gateway.crt")
    trusting.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF

    def call(port):
        strictly = {"server_hostname": "gateway", "suppress_ragged_eofs": False}
        with trusting.wrap_socket(connect(port), **strictly) as caller:
            caller.sendall(PROBE)
            return until_closed(caller)

    async def main():
        with server.bind(f"127.0.0.1:{(port := free_port())}") as bound:
            async with server.serving(Response("here"), bound, LimitsConfig(), tls):
                return await asyncio.to_thread(call, port)

    monkeypatch.setattr(server, "_KEEP_ALIVE_SECONDS", 1)
    assert asyncio.run(main()).endswith(b"here")


def test_one_agents_long_polls_leave_room_for_others(shop, connect):
    agent = shop.agent()
    action = agent.submit("refund", refund("large"))
    poll = f"GET /v1/actions/{action['id']}?wait=60 HTTP/1.1\r\nAuthorization: Bearer {agent.token}"
    for _ in range(50):
        connect(shop.port, f"{poll}\r\n\r\n".encode()).close()  # hanging up frees nothing
    eventually(lambda: agent.http.get(f"/v1/actions/{action['id']}").status_code == 429, 10)
    assert shop.agent().submit("refund", refund("small"))["status"] == "executed"
    assert shop.person("admin").cancel(action).is_success
    eventually(lambda: agent.http.get(f"/v1/actions/{action['id']}").status_code == 200)


def test_a_crowd_with_no_key_stops_neither_an_approved_action_nor_an_agent(shop, connect):
    agent, approver = shop.agent(), shop.person("approver")
    action = agent.submit("refund", refund("large"))
    process = cap(shop)
    before = process.memory_info().rss
    kinds = [b"", b"GET / HTTP/1.1\r\na: " + b"b" * 30_000, FORM + b"a" * 59_000, PROBE]
    for number in range(2 * OPEN_FILES):
        connect(shop.port, kinds[number % len(kinds)])

    approver.approve(action)
    assert agent.final(action)["status"] == "executed"
    assert agent.submit("refund", refund("small"))["status"] == "executed"
    assert process.memory_info().rss - before < 50 * MB  # 1 MiB for each of the 50 places
    assert "Traceback" not in shop.log


def test_callers_with_no_key_cannot_keep_their_places_by_staying_busy(shop, connect):
    def probe_until_closed(caller):
        deadline = time.monotonic() + 20
        with suppress(ConnectionError):
            while not served and time.monotonic() < deadline:
                caller.sendall(PROBE)
                if not caller.recv(65536):
                    return True
                time.sleep(0.05)
        return not served and time.monotonic() < deadline

    agent, served = shop.agent(), []
    with ThreadPoolExecutor(50) as threads:
        busy = [threads.submit(probe_until_closed, connect(shop.port, PROBE)) for _ in range(50)]
        assert agent.submit("refund", refund("small"))["status"] == "executed"
        eventually(lambda: any(each.done() and each.result() for each in busy), 10)
        served.append(True)


class OverTls(Project):
    """Starts with few files, and takes its limit on connections from that."""

    def is_ready(self):
        assert self.process.poll() is None, self.log
        resource.prlimit(self.process.pid, resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
        with suppress(httpx.TransportError):
            return httpx.get(f"https://127.0.0.1:{self.port}/readyz", verify=False).is_success
        return False


def test_unfinished_handshakes_and_a_crowd_at_the_metrics_port_stop_nobody(tmp_path, connect):
    issue(tmp_path, "gateway", by=issue(tmp_path, "authority"))
    metrics = free_port()
    lines = 'tls_cert = "gateway.crt"\ntls_key = "gateway.key"\n'
    lines += f'metrics_listen = "127.0.0.1:{metrics}"'
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, "a").do_handshake()
    hello = hello.read()
    with OverTls(tmp_path, "", "package policies.a", gateway=lines) as it:
        it.url = it.url.replace("http", "https")
        agent, process = it.agent(), cap(it)
        crowd = [connect(port, sent) for port, sent in [(it.port, hello), (metrics, b"G")] * 450]
        assert agent.submit("nothing")["status"] == "denied"
        assert process.num_fds() < 300
        until_closed(crowd[0]), until_closed(crowd[1])
        assert httpx.get(f"http://127.0.0.1:{metrics}/metrics", timeout=30).is_success
        assert "Traceback" not in it.log


def test_a_caller_that_waits_to_be_asked_for_its_body_is_asked(shop, connect):
    body = json.dumps({"action": "refund", "params": refund("small")}).encode()
    head = (
        "POST /v1/actions HTTP/1.1\r\nHost: a\r\nConnection: close\r\nExpect: 100-continue\r\n"
        f"Authorization: Bearer {shop.agent().token}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    caller = connect(shop.port, head.encode())
    assert caller.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    caller.sendall(body)
    assert json.loads(until_closed(caller).partition(b"\r\n\r\n")[2])["status"] == "executed"
