"""A target that remembers each request as it arrived, and misbehaves on demand."""

import asyncio
from typing import NamedTuple

from aiohttp import web


class Received(NamedTuple):
    method: str
    path: str  # with its query, undecoded
    headers: dict
    body: bytes


class Echo:
    def __init__(self):
        self.requests = []
        self.answer = self.ok

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _handle(self, request):
        body = await request.read()
        self.requests.append(Received(request.method, request.raw_path, request.headers, body))
        return await self.answer(request)

    def replies(self, body=b"", status=200, headers=None):
        async def answer(_):
            return web.Response(body=body, status=status, headers=headers)

        self.answer = answer

    @staticmethod
    async def ok(_):
        return web.json_response({"id": "re_1"})

    @staticmethod
    async def hang(_):
        await asyncio.Event().wait()

    @staticmethod
    async def drop(request):
        request.transport.abort()
        return web.Response()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
