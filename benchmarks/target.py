"""A mock of the service that actions call, in a process of its own and as cheap as can be.

Any POST is an effect, logged under its `Idempotency-Key`. `/slow/MS` answers after that many
milliseconds, and `/contacts` with its `customer`'s address. Any GET is a fact look-up, but for
`/effects`, which returns the log, and `/effects/ID`, which says whether that action has arrived.
`/v1/ingest/srf` answers with its body's hash, as Stratl would for a canonical record.
"""

import asyncio
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from hashlib import sha256
from typing import NamedTuple

import httptools
import httpx
import orjson
import uvloop

_KEPT_BYTES = 256


class Effect(NamedTuple):
    action_id: str
    path: str
    at: int  # milliseconds since the Unix epoch
    body: str  # its first 256 bytes


class Target:
    """`with Target() as target` runs it at `target.url`."""

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
            self.port = listener.getsockname()[1]
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )
        self.url, self.pid = f"http://127.0.0.1:{self.port}", self._process.pid
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def log(self):
        answer = httpx.get(f"{self.url}/effects", timeout=120, trust_env=False)
        return [Effect(*each) for each in orjson.loads(answer.content)]

    def effects(self):
        """How many times each action's id has arrived."""
        return Counter(effect.action_id for effect in self.log())


def contact(name):
    return f"{name}@corp.example"


def _response(body):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


_DONE = _response(b'{"id":"re_1","status":"succeeded"}')
_FACT = _response(b'{"total":250,"customer":{"tier":"gold"}}')
_ABSENT = _response(b'{"status":"absent"}')
_log, _arrived = [], set()


class _Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._parser = transport, httptools.HttpRequestParser(self)

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_message_begin(self):
        self._path = self._key = self._body = b""
        self._parts = []

    def on_url(self, part):
        self._path += part

    def on_header(self, name, value):
        if name.lower() == b"idempotency-key":
            self._key = value

    def on_body(self, part):
        self._parts.append(part)
        self._body += part[: _KEPT_BYTES - len(self._body)]

    def on_message_complete(self):
        path = self._path.decode()
        if self._parser.get_method() == b"GET":
            if path.startswith("/effects/"):
                self._send(_DONE if path[9:].encode() in _arrived else _ABSENT)
            else:
                self._send(_response(orjson.dumps(_log)) if path == "/effects" else _FACT)
            return
        if path == "/v1/ingest/srf":
            digest = sha256(b"".join(self._parts)).hexdigest()
            self._send(_response(orjson.dumps({"record_hash": f"sha256:{digest}"})))
            return
        body = self._body.decode(errors="replace")
        _arrived.add(self._key)
        _log.append((self._key.decode(), path, time.time_ns() // 1_000_000, body))
        if path.startswith("/slow/"):
            asyncio.get_running_loop().call_later(int(path[6:]) / 1000, self._send, _DONE)
        elif path == "/contacts":
            self._send(_response(orjson.dumps({"email": contact(orjson.loads(body)["customer"])})))
        else:
            self._send(_DONE)

    def _send(self, response):
        if not self._transport.is_closing():
            self._transport.write(response)


async def _serve(descriptor):
    listener = socket.socket(fileno=descriptor)
    await asyncio.get_running_loop().create_server(_Connection, sock=listener, backlog=4096)
    await asyncio.to_thread(os.read, 0, 1)  # returns when the parent ends, however it ends


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
