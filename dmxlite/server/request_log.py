"""The log's line for each request. Neither a body nor an error's message goes into it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from queue import SimpleQueue
from threading import Thread
from time import sleep, time

from dmxlite.errors import counted
from dmxlite.limits import MOST_UNWRITTEN_LOG_LINES
from dmxlite.server.http import Exchange, HttpReply

_LONGEST_PATH = 200
_SECONDS_BETWEEN_WRITES = 0.02
_SECONDS_TO_FINISH = 2


class RequestLog:
    """Logs who asked for which path, and the reply's status, size and time.

    A thread does the writing, so that a full pipe or a paused console holds up no request. It
    makes one record of all the lines that wait, since a record costs as much as a prediction.
    """

    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[float, str] | None] = SimpleQueue()  # None ends it.
        self._dropped = 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Write the lines that are added during the block."""
        writer = Thread(target=self._write, name="dmxlite-log", daemon=True)
        writer.start()
        try:
            yield
        finally:
            self._waiting.put(None)
            writer.join(_SECONDS_TO_FINISH)

    def add(self, exchange: Exchange, reply: HttpReply, seconds: float) -> None:
        """Log a request whose reply is about to be sent."""
        if self._waiting.qsize() >= MOST_UNWRITTEN_LOG_LINES:
            self._dropped += 1
            return
        if self._dropped:
            lost, self._dropped = counted(self._dropped, "request"), 0
            self._waiting.put((time(), f"{lost} not logged, since the log was not being read"))
        client = (exchange.connection.client or ("-",))[0]
        line = (
            f"{client} {exchange.method} {exchange.path[:_LONGEST_PATH]} "
            f"{reply.status} {len(reply.body)} B {seconds * 1000:.1f} ms"
        )
        self._waiting.put((time(), line))

    def _write(self) -> None:
        while True:
            entries = [self._waiting.get() for _ in range(max(1, self._waiting.qsize()))]
            if lines := [_stamped(*entry) for entry in entries if entry]:
                logging.getLogger("dmxlite.requests").info("\n".join(lines))
            if None in entries:
                return
            sleep(_SECONDS_BETWEEN_WRITES)


def _stamped(seconds: float, line: str) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC).isoformat(timespec='milliseconds')} {line}"
