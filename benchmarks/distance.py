"""Puts a server on this host at a distance: a proxy that delays each way, and counts round trips.

It is a process of its own, and waits with `select`, since an event loop's timers are too coarse.
"""

import select
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress


class Distance:
    """`with Distance(port, ms) as far` forwards from `far.port`, `ms` longer for a round trip."""

    def __init__(self, upstream, milliseconds):
        self._arguments = [str(upstream), str(milliseconds)]

    def __enter__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.port, self.pid = int(self._process.stdout.readline()), self._process.pid
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def round_trips(self):
        """How often a client has spoken after the server did, on all connections so far."""
        self._process.stdin.write(b"?")
        return int(self._process.stdout.readline())


class _Proxy:
    def __init__(self, upstream, one_way):
        self._upstream, self._one_way = ("127.0.0.1", upstream), one_way
        self._other_end, self._clients, self._unanswered = {}, set(), set()
        self._under_way = deque()  # when it arrives, where, and the bytes, or none for a close
        self._round_trips = 0

    def serve(self, listener):
        """Returns when the parent ends, however it ends."""
        while True:
            wait = max(self._under_way[0][0] - time.monotonic(), 0) if self._under_way else None
            for ready in select.select([sys.stdin, listener, *self._other_end], [], [], wait)[0]:
                if ready is listener:
                    self._connect(listener.accept()[0])
                elif ready is not sys.stdin:
                    self._take(ready)
                elif sys.stdin.buffer.read1():
                    print(self._round_trips, flush=True)
                else:
                    return
            while self._under_way and self._under_way[0][0] <= time.monotonic():
                _, end, data = self._under_way.popleft()
                with suppress(OSError):
                    end.sendall(data) if data else end.shutdown(socket.SHUT_WR)

    def _connect(self, client):
        try:
            server = socket.create_connection(self._upstream)
        except OSError:  # the fault run kills the server
            client.close()
            return
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._other_end |= {client: server, server: client}
        self._clients.add(client)

    def _take(self, end):
        data, other = b"", self._other_end[end]
        with suppress(OSError):
            data = end.recv(64 * 1024)  # a larger buffer would be mapped afresh at each call
        self._under_way.append((time.monotonic() + self._one_way, other, data))
        self._unanswered.discard(other)
        if not data:
            del self._other_end[end]
            self._clients.discard(end)
            self._unanswered.discard(end)
        elif end in self._clients and end not in self._unanswered:
            self._unanswered.add(end)
            self._round_trips += 1


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as bound:
        print(bound.getsockname()[1], flush=True)
        _Proxy(int(sys.argv[1]), float(sys.argv[2]) / 2000).serve(bound)
