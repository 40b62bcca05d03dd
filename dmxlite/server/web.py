"""XMLA over HTTP: who may ask, how much, and for how long."""

import asyncio
import secrets
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

import dmxlite
from dmxlite.limits import MOST_REQUESTS_AT_WORK
from dmxlite.server.memory import MemoryWatch, SetSystemLimit
from dmxlite.server.replies import Reply, fault
from dmxlite.server.service import Service, out_of_memory
from dmxlite.server.sessions import Run
from dmxlite.server.settings import MEGABYTE, ServerSettings

_SECONDS_BETWEEN_CHECKS = 0.05
# Microsoft's clients offer binary XML and compression in this header. All noughts declines both.
_NEGOTIATION = "X-Transport-Caps-Negotiation-Flags"
_HEADERS = [
    (_NEGOTIATION.lower().encode(), b"0,0,0,0,0"),
    (b"cache-control", b"no-store"),
    (b"content-type", b"text/xml; charset=utf-8"),
]
_PIECE_BYTES = 1 << 17


def application(
    connection: dmxlite.Connection,
    settings: ServerSettings,
    set_system_limit: SetSystemLimit | None = None,
) -> Starlette:
    """Build the web application.

    It answers on any path, so that a URL that ends in msmdpump.dll can stay as it is.
    """
    service = Service(connection, settings)
    memory = MemoryWatch(
        int(settings.max_work_mb * MEGABYTE), service.sessions.size, set_system_limit
    )
    endpoint = _Endpoint(service, settings, memory)
    app = Starlette(
        routes=[Route("/{path:path}", endpoint, methods=["POST"])],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=settings.host_names, www_redirect=False)
        ],
        exception_handlers={HTTPException: _refusal},
    )
    app.state.is_stopping = lambda: False  # The web server knows.
    return app


class _Endpoint:
    def __init__(self, service: Service, settings: ServerSettings, memory: MemoryWatch) -> None:
        self._service = service
        self._memory = memory
        self._settings = settings
        self._threads = ThreadPoolExecutor(MOST_REQUESTS_AT_WORK, "dmxlite-request")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._admit(request)
        run, hang_up = Run(self._settings.max_seconds), request.state.hang_up
        claim = self._memory.claim(stop=hang_up)
        try:
            body = await self._body(request)
            claim.stop = lambda: run.cancel(out_of_memory(self._settings))
            reply = await self._answer(request, body, run)
            claim.stop = hang_up
            # SOAP asks for 500, but Microsoft's clients are used to faults that come with 200.
            status = 500 if reply.is_fault and _NEGOTIATION not in request.headers else 200
            await _send_reply(reply.body, status, send)
        finally:
            self._memory.release(claim)

    def _admit(self, request: Request) -> None:
        """Refuse a request from another site's page, without the password, or not in plain XML."""
        headers = request.headers
        if "origin" in headers and headers["origin"].partition("://")[2] != headers["host"]:
            raise HTTPException(403, "pages of other sites may not use this server")
        password = self._settings.password
        if password and not secrets.compare_digest(_password(request), password.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="dmxlite", charset="UTF-8"'}
            raise HTTPException(401, "the password is missing or wrong", challenge)
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in ("text/xml", "application/xml") or "content-encoding" in headers:
            raise HTTPException(415, "the request must be uncompressed, and of the type text/xml")

    async def _body(self, request: Request) -> bytes:
        most_mb, body = self._settings.max_request_mb, bytearray()
        try:
            async with asyncio.timeout(self._settings.max_seconds):
                async for chunk in request.stream():
                    body += chunk
                    self._memory.check()
                    if len(body) > most_mb * MEGABYTE:
                        raise HTTPException(413, f"the request is over the limit of {most_mb:g} MB")
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "the request did not arrive in time") from None
        return bytes(body)

    async def _answer(self, request: Request, body: bytes, run: Run) -> Reply:
        """Run the request on a thread, and stop it if the client leaves or a limit is passed.

        It waits for stopped work to end, so that a fault always means that nothing changed.
        """
        loop = asyncio.get_running_loop()
        work = loop.run_in_executor(self._threads, self._service.answer, body, run)
        while not (await asyncio.wait([work], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
            if request.app.state.is_stopping() or await request.is_disconnected():
                run.cancel()
            self._memory.check()
            run.enforce()
        return work.result()


async def _send_reply(body: bytes, status: int, send: Send) -> None:
    """Send a reply in pieces. Each waits for the client, so the connection can tell a slow one."""
    headers = [*_HEADERS, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    for start in range(0, len(body), _PIECE_BYTES):
        end = start + _PIECE_BYTES
        piece = {"type": "http.response.body", "body": body[start:end]}
        await send(piece | {"more_body": end < len(body)})


def _password(request: Request) -> bytes:
    """Return the password of Basic authentication. Any user name will do."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return b64decode(credentials).partition(b":")[2]
    return b""


async def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    is_wrong_method = error.status_code == 405
    reason = "this is an XMLA server: POST a SOAP request" if is_wrong_method else error.detail
    body = fault(dmxlite.InterfaceError(reason)).body
    return Response(body, error.status_code, error.headers, "text/xml")
