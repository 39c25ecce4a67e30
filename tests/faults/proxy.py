"""A link between two parts, on loopback or a Unix socket, that a test can cut."""

import asyncio
from contextlib import suppress


class Link:
    """Forwards to `upstream`, which is a port or a socket's path, from `port` or from `path`."""

    def __init__(self, background, upstream, path=None):
        self._background, self._upstream = background, upstream
        self._transports = set()
        self._cuts = 0
        self._lost = None  # while cut: which way bytes vanish
        background.run(self._listen(path))

    def cut(self, seconds, lose):
        """Loses `"everything"` or only `"answers"` in silence, then drops every connection.

        Lost answers are the hard case: the other end did the work, and this end cannot know.
        """
        self._background.run(self._cut(seconds, lose))

    async def _cut(self, seconds, lose):
        self._cuts, self._lost = self._cuts + 1, lose
        await asyncio.sleep(seconds)
        for transport in list(self._transports):
            transport.abort()
        self._cuts -= 1
        if not self._cuts:
            self._lost = None

    async def _listen(self, path):
        if path:
            self._server = await asyncio.start_unix_server(self._accept, path)
        else:
            self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=4096)
            self.port = self._server.sockets[0].getsockname()[1]

    async def _accept(self, near_reader, near):
        ends = {near.transport}
        try:
            with suppress(OSError, asyncio.CancelledError):
                if isinstance(self._upstream, int):
                    far_reader, far = await asyncio.open_connection("127.0.0.1", self._upstream)
                else:
                    far_reader, far = await asyncio.open_unix_connection(self._upstream)
                ends.add(far.transport)
                self._transports |= ends
                await asyncio.gather(
                    self._carry(near_reader, far, lost_in=("everything",)),
                    self._carry(far_reader, near, lost_in=("everything", "answers")),
                )
        finally:
            self._transports -= ends
            for transport in ends:
                transport.close()

    async def _carry(self, reader, writer, lost_in):
        with suppress(OSError):
            while (data := await reader.read(1 << 16)) and not writer.is_closing():
                if self._lost not in lost_in:
                    writer.write(data)
        writer.close()
