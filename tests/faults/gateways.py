"""Calls to gateways that come and go."""

import asyncio
import random
from collections import Counter

from benchmarks.load import Connection

_PATIENCE_SECONDS = 2.5


class Gateways:
    def __init__(self, urls, seed, wait):
        """`wait` is the seconds that calls ask a gateway to wait for."""
        self.codes = Counter()  # 0 stands for no answer
        self._urls, self._chance = urls, random.Random(seed)
        self._wait = wait
        self._idle = {url: [] for url in urls}

    async def call(self, data):
        """One try at any gateway. Returns None if there is no answer, or it says to try again."""
        url, connection = self._chance.choice(self._urls), None
        try:
            async with asyncio.timeout(self._wait + _PATIENCE_SECONDS):
                while self._idle[url] and (connection is None or connection.is_closed()):
                    connection = self._idle[url].pop()
                if connection is None or connection.is_closed():
                    connection = await Connection.to(url)
                response = await connection.send(data)
            self._idle[url].append(connection)
            connection = None
            self.codes[response.code] += 1
            if response.code < 500 and response.code != 429:
                return response
        except OSError:
            self.codes[0] += 1
        finally:
            if connection:
                connection.close()
        await asyncio.sleep(self._chance.uniform(0, self._wait / 2))
        return None

    async def insist(self, data):
        while not (response := await self.call(data)):
            pass
        return response

    async def hang_up(self):
        for connections in self._idle.values():
            for connection in connections:
                connection.close()
