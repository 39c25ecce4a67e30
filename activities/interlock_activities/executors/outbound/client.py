"""Sends one request, once, for an action, a fact or a confirmation."""

import ssl
from typing import Any

import aiohttp

from interlock.errors import Unavailable
from interlock_activities.executors import large_answers
from interlock_activities.executors.outbound.credentials.signer import RequestSigner, Signed
from interlock_activities.executors.outbound.request import Request
from interlock_core.models.action import LARGE
from interlock_core.models.outcome import MAX_RESULT

# A request that meets a connection just as the server closes it can only be called `unknown`.
# Some servers close idle ones after half a second, so ours go well before that.
IDLE_SECONDS = 0.2
NEVER_OPENED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)
TOO_LONG = "its answer is over 1 MiB"
_LONGEST_HEADER, _MOST_HEADERS = 64 * 1024, 256


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": "interlock"},
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
        max_headers=_MOST_HEADERS,
    )


def send(
    session: aiohttp.ClientSession, signer: RequestSigner, signed: Signed, **options: Any
) -> Any:
    request = signed.request
    return session.request(
        request.method,
        request.url,
        headers=request.headers,
        data=request.body,
        allow_redirects=False,
        proxy=signer.egress.proxy_for(request.url),
        ssl=signed.tls or True,
        **options,
    )


async def get(
    session: aiohttp.ClientSession, signer: RequestSigner, request: Request
) -> tuple[aiohttp.ClientResponse, bytes]:
    """A request with no effect, and its whole answer if that is a 2xx. It raises Unavailable."""
    response, body = await _get(session, signer, signed := await signer.sign(request))
    again = await signer.afresh(request, signed, response.status)
    return await _get(session, signer, again) if again else (response, body)


async def _get(
    session: aiohttp.ClientSession, signer: RequestSigner, signed: Signed
) -> tuple[aiohttp.ClientResponse, bytes]:
    try:
        async with send(session, signer, signed) as response:
            body = await read_start(response, bytearray()) if response.status < 300 else b""
            signer.answered(signed, response.status)
    except aiohttp.ClientError as error:
        cause = why_not_opened(error) or "the connection ended without a valid answer"
        raise Unavailable(cause) from None
    if len(body) > MAX_RESULT:
        raise Unavailable(TOO_LONG)
    return response, body


async def read_start(response: aiohttp.ClientResponse, body: bytearray) -> bytes:
    """The whole body, or else somewhat more than MAX_RESULT. `body` keeps what came of it."""
    content, declared = response.content, response.content_length or 0
    while len(body) <= MAX_RESULT:
        if max(declared, content.total_bytes) > LARGE:
            await large_answers.wait_for_place()
        if not (chunk := await content.readany()):
            break
        body += chunk
    return bytes(body)


def why_not_opened(error: BaseException) -> str | None:
    """None if the request may have reached the target."""
    if not isinstance(error, NEVER_OPENED):
        return "it did not accept the client certificate" if _is_certificate_alert(error) else None
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "no connection to the proxy could be opened"
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS certificate or handshake was not accepted"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name did not resolve"
    return "no connection could be opened"


def will_pass(error: BaseException) -> bool:
    """Of an error by which a connection was not opened."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return error.status >= 500
    return isinstance(error, NEVER_OPENED) and not isinstance(error, aiohttp.ClientSSLError)


def _is_certificate_alert(error: BaseException | None) -> bool:
    """In TLS 1.3, a client hears that the handshake failed only after it has begun to send."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    reason = getattr(error, "reason", None) or ""
    return "_ALERT_" in reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason)


async def only_once(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp sends GET, PUT and DELETE again when it sees one of these errors."""
    try:
        return await handler(request)
    except NEVER_OPENED:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientError from None
