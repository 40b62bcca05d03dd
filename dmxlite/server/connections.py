"""HTTP connections that a silent or slow client cannot keep from others.

Uvicorn has no settings for this, so its protocol class is extended. That class's attributes are not
public, so pyproject.toml bounds uvicorn's version.
"""

import asyncio
from time import monotonic
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from dmxlite.limits import (
    MOST_CONNECTIONS,
    MOST_HEADER_BYTES,
    MOST_PIPELINED_REQUESTS,
    MOST_SILENT_SECONDS,
)

KEEP_ALIVE_SECONDS = 120
_CHECKS_IN_A_WAIT = 20
_PIECE_BYTES = 1 << 14


class TimedConnection(HttpToolsProtocol):
    """Uvicorn's connection, which hangs up on a client that is late with headers or with reading.

    It also limits the size of headers and the requests sent ahead, which its parser does not. A
    request finds its connection in its scope's state.
    """

    def __init__(self, most_seconds: float, app_state: dict[str, Any], **arguments: Any) -> None:
        super().__init__(app_state={**app_state, "connection": self}, **arguments)
        self._most_seconds = most_seconds
        self._silent_seconds = min(MOST_SILENT_SECONDS, most_seconds)
        self._last_heard = monotonic()
        self._headers_due = self._last_heard + self._silent_seconds
        self._is_between_requests = False
        self._blocked_since = 0.0
        self._seconds_blocked = 0.0  # By the client, during this reply.
        self._header_bytes = 0  # Since the last piece of a body, or the end of a request.

    def is_gone(self) -> bool:
        """Whether the client has left, or has been hung up on."""
        return self.transport.is_closing()

    def has_whole_request(self) -> bool:
        """Whether all of the current request has arrived."""
        return not self.cycle.more_body

    def hang_up(self) -> None:
        """Drop the connection at once. Closing it would wait for the client to read the rest."""
        self.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) + 1 >= MOST_CONNECTIONS:
            self._drop_longest_waiting()
        super().connection_made(transport)
        self._check()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._last_heard = monotonic()
        if self._is_between_requests:
            self._is_between_requests = False
            self._headers_due = self._last_heard + self._silent_seconds
        self._unset_keepalive_if_required()
        try:
            # In pieces, so that the parser never holds much more than the limits allow.
            for start in range(0, len(data), _PIECE_BYTES):
                self._parse(data[start : start + _PIECE_BYTES])
                if self._header_bytes > MOST_HEADER_BYTES:
                    return self.send_400_response("The request's headers are too large.")
                if len(self.pipeline) > MOST_PIPELINED_REQUESTS:
                    return self.hang_up()
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.send_400_response("Invalid HTTP request received.")

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._last_heard = monotonic()
        self._is_between_requests, self._seconds_blocked = True, 0
        self._headers_due = self._last_heard + KEEP_ALIVE_SECONDS
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._blocked_since = monotonic()
        super().pause_writing()

    def resume_writing(self) -> None:
        self._last_heard = monotonic()
        self._seconds_blocked += self._last_heard - self._blocked_since
        super().resume_writing()

    def shutdown(self) -> None:
        if self.flow.write_paused:
            self.hang_up()
        else:
            super().shutdown()

    def _parse(self, data: bytes) -> None:
        """Parse some bytes, and pass over any offer of another protocol.

        Java's client and `curl --http2` offer HTTP/2. The parser stops at such an offer, before
        the body, so a new one is given the request without it.
        """
        while data:
            self._header_bytes += len(data)
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                if (method := self.parser.get_method()) == b"CONNECT":
                    raise
                lines = [b"%s %s HTTP/1.1" % (method, self.url)]
                offers = (b"upgrade", b"connection")
                lines += [b": ".join(header) for header in self.headers if header[0] not in offers]
                data = b"\r\n".join([*lines, b"", data[offer.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)

    def _check(self) -> None:
        """Hang up if the client is late, and set the timer for the next check."""
        self._timer = self.loop.call_later(self._silent_seconds / _CHECKS_IN_A_WAIT, self._check)
        if self.flow.write_paused:
            allowed = min(self._silent_seconds, self._most_seconds - self._seconds_blocked)
            is_late = monotonic() - self._blocked_since > allowed
        else:  # A request under way has time limits of its own.
            is_late = not self._has_request() and monotonic() > self._headers_due
        if is_late:
            self.hang_up()

    def _has_request(self) -> bool:
        return bool(self.cycle) and not self.cycle.response_complete

    def _awaits_client(self) -> bool:
        return not self._has_request() or self.cycle.more_body or self.flow.write_paused

    def _drop_longest_waiting(self) -> None:
        """Hang up on the client that has kept the server waiting longest."""
        others = cast(set[TimedConnection], self.connections)
        if waiting := [other for other in others if other._awaits_client()]:
            min(waiting, key=lambda other: other._last_heard).hang_up()
