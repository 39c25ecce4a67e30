"""opa-python-client, over a Unix socket, keeping OPA's error codes."""

from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import orjson
from opa_client.opa_async import AsyncOpaClient  # type: ignore[import-untyped]

from interlock_core.policy.bundle import ENTRY
from interlock_core.policy.replies import Reply, batch

_PACKAGE, _RULE = ".".join(ENTRY[:-1]), ENTRY[-1]
_OPTIONS = {"strict-builtin-errors": "true"}


class _FailedQuery(Exception):
    """Holds the body of OPA's answer, which the library would drop."""


async def _keep_error_body(response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        raise _FailedQuery(await response.read())


class SocketClient(AsyncOpaClient):  # type: ignore[misc]
    def __init__(self, socket: Path) -> None:
        super().__init__(host="opa", retries=0)
        self._socket = socket

    async def _init_session(self) -> None:
        """The one private hook that is used: the library has no public way to name a socket."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(str(self._socket)),
            timeout=aiohttp.ClientTimeout(),  # the engine keeps the time
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept-Encoding",),
            json_serialize=lambda body: orjson.dumps(body).decode(),
            raise_for_status=_keep_error_body,
        )

    async def ask(self, inputs: list[dict[str, Any]]) -> Reply:
        try:
            answer = await self.query_rule(batch(inputs), _PACKAGE, _RULE, _OPTIONS)
        except _FailedQuery as failed:
            return msgspec.json.decode(failed.args[0], type=Reply)
        return msgspec.convert(answer, Reply)
