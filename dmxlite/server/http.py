"""HTTP requests and replies, over the messages of ASGI."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import dmxlite
from dmxlite.server.settings import MEGABYTE, ServerSettings

if TYPE_CHECKING:
    from dmxlite.server.connections import TimedConnection

Message: TypeAlias = Mapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
Headers: TypeAlias = tuple[tuple[bytes, bytes], ...]
_PIECE_BYTES = 1 << 17


class HttpError(dmxlite.InterfaceError):
    """A request is refused, with this status and these headers."""

    def __init__(
        self, status: int, message: str, headers: Headers = (), *, hint: str | None = None
    ) -> None:
        super().__init__(message, hint=hint)
        self.status = status
        self.headers = headers


class HttpReply(NamedTuple):
    """A whole reply."""

    status: int
    body: bytes
    headers: Headers


class Exchange:
    """One request, and the means to read its body and to reply."""

    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["raw_path"].decode("ascii")  # Still percent-encoded.
        self.has_query = bool(scope["query_string"])
        self.headers: dict[bytes, bytes] = dict(reversed(scope["headers"]))  # The first counts.
        self.connection: TimedConnection = scope["state"]["connection"]
        self._receive = receive
        self._send = send

    def require_type(self, *media_types: bytes) -> None:
        """Refuse a body that is compressed, or is of none of these types."""
        media_type = self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if media_type not in media_types or b"content-encoding" in self.headers:
            wanted = media_types[0].decode()
            raise HttpError(415, f"the request must be uncompressed, and of the type {wanted}")

    async def body(self, settings: ServerSettings, check_memory: Callable[[], None]) -> bytes:
        """Read the body, within the limits on its size and time."""
        if self.connection.has_whole_request():  # Setting a timer costs more than the reading.
            return await self._read(settings.max_request_mb, check_memory)
        try:
            async with asyncio.timeout(settings.max_seconds):
                return await self._read(settings.max_request_mb, check_memory)
        except TimeoutError:
            raise HttpError(408, "the request did not arrive in time") from None

    async def reply(self, reply: HttpReply) -> None:
        """Send a reply in pieces. Each waits for the client, so that a slow one can be told."""
        status, body, headers = reply
        if self.connection.is_gone():
            return
        headers += ((b"cache-control", b"no-store"), (b"content-length", b"%d" % len(body)))
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        for start in range(0, len(body), _PIECE_BYTES):
            end = start + _PIECE_BYTES
            await self._send(
                {
                    "type": "http.response.body",
                    "body": body[start:end],
                    "more_body": end < len(body),
                }
            )

    async def _read(self, most_mb: float, check_memory: Callable[[], None]) -> bytes:
        body = bytearray()
        while (message := await self._receive())["type"] == "http.request":
            body += message["body"]
            if len(body) > most_mb * MEGABYTE:
                raise HttpError(413, f"the request is over the limit of {most_mb:g} MB")
            if not message["more_body"]:
                return bytes(body)
            check_memory()
        raise HttpError(408, "the request did not arrive in time")
