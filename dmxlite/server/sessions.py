"""Sessions, and the means to stop a request.

Each session is a connection, which runs one request at a time.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock, Timer
from time import monotonic
from uuid import UUID
from weakref import proxy

import dmxlite
from dmxlite.errors import counted
from dmxlite.limits import MOST_SECONDS_IN_IDLE_TRANSACTION
from dmxlite.runtime.access import log_fault
from dmxlite.server.settings import MEGABYTE, ServerSettings

_SECONDS_BETWEEN_CHECKS = 0.05


class LateError(dmxlite.OperationalError):
    """A request has run past its time limit."""


class OversizedResultError(dmxlite.OperationalError):
    """A reply would be over the server's limit."""

    def __init__(self, most_mb: float) -> None:
        super().__init__(
            f"the result is over the server's limit of {most_mb:g} MB",
            hint="select fewer rows or columns, or raise --max-result-mb",
        )


def out_of_memory(settings: ServerSettings) -> dmxlite.Error:
    """Return the error for a request that was stopped for lack of memory."""
    return dmxlite.OperationalError(
        f"the request was stopped: those under way took over {settings.max_work_mb:g} MB of memory",
        hint="ask for less or try again, or raise --max-work-mb",
    )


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

    def explained(self, error: Exception, settings: ServerSettings) -> dmxlite.Error:
        """Return the error to report. The engine knows that it was interrupted, but not why."""
        if isinstance(error, MemoryError):
            return out_of_memory(settings)
        if not isinstance(error, dmxlite.Error):
            log_fault(error)
            return dmxlite.InternalError("dmxlite failed unexpectedly")
        if not isinstance(error, dmxlite.OperationalError):
            return error
        return self._reason or (self.late_error() if self._is_late() else error)

    def late_error(self) -> dmxlite.Error:
        return LateError(
            f"the request was stopped at its time limit of {self.seconds:g} s",
            hint="ask for less, or raise --max-seconds or an XMLA request's Timeout",
        )

    def _is_late(self) -> bool:
        return time.monotonic() - self._started > self.seconds


class ClientSession:
    """One client's connection, with its SESSION objects and any transaction.

    A transaction keeps every other writer waiting. So it needs a session that `is_lasting`, and
    ends that session if the client falls silent.
    """

    def __init__(
        self,
        shared: dmxlite.Connection,
        resize: Callable[["ClientSession", int], None],
        idle_seconds: float,
        is_lasting: bool,
    ) -> None:
        self.size = 0  # The bytes of its SESSION objects.
        self.run: Run | None = None
        self._last_used = monotonic()
        self._idle_seconds = idle_seconds
        self._is_lasting = is_lasting
        self._is_ended = False
        self._silence: Timer | None = None
        # Without a cycle, its objects go as soon as it does.
        self._connection = shared.clone(on_session_size=partial(resize, proxy(self)))
        self._turn = Lock()

    @property
    def is_over(self) -> bool:
        """Whether it has been ended, or has been idle for too long."""
        is_idle = not self.run and monotonic() - self._last_used > self._idle_seconds
        return self._is_ended or is_idle

    @contextmanager
    def turn(self, run: Run) -> Iterator[dmxlite.Connection]:
        """Wait for the session's earlier request to end, and lend the connection to this run."""
        while not self._turn.acquire(timeout=_SECONDS_BETWEEN_CHECKS):
            run.check()
        self.run, run.connection = run, self._connection
        try:
            if self._silence:
                self._silence.cancel()
            if self._is_ended:
                raise _no_session()
            yield self._connection
            if self._connection.in_transaction:
                self._await_next_request()
        except BaseException:
            self._connection.rollback()
            raise
        finally:
            self._last_used = monotonic()
            self.run = run.connection = None
            self._turn.release()

    def end(self) -> None:
        """Refuse further requests, and roll back any transaction."""
        self._is_ended = True
        if self._silence:
            self._silence.cancel()
        self._connection.rollback()

    def _await_next_request(self) -> None:
        """Keep the open transaction for a while, if the session can have another request."""
        if self._is_ended or not self._is_lasting:
            raise dmxlite.NotSupportedError(
                "a transaction cannot outlast this request, so it was not begun",
                hint="use an XMLA session, or run the script with dmxlite run",
            )
        self._silence = Timer(min(MOST_SECONDS_IN_IDLE_TRANSACTION, self._idle_seconds), self.end)
        self._silence.daemon = True
        self._silence.start()


class Sessions:
    """The open sessions, kept within the limits on their number, size and idle time."""

    def __init__(self, connection: dmxlite.Connection, settings: ServerSettings) -> None:
        self._connection = connection
        self._settings = settings
        self._open: dict[str, ClientSession] = {}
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
            self._open[key] = self._new(is_lasting=True)
        return key

    def temporary(self) -> ClientSession:
        """Return a session that is not listed, as for a request that names none."""
        return self._new(is_lasting=False)

    def find(self, key: str) -> ClientSession:
        if (session := self._open.get(key)) is None or session.is_over:
            raise _no_session()
        return session

    def end(self, key: str) -> None:
        with self._lock:
            session = self._open.pop(key, None)
        if session:
            session.end()

    def size(self) -> int:
        """Return the bytes that all open sessions' objects take."""
        return sum(session.size for session in self._open.copy().values())

    def _new(self, is_lasting: bool) -> ClientSession:
        idle_seconds = self._settings.idle_seconds
        return ClientSession(self._connection, self._resize, idle_seconds, is_lasting)

    def _resize(self, session: ClientSession, size: int) -> None:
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
        self._open = {key: kept for key, kept in self._open.items() if not kept.is_over}


def _no_session() -> dmxlite.Error:
    return dmxlite.OperationalError(
        "there is no such session: it has ended, or was idle for too long", hint="connect again"
    )


def _over_budget(whose: str, size: int, most_mb: float, option: str) -> dmxlite.Error:
    return dmxlite.OperationalError(
        f"{whose} objects would take {size / MEGABYTE:,.1f} MB, "
        f"which is over the server's limit of {most_mb:g} MB",
        hint=f"drop SESSION objects or load fewer cases, or raise {option}",
    )
