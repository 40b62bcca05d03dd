"""One request's work, and how another thread stops it."""

import time

import dmxlite


class Run:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.connection: dmxlite.Connection | None = None  # Only while it is this run's alone.
        self._started = time.monotonic()
        self._is_cancelled = False
        self._reason: dmxlite.Error | None = None

    def cancel(self, reason: dmxlite.Error | None = None) -> None:
        self._reason = self._reason or reason
        self._is_cancelled = True
        self.enforce()

    def enforce(self) -> None:
        """Call it again and again: an interrupt misses a statement that has yet to begin."""
        if (connection := self.connection) and (self._is_cancelled or self._is_late()):
            connection.interrupt()

    def check(self) -> None:
        if self._is_cancelled:
            raise dmxlite.OperationalError("the request was cancelled")
        if self._is_late():
            raise self.late_error()

    def explained(self, error: dmxlite.Error) -> dmxlite.Error:
        """The engine knows that a statement was interrupted, but not why."""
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
