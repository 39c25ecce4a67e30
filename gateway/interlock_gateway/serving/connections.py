"""One HTTP connection. Uvicorn puts no bound on what a caller sends, or on how slowly."""

import asyncio
import socket
import ssl
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from uvicorn import Server
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from interlock_gateway.serving.refusals import Refusals

MAX_HEAD = 32 * 1024
MAX_HEADERS = 100

_TOO_LARGE = f"a request may have {MAX_HEADERS} headers, in {MAX_HEAD // 1024} KiB"
_REFUSAL = (
    "HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
    "content-type: application/problem+json\r\n\r\n"
    '{"type":"about:blank","title":"Request Header Fields Too Large",'
    f'"status":431,"detail":"{_TOO_LARGE}"}}'
).encode()


class Connection(HttpToolsProtocol):
    """Calls `on_end` once it is closed and its requests have ended, so hanging up frees nothing."""

    def __init__(
        self,
        server: Server,
        accepted: socket.socket,
        refusals: Refusals,
        on_end: Callable[["Connection"], None],
    ) -> None:
        # Each request gets a copy of this state. A cycle would keep its buffers until a collection.
        super().__init__(server.config, server.server_state, {"connection": weakref.ref(self)})
        self._socket, self._on_end = accepted, on_end
        self.refusals = refusals
        self._screened: tuple[bytes, bytearray] | None = None  # a key, and the body so far
        self.opened_at = self._turn_began_at = time.monotonic()
        self.has_shown_key = False
        self._head_size = 0
        self._requests = 0
        self._is_receiving = True
        self._is_deaf = self._is_closed = False

    async def open(self, tls: ssl.SSLContext | None) -> None:
        try:
            await self.loop.connect_accepted_socket(lambda: self, self._socket, ssl=tls)
        except OSError:  # the handshake failed
            self._is_closed = True
            self._end_if_over()

    @property
    def waits_for_caller(self) -> bool:
        """To finish a handshake or a request, to send the next one, or to read an answer."""
        if not self._requests or self.flow.write_paused:
            return True
        return self._is_receiving and not self.flow.read_paused

    def is_overdue(self, now: float, request_timeout: float) -> bool:
        is_hurried = self._is_receiving and not self.has_shown_key
        allowed = request_timeout if is_hurried else self.timeout_keep_alive
        return now - self._turn_began_at > allowed and self.waits_for_caller

    def drop(self) -> None:
        if self.transport:
            self.transport.abort()
        else:  # still in its handshake
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def expire(self) -> None:
        """One that is merely idle gets one chance to end in good order, as TLS expects."""
        if self.transport and not self._is_busy() and not self.transport.is_closing():
            self.transport.close()
        else:
            self.drop()

    def give_way(self) -> bool:
        """Closes now if nothing is being done for the caller, and otherwise after its answer."""
        if self._is_closed:
            return False
        if self.waits_for_caller and not (self.has_shown_key and self._is_busy()):
            self.drop()
            return True
        if self._requests:
            self.cycle.keep_alive = False
        return False

    def _is_busy(self) -> bool:
        return bool(self._requests or self._is_receiving or self.transport.get_write_buffer_size())

    def request_ended(self) -> None:
        self._requests -= 1
        self._end_if_over()

    def _end_if_over(self) -> None:
        if self._is_closed and not self._requests:
            self._on_end(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._is_closed = True
        self._end_if_over()

    def data_received(self, data: bytes) -> None:
        """The parser is never given more at once than the head still has room for."""
        while data and not self._is_deaf and not self.transport.is_closing():
            room = MAX_HEAD - self._head_size
            piece, data = data[:room], data[room:]
            self._head_size += len(piece)
            super().data_received(piece)
            if self._head_size >= MAX_HEAD or len(self.headers or ()) > MAX_HEADERS:
                self._refuse_head()

    def _refuse_head(self) -> None:
        # Closing with bytes unread would reset the connection, and the refusal could be lost.
        if not self._is_deaf and not self.transport.is_closing():
            self._is_deaf, self.headers[:] = True, []
            if self.cycle:
                self.cycle.disconnected = True
            self.transport.write(_REFUSAL)
            if self.transport.can_write_eof():
                self.transport.write_eof()
            else:
                self.transport.close()

    def send_400_response(self, msg: str) -> None:
        if not self._is_deaf:
            super().send_400_response(msg)

    def on_message_begin(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            # HTTP lets a server close instead of queueing, and the caller then asks again.
            self._is_deaf, self.cycle.keep_alive = True, False
            raise _StopParsing
        if not self._is_receiving:
            self._is_receiving, self._turn_began_at = True, time.monotonic()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS:
            self._refuse_head()
            raise _StopParsing
        self._head_size = 0
        key = self.refusals.key_to_screen(self.url, self.headers)
        if key and self._can_answer_at_once():
            self._screened = key, bytearray()
        else:
            self._start_request()

    def _can_answer_at_once(self) -> bool:
        parser = self.parser
        return (
            self.has_shown_key
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (parser.should_upgrade() or self.flow.write_paused)
        )

    def _start_request(self) -> None:
        super().on_headers_complete()
        self._requests += 1
        if self.scope["method"] == "POST" and self.cycle:
            self.cycle.transport = cast(asyncio.Transport, _OneWrite(self.transport))

    def on_body(self, body: bytes) -> None:
        self._head_size = 0
        if self._screened:
            self._screened[1].extend(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_size, self._is_receiving = 0, False
        if self._screened:
            key, body, self._screened = self._screened[0], bytes(self._screened[1]), None
            if answer := self.refusals.repeat(key, body):
                self.transport.write(answer)
                return
            self._start_request()
            super().on_body(body)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """Uvicorn would also set a timer, but the listener drops what is idle."""
        self._turn_began_at = time.monotonic()
        self.flow.resume_reading()

    def pause_writing(self) -> None:
        self._turn_began_at = time.monotonic()
        super().pause_writing()


class _OneWrite:
    """Sends an answer's head with its body. Uvicorn would spend a packet on each."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._write, self._head, self._is_first = transport.write, b"", True
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        # With a length it is no stream, so its body comes next.
        if self._is_first and b"\r\ncontent-length:" in data:
            self._head = data
        else:
            self._write(self._head + data)
            self._head = b""
        self._is_first = False


class _StopParsing(Exception):
    """Raised through the parser, which then reads no further."""
