"""HTTP connections that a silent or slow client cannot keep from others.

Uvicorn has no settings for this, so its protocol class is extended. That class's attributes are not
public, so pyproject.toml bounds uvicorn's version.
"""

import asyncio
from time import monotonic
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from dmxlite.limits import MOST_CONNECTIONS, MOST_SILENT_SECONDS

KEEP_ALIVE_SECONDS = 120
_CHECKS_IN_A_WAIT = 20


class TimedConnection(H11Protocol):
    """Uvicorn's connection, which hangs up on a client that is late with headers or with reading.

    It is built on h11, which limits the size of headers. A request can end its own connection by
    calling `request.state.hang_up`.
    """

    def __init__(self, most_seconds: float, app_state: dict[str, Any], **arguments: Any) -> None:
        super().__init__(app_state={**app_state, "hang_up": self.hang_up}, **arguments)
        self._most_seconds = most_seconds
        self._silent_seconds = min(MOST_SILENT_SECONDS, most_seconds)
        self._last_heard = monotonic()
        self._headers_due = self._last_heard + self._silent_seconds
        self._is_between_requests = False
        self._blocked_since = 0.0
        self._seconds_blocked = 0.0  # By the client, during this reply.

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
        super().data_received(data)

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
