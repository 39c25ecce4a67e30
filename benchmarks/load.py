"""A load generator that is cheap enough to share two cores with what it measures."""

import asyncio
import itertools
import math
import random
import re
import resource
import statistics
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

import httptools
import orjson
import uvloop


def request(method, path, token, body=None, headers=None):
    """The bytes of an HTTP request. Build them once if you can."""
    data = b"" if body is None else orjson.dumps(body)
    headers = {
        "Host": "127.0.0.1",
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Content-Length": len(data),
        **(headers or {}),
    }
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + data


def submission(token, action, params, *, wait=60, key=None):
    body, headers = {"action": action, "params": params}, key and {"Idempotency-Key": key}
    return request("POST", f"/v1/actions?wait={wait}", token, body, headers)


class Response(NamedTuple):
    code: int
    headers: dict[bytes, bytes]  # names in lower case
    body: bytes

    def json(self):
        return orjson.loads(self.body)


class Connection(asyncio.Protocol):
    """One keep-alive connection: `await (await Connection.to(url)).send(request(...))`."""

    @classmethod
    async def to(cls, url):
        address = urlsplit(url)
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(cls, address.hostname, address.port))[1]

    def send(self, data):
        if self.is_closed():
            raise ConnectionResetError("the connection is closed")
        self._headers, self._parts = {}, []
        self._answer = asyncio.get_running_loop().create_future()
        self._transport.write(data)
        return self._answer

    def is_closed(self):
        return self._transport.is_closing()

    def close(self):
        self._transport.abort()

    def connection_made(self, transport):
        self._transport, self._parser = transport, httptools.HttpResponseParser(self)
        self._answer = None

    def connection_lost(self, _):
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectionResetError("the server hung up"))

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, value):
        self._headers[name.lower()] = value

    def on_body(self, part):
        self._parts.append(part)

    def on_message_complete(self):
        if not self._answer.done():
            code, body = self._parser.get_status_code(), b"".join(self._parts)
            self._answer.set_result(Response(code, self._headers, body))


class Answer(NamedTuple):
    number: int  # which request it answers
    sent: float  # by time.perf_counter
    seconds: float
    code: int
    id: str | None
    status: str | None
    params_hash: str | None = None

    @classmethod
    def of(cls, number, sent, response):
        seconds = time.perf_counter() - sent
        is_json = response.code < 300 and response.body.startswith(b"{")
        body = response.json() if is_json else {}
        said = map(body.get, ("id", "status", "params_hash"))
        return cls(number, sent, seconds, response.code, *said)


@dataclass
class Run:
    answers: list[Answer]  # all of them, with the warm-up's
    began: float  # when the warm-up ended
    ended: float  # when the average caller had its last answer
    turns: list[float] = field(default_factory=list)  # of a paced load's own loop, in seconds

    def timed(self):
        return [each for each in self.answers if each.sent + each.seconds >= self.began]

    @property
    def per_second(self):
        return len(self.timed()) / (self.ended - self.began)

    def ms(self, percent, where=lambda answer: True):
        """A percentile of latency."""
        return 1000 * percentile([each.seconds for each in self.timed() if where(each)], percent)

    def expect(self, *statuses):
        """Fails unless every answer has one of these statuses."""
        other = Counter((a.code, a.status) for a in self.answers if a.status not in statuses)
        if other or not self.answers:
            raise AssertionError(f"expected only {statuses}, and got {dict(other) or 'nothing'}")
        return self


def percentile(values, percent):
    return sorted(values)[max(math.ceil(len(values) * percent / 100) - 1, 0)]


def load(url, requests, *, callers, seconds=math.inf, warm_up=0.0, count=None):
    """Each caller asks again as soon as it is answered, for `seconds` or for `count` requests.

    `requests` is the bytes of one request, or a function from a request's number to its bytes.
    The callers are shared out if `url` is a list.
    """
    make = requests if callable(requests) else lambda _: requests
    numbers = itertools.count() if count is None else iter(range(count))
    return uvloop.run(_load(url, make, numbers, callers, seconds, warm_up))


async def _accepted(url, count, probe):
    """Connections that the server has taken up, which it shows by answering on each."""
    connections = []
    while len(connections) < count:
        some = [await Connection.to(url) for _ in range(min(count - len(connections), 500))]
        await asyncio.gather(*(each.send(probe) for each in some))
        connections += some
    return connections


async def _load(url, make, numbers, callers, seconds, warm_up):
    urls = [url] if isinstance(url, str) else url
    shares = Counter(itertools.islice(itertools.cycle(urls), callers))
    probe = request("GET", "/healthz", "none")
    connections = [c for one, share in shares.items() for c in await _accepted(one, share, probe)]
    answers, began = [], time.perf_counter() + warm_up

    async def call(connection):
        while time.perf_counter() < began + seconds and (number := next(numbers, -1)) >= 0:
            data, sent = make(number), time.perf_counter()
            answers.append(Answer.of(number, sent, await connection.send(data)))
        connection.close()
        return time.perf_counter()

    # No answer is cut off, which would misjudge an engine that answers in slow waves.
    return Run(answers, began, statistics.fmean(await asyncio.gather(*map(call, connections))))


def paced(url, requests, *, per_second, seconds, connections):
    """Asks at random moments, at an average rate that does not depend on the answers.

    A request that comes due while all the connections wait for answers is not sent.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, connections + 100), hard))
    return uvloop.run(_paced(url, requests, per_second, seconds, connections))


async def _paced(url, make, per_second, seconds, connections):
    # A gateway keeps few connections on which no key has been shown.
    token = re.search(rb"Bearer (\S+)", make(0))[1].decode()
    idle = await _accepted(url, connections, request("GET", "/v1/catalogue", token))
    answers, numbers, chance = [], itertools.count(), random.Random(0)

    async def ask(connection, number):
        data, sent = make(number), time.perf_counter()
        answers.append(Answer.of(number, sent, await connection.send(data)))
        idle.append(connection)

    began = due = time.perf_counter()
    turns = []
    async with asyncio.TaskGroup() as asking:
        while (now := time.perf_counter()) < began + seconds:
            while due <= now:
                due += chance.expovariate(per_second)
                if idle:
                    asking.create_task(ask(idle.pop(), next(numbers)))
            await asyncio.sleep(max(due - now, 0.001))
            turns.append(time.perf_counter() - now)
    for connection in idle:
        connection.close()
    return Run(answers, began, began + seconds, turns)
