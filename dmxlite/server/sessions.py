"""XMLA sessions, and the means to stop a request.

Each session is a connection, which runs one request at a time.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from time import monotonic
from uuid import UUID
from weakref import proxy

import dmxlite
from dmxlite.errors import counted
from dmxlite.server.settings import MEGABYTE, ServerSettings

_SECONDS_BETWEEN_CHECKS = 0.05


class Run:
    """One request's time limit, and the means by which another thread stops its work."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.connection: dmxlite.Connection | None = None  # Only while it is this run's alone.
        self._started = time.monotonic()
        self._is_cancelled = False
        self._reason: dmxlite.Error | None = None

    def cancel(self, reason: dmxlite.Error | None = None) -> None:
        """Stop the work. If a reason is given, it is the error that the client gets."""
        self._reason = self._reason or reason
        self._is_cancelled = True
        self.enforce()

    def enforce(self) -> None:
        """Interrupt the statement if the run is cancelled or late.

        Call it again and again: an interrupt misses a statement that has yet to begin.
        """
        if (connection := self.connection) and (self._is_cancelled or self._is_late()):
            connection.interrupt()

    def check(self) -> None:
        """Raise an error if the run is cancelled or late."""
        if self._is_cancelled:
            raise dmxlite.OperationalError("the request was cancelled")
        if self._is_late():
            raise self.late_error()

    def explained(self, error: dmxlite.Error) -> dmxlite.Error:
        """Return the error to report. The engine knows that it was interrupted, but not why."""
        if not isinstance(error, dmxlite.OperationalError):
            return error
        return self._reason or (self.late_error() if self._is_late() else error)

    def late_error(self) -> dmxlite.Error:
        return dmxlite.OperationalError(
            f"the request was stopped at its time limit of {self.seconds:g} s",
            hint="ask for less, or raise --max-seconds or the request's Timeout",
        )

    def _is_late(self) -> bool:
        return time.monotonic() - self._started > self.seconds


class XmlaSession:
    """One client's connection, with its SESSION objects."""

    def __init__(
        self, shared: dmxlite.Connection, resize: Callable[["XmlaSession", int], None]
    ) -> None:
        self.size = 0  # The bytes of its SESSION objects.
        self.last_used = monotonic()
        self.run: Run | None = None
        # Without a cycle, its objects go as soon as it does.
        self._connection = shared.clone(on_session_size=partial(resize, proxy(self)))
        self._turn = Lock()

    @contextmanager
    def turn(self, run: Run) -> Iterator[dmxlite.Connection]:
        """Wait for the session's earlier request to end, and lend the connection to this run."""
        while not self._turn.acquire(timeout=_SECONDS_BETWEEN_CHECKS):
            run.check()
        self.run, run.connection = run, self._connection
        try:
            yield self._connection
        finally:
            self.last_used = monotonic()
            self.run = run.connection = None
            self._turn.release()


class Sessions:
    """The open sessions, kept within the limits on their number, size and idle time."""

    def __init__(self, connection: dmxlite.Connection, settings: ServerSettings) -> None:
        self._connection = connection
        self._settings = settings
        self._open: dict[str, XmlaSession] = {}
        self._lock = Lock()

    def begin(self) -> str:
        """Open a session, and return its id."""
        with self._lock:
            self._end_idle()
            if len(self._open) >= (most := self._settings.max_sessions):
                raise dmxlite.OperationalError(
                    f"the server is at its limit of {counted(most, 'session')}",
                    hint="end sessions when they are done with, or raise --max-sessions",
                )
            key = str(UUID(bytes=secrets.token_bytes(16))).upper()
            self._open[key] = self.temporary()
        return key

    def temporary(self) -> XmlaSession:
        """Return a session that is not listed, as for a request that names none."""
        return XmlaSession(self._connection, self._resize)

    def find(self, key: str) -> XmlaSession:
        if (session := self._open.get(key)) is None or self._is_idle(session):
            raise dmxlite.OperationalError(
                "there is no such session: it has ended, or was idle for too long",
                hint="connect again",
            )
        return session

    def end(self, key: str) -> None:
        with self._lock:
            self._open.pop(key, None)

    def size(self) -> int:
        """Return the bytes that all open sessions' objects take."""
        return sum(session.size for session in self._open.copy().values())

    def _resize(self, session: XmlaSession, size: int) -> None:
        """Refuse growth past the session's budget, or past that of all sessions."""
        with self._lock:
            self._end_idle()
            total = self.size() - session.size + size
            if size > (most := self._settings.max_session_mb) * MEGABYTE:
                raise _over_budget("this session's", size, most, "--max-session-mb")
            if total > (most := self._settings.max_all_sessions_mb) * MEGABYTE:
                raise _over_budget("all sessions'", total, most, "--max-all-sessions-mb")
            session.size = size

    def _end_idle(self) -> None:
        self._open = {key: kept for key, kept in self._open.items() if not self._is_idle(kept)}

    def _is_idle(self, session: XmlaSession) -> bool:
        return not session.run and monotonic() - session.last_used > self._settings.idle_seconds


def _over_budget(whose: str, size: int, most_mb: float, option: str) -> dmxlite.Error:
    return dmxlite.OperationalError(
        f"{whose} objects would take {size / MEGABYTE:,.1f} MB, "
        f"which is over the server's limit of {most_mb:g} MB",
        hint=f"drop SESSION objects or load fewer cases, or raise {option}",
    )
